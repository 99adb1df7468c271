use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicUsize;

use gstreamer::glib;
use gstreamer_rtsp_server::prelude::*;
use gstreamer_rtsp_server::{RTSPFilterResult, RTSPMediaFactory, RTSPServer};

use super::*;

fn open(text: &str) -> Video {
    Video::open(&Source::parse(text).unwrap()).unwrap()
}

fn camera(width: usize) -> String {
    format!("videotestsrc is-live=true ! video/x-raw,format=I420,width={width},height=64,framerate=25/1")
}

fn free_udp_port() -> u16 {
    UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn free_tcp_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn next(video: &Video) -> Frame {
    video.frames().recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("no frame; {}", video.state()))
}

fn first_of_width(video: &Video, width: usize) -> Frame {
    std::iter::repeat_with(|| next(video)).take(2000).find(|frame| size(frame).0 == width).unwrap()
}

fn wait_for_retry(video: &Video, cause: &str) {
    wait_until(|| matches!(video.state(), SourceState::Retrying { reason } if reason.contains(cause)));
}

/// An RTSP server with a sound track, on a main loop of its own.
struct RtspCamera {
    server: RTSPServer,
    listener: glib::Source,
    main_loop: glib::MainLoop,
}

impl RtspCamera {
    fn start(port: u16, video: &str) -> RtspCamera {
        let server = RTSPServer::new();
        server.set_address("127.0.0.1");
        server.set_service(&port.to_string());
        let factory = RTSPMediaFactory::new();
        factory
            .set_launch(&format!("( audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0 {video} name=pay1 )"));
        server.mount_points().unwrap().add_factory("/main", factory);
        let context = glib::MainContext::new();
        let listener = context.find_source_by_id(&server.attach(Some(&context)).unwrap()).unwrap();
        let main_loop = glib::MainLoop::new(Some(&context), false);
        let running = main_loop.clone();
        std::thread::spawn(move || running.run());
        RtspCamera { server, listener, main_loop }
    }
}

impl Drop for RtspCamera {
    fn drop(&mut self) {
        self.listener.destroy();
        self.server.client_filter(Some(&mut |_, _| RTSPFilterResult::Remove));
        self.main_loop.quit();
    }
}

#[test]
fn rtp_arrives_late_stalls_and_returns_at_another_size() {
    for (preset, encoding) in
        [("rtp-h264", format!("{H264} ! rtph264pay")), ("rtp-h265", format!("{H265} ! rtph265pay"))]
    {
        let port = free_udp_port();
        let send = |width| {
            Playing::start(&format!(
                "{} ! {encoding} config-interval=-1 ! udpsink host=127.0.0.1 port={port} bind-address=127.0.0.1",
                camera(width)
            ))
        };
        let video = open(&format!("{preset}:{port}"));
        assert_eq!(video.state(), SourceState::Connecting);
        let sender = send(96);
        let before = next(&video);
        assert_eq!((before.index, size(&before)), (0, (96, 64)));
        drop(sender);
        wait_for_retry(&video, "no frame for");
        let _sender = send(128);
        let after = first_of_width(&video, 128);
        assert!(after.restarted && after.seconds > before.seconds);
        wait_until(|| video.state() == SourceState::Flowing);
        video.finish().unwrap();
    }
}

#[test]
fn rtsp_is_absent_then_there_then_gone_then_back_with_another_codec() {
    let port = free_tcp_port();
    let video = open(&format!("rtsp://pilot:hunter2@127.0.0.1:{port}/main"));
    wait_for_retry(&video, "rtspsrc");
    assert!(!video.state().to_string().contains("hunter2"));
    let server = RtspCamera::start(port, &format!("{} ! {H264} ! rtph264pay", camera(96)));
    let before = first_of_width(&video, 96);
    drop(server);
    wait_for_retry(&video, "");
    let _server = RtspCamera::start(port, &format!("{} ! {H265} ! rtph265pay", camera(128)));
    let after = first_of_width(&video, 128);
    assert!(after.restarted && after.seconds > before.seconds);
    video.finish().unwrap();
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn rtmp_is_pulled_from_a_relay_with_and_without_its_announced_audio() {
    let address = format!("127.0.0.1:{}", free_tcp_port());
    let url = format!("rtmp://{address}/live/drone");
    let video = open(&url);
    wait_for_retry(&video, "rtmp2src");
    let folder = tempfile::tempdir().unwrap();
    let others_off = ["rtsp", "hls", "webrtc", "srt"].map(|protocol| format!("{protocol}: no\n")).concat();
    let configuration = format!("{others_off}rtmpAddress: {address}\npaths:\n  all_others:\n");
    std::fs::write(folder.path().join("mediamtx.yml"), configuration).unwrap();
    let Ok(_relay) = Command::new("mediamtx").current_dir(&folder).stdout(Stdio::null()).spawn().map(Process) else {
        return eprintln!("skipped the rest: mediamtx is not on the PATH");
    };
    wait_until(|| TcpStream::connect(&address).is_ok());
    for (width, sound) in [(96, "audiotestsrc is-live=true"), (128, "audiotestsrc is-live=true num-buffers=4")] {
        let _controller = Playing::start(&format!(
            "{} ! {H264} ! queue ! mux.video {sound} ! avenc_aac ! queue ! mux.audio \
             flvmux name=mux streamable=true ! rtmp2sink location={url}",
            camera(width)
        ));
        assert_eq!(first_of_width(&video, width).restarted, width == 128);
    }
}

/// The stamps of the good frames and the number of corrupt ones, from joining a stream just after its first keyframe.
fn join_late(encoder_options: &str, prepare: fn(&gst::Element)) -> (Vec<gst::ClockTime>, usize) {
    decoding::init().unwrap();
    let encode = format!("videotestsrc pattern=ball num-buffers=60 ! x264enc key-int-max=15 {encoder_options}");
    let decode = "h264parse ! avdec_h264 name=decoder ! appsink name=end sync=false";
    let pipeline = graph::launch(&format!("{encode} ! video/x-h264,stream-format=avc ! identity name=air ! {decode}"));
    let pipeline = pipeline.unwrap();
    let named = |name| pipeline.by_name(name).unwrap();
    let sent = AtomicUsize::new(0);
    named("air").static_pad("src").unwrap().add_probe(gst::PadProbeType::BUFFER, move |_, _| {
        if sent.fetch_add(1, Ordering::Relaxed) < 3 {
            gst::PadProbeReturn::Handled
        } else {
            gst::PadProbeReturn::Remove
        }
    });
    prepare(&named("decoder"));
    pipeline.set_state(gst::State::Playing).unwrap();
    let _playing = Playing(pipeline.clone().upcast());
    let end: gstreamer_app::AppSink = named("end").downcast().unwrap();
    let frames = std::iter::from_fn(|| end.try_pull_sample(gst::ClockTime::try_from(DEADLINE).ok())?.buffer_owned());
    let (corrupt, good): (Vec<_>, _) = frames.partition(|frame| frame.flags().contains(gst::BufferFlags::CORRUPTED));
    (good.iter().map(|frame| frame.pts().unwrap()).collect(), corrupt.len())
}

#[test]
fn frames_before_the_first_keyframe_are_not_decoded_and_no_good_one_is_lost() {
    for encoder_options in ["bframes=0", "bframes=2", "tune=zerolatency intra-refresh=true"] {
        let (good, corrupt) = join_late(encoder_options, decoding::skip_to_first_keyframe);
        let (all_good, all_corrupt) = join_late(encoder_options, |_| {});
        assert!(!good.is_empty() && good == all_good, "{encoder_options}: {good:?} {all_good:?}");
        assert!(corrupt < all_corrupt, "{encoder_options}: {corrupt} {all_corrupt}");
    }
}

#[test]
fn a_slow_consumer_loses_the_oldest_frames_and_is_told_how_many() {
    let video = open(&camera(96));
    let mut frame = next(&video);
    let (start_s, mut accounted) = (frame.seconds, 0);
    for _ in 0..100 {
        std::thread::sleep(Duration::from_millis(400));
        let index = frame.index;
        frame = next(&video);
        accounted += 1 + frame.dropped_before;
        assert_eq!(frame.index, index + 1);
        if frame.dropped_before > 0 {
            assert_eq!(((frame.seconds - start_s) * 25.0).round() as u32, accounted);
            return;
        }
    }
    panic!("nothing was dropped");
}

#[test]
fn nv12_of_an_odd_size_stays_nv12() {
    let frame = next(&open("videotestsrc pattern=white ! video/x-raw,format=NV12,width=35,height=19"));
    let Pixels::Nv12 { y, uv, .. } = frame.picture().pixels else { panic!("it was converted") };
    assert_eq!((y.row(18, 35), uv.row(9, 36)), (&[235; 35][..], &[128; 36][..]));
}

#[test]
fn a_live_pipeline_that_ends_is_reopened() {
    let video = open("videotestsrc is-live=true num-buffers=3");
    let restart = std::iter::repeat_with(|| next(&video)).take(100).find(|frame| frame.restarted).unwrap();
    assert!(restart.index > 0);
}

#[test]
fn a_pipeline_that_reads_a_file_plays_it_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Clip::record(&format!("{} ! {H264} ! mp4mux", noise(10))).bytes()).unwrap();
    let video = open(&format!("filesrc location={} ! decodebin", file.path().display()));
    let accounted: u32 = video.frames().iter().take(100).map(|frame| 1 + frame.dropped_before).sum();
    assert_eq!(accounted, 10);
    video.finish().unwrap();
}

#[test]
fn bad_launch_text_fails_at_once_and_names_the_element() {
    for (text, cause) in [
        ("videotestsrc ! nosuchfilter", "no element \"nosuchfilter\""),
        ("rtspsrc location=rtsp://pilot:hunter2@127.0.0.1/main nosuch=1 ! decodebin", "nosuch"),
        ("rtspsrc location=rtsp://pilot:a hunter2 b@127.0.0.1/main ! decodebin", "***"),
        ("videotestsrc ! fakesink", "no sink"),
        ("audiotestsrc", "audiotestsrc"),
        ("videotestsrc ! ! queue", "syntax"),
    ] {
        let complaint = format!("{:#}", Video::open(&Source::parse(text).unwrap()).err().expect(text));
        assert!(complaint.contains(cause) && !complaint.contains("hunter2"), "{complaint}");
    }
}

#[test]
fn the_jetson_preset_builds_or_names_its_plugin() {
    match graph::Graph::build(&Source::parse("jetson-csi:1").inspect(|_| decoding::init().unwrap()).unwrap()) {
        Ok(_) => assert!(gst::ElementFactory::find("nvarguscamerasrc").is_some()),
        Err(error) => assert!(error.to_string().contains("no element \"nvarguscamerasrc\""), "{error}"),
    }
}

#[test]
fn an_absent_capture_card_is_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let video = open(&format!("v4l2:{}/card", folder.path().display()));
    wait_for_retry(&video, "/card");
    video.finish().unwrap();
}

#[test]
fn packets_without_a_picture_are_explained() {
    let port = free_udp_port();
    let video = open(&format!("rtp-h264:{port}"));
    let sink = format!("udpsink host=127.0.0.1 port={port} bind-address=127.0.0.1");
    let _wrong_codec = Playing::start(&format!("{} ! jpegenc ! rtpjpegpay pt=96 ! {sink}", camera(96)));
    wait_for_retry(&video, "check the codec");
}

#[test]
fn a_port_in_use_is_reported() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let video = open(&format!("rtp-h264:{}", taken.local_addr().unwrap().port()));
    wait_for_retry(&video, "in use");
}

#[test]
fn a_udpsrc_without_an_address_is_confined_to_loopback() {
    decoding::init().unwrap();
    // Building opens no socket.
    let address = |options: &str| {
        let graph = graph::Graph::build(&Source::Pipeline(format!("udpsrc {options} ! decodebin"))).unwrap();
        graph.elements().find(graph::is_udp_listener).unwrap().property::<String>("address")
    };
    let asked = ["port=5600", "address=0.0.0.0", "uri=udp://0.0.0.0:5600", "address=127.0.0.2"];
    assert_eq!(asked.map(address), ["127.0.0.1", "0.0.0.0", "0.0.0.0", "127.0.0.2"]);
}

#[test]
fn stopping_under_load_closes_the_frames() {
    for _ in 0..10 {
        let video = open("videotestsrc is-live=true ! video/x-raw,width=64,height=64,framerate=1000/1");
        let frames = video.frames();
        next(&video);
        video.finish().unwrap();
        assert!(frames.recv().is_err());
    }
}
