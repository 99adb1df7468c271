//! Lays the whole map out again, so that each submap fits its neighbours and has its true size.
//!
//! In flight a submap is put down once, at the picture's own scale, which drifts by several percent in a few metres.

use super::map::{Link, Submap};
use super::similarity::{Mean, Similarity};

const SWEEPS: usize = 20;
/// A link that the map has further out than this, in widths or radians, closes a long loop. Sharing its error out
/// would bend good ground, so the map is left torn there.
const TORN_SHIFT: f64 = 0.7;
const TORN_TURN: f64 = 0.2;

pub struct Layout {
    /// From each submap's frame to true map units.
    pub poses: Vec<Similarity>,
    pub joints: Vec<Vec<Joint>>,
}

/// A link that is not torn.
pub struct Joint {
    pub other: usize,
    pub weight: f64,
    /// From this submap's frame to the other's.
    pose: Similarity,
}

impl Layout {
    pub fn new(submaps: &[Submap]) -> Self {
        let joints_of = |submap: &Submap| {
            Vec::from_iter(submap.neighbours.iter().filter_map(|link| Joint::new(submap, link, &submaps[link.other])))
        };
        let joints = Vec::from_iter(submaps.iter().map(joints_of));
        let mut poses = Vec::from_iter(submaps.iter().map(|submap| submap.pose.at_scale(submap.size())));
        for _ in 0..SWEEPS {
            for (submap, joints) in joints.iter().enumerate() {
                let mut mean = Mean::default();
                joints.iter().for_each(|joint| mean.add(poses[joint.other] * joint.pose, joint.weight));
                poses[submap] = mean.pose().map_or(poses[submap], |pose| pose.at_scale(submaps[submap].size()));
            }
        }
        Self { poses, joints }
    }
}

impl Joint {
    fn new(submap: &Submap, link: &Link, other: &Submap) -> Option<Self> {
        let back = link.pose.inverse();
        let error = submap.pose.inverse() * other.pose * back;
        let is_whole = error.shift.length() < TORN_SHIFT && error.turn.to_angle().abs() < TORN_TURN;
        // The two may disagree about the size of the ground between them.
        let stretch = (submap.size() * link.pose.scale() / other.size()).midpoint(1.0);
        let pose = Similarity { shift: back.shift * stretch, ..back };
        is_whole.then_some(Self { other: link.other, weight: (1.0 + link.path).powi(-2), pose })
    }
}
