//! What must hold of a source's name, whatever is typed, and of a container's framing, whatever is in the file.

use std::io::Cursor;

use super::Source;
use super::container::Container;
use crate::fuzz::{Parser, text, texts};

pub const SOURCE: Parser = Parser {
    name: "source",
    samples: || {
        texts(&["rtp-h265://[::1]:5600", "/dev/video2", "jetson-csi:1", "file:///a%20b.mp4", "rtsp://camera/main"])
    },
    check: |input| {
        let shown = |text: &str| Source::parse(text).map_or_else(|error| format!("{error:#}"), |it| it.to_string());
        let text = text(input);
        for secret in [format!("rtsp://me:hunter2{text}@camera/main"), format!("rtsp://me:{text}hunter2@camera/main")] {
            assert!(!shown(&secret).contains("hunter2"), "{}", shown(&secret));
        }
        Source::parse(&text).is_ok_and(|source| !source.to_string().is_empty())
    },
};

pub const CONTAINER: Parser = Parser {
    name: "video-container",
    samples: || {
        vec![
            b"\0\0\0\x08ftyp\0\0\0\x01mdat\0\0\0\0\0\0\0\x14....".into(),
            b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff\xa3\x84....".into(),
            b"RIFF\x08\0\0\0AVI ....".into(),
            b"FLV\x01\x01\0\0\0\x09\0\0\0\0\x09\0\0\x01\0\0\0\0\0\0\0.\0\0\0\x0c".into(),
            [0x47; 4 * 188].into(),
        ]
    },
    check: |input| {
        let mut file = Cursor::new(input);
        let verdict = Container::of(&mut file).and_then(|container| container.is_cut_short(&mut file));
        !verdict.expect("a damaged header is not a failure to read")
    },
};
