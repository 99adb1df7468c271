//! Follows a row across bare ground.
//!
//! A bare stretch is a gap if the row resumes beyond it, or as far as the rows on both sides carry on.
//! Otherwise the row may simply have ended.

use glam::DVec2;

use super::layout::{Layout, Line};
use super::{Gap, along_and_across, median};

/// How often along the way the ground is checked to have been seen.
const SAMPLE_M: f64 = 0.05;
/// With no row on either side for this far, the field has ended.
const MAX_ALONE_M: f64 = 30.0;
/// Ends a walk that would go round and round a centre pivot.
const MAX_WALK_M: f64 = 2000.0;
/// The cosine of the angle beyond which a row belongs to another block, such as a headland.
const MIN_ALIGNMENT: f64 = 0.9;

pub struct Stretch {
    pub gap: Gap,
    pub path: Vec<DVec2>,
}

/// Every gap of at least `min_gap_m`, once from each end that is a plant.
pub fn bare_stretches(layout: &Layout, seen: &dyn Fn(DVec2) -> bool, min_gap_m: f64) -> Vec<Stretch> {
    let both_ways = layout.lines().flat_map(|line| [line, Line { direction: -line.direction, ..line }]);
    let starts = both_ways.filter(|&line| !carries_on(layout, line, min_gap_m.min(layout.reach)));
    starts.flat_map(|line| Walk::from(layout, line).run(seen).stretches(min_gap_m)).collect()
}

fn carries_on(layout: &Layout, line: Line, within: f64) -> bool {
    let ahead = layout.around(line.centre + line.direction * within / 2.0, within / 2.0);
    ahead.filter_map(|(_, other)| other).any(|other| {
        let (along, across) = along_and_across(line.direction, other.centre - line.centre);
        along > layout.half_width && across.abs() < layout.half_width
    })
}

struct Walk<'a> {
    layout: &'a Layout,
    here: Line,
    /// A point every `SAMPLE_M`, all on seen ground. The distances below are along it.
    path: Vec<DVec2>,
    plants_at: Vec<f64>,
    /// How far the rows on the left and on the right have been seen to go.
    flanked_to: [f64; 2],
    resumes_at: Option<f64>,
}

impl<'a> Walk<'a> {
    fn from(layout: &'a Layout, here: Line) -> Self {
        Self { layout, here, path: Vec::new(), plants_at: vec![0.0], flanked_to: [0.0; 2], resumes_at: None }
    }

    fn walked(&self) -> f64 {
        self.path.len() as f64 * SAMPLE_M
    }

    fn run(mut self, seen: &dyn Fn(DVec2) -> bool) -> Self {
        while self.walked() < MAX_WALK_M.min(self.flanked_to[0].max(self.flanked_to[1]) + MAX_ALONE_M)
            && self.step(seen)
        {}
        self
    }

    /// Returns whether there is further to go.
    fn step(&mut self, seen: &dyn Fn(DVec2) -> bool) -> bool {
        let (layout, Line { centre, direction }, walked) = (self.layout, self.here, self.walked());
        let (length, lane) = ((layout.reach / 2.0 / SAMPLE_M).ceil() * SAMPLE_M, layout.half_lane());
        let (mut flanks, mut met) = (Vec::new(), None::<(f64, bool)>);
        for (place, line) in layout.around(centre + direction * length / 2.0, (length / 2.0).hypot(3.0 * lane)) {
            let (along, across) = along_and_across(direction, line.map_or(place, |line| line.centre) - centre);
            // Steps overlap a little, because steering turns them.
            if along < -layout.half_width || along > length {
                continue;
            }
            let alignment = line.map(|line| line.direction.dot(direction));
            let is_aligned = alignment.is_some_and(|alignment| alignment.abs() > MIN_ALIGNMENT);
            match line.zip(alignment) {
                Some(_) if across.abs() < lane && walked + along > layout.half_width => {
                    met = met.filter(|&(nearer, _)| nearer < along).or(Some((along, is_aligned)));
                }
                Some((line, alignment)) if is_aligned && (lane..3.0 * lane).contains(&across.abs()) => {
                    let side = &mut self.flanked_to[usize::from(across > 0.0)];
                    *side = side.max(walked + along);
                    flanks.push((across - 2.0 * lane * across.signum(), line.direction * alignment.signum()));
                }
                // Too lonely to be known as part of a row, but standing where the row is.
                _ if across.abs() < layout.half_width.max(0.3 * lane) => self.plants_at.push((walked + along).max(0.0)),
                _ => {}
            }
        }

        // Beside the edge of what was seen, the row's plants may stand just beyond it.
        let side = direction.perp() * layout.half_width / 2.0;
        for sample in 0..(met.map_or(length, |(along, _)| along) / SAMPLE_M).round() as u32 {
            let point = centre + direction * f64::from(sample) * SAMPLE_M;
            if ![point, point - side, point + side].into_iter().all(seen) {
                return false;
            }
            self.path.push(point);
        }
        self.resumes_at = met.filter(|&(_, is_aligned)| is_aligned).map(|(along, _)| walked + along);
        self.here.centre += direction * length;
        self.steer(&flanks);
        met.is_none()
    }

    /// Keeps midway between the neighbouring rows, given how far off each of their plants says it is and its direction.
    fn steer(&mut self, flanks: &[(f64, DVec2)]) {
        let errors = flanks.iter().map(|flank| flank.0).filter(|error| error.abs() < self.layout.half_lane() / 2.0);
        self.here.centre += self.here.direction.perp() * 0.5 * median(errors).unwrap_or(0.0);
        self.here.direction = flanks.iter().map(|flank| flank.1).sum::<DVec2>().normalize_or(self.here.direction);
    }

    fn stretches(mut self, min_gap_m: f64) -> Vec<Stretch> {
        let flanked_to = self.flanked_to[0].min(self.flanked_to[1]);
        let end = self.resumes_at.unwrap_or(flanked_to.min(self.walked() - SAMPLE_M));
        self.plants_at.retain(|&distance| distance < end);
        self.plants_at.push(end);
        self.plants_at.sort_by(f64::total_cmp);
        let index = |distance: f64| ((distance / SAMPLE_M).round() as usize).min(self.path.len().saturating_sub(1));
        let long = self.plants_at.array_windows().filter(|[from, to]| to - from >= min_gap_m);
        long.filter_map(|&[from, to]| {
            let path = self.path.get(index(from)..=index(to))?.to_vec();
            Some(Stretch { gap: Gap { ends: [*path.first()?, *path.last()?], length_m: to - from }, path })
        })
        .collect()
    }
}
