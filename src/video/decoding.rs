//! Chooses and tunes decoders, and keeps everything but the video from being decoded.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};

use anyhow::{Context, Result};
use gstreamer as gst;
use gstreamer::prelude::*;

use super::frame::check_size;

pub fn init() -> Result<()> {
    static RANKED: Once = Once::new();
    gst::init().context("cannot start GStreamer")?;
    RANKED.call_once(prefer_hardware);
    Ok(())
}

/// Hardware decoders register only where their device is, but several rank no higher than software.
fn prefer_hardware() {
    if std::env::var_os("GST_PLUGIN_FEATURE_RANK").is_some() {
        return;
    }
    for factory in gst::ElementFactory::factories_with_type(gst::ElementFactoryType::DECODER, gst::Rank::NONE) {
        if factory.klass().contains("Hardware") && factory.klass().contains("Video") {
            factory.set_rank(factory.rank().max(gst::Rank::PRIMARY + 1));
        }
    }
}

pub fn make(factory: &str) -> Result<gst::Element> {
    gst::ElementFactory::make(factory).build().ok().with_context(|| missing_element(factory))
}

pub fn missing_element(factory: &str) -> String {
    format!("GStreamer has no element \"{factory}\"; check the name, or install the plugin that has it")
}

/// Left alone, libav decodes a live stream on one core, and a file with a thread and a frame for every core.
pub fn tune_software_decoder(element: &gst::Element, is_live: bool) {
    let is_libav = element.factory().is_some_and(|factory| factory.name().starts_with("avdec_"));
    if !is_libav || element.find_property("thread-type").is_none() {
        return;
    }
    super::sink::offer_pool(element);
    if element.property::<i32>("max-threads") != 0 {
        return;
    }
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    // Each thread after the first delays the picture by one frame.
    let threads = if is_live { cores.min(3) } else { (cores + 1).min(8) };
    element.set_property("max-threads", threads as i32);
    element.set_property_from_str("thread-type", "frame");
}

/// Joining between two keyframes, libav spends as long on the frames that it can only mark as corrupt as on good ones.
/// Behind a burst or on a busy computer, the keyframe then waits its turn, or is lost from a full queue.
///
/// It needs a parser upstream, which marks the start of an intra refresh as a keyframe too.
pub fn skip_to_first_keyframe(element: &gst::Element) {
    if element.factory().is_none_or(|factory| factory.name() != "avdec_h264") {
        return;
    }
    element.static_pad("sink").expect("a decoder has an input").add_probe(gst::PadProbeType::BUFFER, |_, info| {
        match info.buffer().map(|frame| frame.flags()) {
            Some(flags) if !flags.contains(gst::BufferFlags::DELTA_UNIT) => gst::PadProbeReturn::Remove,
            // `Drop` would do the same, but GStreamer 1.22 logs an assertion for each.
            Some(flags) if !flags.contains(gst::BufferFlags::HEADER) => gst::PadProbeReturn::Handled,
            _ => gst::PadProbeReturn::Ok,
        }
    });
}

/// What the automatic decoder found out about the source.
#[derive(Default)]
pub struct Findings {
    has_other_tracks: AtomicBool,
    /// Says more than the error that GStreamer raises in consequence.
    refusal: Mutex<Option<String>>,
}

impl Findings {
    pub fn has_other_tracks(&self) -> bool {
        self.has_other_tracks.load(Ordering::Relaxed)
    }

    pub fn refusal(&self) -> Option<String> {
        self.refusal.lock().expect("nothing panics under this lock").clone()
    }

    fn refuse(&self, reason: String) {
        self.refusal.lock().expect("nothing panics under this lock").get_or_insert(reason);
    }
}

/// Makes `decodebin` decode its first video track into `output`, and nothing else.
pub fn decode_video_only(decodebin: &gst::Element, output: gst::Pad, findings: &Arc<Findings>) {
    let found = findings.clone();
    decodebin.connect("autoplug-continue", false, move |arguments| {
        let wanted = is_wanted(caps_argument(arguments)).unwrap_or_else(|error| {
            found.refuse(error.to_string());
            false
        });
        Some(wanted.to_value())
    });

    let undecodable = Arc::new(Mutex::new(None));
    let noted = undecodable.clone();
    decodebin.connect("unknown-type", false, move |arguments| {
        let kind = media_type(caps_argument(arguments));
        if kind.starts_with("video/") {
            *noted.lock().expect("nothing panics under this lock") = Some(kind.to_owned());
        }
        None
    });

    let (found, sink) = (findings.clone(), output.clone());
    decodebin.connect_pad_added(move |decodebin, pad| {
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        if media_type(&caps) != "video/x-raw" || sink.is_linked() {
            found.has_other_tracks.store(true, Ordering::Relaxed);
        } else if let Err(error) = link_video(decodebin, pad, &caps, &sink) {
            found.refuse(format!("cannot take the decoder's output: {error:#}"));
        }
    });

    let found = findings.clone();
    let explain_absence = move || {
        if !output.is_linked() {
            found.refuse(match &*undecodable.lock().expect("nothing panics under this lock") {
                Some(kind) => format!("no GStreamer plugin reads {kind}; install its good, bad and libav plugins"),
                None => "there is no video in it".into(),
            });
        }
    };
    let explain_absence = Arc::new(explain_absence);
    let on_last_pad = explain_absence.clone();
    decodebin.connect_no_more_pads(move |_| on_last_pad());
    if let Some(bus) = decodebin.parent().and_downcast::<gst::Element>().and_then(|pipeline| pipeline.bus()) {
        // With no track to show, decodebin raises this instead of announcing its last pad.
        bus.set_sync_handler(move |_, message| {
            if let gst::MessageView::Error(error) = message.view()
                && (error.error().matches(gst::CoreError::MissingPlugin)
                    || error.error().matches(gst::StreamError::CodecNotFound))
            {
                explain_absence();
            }
            gst::BusSyncReply::Pass
        });
    }
}

/// Left alone, `decodebin` would read a photograph as a video of one frame.
pub fn refuse_photographs(decodebin: &gst::Element, findings: &Arc<Findings>) {
    let Some(typefind) = decodebin.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("typefind")) else { return };
    let found = findings.clone();
    typefind.connect("have-type", false, move |arguments| {
        if media_type(caps_argument(arguments)).starts_with("image/") {
            found.refuse("it is a photograph, not a video; `cropcount detect` counts photographs".into());
        }
        None
    });
}

fn caps_argument(arguments: &[gst::glib::Value]) -> &gst::CapsRef {
    arguments[2].get::<&gst::CapsRef>().expect("these signals' second argument is caps")
}

fn media_type(caps: &gst::CapsRef) -> &str {
    caps.structure(0).map_or("", |structure| structure.name().as_str())
}

fn is_wanted(caps: &gst::CapsRef) -> Result<bool> {
    let kind = media_type(caps);
    let side = |name| caps.structure(0).and_then(|fields| fields.get::<i32>(name).ok()).unwrap_or(0).unsigned_abs();
    check_size(side("width"), side("height"))?;
    Ok(!kind.starts_with("audio/"))
}

fn link_video(decodebin: &gst::Element, pad: &gst::Pad, caps: &gst::Caps, sink: &gst::Pad) -> Result<()> {
    if !caps.features(0).is_some_and(|features| features.contains("memory:NVMM")) {
        pad.link(sink)?;
        return Ok(());
    }
    // A Jetson decodes into memory that only its own converter can read.
    let download = make("nvvidconv")?;
    decodebin.parent().and_downcast::<gst::Bin>().context("the pipeline is gone")?.add(&download)?;
    download.static_pad("src").context("nvvidconv has no output")?.link(sink)?;
    download.sync_state_with_parent()?;
    pad.link(&download.static_pad("sink").context("nvvidconv has no input")?)?;
    Ok(())
}
