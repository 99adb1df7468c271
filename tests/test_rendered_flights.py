"""The renderer's truth, held to its own pictures and to a pinhole camera worked out separately."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

TOOLS = Path(__file__).resolve().parent.parent / "tools"
sys.path.insert(0, str(TOOLS))

from flights.catalogue import FLIGHTS  # noqa: E402
from flights.scene import Scene  # noqa: E402
from flights.subtitles import subtitle  # noqa: E402
from flights.truth import Truth  # noqa: E402

SPOT_WIDTH, SPOT_HEIGHT = 64, 40


def spotted_photographs(folder, name, size, count):
    """White ellipses on black, far enough apart to stay apart. Returns their labels."""
    centres = [(x + y // 8 % 50, y) for x in range(100, size[0] - 120, 200) for y in range(100, size[1] - 80, 200)]
    photograph = np.zeros((size[1], size[0], 3), np.uint8)
    for centre in centres:
        # OpenCV puts a pixel's centre on whole numbers, and labels put its corner there.
        cv2.ellipse(photograph, (np.subtract(centre, 0.5), (SPOT_WIDTH - 1, SPOT_HEIGHT - 1), 0), (255,) * 3, -1)
    (folder / name).mkdir()
    cv2.imwrite(str(folder / name / "0.bmp"), photograph)
    rows = ["image,source,x,y,w,h"]
    for number in range(count):
        if number:
            (folder / name / f"{number}.bmp").symlink_to("0.bmp")
        for x, y in centres:
            rows.append(f"{number}.bmp,{name},{x - SPOT_WIDTH // 2},{y - SPOT_HEIGHT // 2},{SPOT_WIDTH},{SPOT_HEIGHT}")
    (folder / f"{name}.csv").write_text("\n".join(rows))
    return folder / f"{name}.csv"


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spots")
    return {
        "": spotted_photographs(folder, "wheat", (1024, 1024), 105),
        "maize": spotted_photographs(folder, "maize", (1800, 1024), 6),
    }


@pytest.fixture(scope="module", params=FLIGHTS)
def scene(request, labels):
    flight = FLIGHTS[request.param]
    return Scene(labels[flight.source], flight, seed=1)


def in_view(points, poses, flight):
    """Which points of the canopy, in metres east and north, a pinhole camera sees from any of `poses`."""
    seen = np.zeros(len(points), bool)
    tilt = np.radians(flight.tilt_deg)
    for _, east, north, height, yaw in poses:
        ahead, right, down = np.array([[np.sin(yaw), np.cos(yaw), 0], [np.cos(yaw), -np.sin(yaw), 0], [0, 0, -1]])
        axis, up = down * np.cos(tilt) + ahead * np.sin(tilt), ahead * np.cos(tilt) - down * np.sin(tilt)
        rays = np.column_stack([points - [east, north], np.full(len(points), -height)])
        x, y = (flight.height_m / flight.metres_per_pixel * (rays @ way) / (rays @ axis) for way in (right, up))
        seen |= (abs(x) < 960 - flight.bars_px) & (abs(y) < 540)
    return seen


def test_count_area_and_positions_are_those_of_a_pinhole_camera(scene, tmp_path):
    flight = scene.flight
    Truth(scene, list(np.linspace(0, flight.seconds, 40))).write(tmp_path)
    truth = json.loads((tmp_path / "truth.json").read_text())
    poses, listed = (np.loadtxt(tmp_path / name, delimiter=",", skiprows=1) for name in ("poses.csv", "plants.csv"))

    def metres(field_pixels):
        return (field_pixels - scene.camera.home) * flight.scale * [1, -1]

    plants = metres(scene.plants[:, :2])
    counted = np.flatnonzero(in_view(plants, poses, flight))
    assert truth["count"] == len(counted) > 10
    assert np.allclose(listed, np.column_stack([counted + 1, plants[counted]]), atol=1e-4)

    # A lattice by the golden ratio samples evenly, and reaches beyond the field to catch a camera that leaves it.
    steps = np.arange(100_000)
    size = np.array(scene.field.shape[1::-1]) + 200
    samples = np.column_stack([steps * (5**0.5 - 1) / 2 % 1, steps / len(steps)]) * size - 100
    area = in_view(metres(samples), poses, flight).mean() * size.prod() * flight.scale**2
    assert truth["area_m2"] == pytest.approx(area, rel=0.012)


def test_the_camera_never_sees_past_the_edge_of_the_field(scene):
    corners = np.concatenate([scene.footprint(t) for t in np.linspace(0, scene.flight.seconds, 300)])
    assert (corners > 0).all() and (corners < scene.field.shape[1::-1]).all()


def match_boxes_to_spots(scene, t):
    """For each box that is clearly in view: how far its spot is, and that spot's size over the box's."""
    boxes = np.array([row[2:6] for row in csv.reader(Truth(scene, [t]).tracks)], float)
    _, _, blobs, centroids = cv2.connectedComponentsWithStats((scene.shoot(t)[..., 0] > 110).astype(np.uint8))
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    is_clear = ((boxes[:, :2] > scene.view[0] + 10) & (boxes[:, :2] + boxes[:, 2:] < scene.view[1] - 10)).all(1)
    if scene.flight.has_captions:
        is_clear &= (abs(centres[:, 1] - 540) < 400) & (abs(centres - [960, 540]).max(1) > 90)
    distances = np.linalg.norm(centres[is_clear, None] - (centroids[1:] + 0.5), axis=2)
    assert len(distances) >= 6
    return distances.min(1), blobs[1:][distances.argmin(1), 2:4] / boxes[is_clear, 2:]


def test_boxes_lie_on_the_plants_in_the_picture(scene):
    matches = [match_boxes_to_spots(scene, fraction * scene.flight.seconds) for fraction in (0.22, 0.6)]
    distances, ratios = map(np.concatenate, zip(*matches, strict=True))
    assert distances.max() < 2.5
    # Relief and sway stretch a plant a little, and its box keeps its shape.
    assert np.median(ratios, 0) == pytest.approx([1, 1], abs=0.09)


def test_tangled_plants_move_against_their_neighbours(labels):
    def spread(name):
        scene = Scene(labels[""], FLIGHTS[name], seed=1)
        plants = np.flatnonzero(Truth(scene, [0]).counted)
        return (scene.centres(plants, 0.25) - scene.centres(plants, 0)).std(0).min()

    assert spread("tangle") > 3 * spread("paper")


def test_telemetry_is_wrong_in_the_ways_that_the_flight_names(labels):
    def reported(name, index):
        camera = Scene(labels[""], FLIGHTS[name], seed=1).camera
        fields = {key: float(value) for key, value in re.findall(r"(\w+): (-?[\d.]+)", subtitle(camera, index))}
        return fields, camera.pose(index / 60)

    fields, (_, _, height, _) = reported("hill", 0)
    assert fields["rel_alt"] == pytest.approx(height + 0.8 - 2, abs=0.001)
    fields, (east, north, _, yaw) = reported("lanes", 400)
    assert 0.15 < np.hypot((fields["longitude"] - 1.5) * 74_404 - east, (fields["latitude"] - 48) * 111_195 - north) < 3
    assert fields["gb_yaw"] == pytest.approx(np.degrees(yaw), abs=0.1) == pytest.approx(-90, abs=2)


def test_a_cut_writes_every_file(labels, tmp_path):
    command = [sys.executable, TOOLS / "render_flight.py", labels[""], "stream", tmp_path, "--seconds", "0.2"]
    subprocess.run(command, check=True)
    video = cv2.VideoCapture(str(tmp_path / "flight.mp4"))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (6, 30)
    assert json.loads((tmp_path / "truth.json").read_text())["frames"] == 6
    assert (tmp_path / "flight.srt").read_text().count("-->") == 6
    assert (tmp_path / "gt.txt").read_text().splitlines()[-1].startswith("6,")
