//! MOTChallenge text: `frame,id,x,y,width,height,score,...` with frames counted from 1.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, ensure};

use super::{FixedCamera, Settings, Tracker};
use crate::geometry::{Detection, Rect};

/// Boxes that all overlap cost time and memory by the square of their number.
const MAX_PER_FRAME: usize = 10_000;

/// What follows the box in each row that is written: a score, and no place in three dimensions.
pub const ROW_END: &str = ",1,-1,-1,-1";

/// Detections by frame number.
pub type Sequence = BTreeMap<u64, Vec<Detection>>;

/// Reads rows in any order, separated by commas, semicolons, tabs or spaces. Rows of words above the data are skipped.
pub fn parse(text: &str) -> Result<Sequence> {
    let mut sequence = Sequence::new();
    let mut skipped_words = false;
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (index, line) in lines.enumerate() {
        let separator = [';', '\t', ','].into_iter().find(|&separator| line.contains(separator)).unwrap_or(' ');
        let fields = line.split(separator).filter(|field| separator != ' ' || !field.is_empty());
        let fields = fields.map(|field| field.trim_matches([' ', '"', '\u{a0}']));
        if fields.clone().all(str::is_empty) {
            continue;
        }
        if sequence.is_empty() && fields.clone().filter_map(number).count() < 4 && !line.starts_with(char::is_numeric) {
            skipped_words = true;
            continue;
        }
        let (frame, detection) = parse_row(fields).with_context(|| format!("line {}", index + 1))?;
        let detections = sequence.entry(frame).or_default();
        ensure!(detections.len() < MAX_PER_FRAME, "frame {frame} has more than the limit of {MAX_PER_FRAME} boxes");
        detections.push(detection);
    }
    ensure!(!sequence.is_empty() || !skipped_words, "no line holds frame,id,x,y,width,height,score");
    Ok(sequence)
}

/// A comma inside a field can only be a decimal comma, since commas would otherwise have split it.
fn number(field: &str) -> Option<f64> {
    field.parse().or_else(|_| field.replace(',', ".").parse()).ok()
}

fn parse_row<'a>(mut fields: impl Iterator<Item = &'a str>) -> Result<(u64, Detection)> {
    let mut next = |name: &str| {
        let field = fields.next().ok_or_else(|| anyhow!("no {name}: expected frame,id,x,y,width,height,score"))?;
        number(field).ok_or_else(|| anyhow!("the {name} is {field:.40?}, not a number"))
    };
    let frame = next("frame")?;
    ensure!(frame.fract() == 0.0 && (0.0..1e15).contains(&frame), "the frame is {frame}, not a whole number from 0 up");
    next("id")?;
    let rect = Rect::from_xywh(next("x")? as f32, next("y")? as f32, next("width")? as f32, next("height")? as f32);
    Ok((frame as u64, Detection { rect, score: next("score")? as f32 }))
}

/// Tracks a sequence with OC-SORT's published defaults, reporting `(frame, id, box)` in frame order.
pub fn track<E>(sequence: &Sequence, mut report: impl FnMut(u64, u64, Rect) -> Result<(), E>) -> Result<(), E> {
    let mut tracker = Tracker::new(Settings::PUBLISHED);
    let mut next = 1;
    for (&frame, detections) in sequence {
        // Empty frames age the tracks; once all must be dead, more change nothing.
        for _ in (next..frame).take(Settings::PUBLISHED.max_age as usize + 1) {
            tracker.update(&[], &FixedCamera, 1.0);
        }
        tracker.update(detections, &FixedCamera, 1.0);
        tracker.confirmed().try_for_each(|(id, rect)| report(frame, id, rect))?;
        next = frame + 1;
    }
    Ok(())
}

pub fn write_row(out: &mut impl Write, frame: u64, id: u64, rect: Rect) -> io::Result<()> {
    // Rounding first lets the shortest-digits formatter run, which is several times faster than `{:.2}`.
    let [x, y, width, height] =
        [rect.min.x, rect.min.y, rect.size().x, rect.size().y].map(|v| (v * 100.0).round() / 100.0);
    writeln!(out, "{frame},{id},{x},{y},{width},{height}{ROW_END}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_people_save_them_read_like_a_clean_one() {
        let clean = parse("1,-1,10.5,20,30,40,0.9,-1,-1,-1\n2,-1,11,20,30,40,0.8,-1,-1,-1\n").unwrap();
        assert_eq!(clean[&1], [Detection { rect: Rect::from_xywh(10.5, 20.0, 30.0, 40.0), score: 0.9 }]);
        for text in [
            "\u{feff}1,-1,10.5,20,30,40,0.9\r\n\r\n,,,\r\n2,-1,11,20,30,40,0.8",
            "Run 7\nframe;id;x;y;w;h;score\n2;-1;11;20;30;40;0,8\n1;-1;10,5;20;30;40;0,9\n",
            "1 -1  10.5 20 30 40 0.9\n2.0\t-1\t11\t20\t30\t40\t\"0.8\"\n",
            "1,-1,10.5,20,30,40,0.9,-1\r2,-1,11,20,30,40,0.8,-1\r",
        ] {
            assert_eq!(parse(text).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn a_bad_row_is_named() {
        let message = |text: &str| format!("{:#}", parse(text).unwrap_err());
        assert_eq!(message("1,-1,1,2,3,4,1\n2,-1,1,two,3,4,1"), "line 2: the y is \"two\", not a number");
        assert!(message("1,-1,1,2,3,4").starts_with("line 1: no score"));
        let crowded = "4,-1,1,2,3,4,1\n".repeat(MAX_PER_FRAME + 1);
        assert_eq!(message(&crowded), "frame 4 has more than the limit of 10000 boxes");
        assert!(message("some other file").starts_with("no line holds"));
    }
}
