//! Takes out the error of plain GPS, by points whose true positions are known.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use glam::{DVec2, Vec2};

use super::field::Sheet;
use crate::pose::Position;
use crate::survey::{Fit, Look, PLAIN_GPS_ERROR_M, Placed, Similarity, WANDERING_SHARE};

/// How well a marker can be pointed out, and is on the map.
const POINT_ERROR_M: f64 = 0.1;
/// The time over which a receiver's error forgets where it was.
const WANDER_S: f64 = 600.0;
const MIN_SPREAD_M: f64 = 2.0;
/// More than GPS or compass can explain.
const MAX_SHIFT_M: f64 = 30.0;
const MAX_STRETCH: f64 = 0.2;
const MAX_TURN_DEG: f64 = 30.0;
const MOST_DEVIATIONS: f64 = 5.0;
/// Between looks further apart, the camera may have been anywhere.
const LONGEST_GAP_S: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KnownPoint {
    seen: Seen,
    truly: Position,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Seen {
    /// At a pixel of the video, or else at its centre.
    InVideo { seconds: f64, pixel: Option<Vec2> },
    /// Where the unaligned map has it.
    OnMap(Position),
}

impl FromStr for KnownPoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Pixels are kept in single precision, where a number is infinite much sooner.
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|&number| (number as f32).is_finite());
        let pair = |text: &str| text.split_once(',').and_then(|(a, b)| number(a).zip(number(b)));
        let position = |text| {
            let on_earth =
                pair(text).filter(|(latitude, longitude)| latitude.abs() <= 90.0 && longitude.abs() <= 180.0);
            on_earth.map(|(latitude, longitude)| Position { latitude, longitude })
        };
        let parse = || {
            let (seen, truly) = text.split_once('=')?;
            let seen = match seen.split_once('s') {
                None => Seen::OnMap(position(seen)?),
                Some((seconds, "")) => Seen::InVideo { seconds: number(seconds)?, pixel: None },
                Some((seconds, pixel)) => {
                    let pixel = DVec2::from(pair(pixel.strip_prefix(':')?)?).as_vec2();
                    Seen::InVideo { seconds: number(seconds)?, pixel: Some(pixel) }
                }
            };
            Some(Self { seen, truly: position(truly)? })
        };
        parse().ok_or("expected 12.5s=LAT,LON or 12.5s:X,Y=LAT,LON or LAT,LON=LAT,LON")
    }
}

/// A known point in metres, and when it was flown over.
struct Tie {
    seconds: f64,
    seen: DVec2,
    truly: DVec2,
    /// Of the ground there.
    placed: Placed,
}

pub fn apply(sheets: &mut [Sheet], origin: Position, points: &[KnownPoint]) -> Result<()> {
    let tie = |(number, point): (usize, &KnownPoint)| {
        point.tie(sheets, origin).with_context(|| format!("known point {number}"))
    };
    let mut ties = (1..).zip(points).map(tie).collect::<Result<Vec<_>>>()?;
    ties.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let correction = fit(&ties)?;
    ties.array_windows().try_for_each(|[earlier, later]| check_agreement(earlier, later))?;
    let centre = ties.iter().map(|tie| tie.truly).sum::<DVec2>() / ties.len() as f64;
    let reach_m = ties.iter().map(|tie| tie.truly.distance(centre)).fold(0.0, f64::max);

    for Sheet { submap, placed } in sheets {
        let seconds = submap.looks.first().map_or(0.0, |look| look.seconds);
        let next = ties.partition_point(|tie| tie.seconds < seconds);
        let (before, after) = (&ties[next.saturating_sub(1)], &ties[next.min(ties.len() - 1)]);
        // What one fit leaves over at three or more points is how GPS wandered between them.
        let [early, late] = [before, after].map(|tie| tie.truly - correction.apply(tie.seen));
        let share = if after.seconds > before.seconds {
            (seconds - before.seconds) / (after.seconds - before.seconds)
        } else {
            0.0
        };
        placed.to_ground = Similarity::shifting(early.lerp(late, share)) * correction * placed.to_ground;

        let since_s = (seconds - before.seconds).abs().min((seconds - after.seconds).abs());
        let pointing_m = POINT_ERROR_M * (placed.to_ground.shift.distance(centre) / reach_m).max(1.0);
        placed.gps_error_m = wander_m(placed.gps_error_m, since_s).hypot(pointing_m).hypot(early.distance(late) / 2.0);
    }
    Ok(())
}

/// How much the error of a receiver that is `error_m` off changes in so many `seconds`.
fn wander_m(error_m: f64, seconds: f64) -> f64 {
    WANDERING_SHARE * error_m * (2.0 * (1.0 - (-seconds / WANDER_S).exp())).sqrt()
}

/// Two points always fit, so a mistyped one shows only as more than GPS can have wandered between them.
fn check_agreement(early: &Tie, late: &Tie) -> Result<()> {
    let apart_m = (early.truly - early.seen).distance(late.truly - late.seen);
    let fits_m = early.placed.fit_error_m.hypot(late.placed.fit_error_m);
    let gps_error_m = PLAIN_GPS_ERROR_M.max(early.placed.gps_error_m).max(late.placed.gps_error_m);
    let usual_m = wander_m(gps_error_m, late.seconds - early.seconds).hypot(2.0 * POINT_ERROR_M).hypot(fits_m);
    ensure!(
        apart_m <= MOST_DEVIATIONS * usual_m,
        "the known points seen at {:.0} s and {:.0} s disagree by {apart_m:.1} m, which GPS cannot explain: \
         check both, and --video-delay",
        early.seconds,
        late.seconds
    );
    Ok(())
}

fn fit(ties: &[Tie]) -> Result<Similarity> {
    let spread_m = ties.iter().map(|tie| tie.truly.distance(ties[0].truly)).fold(0.0, f64::max);
    ensure!(
        spread_m >= MIN_SPREAD_M,
        "the known points are {spread_m:.1} m apart, and must be at least {MIN_SPREAD_M} m"
    );
    let mut fit = Fit::default();
    ties.iter().for_each(|tie| fit.add(tie.seen, tie.truly, 1.0));
    let correction = fit.solve().context("the known points are all seen at one place")?;
    let (stretch, turn_deg) = (correction.scale() - 1.0, correction.turn.to_angle().to_degrees());
    ensure!(
        stretch.abs() <= MAX_STRETCH && turn_deg.abs() <= MAX_TURN_DEG,
        "the known points would stretch the map by {:.0}% and turn it by {turn_deg:.0}°: one is wrong, or they are swapped",
        100.0 * stretch
    );
    Ok(correction)
}

impl KnownPoint {
    fn tie(&self, sheets: &[Sheet], origin: Position) -> Result<Tie> {
        let looks =
            Vec::from_iter(sheets.iter().flat_map(|sheet| sheet.submap.looks.iter().map(move |look| (sheet, look))));
        let (seconds, seen) = match self.seen {
            Seen::InVideo { seconds, pixel } => (seconds, locate(&looks, seconds, pixel)?),
            Seen::OnMap(position) => {
                let seen = position.east_south_of(origin);
                let passes =
                    looks.iter().map(|(sheet, look)| (sheet.placed.to_ground.apply(look.nadir).distance(seen), look));
                let nearest =
                    passes.filter(|&(distance_m, _)| distance_m < MAX_SHIFT_M).min_by(|a, b| a.0.total_cmp(&b.0));
                (nearest.context("the flight did not pass over it")?.1.seconds, seen)
            }
        };
        let truly = self.truly.east_south_of(origin);
        let shift_m = truly.distance(seen);
        ensure!(
            shift_m <= MAX_SHIFT_M,
            "it is {shift_m:.0} m from where it was seen, and the limit is {MAX_SHIFT_M} m"
        );
        let (sheet, _) = looks[looks.partition_point(|(_, look)| look.seconds <= seconds).saturating_sub(1)];
        Ok(Tie { seconds, seen, truly, placed: sheet.placed })
    }
}

/// The ground under `pixel` at `seconds`, from the looks before and after.
fn locate(looks: &[(&Sheet, &Look)], seconds: f64, pixel: Option<Vec2>) -> Result<DVec2> {
    let next = looks.partition_point(|(_, look)| look.seconds <= seconds);
    let around = next.checked_sub(1).and_then(|last| looks.get(last..=next));
    let Some(&[before, after]) = around.filter(|pair| pair[1].1.seconds - pair[0].1.seconds <= LONGEST_GAP_S) else {
        anyhow::bail!("the video was not showing new ground at {seconds} s; give a moment of the first pass over it");
    };
    let picture = before.1.picture;
    let pixel = pixel.unwrap_or(picture.centre());
    ensure!(picture.contains(pixel), "pixel {pixel} is outside the picture, which ends at {}", picture.max);
    let ground = |(sheet, look): (&Sheet, &Look)| {
        let (share, [top_left, top_right, bottom_right, bottom_left]) =
            ((pixel - picture.min) / picture.size(), look.footprint.0);
        let (top, bottom) = (top_left.distance(top_right), bottom_left.distance(bottom_right));
        // Under a tilted camera the wider edge is the further, and has fewer rows to the metre.
        let down = share.y * top / (share.y * top + (1.0 - share.y) * bottom);
        sheet.place(top_left.lerp(top_right, share.x).lerp(bottom_left.lerp(bottom_right, share.x), down))
    };
    Ok(ground(before).lerp(ground(after), (seconds - before.1.seconds) / (after.1.seconds - before.1.seconds)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_too_large_to_keep_is_refused() {
        let is_read = |text: &str| text.parse::<KnownPoint>().is_ok();
        assert_eq!(["1s:640,60=48,1", "1s:1e39,60=48,1", "1e39s=48,1"].map(is_read), [true, false, false]);
    }
}
