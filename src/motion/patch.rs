//! Follows one small square from an image into the next (Lucas-Kanade, inverse compositional).

use glam::{Mat2, USizeVec2, Vec2, Vec4};
use multiversion::multiversion;

use super::grey::{Grey, Region};

pub const SIDE: usize = 16;
/// Mean squared gradient, in the weaker direction, below which a patch cannot be placed.
const MIN_TEXTURE: f32 = 0.04;
const MIN_CORRELATION: f32 = 0.8;
const MAX_ITERATIONS: usize = 8;

type Square = [[f32; SIDE]; SIDE];

pub enum Followed {
    /// Flat, or carried out of the picture: it says nothing either way.
    Silent,
    Failed,
    Moved(Vec2),
}

/// Where the patch whose top left is `corner` went, starting from the shift `guess`.
/// The patch needs a margin of one pixel in `before`.
#[multiversion(targets("x86_64+avx2"))]
pub fn follow(before: &Grey, after: &Grey, region: Region, corner: USizeVec2, guess: Vec2) -> Followed {
    let [mut template, mut gx, mut gy, mut found] = [[[0.0; SIDE]; SIDE]; 4];
    for y in 0..SIDE {
        let row = |dy: usize| &before.row(corner.y + y + dy - 1)[corner.x - 1..][..SIDE + 2];
        let (above, row, below) = (row(0), row(1), row(2));
        for x in 0..SIDE {
            template[y][x] = row[x + 1];
            (gx[y][x], gy[y][x]) = ((row[x + 2] - row[x]) / 2.0, (below[x + 1] - above[x + 1]) / 2.0);
        }
    }
    // Removing means makes the match blind to a change of exposure.
    for square in [&mut template, &mut gx, &mut gy] {
        centre(square);
    }
    let (xx, xy, yy) = (dot(&gx, &gx), dot(&gx, &gy), dot(&gy, &gy));
    let weaker = (xx + yy) / 2.0 - ((xx - yy) / 2.0).hypot(xy);
    if weaker < MIN_TEXTURE * (SIDE * SIDE) as f32 {
        return Followed::Silent;
    }
    let inverse = Mat2::from_cols_array(&[xx, xy, xy, yy]).inverse();
    let at_rest = Vec2::new(dot(&gx, &template), dot(&gy, &template));

    let mut shift = guess;
    for _ in 0..MAX_ITERATIONS {
        let place = corner.as_vec2() + shift;
        if !(place.cmpge(region.min.as_vec2()).all() && (place + SIDE as f32).cmplt(region.max.as_vec2()).all()) {
            return Followed::Silent;
        }
        sample(after, place, &mut found);
        let step = inverse * (Vec2::new(dot(&gx, &found), dot(&gy, &found)) - at_rest);
        shift -= step;
        if step.length_squared() < 0.03 * 0.03 {
            centre(&mut found);
            let alike =
                dot(&template, &found) > MIN_CORRELATION * (dot(&template, &template) * dot(&found, &found)).sqrt();
            return if alike { Followed::Moved(shift) } else { Followed::Failed };
        }
    }
    Followed::Failed
}

// These are inlined so that they share the instruction set chosen for `follow`.

#[inline(always)]
fn sample(image: &Grey, corner: Vec2, out: &mut Square) {
    let whole = corner.as_usizevec2();
    let part = corner - whole.as_vec2();
    let mut across = [[0.0; SIDE]; SIDE + 1];
    for (y, line) in across.iter_mut().enumerate() {
        let row = &image.row(whole.y + y)[whole.x..][..SIDE + 1];
        for x in 0..SIDE {
            line[x] = row[x] + part.x * (row[x + 1] - row[x]);
        }
    }
    let across = across.as_flattened();
    for ((out, upper), lower) in out.as_flattened_mut().iter_mut().zip(across).zip(&across[SIDE..]) {
        *out = upper + part.y * (lower - upper);
    }
}

#[inline(always)]
fn centre(square: &mut Square) {
    let mean = dot(square, &[[1.0; SIDE]; SIDE]) / (SIDE * SIDE) as f32;
    square.as_flattened_mut().iter_mut().for_each(|v| *v -= mean);
}

/// Summed by column first: the compiler can then use vector instructions, and every processor rounds alike.
#[inline(always)]
fn dot(a: &Square, b: &Square) -> f32 {
    let mut columns = [0.0; SIDE];
    for (a, b) in a.iter().zip(b) {
        for x in 0..SIDE {
            columns[x] += a[x] * b[x];
        }
    }
    columns.as_chunks().0.iter().map(|&four| Vec4::from_array(four)).sum::<Vec4>().element_sum()
}
