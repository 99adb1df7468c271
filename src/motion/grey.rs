//! Small grey images, and the pyramid of them that motion is measured on.

use glam::USizeVec2;
use multiversion::multiversion;

use crate::picture::{Picture, Pixels};

/// The longer side of the image that motion is measured on, roughly. Every source is reduced to this, so cost does not depend on its size.
const ANALYSIS_SIDE: usize = 240;

#[derive(Default)]
pub struct Grey {
    pub width: usize,
    pub height: usize,
    pub data: Vec<f32>,
}

impl Grey {
    pub fn row(&self, y: usize) -> &[f32] {
        &self.data[y * self.width..][..self.width]
    }

    pub fn size(&self) -> USizeVec2 {
        USizeVec2::new(self.width, self.height)
    }

    fn resize(&mut self, width: usize, height: usize) -> impl Iterator<Item = (usize, &mut [f32])> {
        (self.width, self.height) = (width, height);
        self.data.resize(width * height, 0.0);
        self.data.chunks_exact_mut(width.max(1)).enumerate()
    }

    /// Averages blocks of `factor` pixels a side, on a scale of 0 for black to 255 for white.
    fn shrink(&mut self, picture: &Picture, factor: usize, sums: &mut Vec<u16>) {
        let (plane, samples, full_range) = match picture.pixels {
            Pixels::I420 { y, colour, .. } | Pixels::Nv12 { y, colour, .. } => (y, 1, colour.full_range),
            Pixels::Rgb(plane) => (plane, 3, true),
        };
        let (black, gain) = if full_range { (0.0, 1.0) } else { (16.0, 255.0 / 219.0) };
        let (block, per_sample) = (factor * samples, 1.0 / (factor * factor * samples) as f32);
        let level = |sum: u32| (sum as f32 * per_sample - black) * gain;
        for (y, out) in self.resize(picture.width / factor, picture.height / factor) {
            let len = out.len() * block;
            let line = |index: usize| plane.row(y * factor + index, len);
            if (factor, samples) == (4, 1) {
                shrink_by_four(std::array::from_fn(line), out, level);
                continue;
            }
            sums.clear();
            sums.resize(len, 0);
            for line in (0..factor).map(line) {
                sums.iter_mut().zip(line).for_each(|(sum, &v)| *sum += u16::from(v));
            }
            for (out, block) in out.iter_mut().zip(sums.chunks_exact(block)) {
                *out = level(block.iter().map(|&v| u32::from(v)).sum());
            }
        }
    }

    /// A 1-2-1 blur each way. Without it, interpolation pulls slow motion towards whole pixels.
    fn smooth(&mut self, source: &Grey, line: &mut Vec<f32>) {
        for (y, out) in self.resize(source.width, source.height) {
            let (above, below) = (source.row(y.saturating_sub(1)), source.row((y + 1).min(source.height - 1)));
            line.clear();
            line.push(0.0);
            line.extend(above.iter().zip(source.row(y)).zip(below).map(|((a, b), c)| a + 2.0 * b + c));
            line[0] = line[1];
            line.push(line[source.width]);
            out.iter_mut().zip(line.array_windows()).for_each(|(out, [a, b, c])| *out = (a + 2.0 * b + c) / 16.0);
        }
    }

    fn halve(&mut self, source: &Grey) {
        for (y, out) in self.resize(source.width / 2, source.height / 2) {
            let pairs = source.row(2 * y).as_chunks::<2>().0.iter().zip(source.row(2 * y + 1).as_chunks::<2>().0);
            out.iter_mut().zip(pairs).for_each(|(out, (a, b))| *out = (a[0] + a[1] + b[0] + b[1]) / 4.0);
        }
    }
}

/// For 1080p. Each four bytes are added up within one 32-bit lane, so the loop needs no shuffles.
#[multiversion(targets("x86_64+avx2"))]
fn shrink_by_four<F: Fn(u32) -> f32>(lines: [&[u8]; 4], out: &mut [f32], level: F) {
    const EVERY_OTHER_BYTE: u32 = 0x00FF_00FF;
    let [a, b, c, d] = lines.map(|line| line.as_chunks::<4>().0);
    let pairs = |bytes: &[u8; 4]| {
        let word = u32::from_ne_bytes(*bytes);
        (word & EVERY_OTHER_BYTE) + (word >> 8 & EVERY_OTHER_BYTE)
    };
    for ((((out, a), b), c), d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        let halves = pairs(a) + pairs(b) + pairs(c) + pairs(d);
        *out = level((halves & 0xFFFF) + (halves >> 16));
    }
}

/// A part of a grey image, in whole pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Region {
    pub min: USizeVec2,
    pub max: USizeVec2,
}

impl Region {
    pub fn size(&self) -> USizeVec2 {
        self.max.saturating_sub(self.min)
    }

    /// The same part of an image `factor` times smaller, rounded inwards.
    pub fn reduced(&self, factor: usize) -> Region {
        Region { min: (self.min + (factor - 1)) / factor, max: self.max / factor }
    }

    pub fn rows<'a>(&self, image: &'a Grey) -> impl Iterator<Item = &'a [f32]> + Clone {
        let Region { min, max } = *self;
        (min.y..max.y).map(move |y| &image.row(y)[min.x.min(max.x)..max.x])
    }
}

#[derive(Default)]
pub struct Pyramid {
    /// Picture pixels along one side of a `sharp` or `fine` pixel.
    pub factor: usize,
    /// Twice the size of `fine`, and only for judging focus.
    pub detail: Grey,
    pub sharp: Grey,
    pub fine: Grey,
    /// Half the size of `fine`.
    pub coarse: Grey,
    /// A quarter of the size of `fine`.
    pub tiny: Grey,
    sums: Vec<u16>,
    line: Vec<f32>,
}

impl Pyramid {
    pub fn fill(&mut self, picture: &Picture) {
        let half = ((picture.width.max(picture.height) + ANALYSIS_SIDE) / (2 * ANALYSIS_SIDE)).max(1);
        self.factor = 2 * half;
        self.detail.shrink(picture, half, &mut self.sums);
        self.sharp.halve(&self.detail);
        self.fine.smooth(&self.sharp, &mut self.line);
        self.tiny.halve(&self.fine);
        self.coarse.smooth(&self.tiny, &mut self.line);
        self.tiny.halve(&self.coarse);
    }
}
