//! What must hold of the telemetry readers, whatever is in the file.

use anyhow::Result;
use mavlink::dialects::common::{GLOBAL_POSITION_INT_DATA, MavMessage};
use mavlink::{MavHeader, MavlinkVersion};

use super::{Record, Telemetry, fix, kept, srt, tlog};
use crate::fuzz::{Parser, assert_possible, text};
use crate::pose::Pose;

/// Each layout, telling of 48.25 N, 101.5 W, with its height above take-off and its focal length.
pub(super) const LAYOUTS: [(&str, Option<f64>, Option<f64>); 9] = [
    ("HOME(-101.0,48.0) 2026.06.01 10:00:00\nGPS(-101.5000,48.2500,16) BAROMETER:14.5\nISO:100", Some(14.5), None),
    ("F/2.8, SS 200, EV 0, DZOOM 1.000, GPS (-101.5, 48.25, 17), D 21.2m, H 14.50m, H.S n/a", Some(14.5), None),
    ("F/5.6, RTK (-101.5, 48.25, 28), HOME (-101.0, 48.0, 103.5m), D 7.3m, H 14.50m, H.S 0.3m/s", Some(14.5), None),
    ("2026.06.01 10:00:00\nGPS(48.2500,-101.5000,0.0M) BAROMETER:14.5M", Some(14.5), None),
    ("[focal_len : 280] [latitude : 48.250000] [longtitude : -101.500000] [altitude: 517.0]", None, Some(28.0)),
    ("[focal_len : 224] [latitude: 0.84212136] [longitude: -1.77150919] [altitude: 517.0]", None, Some(22.4)),
    (
        "[focal_len: 162.00] [latitude: 48.25] [longitude: -101.5] [rel_alt: 14.5 abs_alt: 517.0]",
        Some(14.5),
        Some(162.0),
    ),
    ("[dzoom_ratio: 20000, delta:0],[focal_len : 240] [latitude: 48.25] [longitude: -101.5]", None, Some(48.0)),
    ("[dzoom_ratio: 1.50] [focal_len: 24.00], [latitude: 48.25] [longitude: -101.5]", None, Some(36.0)),
];

pub const SRT: Parser = Parser {
    name: "srt",
    samples: || {
        let angles = "2\n00:01:03,500 --> 00:01:04,500\nF.PRY (-5.5°, 2.0°, 28.0°), G.PRY (-80.0°, 0.0°, 28.0°)\n\n\
            3\n00:01:04,500 --> 00:01:05,500\n[gb_yaw: -30.0 gb_pitch: -80.0 gb_roll: 0.0]";
        let pose = Pose {
            position: fix(48.25, -101.5),
            above_canopy_m: Some(3.5),
            heading_deg: Some(28.0),
            ..Pose::default()
        };
        let ours = kept::cue(1, 0.0..0.1, &pose) + &kept::cue(2, 1.0..1.1, &pose);
        LAYOUTS.iter().map(|(body, ..)| subtitle(body) + angles).chain([ours]).map(Vec::from).collect()
    },
    check: |input| gives_possible_poses(srt::parse(&text(input))),
};

pub const TLOG: Parser = Parser {
    name: "tlog",
    samples: || {
        let log = |version| (0..3).flat_map(|second| logged(second, version, (1, 1), height(4))).collect();
        vec![log(MavlinkVersion::V1), log(MavlinkVersion::V2)]
    },
    check: |input| gives_possible_poses(tlog::parse(input)),
};

fn gives_possible_poses(records: Result<Vec<Record>>) -> bool {
    let Ok(telemetry) = records.map(Telemetry::in_order) else { return false };
    assert!(telemetry.records.is_sorted_by(|earlier, later| earlier.seconds < later.seconds));
    let moments = telemetry.records.iter().flat_map(|record| [record.seconds, record.seconds + 0.4]);
    moments.filter_map(|seconds| telemetry.at(seconds)).for_each(|pose| assert_possible(&pose));
    true
}

pub(super) fn subtitle(body: &str) -> String {
    format!("1\n00:01:02,500 --> 00:01:03,500\n{body}\n\n")
}

pub(super) fn logged(
    seconds: u64,
    version: MavlinkVersion,
    (system, component): (u8, u8),
    message: MavMessage,
) -> Vec<u8> {
    let mut bytes = (1_700_000_000_000_000 + seconds * 1_000_000).to_be_bytes().to_vec();
    let header = MavHeader { system_id: system.into(), component_id: component, ..Default::default() };
    mavlink::write_versioned_msg(&mut bytes, version, header, &message).expect("memory can be written to");
    bytes
}

pub(super) fn height(metres: i32) -> MavMessage {
    let data = GLOBAL_POSITION_INT_DATA { lat: 480_000_000, relative_alt: metres * 1000, ..Default::default() };
    MavMessage::GLOBAL_POSITION_INT(data)
}
