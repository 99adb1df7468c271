//! Finds the blank around and within an orthomosaic that has no transparency.

use image::{GrayImage, Rgb, RgbImage};

const BLANKS: [Rgb<u8>; 2] = [Rgb([0; 3]), Rgb([255; 3])];
/// In pixels along a row. Shadows and glints are as pure, but not for so long.
const LEAST_HOLE: usize = 128;
const LEAST_SHARE: f64 = 0.005;

/// Zero where there is no ground, or `None` if there is ground all over.
pub fn ground_within(pixels: &RgbImage) -> Option<GrayImage> {
    let (mut ground, mut blank) = (Vec::with_capacity(pixels.len() / 3), 0);
    for row in pixels.chunks_exact(3 * pixels.width() as usize) {
        let (row, start) = (row.as_chunks::<3>().0, ground.len());
        for run in row.chunk_by(|a, b| a == b || ![a, b].iter().any(|&&pixel| BLANKS.contains(&Rgb(pixel)))) {
            let meets_edge = ground.len() == start || ground.len() + run.len() == start + row.len();
            let is_blank = BLANKS.contains(&Rgb(run[0])) && (meets_edge || run.len() >= LEAST_HOLE);
            blank += if is_blank { run.len() } else { 0 };
            ground.resize(ground.len() + run.len(), u8::from(!is_blank));
        }
    }
    let is_margin = blank as f64 >= LEAST_SHARE * ground.len() as f64 && blank < ground.len();
    GrayImage::from_raw(pixels.width(), pixels.height(), ground).filter(|_| is_margin)
}
