//! What must hold of the configuration, and of requests to change it, whatever is written.

use std::path::Path;

use super::{Controls, Endpoint, FieldChange, PageAddress, Parameter, Request, Tuning, address, file};
use crate::fuzz::{Parser, assert_in_range, text, texts};
use crate::survey::CameraProfile;

pub const FILE: Parser = Parser {
    name: "configuration",
    samples: || {
        texts(&[
            "mode = \"wheat\"\ncanopy_height_m = 0.8\nmavlink = [\"udpin:1\"]\nrc_mode_channel = 7\n",
            "source = 'rtsp://camera/main'\nengine = 'cpu'\ncamera = 'lens.toml'\nstandalone = true\nsystem_id = 7\n",
            "web = '[::1]:80'\nweb_token = '0123456789abcdef'\noverlay = '8555'\ncomponent_id = 101 # another\n",
            &format!("signing_key = '{}'\nvideo_delay_ms = 250\nedge_buffer_m = 0.2\n", "a1".repeat(32)),
        ])
    },
    check: |input| match file::parse(&text(input), Path::new("")) {
        Ok(settings) => {
            assert_in_range(&settings.tuning);
            assert!(settings.component_id >= 2 && !matches!(settings.system_id, Some(0 | 255)));
            assert!((0.0..=100.0).contains(&settings.edge_buffer_m));
            true
        }
        Err(error) => {
            assert!(error.to_string().starts_with("line "), "{error}");
            false
        }
    },
};

pub const CAMERA: Parser = Parser {
    name: "camera-profile",
    samples: || {
        texts(&["field_of_view_deg = 30\nzoom = 2\npitch_deg = -90\n", "focal_length_mm = 24\nmounting = 'fixed'"])
    },
    check: |input| {
        let Ok(profile) = CameraProfile::parse(&text(input)) else { return false };
        assert!(profile.focal_length(Some(24.0)).is_some_and(f64::is_normal), "{profile:?}");
        assert!(profile.pitch_deg.is_none_or(|degrees| (degrees + 90.0).abs() <= 30.0), "{profile:?}");
        true
    },
};

pub const ADDRESS: Parser = Parser {
    name: "addresses",
    samples: || texts(&["udpin:14550", "tcpout://[::1]:5760", "serial:/dev/ttyUSB0:57600", "127.0.0.1:8750", "8555"]),
    check: |input| {
        let text = text(input);
        let endpoint = text.parse::<Endpoint>().ok();
        if let Some(endpoint) = &endpoint {
            assert_eq!(endpoint.to_string().parse::<Endpoint>().ok().as_ref(), Some(endpoint));
        }
        let (page, overlay) = (text.parse::<PageAddress>().ok(), address::announceable(&text).ok());
        assert!(overlay.is_none_or(|at| !at.ip().is_unspecified() && at.port() != 0));
        let mut listeners = page.and_then(|page| page.0).into_iter().chain(overlay);
        assert!(text.contains(':') || listeners.all(|at| at.ip().is_loopback()), "a bare port is on loopback");
        endpoint.is_some() || page.is_some() || overlay.is_some()
    },
};

/// From `ctl` or the page.
pub const REQUEST: Parser = Parser {
    name: "requests",
    samples: || {
        let set = |key| format!(r#"{{"set": {{"key": "{key}", "value": 1.0}}}}"#);
        texts(&[&set("mode"), &set("canopy_height_m"), &set("video_delay_ms"), r#"{"counting": true}"#, r#""reset""#])
    },
    check: |input| {
        let Ok(request) = serde_json::from_slice(input) else { return false };
        if let Request::Set { key, value } = request
            && let Some(parameter) = Parameter::with_key(&key)
        {
            let untouched = Controls::new(Tuning::default(), &[], 1);
            let mut controls = untouched;
            match controls.set(parameter, value) {
                Ok(()) => assert_eq!(controls.get(parameter), value),
                Err(_) => assert_eq!(controls, untouched),
            }
            assert_in_range(controls.tuning());
        }
        true
    },
};

/// As the data dir keeps them.
pub const FIELD_CHANGES: Parser = Parser {
    name: "field-settings",
    samples: || {
        texts(&[
            r#"[{"key":"mode","value":2.0,"instead_of":1.0},{"key":"canopy_height_m","value":0.5,"instead_of":-1}]"#,
        ])
    },
    check: |input| {
        let Ok(changes) = serde_json::from_slice::<Vec<FieldChange>>(input) else { return false };
        let controls = Controls::new(Tuning::default(), &changes, 1);
        assert_in_range(controls.tuning());
        assert!(controls.tuning().mode.is_some(), "a stop must not outlast a restart");
        true
    },
};
