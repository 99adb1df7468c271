"""`cropcount count` and `run` on flights rendered from real photographs, and on pictures that must add nothing."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from hota import hota
from mavlink_rig import eventually, free_port, linked

BLINKING = "eq=brightness=-1:enable='eq(mod(n,25),24)'"


def render(shared, folder, flight, crop="wheat", *options):
    labels = shared / "data" / crop / "val.csv"
    script = ROOT / "tools/render_flight.py"
    subprocess.run([sys.executable, script, labels, flight, folder, "--seed", "5", *options], check=True)
    return folder / "flight.mp4", json.loads((folder / "truth.json").read_text())


def ffmpeg(*arguments):
    *options, out = arguments
    subprocess.run(["ffmpeg", "-v", "error", *options, "-preset", "ultrafast", "-pix_fmt", "yuv420p", out], check=True)
    return out


@pytest.fixture(scope="module")
def brisk(shared, tmp_path_factory):
    return render(shared, tmp_path_factory.mktemp("brisk"), "brisk", "wheat", "--seconds", "6")


@pytest.fixture(scope="module")
def count(cropcount):
    def run(video, *options):
        done = subprocess.run([cropcount, "count", video, "--json", *options], capture_output=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def clip(brisk, tmp_path_factory):
    """Two seconds of it at half size, with its telemetry."""
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return ffmpeg("-i", brisk[0], "-t", "2", "-vf", "scale=960:540", "-crf", "15", path), brisk[0].with_suffix(".srt")


@pytest.fixture(scope="module")
def altered(count, clip, tmp_path_factory):
    def run(graph, *options):
        video = ffmpeg("-i", clip[0], "-filter_complex", graph, "-crf", "15", tmp_path_factory.mktemp("v") / "v.mp4")
        return count(video, "--telemetry", clip[1], "--canopy-height", "0.8", *options)

    return run


@pytest.fixture(scope="module")
def plain(altered):
    return altered("null")


def test_count_area_and_tracks_are_near_the_truth_and_the_same_twice(count, brisk, tmp_path):
    video, truth = brisk
    (tmp_path / "b").write_text("1,1,0,0,9,9,1,-1,-1,-1\n")
    first, second = (count(video, "--canopy-height", "0.8", "--tracks", tmp_path / name) for name in "ab")
    assert first == second and (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert first["count"] == pytest.approx(truth["count"], rel=0.08)
    assert first["area_m2"] == pytest.approx(truth["area_m2"], rel=0.03)
    assert (first["frames"], first["unit"], first["flags"]) == (truth["frames"], "heads", [])
    assert first["looks"] < first["frames"] / 6
    rows = np.loadtxt(tmp_path / "a", delimiter=",")
    assert set(rows[:, 0]) == set(range(1, truth["frames"] + 1))
    assert len(set(rows[:, 1])) == pytest.approx(first["count"], rel=0.01)
    assert hota(video.with_name("gt.txt"), tmp_path / "a") > 55


def test_live_rtp_gives_a_rising_count_in_pymavlink(cropcount, count, brisk, tmp_path):
    port = free_port(kind=2)
    with linked(cropcount, tmp_path, source=f"rtp-h264:{port}") as (daemon, station):
        station.value("COUNT", lambda value: value == 0)
        send = f"qtdemux ! h264parse ! rtph264pay config-interval=-1 ! udpsink host=127.0.0.1 port={port}"
        with subprocess.Popen(["gst-launch-1.0", "-q", "filesrc", f"location={brisk[0]}", "!", *send.split()]):
            early = station.value("COUNT", lambda value: value > 0)
            assert station.value("COUNT", lambda value: value > early + 100)
        # Loose, since a loaded machine drops frames.
        expected = pytest.approx(count(brisk[0])["count"], rel=0.2)
        eventually(lambda: station.value("COUNT") == expected)


def test_flying_back_adds_nothing(altered, plain):
    there_and_back = altered("split[a][b];[b]reverse[c];[a][c]concat")
    assert there_and_back["count"] == pytest.approx(plain["count"], rel=0.02)


@pytest.mark.parametrize(
    ("graph", "flag"),
    [
        ("tpad=stop_duration=2:start_duration=1,noise=alls=6:allf=t", "dark"),
        ("tpad=stop_duration=3:stop_mode=clone", "frozen"),
    ],
)
def test_a_lens_cap_and_a_frozen_picture_add_nothing_and_are_flagged(altered, plain, graph, flag):
    result = altered(graph)
    assert result["count"] == pytest.approx(plain["count"], rel=0.04)
    assert result["area_m2"] == pytest.approx(plain["area_m2"], rel=0.03)
    assert flag in result["flags"] and not plain["flags"]


def test_blurred_ground_stays_out_of_the_area(altered, plain):
    result = altered("gblur=sigma=5:enable='gt(t,1)'")
    assert "blurred" in result["flags"]
    assert result["area_m2"] == pytest.approx(0.6 * plain["area_m2"], rel=0.1)


def test_looking_at_every_frame_passes_over_dark_ones_and_gives_the_same_twice(altered):
    first, second = (altered(BLINKING, "--every-frame") for _ in range(2))
    assert first == second
    assert (first["frames"], first["looks"]) == (120, 116)
    assert first["count"] == pytest.approx(altered("null", "--every-frame")["count"], rel=0.02)


def test_a_black_frame_now_and_then_adds_nothing(altered, plain):
    result = altered(BLINKING)
    assert result["count"] == pytest.approx(plain["count"], rel=0.04)
    assert result["area_m2"] == pytest.approx(plain["area_m2"], rel=0.01)
    assert result["flags"] == ["dark"]


def test_a_cut_back_to_ground_already_seen_is_recognised(altered, plain):
    twice = altered("split[a][b];[a][b]concat")
    assert twice["count"] == pytest.approx(plain["count"], rel=0.03)
    assert "motion-lost" in twice["flags"]


@pytest.mark.parametrize("graph", ["transpose", "scale=3840:2160,trim=duration=2"])
def test_portrait_and_4k_pictures_give_the_same_count(altered, plain, graph):
    assert altered(graph)["count"] == pytest.approx(plain["count"], rel=0.06)


def test_heads_of_a_few_pixels_are_flagged(altered):
    assert "too-small" in altered("scale=240:136")["flags"]


def test_without_telemetry_area_is_absent(count, clip):
    result = count(clip[0])
    assert result["count"] > 50 and result["area_m2"] is None and result["per_m2"] is None


def test_bare_soil_has_no_heads(count, shared, tmp_path):
    """Seedling photographs are nearly all soil, and have no wheat in them."""
    result = count(render(shared, tmp_path, "seedlings", "seedlings", "--seconds", "2")[0])
    assert result["count"] <= 1 and result["looks"] > 3


def test_seedlings_flown_over_twice_are_counted_once(count, shared, tmp_path):
    video, truth = render(shared, tmp_path, "seedlings", "seedlings", "--seconds", "2")
    both_ways = ffmpeg("-i", video, "-filter_complex", "split[a][b];[b]reverse[c];[a][c]concat", tmp_path / "b.mp4")
    once, twice = (count(path, "--mode", "seedling") for path in (video, both_ways))
    assert once["unit"] == "plants" and once["count"] == pytest.approx(truth["count"], rel=0.1)
    assert "unfamiliar" not in once["flags"]
    assert twice["count"] == pytest.approx(once["count"], rel=0.03)


def test_wheat_counted_as_seedlings_is_flagged(count, brisk):
    assert "unfamiliar" in count(brisk[0], "--mode", "seedling")["flags"]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"plot,count\n" * 99, "not"), ("cut", "truncated")]
)
def test_a_bad_video_gets_one_clear_message(cropcount, tmp_path, content, cause):
    video = tmp_path / "flight.mp4"
    if content == "cut":
        whole = ffmpeg("-f", "lavfi", "-i", "testsrc=duration=2", "-movflags", "faststart", video)
        content = whole.read_bytes()[:-5000]
    if content is not None:
        video.write_bytes(content)
    done = subprocess.run([cropcount, "count", video], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr and "flight.mp4" in done.stderr
