//! Judges a picture by itself: where its black bars end, and whether it is fit to count from.

use glam::USizeVec2;

use super::grey::{Grey, Pyramid, Region};
use crate::quality::Flag;

/// Levels run from 0 to 255.
const BAR_LEVEL: f32 = 6.0;
/// Each limit is about where the wheat detector starts to miss one head in ten.
const DARK_LEVEL: f32 = 18.0;
const MIN_FOCUS: f32 = 0.35;
const MIN_STEADINESS: f32 = 0.27;

/// The part of the image inside any black bars; `None` if it is all black.
pub fn lit_region(image: &Grey) -> Option<Region> {
    // A third, so that text printed on a bar does not pass for picture.
    let lit =
        |values: &mut dyn Iterator<Item = f32>, length: usize| values.filter(|&v| v > BAR_LEVEL).count() * 3 > length;
    let column = |x: &usize| lit(&mut (0..image.height).map(|y| image.row(y)[*x]), image.height);
    let row = |y: &usize| lit(&mut image.row(*y).iter().copied(), image.width);
    let first = USizeVec2::new((0..image.width).find(column)?, (0..image.height).find(row)?);
    let end = USizeVec2::new((0..image.width).rfind(column)?, (0..image.height).rfind(row)?) + 1;
    // The pixel next to a bar is partly bar.
    let min = USizeVec2::select(first.cmpgt(USizeVec2::ZERO), first + 1, first);
    let max = USizeVec2::select(end.cmplt(image.size()), end - 1, end);
    min.cmplt(max).all().then_some(Region { min, max })
}

/// What, if anything, would make the detector miss plants in this image.
pub fn fault(pyramid: &Pyramid, region: Region) -> Option<Flag> {
    let total = region.rows(&pyramid.sharp).step_by(4).flatten().copied().fold(0.0, f32::algebraic_add);
    if total <= DARK_LEVEL * (region.size().x * region.size().y.div_ceil(4)) as f32 {
        return Some(Flag::Dark);
    }
    // Poor focus softens every direction. A smear softens one, and the detector bears far more of it.
    let doubled = Region { min: region.min * 2, max: region.max * 2 };
    let unfocused = DIRECTIONS[..2].iter().all(|&way| sharpness(&pyramid.detail, doubled, way) < MIN_FOCUS);
    let smeared = DIRECTIONS.iter().any(|&way| sharpness(&pyramid.sharp, region, way) < MIN_STEADINESS);
    (unfocused || smeared).then_some(Flag::Blurred)
}

/// Across, down and the diagonals, as (x of the pixel behind, x of the pixel ahead, rows apart) about a pixel at x = 1.
const DIRECTIONS: [(usize, usize, usize); 4] = [(0, 2, 0), (1, 1, 1), (0, 2, 1), (2, 0, 1)];

/// Curvature over slope, on a sample of rows. Blur takes the fine detail first, whatever the contrast.
fn sharpness(image: &Grey, region: Region, (behind, ahead, rise): (usize, usize, usize)) -> f32 {
    let (mut curvature, mut slope, length) = (0f32, 1e-3f32, region.size().x.saturating_sub(2));
    for y in (region.min.y + 1..region.max.y.saturating_sub(1)).step_by(8).filter(|_| length > 0) {
        let span = |y: usize, x: usize| &image.row(y)[region.min.x + x..][..length];
        for ((a, b), c) in span(y - rise, behind).iter().zip(span(y, 1)).zip(span(y + rise, ahead)) {
            curvature = curvature.algebraic_add((a - 2.0 * b + c).abs());
            slope = slope.algebraic_add((c - a).abs());
        }
    }
    curvature / slope
}

/// Whether two images are the same picture, give or take re-encoding.
pub fn repeats(before: &Grey, after: &Grey) -> bool {
    let changed = before.data.iter().zip(&after.data).filter(|(a, b)| (*a - *b).abs() > 0.25);
    // A few pixels may change, such as a burnt-in clock.
    let too_many = after.data.len().div_ceil(50);
    changed.take(too_many).count() < too_many
}
