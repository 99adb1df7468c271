//! What must hold of the link, whatever it hears.

use std::time::Duration;

use mavlink::dialects::common::*;

use super::frame::{Address, Body, Framer};
use super::{Link, Peer, SigningMemory, TICK, Time, ftp, information, padded};
use crate::fuzz::{Parser, assert_in_range, assert_possible};
use crate::settings::{Controls, Settings, SigningKey, Tuning};

const PEER: Peer = Peer { link: 0, number: 1 };
const SENDERS: [Address; 3] = [
    Address { system: 1, component: 1 },
    Address { system: 255, component: 190 },
    Address { system: 1, component: 154 },
];

/// Bytes as they come off the wire.
pub const STREAM: Parser = Parser {
    name: "mavlink-framing",
    samples: || Vec::from_iter(conversations().iter().map(|said| frames(&unframed(said)).concat())),
    check: |input| {
        let (mut framer, piece) = (Framer::default(), 1 + input.len() % 37);
        let in_pieces = Vec::from_iter(input.chunks(piece).flat_map(|bytes| framer.push(bytes)));
        assert_eq!(in_pieces, Framer::default().push(input), "it matters where the reads fall");
        hear(input.chunks(piece), None);
        !in_pieces.is_empty()
    },
};

/// Messages with no framing, which is added here: chance would never get a checksum right.
pub const MESSAGES: Parser = Parser {
    name: "mavlink-messages",
    samples: || Vec::from_iter(conversations().iter().map(|said| unframed(said))),
    check: |input| {
        let frames = frames(input);
        let frames = || frames.iter().map(Vec::as_slice);
        hear(frames(), Some(SigningKey([9; 32])));
        hear(frames(), None)
    },
};

/// Returns whether anything came of it at once: an answer or a pose.
fn hear<'a>(reads: impl Iterator<Item = &'a [u8]>, signing_key: Option<SigningKey>) -> bool {
    let tuning = Tuning { rc_count_channel: 1, rc_mode_channel: 2, rc_survey_channel: 18, ..Tuning::default() };
    let settings = Settings { signing_key, standalone: true, tuning, ..Settings::default() };
    let mut link = Link::new(&settings, "cpu", None, SigningMemory::default());
    link.open(PEER);
    let untouched = Controls::new(tuning, &[], 1);
    let (mut controls, mut now, mut had_effect) = (untouched, Duration::ZERO, false);
    for bytes in reads {
        let heard = link.receive(PEER, bytes, Time { since_start: now, unix: now }, &mut controls);
        had_effect |= !heard.frames.is_empty() || !heard.poses.is_empty();
        now += 4 * TICK;
        for output in [heard, link.tick(Time { since_start: now, unix: now }, &mut controls)] {
            output.poses.iter().for_each(|timed| assert_possible(&timed.pose));
            assert!(output.frames.iter().all(|(_, frame)| Framer::default().push(frame).len() == 1));
        }
        assert_in_range(controls.tuning());
        assert!(settings.signing_key.is_none() || controls == untouched, "an unsigned message was obeyed");
    }
    had_effect
}

/// Each message is its sender's place in [`SENDERS`], two bytes of id, a length and a payload.
fn unframed(said: &[(u8, MavMessage)]) -> Vec<u8> {
    let message = |(sender, message): &(u8, MavMessage)| {
        let Body { id, payload } = message.clone().into();
        [&[*sender, id as u8, (id >> 8) as u8, payload.len() as u8], &payload[..]].concat()
    };
    said.iter().flat_map(message).collect()
}

fn frames(mut unframed: &[u8]) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    while let [sender, low, high, length @ 1..=255, rest @ ..] = unframed
        && let Some((payload, later)) = rest.split_at_checked((*length).into())
    {
        let body = Body { id: u16::from_le_bytes([*low, *high]).into(), payload: payload.into() };
        frames.push(body.frame(SENDERS[usize::from(*sender) % SENDERS.len()], 0, false));
        unframed = later;
    }
    frames
}

fn conversations() -> Vec<Vec<(u8, MavMessage)>> {
    macro_rules! message {
        ($name:ident($data:ident) $(, $field:ident: $value:expr)*) => {
            MavMessage::$name($data { $($field: $value,)* ..Default::default() })
        };
    }
    let command = |command, param1| message!(COMMAND_LONG(COMMAND_LONG_DATA), command: command, param1: param1);
    let transfer = |opcode, path: &str| {
        let payload = padded(&[&[0, 0, 0, opcode, path.len() as u8, 0, 0, 0, 0, 0, 0, 0], path.as_bytes()].concat());
        message!(FILE_TRANSFER_PROTOCOL(FILE_TRANSFER_PROTOCOL_DATA), target_component: 100, payload: payload)
    };
    let switches = |pulse| message!(RC_CHANNELS(RC_CHANNELS_DATA), chancount: 18, chan1_raw: pulse, chan18_raw: pulse);
    let autopilot = [
        information::heartbeat(MavType::MAV_TYPE_QUADROTOR, MavAutopilot::MAV_AUTOPILOT_PX4, super::Health::Good),
        message!(GPS_RAW_INT(GPS_RAW_INT_DATA), fix_type: GpsFixType::GPS_FIX_TYPE_RTK_FIXED, h_acc: 30),
        message!(ATTITUDE(ATTITUDE_DATA), time_boot_ms: 900, yaw: 1.0),
        message!(DISTANCE_SENSOR(DISTANCE_SENSOR_DATA), current_distance: 300, max_distance: 900,
            orientation: MavSensorOrientation::MAV_SENSOR_ROTATION_PITCH_270),
        message!(GIMBAL_DEVICE_ATTITUDE_STATUS(GIMBAL_DEVICE_ATTITUDE_STATUS_DATA), q: [0.7, 0.0, -0.7, 0.0]),
        message!(GLOBAL_POSITION_INT(GLOBAL_POSITION_INT_DATA), time_boot_ms: 1000, lat: 480_000_000, hdg: 90),
        message!(SYS_STATUS(SYS_STATUS_DATA), load: 1),
    ];
    let moves = [1000, 1000, 1000, 2000, 2000, 2000].map(switches);
    let station = [
        command(MavCmd::MAV_CMD_USER_1, 2.0),
        command(MavCmd::MAV_CMD_USER_4, 0.0),
        command(MavCmd::MAV_CMD_REQUEST_MESSAGE, 259.0),
        message!(PARAM_REQUEST_LIST(PARAM_REQUEST_LIST_DATA), target_component: 100),
        message!(PARAM_REQUEST_READ(PARAM_REQUEST_READ_DATA), target_component: 100, param_index: 1),
        message!(PARAM_SET(PARAM_SET_DATA), target_component: 100, param_id: "CC_CANOPY_M".into(), param_value: 0.8),
        message!(PARAM_EXT_SET(PARAM_EXT_SET_DATA), target_component: 100, param_id: "CC_MODE".into()),
        transfer(4, ftp::FILE_NAME),
        transfer(15, ""),
    ];
    let flight = autopilot.into_iter().chain(moves).map(|message| (0, message)).collect();
    station.into_iter().map(|request| vec![(1, request)]).chain([flight]).collect()
}
