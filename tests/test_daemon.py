"""The daemon's life: counting, recording, stopping, failing and starting again."""

import contextlib
import json
import resource
import signal
import sqlite3
import subprocess

import pytest
from drawn_clip import FRAMES_PER_S, drawn_clip
from mavlink_rig import BLANK_VIDEO, PATIENCE_S, Daemon, eventually, linked, mav


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return drawn_clip(tmp_path_factory.mktemp("field"), seconds=6)


@pytest.fixture(scope="module")
def long_field(tmp_path_factory):
    """For tests that stop the daemon themselves, however slow the machine."""
    return drawn_clip(tmp_path_factory.mktemp("field"), seconds=40)


def everything_until_it_hangs_up(station):
    station.channel.settimeout(PATIENCE_S)
    while received := station.channel.recv(65536):
        station.unread += station.mav.parse_buffer(received) or []
    return station.unread


def values(messages, name):
    return [it.value for it in messages if it.get_type() == "NAMED_VALUE_FLOAT" and it.name == name]


def texts(messages):
    return [it.text for it in messages if it.get_type() == "STATUSTEXT"]


def test_a_file_gives_a_rising_count_that_ends_at_the_result_of_count(cropcount, field, tmp_path):
    counted = json.loads(subprocess.check_output([cropcount, "count", field, "--json", "--engine", "cpu"]))
    with linked(cropcount, tmp_path, source=field) as (daemon, station):
        heard = everything_until_it_hangs_up(station)
        printed = daemon.wait()
        (row,) = daemon.ctl("surveys")
    counts = values(heard, "COUNT")
    assert len(set(counts)) >= 3 and counts[0] < counts[len(counts) // 2] < counts[-1]
    assert counts[-1] == row["count"] == counted["count"]
    assert values(heard, "AREA_M2")[-1] == pytest.approx(counted["area_m2"])
    assert values(heard, "PER_M2")[-1] == pytest.approx(counted["count"] / counted["area_m2"])
    assert any(text.startswith(f"Survey 1: {row['count']} heads") for text in texts(heard))
    assert f"{row['count']} wheat heads" in printed and f"{counted['frames']} frames, 0 dropped, engine cpu" in printed


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_no_total_is_lost_to_a_new_survey_a_signal_or_a_restart(cropcount, long_field, tmp_path, how):
    with linked(cropcount, tmp_path, source=long_field) as (daemon, station):
        eventually(lambda: daemon.status("count") > 0)
        station.command(mav.MAV_CMD_USER_4)
        first = int(station.text("Survey 1:").text.split()[2])
        eventually(lambda: daemon.status("count") > 0)
        printed = daemon.stop(how)
        last = values(everything_until_it_hangs_up(station), "COUNT")[-1]
    assert first > 0 and last > 0
    assert f"survey 1: {first} wheat" in printed and f"survey 2: {last:.0f} wheat" in printed
    with Daemon(cropcount, tmp_path) as daemon:
        assert daemon.status("survey", "count") == (3, 0)
        assert [(row["survey"], row["count"]) for row in daemon.ctl("surveys")][:2] == [(1, first), (2, last)]


def test_switching_modes_keeps_each_total_and_every_frame(cropcount, field, tmp_path):
    with linked(cropcount, tmp_path, source=field) as (daemon, station):
        eventually(lambda: daemon.status("count") > 0)
        station.set("CC_MODE", 2)
        heads = int(station.text("Survey 1:").text.split()[2])
        assert daemon.status("unit") == "plants"
        for mode in [0, 1, 2, 1, 0]:
            station.set("CC_MODE", mode)
        assert f"{6 * FRAMES_PER_S} frames, 0 dropped" in daemon.wait()
        rows = {row["unit"]: row["count"] for row in daemon.ctl("surveys")}
    assert set(rows) == {"heads", "plants"} and rows["heads"] >= heads > 0


def test_field_settings_survive_a_power_cut_but_a_stop_does_not(cropcount, tmp_path):
    with linked(cropcount, tmp_path) as (daemon, station):
        for name, value in [("CC_MODE", 2), ("CC_MODE", 0), ("CC_CANOPY_M", 0.25)]:
            station.set(name, value)
        kept = daemon.data_dir / "field-settings.json"
        eventually(lambda: kept.exists() and "0.25" in kept.read_text())
    with Daemon(cropcount, tmp_path) as daemon:
        assert (daemon.status("mode"), daemon.status("settings")["canopy_height_m"]) == ("seedling", 0.25)
    kept.write_text("{")
    with linked(cropcount, tmp_path) as (daemon, station):
        station.text("Field settings were lost")
        assert daemon.status("mode") == "wheat"


def test_with_no_video_it_does_not_look_healthy(cropcount, tmp_path):
    with linked(cropcount, tmp_path, source="appsrc is-live=true") as (daemon, station):
        station.text("No video")
        assert station.expect("HEARTBEAT").system_status == mav.MAV_STATE_CRITICAL
        assert (station.value("HEALTH"), station.value("FPS"), daemon.status("health")) == (0, 0, "fault")
        assert "0 frames" in daemon.stop()


def test_a_failure_is_sent_and_exits_with_1_keeping_the_count(cropcount, field, tmp_path):
    failing = f"filesrc location={field} ! decodebin ! identity error-after=50"
    with linked(cropcount, tmp_path, source=failing) as (daemon, station):
        heard = everything_until_it_hangs_up(station)
        assert daemon.wait(code=1) == ""
        assert "Counting has failed" in texts(heard) and values(heard, "HEALTH")[-1] == 0
        assert daemon.ctl("surveys")[0]["count"] == values(heard, "COUNT")[-1] > 0


def test_a_disk_that_takes_no_writes_warns_and_loses_nothing_once_it_does(cropcount, tmp_path):
    with linked(cropcount, tmp_path) as (daemon, station):
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        daemon.ctl("new-survey")
        station.text("Cannot save results")
        frames = daemon.ctl("new-survey")["frames"]
        eventually(lambda: daemon.status("frames") > frames + 5)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        eventually(lambda: [row["survey"] for row in daemon.ctl("surveys")] == [1, 2, 3])


def test_daemons_collide_only_if_they_share_a_data_dir(cropcount, tmp_path):
    with Daemon(cropcount, tmp_path / "one") as one, Daemon(cropcount, tmp_path / ("long" * 40)) as other:
        one.ctl("stop")
        with Daemon(cropcount, tmp_path / "third", "--data-dir", one.data_dir) as third:
            third.wait(code=1)
            assert "another cropcount is running" in third.log.read_text()
        assert (one.status("mode"), other.status("mode")) == ("idle", "wheat")
    assert "no cropcount is running" in one.try_ctl("status").stderr


def test_a_record_from_a_newer_version_is_refused(cropcount, tmp_path):
    (tmp_path / "data").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/surveys.sqlite")) as record:
        record.execute("PRAGMA user_version = 3")
    with Daemon(cropcount, tmp_path) as daemon:
        daemon.wait(code=1)
        assert "format is version 3" in daemon.log.read_text()


@pytest.mark.parametrize(
    "config, cause",
    [
        ("", "no video source"),
        (f'\ufeffsource = "{BLANK_VIDEO}"\r\n\r\ncanopy = 1\r\n', "line 3: `canopy` is an unknown key"),
        ('signing_key = "5ec2e7"', "line 1: `signing_key` must be 64"),
        (f'source = "{BLANK_VIDEO}"\ncamera = "absent.toml"', "absent.toml"),
        (f'source = "{BLANK_VIDEO}"\nwheat_model = "absent.onnx"', "absent.onnx"),
    ],
)
def test_bad_configuration_exits_with_2_and_names_the_cause(cropcount, tmp_path, config, cause):
    (tmp_path / "bad.toml").write_bytes(config.encode())
    command = [cropcount, "run", "--config", tmp_path / "bad.toml", "--data-dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 2 and cause in done.stderr and "5ec2e7" not in done.stderr
