//! What must hold of a photograph's tags, whatever the camera or an editor wrote.

use exif::{Exif, Field, In, Tag, Value};
use glam::UVec2;

use super::decode::read_exif;
use super::tags::Tags;
use crate::fuzz::{Parser, assert_possible, texts};

const SIZE: [u32; 2] = [4000, 3000];
const DJI_XMP: &str = r#"<rdf:Description drone-dji:RelativeAltitude="+12.30" drone-dji:GimbalPitchDegree="-89.9"
    drone-dji:GimbalRollDegree='0' drone-dji:GimbalYawDegree="30" drone-dji:LRFStatus="Normal" crs:HasCrop="False"
    drone-dji:CalibratedFocalLength="2800" drone-dji:CalibratedOpticalCenterX="2000">
    <drone-dji:LRFTargetDistance> 11.5 </drone-dji:LRFTargetDistance></rdf:Description>"#;

pub const EXIF: Parser = Parser {
    name: "exif",
    samples: || vec![camera(SIZE)],
    check: |input| possible_tags(read_exif(input), DJI_XMP.as_bytes()).pose.position.is_some(),
};

pub const XMP: Parser = Parser {
    name: "xmp",
    samples: || texts(&[DJI_XMP]),
    check: |input| possible_tags(read_exif(&camera(SIZE)), input).pose.above_canopy_m.is_some(),
};

fn possible_tags(exif: Option<Exif>, xmp: &[u8]) -> Tags {
    let tags = Tags::read(exif.as_ref(), xmp, UVec2::from(SIZE));
    assert_possible(&tags.pose);
    assert!(tags.digital_zoom.is_none_or(f64::is_normal), "{tags:?}");
    tags
}

fn block(fields: impl IntoIterator<Item = (Tag, Value)>) -> Vec<u8> {
    let fields: Vec<_> = fields.into_iter().map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value }).collect();
    let (mut writer, mut block) = (exif::experimental::Writer::new(), std::io::Cursor::new(Vec::new()));
    fields.iter().for_each(|field| writer.push_field(field));
    writer.write(&mut block, true).expect("memory can be written to");
    block.into_inner()
}

pub(super) fn camera(taken: [u32; 2]) -> Vec<u8> {
    let angle = |degrees| Value::Rational(vec![(degrees, 1).into(), (30, 1).into(), (360, 10).into()]);
    block([
        (Tag::FocalLengthIn35mmFilm, Value::Short(vec![24])),
        (Tag::DigitalZoomRatio, Value::Rational(vec![(0, 0).into()])),
        (Tag::PixelXDimension, Value::Long(vec![taken[0]])),
        (Tag::PixelYDimension, Value::Long(vec![taken[1]])),
        (Tag::GPSLatitude, angle(33)),
        (Tag::GPSLatitudeRef, Value::Ascii(vec![b"S".into()])),
        (Tag::GPSLongitude, angle(148)),
        (Tag::GPSLongitudeRef, Value::Ascii(vec![b"E".into()])),
    ])
}
