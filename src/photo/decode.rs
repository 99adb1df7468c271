//! From a file to upright RGB pixels. A file that cannot be decoded whole is an error.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail, ensure};
use glam::Vec2;
use image::{
    ColorType, DynamicImage, GenericImageView, GrayImage, ImageDecoder, ImageFormat, ImageReader, Limits, Luma, Rgb,
    RgbImage,
};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::margin;
use super::tags::Tags;
use crate::picture::{Picture, Pixels, Plane};

const MAX_MEGAPIXELS: u64 = 128;
/// Beyond this, single-precision pixel coordinates are too coarse to lay tiles by.
const MAX_SIDE: u32 = 65_535;
/// Pictures of more bytes than this, such as large 16-bit ones, are decoded one at a time to bound memory.
const BULKY_BYTES: u64 = 150 << 20;
static BULKY_TURN: Mutex<()> = Mutex::new(());
const RESAVE: &str = "save it as 8-bit RGB, with LZW or Deflate if it is a TIFF";

pub struct Photo {
    pub pixels: RgbImage,
    /// Zero where the picture is transparent, as around an orthomosaic. `None` if it nowhere is.
    opaque: Option<GrayImage>,
    pub tags: Tags,
}

/// The pixels as they are stored, and the EXIF and XMP beside them.
type Stored = (DynamicImage, Option<exif::Exif>, Option<Vec<u8>>);

impl Photo {
    pub fn read(path: &Path) -> Result<Self> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() > 0, "the file is empty");
        let mut file = BufReader::new(File::open(path)?);
        let head = file.fill_buf()?;
        let is_big_tiff = head.starts_with(b"II+\0") || head.starts_with(b"MM\0+");
        let (image, exif, xmp) = match image::guess_format(head) {
            _ if is_big_tiff => decode_other(file, ImageFormat::Tiff)?,
            Ok(ImageFormat::Jpeg) => decode_jpeg(file)?,
            Ok(format @ (ImageFormat::Png | ImageFormat::WebP | ImageFormat::Tiff)) => decode_other(file, format)?,
            _ => bail!("it is not a JPEG, PNG, WebP or TIFF picture"),
        };
        let tags = Tags::read(exif.as_ref(), &xmp.unwrap_or_default(), image.dimensions().into());
        Self::upright(image, tags)
    }

    fn upright(mut image: DynamicImage, tags: Tags) -> Result<Self> {
        image.apply_orientation(tags.orientation);
        let opaque = image.has_alpha().then(|| {
            GrayImage::from_fn(image.width(), image.height(), |x, y| Luma([u8::from(image.get_pixel(x, y)[3] > 127)]))
        });
        let opaque = opaque.filter(|opaque| opaque.contains(&0));
        let mut pixels = image.into_rgb8();
        if let Some(opaque) = &opaque {
            paint_over_transparency(&mut pixels, opaque)?;
        }
        Ok(Self { pixels, opaque, tags })
    }

    /// Takes a blank margin for transparent, unless it has transparency to say where the ground is.
    pub fn leave_out_margin(&mut self) -> Result<()> {
        if self.opaque.is_none() {
            self.opaque = margin::ground_within(&self.pixels);
            self.opaque.iter().try_for_each(|opaque| paint_over_transparency(&mut self.pixels, opaque))?;
        }
        Ok(())
    }

    pub fn picture(&self) -> Picture<'_> {
        let (width, height) = (self.pixels.width() as usize, self.pixels.height() as usize);
        Picture { width, height, pixels: Pixels::Rgb(Plane { data: &self.pixels, stride: 3 * width }) }
    }

    pub fn shows(&self, pixel: Vec2) -> bool {
        self.picture().bounds().contains(pixel)
            && self.opaque.as_ref().is_none_or(|opaque| opaque[(pixel.x as u32, pixel.y as u32)][0] > 0)
    }

    pub fn opaque_share(&self) -> f64 {
        let share = |opaque: &GrayImage| opaque.iter().filter(|&&value| value > 0).count() as f64 / opaque.len() as f64;
        self.opaque.as_ref().map_or(1.0, share)
    }

    pub fn is_grey(&self) -> bool {
        self.pixels.pixels().all(|&Rgb([red, green, blue])| red.abs_diff(green).max(blue.abs_diff(green)) <= 2)
    }
}

/// `image` would paint the missing part of a damaged JPEG grey and say nothing.
fn decode_jpeg(file: BufReader<File>) -> Result<Stored> {
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(file, options);
    // Cameras leave harmless padding between headers, so only the pixels are read strictly.
    decoder.decode_headers().map_err(damaged)?;
    let header = decoder.info().context("it has no header")?;
    let (width, height) = (header.width.into(), header.height.into());
    check_size(width, height)?;
    decoder.set_options(options.set_strict_mode(true));
    let pixels = RgbImage::from_raw(width, height, decoder.decode().map_err(damaged)?).context("it is not in RGB")?;
    let exif = decoder.exif().and_then(|block| read_exif(block));
    Ok((pixels.into(), exif, decoder.xmp().cloned()))
}

fn decode_other(mut file: BufReader<File>, format: ImageFormat) -> Result<Stored> {
    let mut reader = ImageReader::with_format(&mut file, format);
    let mut limits = Limits::default();
    // Room for the largest picture allowed at any depth; `check_size` is the limit that speaks.
    limits.max_alloc = Some(17 * MAX_MEGAPIXELS * 1_000_000);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(explained)?;
    check_size(decoder.dimensions().0, decoder.dimensions().1)?;
    let is_float = matches!(decoder.color_type(), ColorType::Rgb32F | ColorType::Rgba32F);
    ensure!(!is_float, "its pixels are floating-point numbers, with no set white; {RESAVE}");
    let xmp = decoder.xmp_metadata().ok().flatten();
    let _turn = (decoder.total_bytes() > BULKY_BYTES).then(|| BULKY_TURN.lock());
    let image = DynamicImage::from_decoder(decoder).map_err(explained)?;
    let image = if image.has_alpha() { image.into_rgba8().into() } else { image.into_rgb8().into() };
    file.rewind()?;
    Ok((image, salvaged(exif_reader().read_from_container(&mut file)), xmp))
}

fn check_size(width: u32, height: u32) -> Result<()> {
    let pixels = u64::from(width) * u64::from(height);
    ensure!(pixels > 0, "it has no pixels");
    ensure!(
        pixels <= MAX_MEGAPIXELS * 1_000_000 && width.max(height) <= MAX_SIDE,
        "it is {width}x{height}; the limit is {MAX_MEGAPIXELS} megapixels, and {MAX_SIDE} pixels a side"
    );
    Ok(())
}

fn damaged(error: impl ToString) -> anyhow::Error {
    anyhow!("it is damaged or cut short ({})", error.to_string().trim())
}

fn explained(error: image::ImageError) -> anyhow::Error {
    if matches!(error, image::ImageError::Unsupported(_)) { anyhow!("{error}; {RESAVE}") } else { damaged(error) }
}

pub(super) fn read_exif(block: &[u8]) -> Option<exif::Exif> {
    salvaged(exif_reader().read_raw(block.into()))
}

fn exif_reader() -> exif::Reader {
    let mut reader = exif::Reader::new();
    reader.continue_on_error(true);
    reader
}

/// Editors often break one entry and leave the rest good.
fn salvaged(read: Result<exif::Exif, exif::Error>) -> Option<exif::Exif> {
    read.or_else(|error| error.distill_partial_result(drop)).ok()
}

/// Hidden pixels may hold anything, plants too. The mean colour holds none, and makes the faintest edge.
fn paint_over_transparency(pixels: &mut RgbImage, opaque: &GrayImage) -> Result<()> {
    let shown = pixels.pixels().zip(opaque.iter()).filter(|&(_, &opaque)| opaque > 0);
    let sum: glam::U64Vec4 = shown.map(|(pixel, _)| glam::U8Vec3::from(pixel.0).as_u64vec3().extend(1)).sum();
    ensure!(sum.w > 0, "it is wholly transparent");
    let mean = Rgb((sum.truncate() / sum.w).as_u8vec3().to_array());
    pixels.pixels_mut().zip(opaque.iter()).filter(|&(_, &opaque)| opaque == 0).for_each(|(pixel, _)| *pixel = mean);
    Ok(())
}
