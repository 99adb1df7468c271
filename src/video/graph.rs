//! One GStreamer pipeline, from building it to pulling its samples. A reconnection builds a new one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSink;

use super::decoding::{self, Findings};
use super::preset::Target;
use super::redact::{redact, redact_quotes};
use super::sink::{self, LAUNCH_TEXT as END};
use super::source::Source;

/// The longest that one pull waits, and so how soon a stop or an error is noticed.
pub const PULL_WAIT: Duration = Duration::from_millis(50);
/// Holds 1.6 s at 20 Mbit/s, where `net.core.rmem_max` allows it.
const SOCKET_BUFFER_BYTES: i32 = 4 << 20;

pub enum Pulled {
    Sample(gst::Sample),
    Nothing,
    End,
}

pub struct Graph {
    pipeline: gst::Pipeline,
    sink: AppSink,
    findings: Arc<Findings>,
    awaits_first_packet: Arc<AtomicBool>,
}

impl Graph {
    /// Opens nothing yet, so an error here is one that trying again cannot mend.
    pub fn build(source: &Source) -> Result<Graph> {
        let pipeline = launch(&match source {
            Source::File(_) => format!("filesrc name=source ! decodebin name=decoder {END}"),
            Source::Preset { preset, .. } => format!("{} ! decodebin name=decoder {END}", preset.launch_text()),
            Source::Pipeline(text) => format!("{text} ! {END}"),
        })?;
        let named = |name| pipeline.by_name(name).with_context(|| format!("the pipeline has no element named {name}"));
        let (decoded, sink) = sink::prepare(&pipeline)?;
        let graph =
            Graph { pipeline: pipeline.clone(), sink, findings: Arc::default(), awaits_first_packet: Arc::default() };
        match source {
            Source::File(path) => {
                named("source")?.set_property("location", path.to_str().context("the path is not UTF-8")?)
            }
            Source::Preset { target, .. } => aim(&named("source")?, target)?,
            Source::Pipeline(_) => {}
        }
        let is_live = source.is_live();
        if !matches!(source, Source::Pipeline(_)) {
            decoding::decode_video_only(&named("decoder")?, decoded, &graph.findings);
        }
        if !is_live {
            decoding::refuse_photographs(&named("decoder")?, &graph.findings);
        }
        for element in graph.elements() {
            graph.tune_udp_listener(&element);
            confine_to_loopback(&element, source);
        }
        graph.for_every_element(move |element| decoding::tune_software_decoder(element, is_live));
        if matches!(source, Source::Preset { .. }) {
            graph.for_every_element(decoding::skip_to_first_keyframe);
        }
        graph.for_every_element(unwrap_early_stamps);
        Ok(graph)
    }

    /// Those that are there, and those that a `decodebin` will add.
    pub fn for_every_element(&self, act: impl Fn(&gst::Element) + Send + Sync + 'static) {
        self.elements().for_each(|element| act(&element));
        self.pipeline.connect_deep_element_added(move |_, _, element| act(element));
    }

    /// Opens the source. Returns whether it is a recording, which yields frames as fast as they are taken.
    pub fn open(&self) -> Result<bool> {
        let has_own_pace = self.enter(gst::State::Paused)? == gst::StateChangeSuccess::NoPreroll;
        let is_local = |klass: &str| klass.starts_with("Source/File") || klass == "Source/Video";
        Ok(!has_own_pace && self.elements().filter_map(|element| element.factory()).any(|kind| is_local(kind.klass())))
    }

    /// With `paced`, frames come at the times that they are stamped with.
    pub fn play(&self, paced: bool) -> Result<()> {
        self.sink.set_sync(paced);
        self.enter(gst::State::Playing).map(drop)
    }

    pub fn pull(&self) -> Result<Pulled> {
        let sample = self.sink.try_pull_sample(gst::ClockTime::try_from(PULL_WAIT).ok());
        self.check_messages()?;
        Ok(match sample {
            Some(sample) => Pulled::Sample(sample),
            // A sink that has not started yet also claims to be at the end.
            None if self.sink.is_eos() && self.sink.current_state() >= gst::State::Paused => Pulled::End,
            None => Pulled::Nothing,
        })
    }

    pub fn duration_s(&self) -> Option<f64> {
        self.pipeline.query_duration().map(gst::ClockTime::seconds_f64).filter(|&seconds| seconds > 0.0)
    }

    pub fn has_other_tracks(&self) -> bool {
        self.findings.has_other_tracks()
    }

    pub fn is_listener(&self) -> bool {
        self.elements().any(|element| is_udp_listener(&element))
    }

    /// Whether this is a UDP listener that nobody has sent to yet, which reopening cannot help.
    pub fn awaits_first_packet(&self) -> bool {
        self.awaits_first_packet.load(Ordering::Relaxed)
    }

    pub(super) fn elements(&self) -> impl Iterator<Item = gst::Element> {
        self.pipeline.iterate_recurse().into_iter().map_while(Result::ok)
    }

    fn enter(&self, state: gst::State) -> Result<gst::StateChangeSuccess> {
        self.pipeline.set_state(state).or_else(|_| {
            self.check_messages()?;
            bail!("the source would not start")
        })
    }

    fn check_messages(&self) -> Result<()> {
        let mut first_error = None;
        for message in self.pipeline.bus().expect("a pipeline has a bus").iter() {
            match message.view() {
                gst::MessageView::Error(error) => drop(first_error.get_or_insert_with(|| describe(error))),
                gst::MessageView::Warning(warning) => log::debug!("GStreamer: {}", redact(warning.error().message())),
                _ => {}
            }
        }
        self.findings.refusal().or(first_error).map_or(Ok(()), |reason| Err(anyhow!(reason)))
    }

    fn tune_udp_listener(&self, element: &gst::Element) {
        if !is_udp_listener(element) {
            return;
        }
        if element.property::<i32>("buffer-size") == 0 {
            element.set_property("buffer-size", SOCKET_BUFFER_BYTES);
        }
        let awaits = self.awaits_first_packet.clone();
        awaits.store(true, Ordering::Relaxed);
        element.static_pad("src").expect("udpsrc has an output").add_probe(gst::PadProbeType::BUFFER, move |_, _| {
            awaits.store(false, Ordering::Relaxed);
            gst::PadProbeReturn::Remove
        });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.pipeline.set_state(gst::State::Null).is_err() {
            log::warn!("the video pipeline would not stop");
        }
        if let Some(bus) = self.pipeline.bus() {
            bus.unset_sync_handler();
        }
    }
}

pub(super) fn is_udp_listener(element: &gst::Element) -> bool {
    element.factory().is_some_and(|factory| factory.name() == "udpsrc")
}

/// Joining just before a B-frame, the jitter buffer stamps it before zero, which wraps round to 584 years. The decoder
/// then takes every later frame for one that runs backwards, and gives out none, or all with that same stamp.
fn unwrap_early_stamps(element: &gst::Element) {
    if element.factory().is_none_or(|factory| factory.name() != "rtpjitterbuffer") {
        return;
    }
    element.static_pad("src").expect("it has an output").add_probe(gst::PadProbeType::BUFFER, |_, info| {
        if let Some(packet) = info.buffer_mut()
            && packet.pts().is_some_and(|stamp| stamp.nseconds().cast_signed() < 0)
        {
            packet.make_mut().set_pts(gst::ClockTime::ZERO);
        }
        gst::PadProbeReturn::Ok
    });
}

/// `udpsrc` listens on every interface by default, and does not say whether that was asked for.
fn confine_to_loopback(element: &gst::Element, source: &Source) {
    const EVERYWHERE: &str = "0.0.0.0";
    static WARNED: Once = Once::new();
    if matches!(source, Source::Pipeline(text) if !text.contains(EVERYWHERE))
        && is_udp_listener(element)
        && element.property::<Option<String>>("address").as_deref() == Some(EVERYWHERE)
    {
        element.set_property("address", "127.0.0.1");
        WARNED.call_once(|| {
            log::warn!("udpsrc listens on loopback only; give it address={EVERYWHERE} to hear the network")
        });
    }
}

pub fn launch(text: &str) -> Result<gst::Pipeline> {
    let mut context = gst::ParseContext::new();
    match gst::parse::launch_full(text, Some(&mut context), gst::ParseFlags::FATAL_ERRORS) {
        Ok(pipeline) => pipeline.downcast().ok().context("the launch text is not one pipeline"),
        Err(error) => match context.missing_elements().first() {
            Some(factory) => bail!(redact_quotes(&decoding::missing_element(factory), text)),
            None if error.matches(gst::ParseError::Link) => {
                bail!("{}; a pipeline must end in decoded video, with no sink", redact_quotes(error.message(), text))
            }
            None => bail!(redact_quotes(error.message(), text)),
        },
    }
}

fn aim(source: &gst::Element, target: &Target) -> Result<()> {
    match target {
        Target::Default => {}
        Target::Url(url) => {
            let handler = source.dynamic_cast_ref::<gst::URIHandler>().context("the preset takes no URL")?;
            // The element's own complaint would quote parts of the URL.
            handler.set_uri(url).ok().context("GStreamer does not accept this URL")?;
        }
        Target::Socket(socket) => {
            source.set_property("address", socket.ip().to_string());
            source.set_property("port", i32::from(socket.port()));
        }
        Target::Device(device) => source.set_property("device", device),
        Target::Sensor(sensor) => source.set_property_from_str("sensor-id", &sensor.to_string()),
    }
    Ok(())
}

fn describe(message: &gst::message::Error) -> String {
    let error = message.error();
    if error.matches(gst::StreamError::TypeNotFound) || error.matches(gst::StreamError::WrongType) {
        return "it is not video of any kind that GStreamer knows".into();
    }
    let element = message.src().and_then(|from| from.downcast_ref::<gst::Element>()?.factory());
    let element = element.map_or("GStreamer".into(), |factory| factory.name());
    // The first line of the detail is a place in GStreamer's source code.
    let detail = message.debug().and_then(|detail| Some(format!(" ({})", detail.lines().nth(1)?)));
    redact(&format!("{element}: {}{}", error.message().trim_end_matches('.'), detail.unwrap_or_default()))
}
