//! Scales and converts a window of decoded planes straight into a network's input, on the CPU.
//!
//! Four input rows are made at a time. The vertical filter runs along picture rows, which vectorises as it is;
//! the horizontal filter and the colour conversion then carry the four rows in the lanes of one `Vec4`.

use anyhow::Result;
use glam::{Mat4, Vec4};
use multiversion::multiversion;

use super::Shape;
use super::window::{Axis, GREY, Patch, Plan, WEIGHT_STEPS, Window, colour_matrix};
use crate::picture::Picture;

const BAND_ROWS: usize = 4;

pub struct Resampler {
    shape: Shape,
    plan: Plan,
    /// A band of one plane after the vertical filter,
    rows: [Vec<u16>; BAND_ROWS],
    /// the same transposed,
    columns: Vec<Vec4>,
    /// and the picture's three channels after both filters.
    channels: [Vec<Vec4>; 3],
    tensor: Vec<f32>,
}

impl Resampler {
    pub fn new(shape: Shape) -> Self {
        assert!(shape.width.is_multiple_of(4) && shape.height.is_multiple_of(BAND_ROWS), "{shape} is not whole blocks");
        Self {
            shape,
            plan: Plan::new(shape),
            rows: Default::default(),
            columns: Vec::new(),
            channels: std::array::from_fn(|_| vec![Vec4::ZERO; shape.width]),
            tensor: vec![0.0; shape.tensor_len()],
        }
    }

    /// Planar RGB from 0 to 1.
    pub fn resample(&mut self, picture: &Picture, window: Window) -> Result<&[f32]> {
        let Shape { width, height } = self.shape;
        let patches = self.plan.patches(picture, window)?;
        let filter = patches.clone().next().expect("every picture has a plane").filter;
        let matrix = colour_matrix(picture);
        for top in (0..height).step_by(BAND_ROWS) {
            let mut channels = self.channels.iter_mut();
            for patch in patches.clone() {
                for (index, row) in (top..).zip(&mut self.rows) {
                    filter_vertically(&patch, index, row);
                }
                transpose(&mut self.rows, &mut self.columns);
                for (offset, channel) in channels.by_ref().take(patch.channels).enumerate() {
                    filter_horizontally(&patch, offset, &self.columns, channel);
                }
            }
            for (plane, gains) in self.tensor.chunks_exact_mut(width * height).zip(matrix) {
                convert(&self.channels, gains, &mut plane[top * width..][..BAND_ROWS * width]);
            }
        }
        fill_outside(&filter.columns, &filter.rows, &mut self.tensor);
        Ok(&self.tensor)
    }
}

/// In integers, for twice as many lanes as floats would get; the sums are `WEIGHT_STEPS` times too large.
#[multiversion(targets("x86_64+avx2"))]
fn filter_vertically(patch: &Patch, index: usize, sums: &mut Vec<u16>) {
    let (first, weights) = patch.filter.rows.taps(index);
    sums.clear();
    sums.resize(patch.row_bytes(), 0);
    // Three rows a pass, since storing the sums costs more than making them. A row past the last weighs nothing.
    for (row, weights) in (first..).step_by(3).zip(weights.chunks(3)) {
        let [a, b, c] = [0, 1, 2].map(|tap| patch.row(row + tap.min(weights.len() - 1)));
        let [p, q, r] = [0, 1, 2].map(|tap| weights.get(tap).map_or(0, |weight| (weight * WEIGHT_STEPS) as u16));
        for (((sum, &a), &b), &c) in sums.iter_mut().zip(a).zip(b).zip(c) {
            *sum += u16::from(a) * p + u16::from(b) * q + u16::from(c) * r;
        }
    }
}

/// Four columns at a time, which the compiler turns into shuffles.
#[multiversion(targets("x86_64+avx2"))]
fn transpose(rows: &mut [Vec<u16>; BAND_ROWS], columns: &mut Vec<Vec4>) {
    let len = rows[0].len().next_multiple_of(4);
    rows.iter_mut().for_each(|row| row.resize(len, 0));
    if columns.len() < len {
        columns.resize(len, Vec4::ZERO);
    }
    let [a, b, c, d] = rows.each_ref().map(|row| row.as_chunks::<4>().0);
    for ((((a, b), c), d), block) in a.iter().zip(b).zip(c).zip(d).zip(columns.as_chunks_mut::<4>().0) {
        let floats = |&[x, y, z, w]: &[u16; 4]| Vec4::new(x.into(), y.into(), z.into(), w.into());
        *block = turn(floats(a), floats(b), floats(c), floats(d));
    }
}

fn turn(a: Vec4, b: Vec4, c: Vec4, d: Vec4) -> [Vec4; 4] {
    let turned = Mat4::from_cols(a, b, c, d).transpose();
    [turned.x_axis, turned.y_axis, turned.z_axis, turned.w_axis]
}

#[multiversion(targets("x86_64+avx2"))]
fn filter_horizontally(patch: &Patch, offset: usize, columns: &[Vec4], channel: &mut [Vec4]) {
    let (axis, stride) = (&patch.filter.columns, patch.channels);
    for ((sum, run), weights) in channel.iter_mut().zip(&axis.runs).zip(axis.weights.chunks_exact(axis.pitch)) {
        let columns = columns.get(run.first as usize * stride + offset..).unwrap_or_default();
        // Spelling out the counts for 1080p lets the compiler unroll them.
        *sum = match (run.count as usize, stride) {
            (3, 1) => weigh(&weights[..3], &columns[..3], 1),
            (5, 1) => weigh(&weights[..5], &columns[..5], 1),
            (3, 2) => weigh(&weights[..3], &columns[..5], 2),
            (count, _) => weigh(&weights[..count], columns, stride),
        };
    }
}

#[inline(always)]
fn weigh(weights: &[f32], columns: &[Vec4], stride: usize) -> Vec4 {
    weights.iter().enumerate().map(|(tap, &weight)| columns[tap * stride] * weight).sum()
}

#[multiversion(targets("x86_64+avx2"))]
fn convert(channels: &[Vec<Vec4>; 3], gains: [f32; 4], band: &mut [f32]) {
    let [first, second, third] = channels.each_ref().map(|channel| channel.as_chunks::<4>().0);
    let [a, b, c] = [0, 1, 2].map(|channel| gains[channel] / WEIGHT_STEPS);
    let band = band.as_chunks_mut::<4>().0;
    for (block, ((p, q), r)) in first.iter().zip(second).zip(third).enumerate() {
        let column = |x: usize| (p[x] * a + q[x] * b + r[x] * c + gains[3]).clamp(Vec4::ZERO, Vec4::ONE);
        for (row, values) in turn(column(0), column(1), column(2), column(3)).into_iter().enumerate() {
            band[row * first.len() + block] = values.to_array();
        }
    }
}

fn fill_outside(columns: &Axis, rows: &Axis, tensor: &mut [f32]) {
    let left = columns.runs.iter().take_while(|run| run.count == 0).count();
    let right = columns.runs.iter().rposition(|run| run.count > 0).map_or(0, |last| last + 1);
    for (row, run) in tensor.chunks_exact_mut(columns.runs.len()).zip(rows.runs.iter().cycle()) {
        row[..left].fill(GREY);
        row[if run.count == 0 { 0 } else { right }..].fill(GREY);
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec2;
    use image::imageops::{self, FilterType};
    use image::{Rgb, Rgb32FImage};

    use super::*;
    use crate::engine::Outside;
    use crate::picture::{Pixels, Plane, YuvColour};

    const SHAPE: Shape = Shape { width: 32, height: 16 };
    const LEVEL: f32 = 1.0 / 255.0;

    fn noise(len: usize) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(len as u64);
        (0..len).map(|_| random.u8(..)).collect()
    }

    fn rgb(data: &[u8], width: usize, height: usize) -> Picture<'_> {
        Picture { width, height, pixels: Pixels::Rgb(Plane { data, stride: 3 * width }) }
    }

    fn window(x: f32, y: f32, step: f32, outside: Outside) -> Window {
        Window { origin: Vec2::new(x, y), step, outside }
    }

    fn resample(picture: &Picture, window: Window) -> Rgb32FImage {
        let tensor = Resampler::new(SHAPE).resample(picture, window).unwrap().to_vec();
        Rgb32FImage::from_fn(32, 16, |x, y| Rgb([0, 1, 2].map(|plane| tensor[((plane * 16 + y) * 32 + x) as usize])))
    }

    #[track_caller]
    fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
        assert_eq!(actual.len(), expected.len());
        for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            assert!((actual - expected).abs() <= tolerance, "value {index} is {actual}, not {expected}");
        }
    }

    #[test]
    fn scaling_agrees_with_an_independent_triangle_filter() {
        for step in [0.25, 0.75, 1.0, 1.625, 3.0, 16.0] {
            let (width, height) = ((32.0 * step) as u32, (16.0 * step) as u32);
            let data = noise((3 * width * height) as usize);
            let floats = data.iter().map(|&value| f32::from(value) * LEVEL).collect();
            let original = Rgb32FImage::from_raw(width, height, floats).unwrap();
            let actual = resample(&rgb(&data, width as usize, height as usize), window(0.0, 0.0, step, Outside::Grey));
            assert_close(&actual, &imageops::resize(&original, 32, 16, FilterType::Triangle), LEVEL);
        }
    }

    #[test]
    fn an_overhang_is_grey_or_mirrored() {
        let data = noise(3 * 10 * 6);
        let source = |x: u32, y: u32| [0, 1, 2].map(|c| f32::from(data[(3 * (10 * y + x) + c) as usize]) * LEVEL);
        let grey = resample(&rgb(&data, 10, 6), window(-4.0, -2.0, 1.0, Outside::Grey));
        for (x, y, pixel) in grey.enumerate_pixels() {
            let inside = (4..14).contains(&x) && (2..8).contains(&y);
            assert_close(&pixel.0, &if inside { source(x - 4, y - 2) } else { [GREY; 3] }, 0.1 * LEVEL);
        }
        let mirrored = resample(&rgb(&data, 10, 6), window(-4.0, -2.0, 1.0, Outside::Mirror));
        for ((x, y), (from_x, from_y)) in [((5, 3), (1, 1)), ((0, 0), (3, 1)), ((15, 8), (8, 5)), ((25, 15), (1, 1))] {
            assert_close(&mirrored[(x, y)].0, &source(from_x, from_y), 0.1 * LEVEL);
        }
        let elsewhere = resample(&rgb(&data, 10, 6), window(500.0, 0.0, 1.0, Outside::Grey));
        assert!(elsewhere.iter().all(|&value| value == GREY));
    }

    #[test]
    fn the_standard_colour_bars_come_out_pure() {
        let jpeg = YuvColour { full_range: true, ..YuvColour::BT601 };
        for (colour, yuv, expected) in [
            (YuvColour::BT709, [63, 102, 240], [1.0, 0.0, 0.0]),
            (YuvColour::BT709, [173, 42, 26], [0.0, 1.0, 0.0]),
            (YuvColour::BT601, [41, 240, 110], [0.0, 0.0, 1.0]),
            (YuvColour::BT601, [255, 128, 128], [1.0, 1.0, 1.0]),
            (jpeg, [51, 128, 128], [0.2, 0.2, 0.2]),
        ] {
            let [y, u, v] = [0, 1, 2].map(|channel| Plane { data: &yuv[channel..], stride: 1 });
            let picture = Picture { width: 1, height: 1, pixels: Pixels::I420 { y, u, v, colour } };
            assert_close(&resample(&picture, window(0.0, 0.0, 1.0, Outside::Mirror))[(3, 3)].0, &expected, 2.0 * LEVEL);
        }
    }

    #[test]
    fn chroma_lies_over_its_own_luma() {
        let (luma, neutral) = ([128; 64 * 32], [128; 32 * 16]);
        let mut red = neutral;
        red[5 * 32 + 9] = 240;
        let [u, v] = [&neutral, &red].map(|data| Plane { data, stride: 32 });
        let pixels = Pixels::I420 { y: Plane { data: &luma, stride: 64 }, u, v, colour: YuvColour::BT709 };
        let actual = resample(&Picture { width: 64, height: 32, pixels }, window(4.0, 2.0, 2.0, Outside::Grey));
        let reddish = actual.enumerate_pixels().filter(|(.., pixel)| pixel[0] > 0.6).map(|(x, y, _)| (x, y));
        assert_eq!(reddish.collect::<Vec<_>>(), [(7, 4)]);
    }

    #[test]
    fn layout_and_padding_make_no_difference() {
        let (width, height, colour) = (75, 41, YuvColour::BT709);
        let (luma, chroma) = (noise(75 * 41), noise(2 * 38 * 21));
        let [u, v] = [0, 1].map(|offset| chroma.iter().skip(offset).step_by(2).copied().collect::<Vec<_>>());
        let [u, v] = [&u, &v].map(|data| Plane { data, stride: 38 });
        let tight = Pixels::I420 { y: Plane { data: &luma, stride: 75 }, u, v, colour };
        // Padding between rows only: the last row has none.
        let pad = |data: &[u8], bytes| data.chunks(bytes).collect::<Vec<_>>().join(&[255; 5][..]);
        let (y, uv) = (pad(&luma, 75), pad(&chroma, 76));
        let padded = Pixels::Nv12 { y: Plane { data: &y, stride: 80 }, uv: Plane { data: &uv, stride: 81 }, colour };
        for window in [window(-3.3, 1.7, 2.6, Outside::Grey), window(60.0, 33.0, 0.7, Outside::Mirror)] {
            let [tight, padded] = [tight, padded].map(|pixels| resample(&Picture { width, height, pixels }, window));
            assert_eq!(tight, padded);
        }
    }

    #[test]
    fn a_used_resampler_gives_what_a_new_one_would() {
        let data = noise(3 * 90 * 50);
        let mut random = fastrand::Rng::with_seed(1);
        let mut used = Resampler::new(SHAPE);
        for _ in 0..300 {
            let picture = rgb(&data, random.usize(1..=90), random.usize(1..=50));
            let [x, y] = [(); 2].map(|()| random.i32(-400..400) as f32 / 4.0);
            let outside = if random.bool() { Outside::Grey } else { Outside::Mirror };
            let window = window(x, y, random.choice([0.25, 1.0, 2.0, 3.1, 16.0]).unwrap(), outside);
            assert_eq!(
                used.resample(&picture, window).unwrap(),
                Resampler::new(SHAPE).resample(&picture, window).unwrap()
            );
        }
    }

    #[test]
    fn impossible_windows_are_errors() {
        let mut resampler = Resampler::new(SHAPE);
        for (x, step) in [(f32::NAN, 1.0), (0.0, 0.0), (0.0, -1.0), (0.0, f32::NAN), (0.0, 1e9)] {
            assert!(resampler.resample(&rgb(&[0; 3], 1, 1), window(x, 0.0, step, Outside::Grey)).is_err());
        }
        assert!(resampler.resample(&rgb(&[], 0, 0), window(0.0, 0.0, 1.0, Outside::Mirror)).is_err());
    }
}
