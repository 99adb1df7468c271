//! The JSON that the record keeps geometry in.

use geo::{LineString, Polygon};
use glam::Vec2;
use serde::{Deserialize, Serialize};

use crate::geometry::Rect;
use crate::survey::{Bearings, Footprint, Ground, Link, Look, Similarity};

type Ring = Vec<[f32; 2]>;

#[derive(Serialize, Deserialize)]
pub struct PoseShape {
    turn: [f64; 2],
    shift: [f64; 2],
}

impl From<Similarity> for PoseShape {
    fn from(pose: Similarity) -> Self {
        Self { turn: pose.turn.into(), shift: pose.shift.into() }
    }
}

impl From<PoseShape> for Similarity {
    fn from(shape: PoseShape) -> Self {
        Self { turn: shape.turn.into(), shift: shape.shift.into() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum LinkShape {
    /// The other submap, the path, and the pose's turn and shift.
    Posed(usize, f32, [f32; 2], [f32; 2]),
    /// Format 1, in which linked submaps fitted each other where they lay on the map.
    InPlace(usize, f32),
}

impl LinkShape {
    pub fn of(link: &Link) -> Self {
        Self::Posed(link.other, link.path as f32, link.pose.turn.as_vec2().into(), link.pose.shift.as_vec2().into())
    }

    /// `poses` are all the submaps' own. `None` if the other is not among them.
    pub fn into_link(self, from: Similarity, poses: &[Similarity]) -> Option<Link> {
        let (Self::Posed(other, path, ..) | Self::InPlace(other, path)) = self;
        let in_place = from.inverse() * *poses.get(other)?;
        let pose = match self {
            Self::Posed(.., turn, shift) => {
                Similarity { turn: Vec2::from(turn).into(), shift: Vec2::from(shift).into() }
            }
            Self::InPlace(..) => in_place,
        };
        Some(Link { other, path: path.into(), pose })
    }
}

#[derive(Serialize, Deserialize)]
pub struct BearingsShape {
    fix: Option<[f64; 2]>,
    turn: Option<[f64; 2]>,
}

impl From<Bearings> for BearingsShape {
    fn from(bearings: Bearings) -> Self {
        Self { fix: bearings.fix.map(Into::into), turn: bearings.turn.map(Into::into) }
    }
}

impl From<BearingsShape> for Bearings {
    fn from(shape: BearingsShape) -> Self {
        Self { fix: shape.fix.map(Into::into), turn: shape.turn.map(Into::into) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct LookShape {
    pub nadir: [f64; 2],
    pub facing: [f64; 2],
    picture: [[f32; 2]; 2],
    footprint: [[f32; 2]; 4],
    /// As the coordinates of a GeoJSON MultiPolygon.
    ground: Vec<Vec<Ring>>,
}

impl LookShape {
    pub fn of(look: &Look) -> Self {
        let rings = |polygon: &Polygon<f32>| {
            let rings = [polygon.exterior()].into_iter().chain(polygon.interiors());
            rings.map(|ring| ring.coords().map(|&corner| corner.into()).collect()).collect()
        };
        Self {
            nadir: look.nadir.into(),
            facing: look.facing.into(),
            picture: [look.picture.min.into(), look.picture.max.into()],
            footprint: look.footprint.0.map(Into::into),
            ground: look.ground.iter().map(rings).collect(),
        }
    }

    pub fn picture(&self) -> Rect {
        Rect { min: self.picture[0].into(), max: self.picture[1].into() }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint(self.footprint.map(Into::into))
    }

    pub fn into_ground(self) -> Ground {
        let polygon = |rings: Vec<Ring>| {
            let mut rings = rings.into_iter().map(LineString::from);
            Some(Polygon::new(rings.next()?, rings.collect()))
        };
        self.ground.into_iter().filter_map(polygon).collect()
    }
}
