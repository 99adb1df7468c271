"""The record through crashes, battery changes and a disk that fills."""

import resource
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import kills
import pandas as pd
import pytest
from conftest import ROOT
from mavlink_rig import Daemon, eventually, linked
from results_rig import METRES_PER_DEGREE, moved_north, run
from stand_ins import Clock


def recorded(daemon):
    return [(row["survey"], row["count"]) for row in daemon.ctl("surveys")]


@pytest.fixture(scope="module")
def crashed(cropcount, demo_flight, tmp_path_factory):
    """The folder of a daemon that was killed part of the way along the field."""
    folder = tmp_path_factory.mktemp("crashed")
    with Daemon(cropcount, folder, source=demo_flight) as daemon:
        eventually(lambda: any(count > 120 for _, count in recorded(daemon)))
    return folder


def test_kills_never_damage_the_record(cropcount, demo_flight, tmp_path):
    found = kills.run(cropcount, demo_flight, tmp_path, kills=5, seed=1)
    assert found.damaged == 0 and 0 < found.timed < 5


def test_a_restart_carries_on_and_recognises_what_was_counted(cropcount, demo_flight, crashed, tmp_path):
    whole = int(run(cropcount, "count", demo_flight).stdout.split()[1])
    with Daemon(
        cropcount,
        shutil.copytree(crashed / "data", tmp_path / "data", ignore=lambda *_: ["control.sock"]).parent,
        source=demo_flight,
    ) as daemon:
        daemon.wait()
        assert recorded(daemon) == [(1, pytest.approx(whole, rel=0.04))]
    assert kills.recorded_counts(daemon.data_dir).keys() == {1}


@pytest.mark.parametrize("north_m, hours_ago", [(1000, 0), (0, 20)])
def test_another_field_or_day_is_a_new_survey(cropcount, demo_flight, crashed, tmp_path, north_m, hours_ago):
    shutil.copytree(crashed / "data", tmp_path / "data", ignore=lambda *_: ["control.sock"])
    before = kills.recorded_counts(tmp_path / "data")[1]
    with sqlite3.connect(tmp_path / "data/surveys.sqlite") as record:
        record.execute("UPDATE totals SET updated = datetime(updated, ?)", [f"-{hours_ago} hours"])
    record.close()
    video = shutil.copy(demo_flight, tmp_path / "field.mp4")
    video.with_suffix(".srt").write_text(moved_north(demo_flight.with_suffix(".srt").read_text(), north_m))
    with Daemon(cropcount, tmp_path, source=video) as daemon:
        eventually(lambda: any(survey == 2 and count > 0 for survey, count in recorded(daemon)))
        assert recorded(daemon)[0] == (1, before)


def test_a_clock_set_after_boot_ends_yesterdays_survey_and_redates_todays(cropcount, crashed, tmp_path):
    shutil.copytree(crashed / "data", tmp_path / "data", ignore=lambda *_: ["control.sock"])
    before, clock = kills.recorded_counts(tmp_path / "data")[1], Clock(tmp_path)

    def hours_ahead():
        started = [datetime.fromisoformat(row["started"]) for row in daemon.ctl("surveys")]
        return [round((then - datetime.now(UTC)) / timedelta(hours=1)) for then in started]

    with linked(cropcount, tmp_path, environment=clock.environment) as (daemon, station):
        eventually(lambda: daemon.status("survey", "count") == (1, before))
        clock.set(hours_ahead=20)
        station.text("Clock set by +1200")
        station.text("Survey 1 was too old")
        eventually(lambda: hours_ahead() == [0, 20])
        for hours in [50, 10]:
            clock.set(hours_ahead=hours)
            eventually(lambda hours=hours: hours_ahead() == [0, hours])
        assert recorded(daemon) == [(1, before), (2, 0)]


def test_a_full_disk_warns_keeps_counting_and_catches_up(cropcount, demo_flight, tmp_path):
    with linked(cropcount, tmp_path, source=demo_flight) as (daemon, station):
        eventually(lambda: any(count > 0 for _, count in recorded(daemon)))
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        station.text("Cannot save results")
        ((_, kept),) = recorded(daemon)
        eventually(lambda: station.value("COUNT") > kept + 20)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        printed = daemon.wait()
    assert kept > 0 and f"survey 1: {kills.recorded_counts(daemon.data_dir)[1]} wheat" in printed


def copy_of_format_1(folder):
    """The demo's field as release 0.1.0 recorded it, with one small sample, as if just flown with today's model."""
    folder.mkdir()
    with closing(sqlite3.connect(shutil.copy(ROOT / "tests/format-1.sqlite", folder / "surveys.sqlite"))) as record:
        model = sha256((ROOT / "engines/wheat.onnx").read_bytes()).hexdigest()
        record.execute("UPDATE totals SET updated = strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), model_hash = ?", [model])
        record.commit()
        return pd.read_sql("SELECT * FROM plants ORDER BY plant", record)


def test_a_record_of_format_1_exports_whole_and_stays_as_it_is(cropcount, tmp_path):
    stored = copy_of_format_1(tmp_path / "data")
    before = (tmp_path / "data/surveys.sqlite").read_bytes()
    run(cropcount, "export", "--data-dir", tmp_path / "data", "--out", tmp_path / "out")
    exported = pd.read_csv(tmp_path / "out/plants.csv").sort_values("plant", ignore_index=True)
    assert len(stored) == 422 and exported.plant.equals(stored.plant)
    apart = (exported[["longitude", "latitude"]] - stored[["longitude", "latitude"]]) * list(METRES_PER_DEGREE)
    assert apart.abs().max().max() < 0.3
    assert "data:image/jpeg" in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "data/surveys.sqlite").read_bytes() == before


def test_a_record_of_format_1_is_carried_on(cropcount, demo_flight, tmp_path):
    stored = copy_of_format_1(tmp_path / "data")
    with Daemon(cropcount, tmp_path, source=demo_flight) as daemon:
        daemon.wait()
        assert recorded(daemon) == [(1, pytest.approx(len(stored), rel=0.04))]
    with closing(sqlite3.connect(tmp_path / "data/surveys.sqlite")) as record:
        assert record.execute("PRAGMA user_version").fetchone() == (2,)
