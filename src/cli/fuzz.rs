//! What must hold of the command line, whatever is typed. No command is run.

use clap::Parser as _;

use super::Command;
use crate::fuzz::{Parser, text, texts};

pub const COMMAND_LINE: Parser = Parser {
    name: "command-line",
    samples: || {
        texts(&[
            "plan --focal-length 162 --frame 1920x1080 --shutter 2000",
            "count a.mp4 --canopy-height 0.8 --plot-crs EPSG:32631 --video-delay -0.2",
            "doctor --mavlink udpin:14550 --web 8750 --wait 2.5",
        ])
    },
    check: |input| {
        let text = text(input);
        match Command::try_parse_from(["cropcount"].into_iter().chain(text.split(' '))) {
            Ok(_) => true,
            Err(error) => {
                assert!(matches!(error.exit_code(), 0 | 2) && !error.to_string().is_empty());
                false
            }
        }
    },
};
