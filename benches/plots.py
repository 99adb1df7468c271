"""Density in six adjacent plots of a rendered flight against its truth, as flown and with GPS 2 m off.

    python benches/plots.py FLIGHT_FOLDER...

"Detection alone" is the error if every counted head were put in its true place; "mapping alone" is what is added by
placing heads and ground in plots, scale included.
"""

import argparse
import csv
import json
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from timing import CROPCOUNT

METRES_PER_DEGREE = 111_195.0
BIAS_M = (1.2, -1.6)
# How far inside the outermost heads the plots begin, so that all of each was seen.
INSET_M = 0.12
PLOT_WIDTH_M = 1.5
CENTRE = (960, 540)

Box = tuple[float, float, float, float]


def centres(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the boxes in MOTChallenge rows."""
    return rows[:, 2:4] + rows[:, 4:6] / 2


@dataclass
class Flight:
    folder: Path
    origin: list[float]
    canopy_m: float
    count: int
    area_m2: float
    plants: NDArray[np.float64]
    poses: NDArray[np.float64]

    @staticmethod
    def read(folder: Path) -> "Flight":
        truth = json.loads((folder / "truth.json").read_text())
        plants, poses = (np.loadtxt(folder / name, delimiter=",", skiprows=1) for name in ("plants.csv", "poses.csv"))
        return Flight(folder, truth["origin"], truth["canopy_m"], truth["count"], truth["area_m2"], plants, poses)

    def degrees(self, east: float, north: float) -> str:
        latitude, longitude = self.origin
        longitude += east / METRES_PER_DEGREE / math.cos(math.radians(latitude))
        return f"{latitude + north / METRES_PER_DEGREE:.9f},{longitude:.9f}"

    def plots(self) -> list[Box]:
        """West, south, east and north of each: side by side across east-west lanes, or else six in a line."""
        places = self.plants[:, 1:]
        low, high = places.min(0) + INSET_M, places.max(0) - INSET_M
        if high[0] - low[0] > high[1] - low[1]:
            low[0], high[0] = self.poses[:, 1].min(), self.poses[:, 1].max()
            across = round((high[0] - low[0]) / PLOT_WIDTH_M)
            shape = (across, 6 // across)
        else:
            shape = (1, 6)
        xs, ys = (np.linspace(low[axis], high[axis], shape[axis] + 1) for axis in (0, 1))
        return [(xs[i], ys[j], xs[i + 1], ys[j + 1]) for j in range(shape[1]) for i in range(shape[0])]

    def true_places(self, tracks: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where each counted head really is, real or not, by the labelled heads round it in its most central frame."""
        boxes = np.loadtxt(self.folder / "gt.txt", delimiter=",")
        boxes = boxes[np.isin(boxes[:, 1], self.plants[:, 0])]
        tracks = tracks[np.linalg.norm(centres(tracks) - CENTRE, axis=1).argsort()]
        places = []
        for track in tracks[np.unique(tracks[:, 1], return_index=True)[1]]:
            shown = boxes[abs(boxes[:, 0] - track[0]) < 0.5]
            pixels = np.column_stack([centres(shown) - centres(track[None]), np.ones(len(shown))])
            ground = self.plants[np.searchsorted(self.plants[:, 0], shown[:, 1]), 1:]
            weights = 1 / (np.linalg.norm(pixels[:, :2], axis=1, keepdims=True) + 20)
            places.append(np.linalg.lstsq(pixels * weights, ground * weights, rcond=None)[0][2])
        return np.array(places)

    def known_points(self) -> list[str]:
        """Two labelled heads, one near each end of the flight, as a user would point out two markers."""
        boxes = np.loadtxt(self.folder / "gt.txt", delimiter=",")
        options = []
        first = 40
        away = np.linalg.norm(self.poses[:-first, 1:3] - self.poses[first, 1:3], axis=1)
        for frame in (first, int((away > 0.9 * away.max()).argmax())):
            shown = boxes[boxes[:, 0] == frame]
            nearest = np.linalg.norm(centres(shown) - CENTRE, axis=1).argmin()
            (x, y), (_, east, north) = centres(shown)[nearest], self.plants[self.plants[:, 0] == shown[nearest, 1]][0]
            options += ["--align", f"{self.poses[frame - 1, 0]}s:{x:.0f},{y:.0f}={self.degrees(east, north)}"]
        return options

    def has_true_gps(self) -> bool:
        logged = np.array(re.findall(r"latitude: ([-\d.]+)", (self.folder / "flight.srt").read_text()), float)
        return bool(abs((logged - self.origin[0]) * METRES_PER_DEGREE - self.poses[:, 2]).max() < 0.1)

    def biased_subtitles(self) -> str:
        text = (self.folder / "flight.srt").read_text()
        moved = (float(degrees) for degrees in self.degrees(*BIAS_M).split(","))
        for name, shift in zip(("latitude", "longitude"), np.subtract(list(moved), self.origin), strict=True):
            parts = re.split(rf"(?<={name}: )([-\d.]+)", text)
            parts[1::2] = [f"{float(part) + shift:.6f}" for part in parts[1::2]]
            text = "".join(parts)
        return text


def densities(places: NDArray[np.float64], plots: list[Box]) -> NDArray[np.float64]:
    inside = [((places >= box[:2]) & (places < box[2:])).all(1).sum() for box in plots]
    return np.array(inside) / [(east - west) * (north - south) for west, south, east, north in plots]


def describe(ratios: NDArray[np.float64]) -> str:
    return f"mean {abs(ratios - 1).mean():.1%}, worst {abs(ratios - 1).max():.1%}"


def measure(flight: Flight, scratch: Path) -> None:
    plots = flight.plots()
    corners = [(n, x, y) for n, (w, s, e, t) in enumerate(plots, 1) for x, y in ((w, s), (e, s), (e, t), (w, t))]
    rows = "".join(f"{n},{flight.degrees(x, y)}\n" for n, x, y in corners)
    (scratch / "trial.csv").write_text(f"plot,lat,lon\n{rows}")
    (scratch / "biased.srt").write_text(flight.biased_subtitles())
    truth = densities(flight.plants[:, 1:], plots)

    def run(*arguments: str | Path) -> None:
        subprocess.run([CROPCOUNT, *arguments], check=True, capture_output=True)

    for telemetry, name in ((flight.folder / "flight.srt", "as flown"), (scratch / "biased.srt", "2 m off")):
        record, tracks = scratch / name, scratch / "tracks.txt"
        if not record.exists():
            flown = ("--telemetry", telemetry, "--canopy-height", str(flight.canopy_m))
            run("count", flight.folder / "flight.mp4", *flown, "--out", record, "--tracks", tracks)
        counted = densities(flight.true_places(np.loadtxt(tracks, delimiter=",")), plots)
        print(f"{flight.folder.name}, {name}: detection alone: {describe(counted / truth)}")
        ways = {"nothing": [], "align": flight.known_points()}
        if name == "as flown" and flight.has_true_gps():
            ways["accuracy"] = ["--gps-accuracy", "0.05"]
        for way, given in ways.items():
            run(
                "export", "--data-dir", record, "--plots", scratch / "trial.csv", "--out", record, "--overwrite", *given
            )
            with (record / "plots.csv").open() as table:
                ours = np.array([float(row["per_m2"] or "nan") for row in csv.DictReader(table)])
            if withheld := np.isnan(ours).sum():
                print(f"  given {way:9}{withheld} of {len(ours)} withheld")
            else:
                print(f"  given {way:9}in all: {describe(ours / truth)}; mapping alone: {describe(ours / counted)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("flights", type=Path, nargs="+")
    parser.add_argument(
        "--keep", type=Path, help="keep the counted flights in this folder, and use those already there"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for folder in arguments.flights:
            scratch = (arguments.keep or Path(temporary)) / folder.name
            scratch.mkdir(parents=True, exist_ok=True)
            measure(Flight.read(folder), scratch)


if __name__ == "__main__":
    main()
