"""`cropcount demo`, with the real detector."""

import json
import re
import subprocess

import pytest


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def figures(output, row):
    heads, area = re.search(rf"^{row} +(\d+) heads on ([\d.]+) m2", output, re.MULTILINE).groups()
    return int(heads), float(area)


def test_the_demo_counts_what_it_drew_and_says_that_it_is_synthetic(cropcount):
    demo = run(cropcount, "demo", "--engine", "cpu")
    assert demo.returncode == 0, demo.stderr
    assert "synthetic" in demo.stdout and "engine   cpu" in demo.stdout and "flagged" not in demo.stdout
    assert figures(demo.stdout, "drawn")[0] > 300
    assert figures(demo.stdout, "counted") == pytest.approx(figures(demo.stdout, "drawn"), rel=0.03)


def test_a_saved_flight_is_counted_with_its_telemetry(cropcount, tmp_path):
    video = tmp_path / "my field.mp4"
    drawn = figures(run(cropcount, "demo", "--seed", "7", "--save", video).stdout, "drawn")
    result = json.loads(run(cropcount, "count", video, "--canopy-height", "0.8", "--json").stdout)
    assert (result["count"], result["area_m2"]) == pytest.approx(drawn, rel=0.03)
    assert result["frames"] == 240


@pytest.mark.parametrize("name", ["flight.mp4", "flight.srt"])
def test_saving_replaces_a_real_flight_only_if_told_to(cropcount, tmp_path, name):
    (tmp_path / name).write_text("a day's flying")
    demo = run(cropcount, "demo", "--save", tmp_path / "flight.mp4")
    assert demo.returncode == 2 and f"{name} is already there" in demo.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a day's flying"]
    assert run(cropcount, "demo", "--save", tmp_path / "flight.mp4", "--overwrite").returncode == 0
    assert (tmp_path / name).stat().st_size > 1000


@pytest.mark.parametrize(
    ("name", "cause"), [("field.gif", ".mp4 or .mkv"), ("absent/field.mp4", "No such file"), ("full.mkv", "space")]
)
def test_a_flight_that_cannot_be_saved_says_why(cropcount, tmp_path, name, cause):
    (tmp_path / "full.mkv").symlink_to("/dev/full")
    demo = run(cropcount, "demo", "--save", tmp_path / name)
    assert demo.returncode == 1 and name in demo.stderr and cause in demo.stderr
