//! Camera motion from the pictures themselves, every frame, on a small grey copy.

mod condition;
mod flow;
mod grey;
mod patch;
pub mod schedule;
mod search;
#[cfg(test)]
mod tests;

pub use flow::Flow;
use flow::MAX_NODES;
use glam::{Affine2, Mat2, USizeVec2, Vec2};
use grey::{Pyramid, Region};
use search::Search;

use crate::geometry::Rect;
use crate::picture::Picture;
use crate::quality::Flag;

/// With this share of the patches agreeing, a flow is taken without looking for a better one.
const CLEAR_SUPPORT: f32 = 0.7;
const MIN_SUPPORT: f32 = 0.4;
/// Capture cards repeat frames as a matter of course, so only a longer standstill is a fault.
const FROZEN_AFTER_S: f64 = 0.5;
/// Video links spoil a few frames now and then. For this long, the last good one is kept to match the next good one to.
const LONGEST_GLITCH_S: f64 = 0.25;

/// What was learnt from one frame.
#[derive(Clone, Default)]
pub struct Motion {
    /// From the previous frame into this one. `None` means unknown, never "no motion".
    /// A glitch counts as the frame before it shown again, with a fault; the frame after it brings all the motion.
    pub flow: Option<Flow>,
    pub view: View,
    /// Why plants cannot be counted in this frame.
    pub fault: Option<Flag>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub size: Vec2,
    /// The picture less any black bars.
    pub ground: Rect,
}

impl View {
    pub fn whole(size: Vec2) -> Self {
        Self { size, ground: Rect { min: Vec2::ZERO, max: size } }
    }

    /// A box that reaches beyond this is taken to be cut off by the picture's edge.
    pub fn inner(&self) -> Rect {
        self.ground.grown(-0.003 * self.size.max_element())
    }
}

#[derive(Default)]
pub struct Estimator {
    before: Pyramid,
    after: Pyramid,
    /// The previous frame, if it was taken for a glitch.
    glitch: Option<Pyramid>,
    picture_size: USizeVec2,
    /// Everything that has been lit so far: shadows come and go, bars do not.
    lit: Option<Region>,
    /// When the picture last changed.
    changed_at: f64,
    /// The last motion, and how long it took.
    pace: Option<(Affine2, f64)>,
    overlays: Overlays,
    search: Search,
}

impl Estimator {
    pub fn step(&mut self, picture: &Picture, seconds: f64) -> Motion {
        let size = USizeVec2::new(picture.width, picture.height);
        let continues = size == self.picture_size;
        if !continues {
            *self = Self { picture_size: size, changed_at: seconds, ..Self::default() };
        }
        std::mem::swap(&mut self.before, &mut self.after);
        self.after.fill(picture);
        let region = self.update_region();
        let view = self.view(region);
        let mut fault = condition::fault(&self.after, region);

        let elapsed = seconds - self.changed_at;
        let repeated = continues && condition::repeats(&self.before.sharp, &self.after.sharp);
        let guess = match self.pace {
            Some((affine, took)) if !repeated => stretched(affine, (elapsed / took) as f32),
            _ => Affine2::IDENTITY,
        };
        let mut between = |before| measure([before, &self.after], region, guess, &self.overlays, &mut self.search);
        let flow = continues.then(|| between(&self.before)).flatten();
        let glitch = self.glitch.take();
        let is_glitch = flow.is_none() && self.pace.is_some() && elapsed <= LONGEST_GLITCH_S;
        // Two strange frames that match each other are new ground.
        if is_glitch && glitch.as_ref().and_then(between).is_none() {
            let mut spare = glitch.unwrap_or_default();
            std::mem::swap(&mut self.before, &mut self.after);
            std::mem::swap(&mut self.before, &mut spare);
            self.glitch = Some(spare);
            let flow = Some(Flow::uniform(Affine2::IDENTITY, view.size));
            return Motion { flow, view, fault: fault.or(Some(Flag::DroppedFrames)) };
        }
        if !repeated {
            self.pace = flow.as_ref().map(|flow| (flow.affine, elapsed.max(1e-3)));
            self.changed_at = seconds;
        } else if elapsed > FROZEN_AFTER_S {
            fault = fault.or(Some(Flag::Frozen));
        }
        flow.iter().for_each(|flow| self.overlays.learn(flow));
        Motion { flow: flow.map(|flow| flow.enlarged(self.after.factor as f32)), view, fault }
    }

    fn view(&self, region: Region) -> View {
        let (size, factor) = (self.picture_size, self.after.factor);
        let far = USizeVec2::select(region.max.cmpeq(self.after.sharp.size()), size, region.max * factor);
        View { size: size.as_vec2(), ground: Rect { min: (region.min * factor).as_vec2(), max: far.as_vec2() } }
    }

    fn update_region(&mut self) -> Region {
        let whole = Region { min: USizeVec2::ZERO, max: self.after.sharp.size() };
        if self.lit != Some(whole)
            && let Some(now) = condition::lit_region(&self.after.sharp)
        {
            let ever = self.lit.map_or(now, |lit| Region { min: lit.min.min(now.min), max: lit.max.max(now.max) });
            if self.lit.replace(ever) != Some(ever) {
                self.overlays = Overlays::default();
            }
        }
        self.lit.unwrap_or(whole)
    }
}

fn measure(
    pair: [&Pyramid; 2],
    region: Region,
    guess: Affine2,
    overlays: &Overlays,
    search: &mut Search,
) -> Option<Flow> {
    let support = |flow: &Option<Flow>| flow.as_ref().map_or(0.0, Flow::support);
    let mut best = refine(pair, region, guess, overlays);
    if support(&best) < CLEAR_SUPPORT {
        for shift in search.shifts(&pair[0].tiny, &pair[1].tiny, region.reduced(4)).into_iter().flatten() {
            let other = refine(pair, region, Affine2::from_translation(shift * 4.0), overlays);
            if support(&other) > support(&best) {
                best = other;
            }
        }
    }
    best.filter(|flow| flow.support() >= MIN_SUPPORT)
}

/// Coarse patches reach further from a poor guess; fine ones are precise.
fn refine([before, after]: [&Pyramid; 2], region: Region, guess: Affine2, overlays: &Overlays) -> Option<Flow> {
    let halved = Affine2 { translation: guess.translation / 2.0, ..guess };
    let coarse = Flow::measure([&before.coarse, &after.coarse], region.reduced(2), halved, |_| false);
    let guess = coarse.filter(|flow| flow.support() >= MIN_SUPPORT).map_or(guess, |flow| flow.enlarged(2.0).affine);
    Flow::measure([&before.fine, &after.fine], region, guess, |node| overlays.covers(node))
}

/// The motion that `affine` would add up to in `times` its duration, to first order.
fn stretched(affine: Affine2, times: f32) -> Affine2 {
    Affine2::from_mat2_translation(
        Mat2::IDENTITY + (affine.matrix2 - Mat2::IDENTITY) * times,
        affine.translation * times,
    )
}

/// Finds the patches that burnt-in text holds back: over a long way they travel less than the ground does.
struct Overlays {
    /// For each patch, recent travel as measured and as the whole picture implies.
    travel: [(Vec2, Vec2); MAX_NODES],
    /// Travel left before every patch gets another chance, since overlays come and go.
    until_review: f32,
}

impl Default for Overlays {
    fn default() -> Self {
        Self { travel: [(Vec2::ZERO, Vec2::ZERO); MAX_NODES], until_review: 1000.0 }
    }
}

impl Overlays {
    /// In analysis pixels; far enough that sway cannot hold a patch back by as much.
    const EVIDENCE: f32 = 60.0;

    fn learn(&mut self, flow: &Flow) {
        for (node, shift) in flow.shifts() {
            self.travel[node].0 += shift;
            self.travel[node].1 += flow.expected_shift(node);
        }
        self.until_review -= flow.expected_shift(0).length();
        if self.until_review < 0.0 {
            *self = Self::default();
        }
    }

    fn covers(&self, node: usize) -> bool {
        let (measured, expected) = self.travel[node];
        expected.length() > Self::EVIDENCE && measured.dot(expected) < 0.6 * expected.length_squared()
    }
}
