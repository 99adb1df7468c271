//! What must hold of `--align`, `--quadrat` and `--frame-count`, whatever is typed.

use super::{FrameCount, KnownPoint, Quadrat};
use crate::fuzz::{Parser, text, texts};

pub const OPTIONS: Parser = Parser {
    name: "result-options",
    samples: || texts(&["12.5s=48.0,1.5", "12.5s:640,360=48.0,-1.5", "48.0,1.5=48.1,1.6", "A7=112/0.25", "17=58"]),
    check: |input| {
        let text = text(input);
        let point = text.parse::<KnownPoint>().ok();
        let shown = format!("{point:?}");
        assert!(!shown.contains("NaN") && !shown.contains("inf"), "{shown}");
        let readings = [point.is_some(), text.parse::<Quadrat>().is_ok(), text.parse::<FrameCount>().is_ok()];
        let readings = readings.into_iter().filter(|&is_read| is_read).count();
        assert!(readings <= 1, "one option's value passes for another's");
        readings == 1
    },
};
