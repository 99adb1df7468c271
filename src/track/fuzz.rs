//! What must hold of MOTChallenge text and the tracker behind it, whatever is in the file.

use super::mot;
use crate::fuzz::{Parser, text, texts};

pub const MOT: Parser = Parser {
    name: "motchallenge-text",
    samples: || {
        let walk = String::from_iter([1, 2, 3, 4, 7, 8].map(|frame| format!("{frame},-1,1{frame},20,30,40,0.9\n")));
        texts(&[&walk, &walk.repeat(2), "frame;id;x;y;w;h;score\r\n2;-1;11;20;30;40;0,8\r\n1 -1 10.5 20 30 40 1"])
    },
    check: |input| {
        let Ok(sequence) = mot::parse(&text(input)) else { return false };
        let mut reported = std::collections::HashSet::new();
        let report = |frame, id, rect: crate::geometry::Rect| {
            let was_given = sequence[&frame].iter().any(|detection| detection.rect == rect);
            if rect.is_proper() && was_given && reported.insert((frame, id)) { Ok(()) } else { Err((frame, id, rect)) }
        };
        assert_eq!(mot::track(&sequence, report), Ok(()));
        true
    },
};
