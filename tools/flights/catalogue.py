"""The flights. Results are compared across versions, so add a new one rather than change an old one."""

from dataclasses import dataclass, replace

import numpy as np

WIDTH, HEIGHT = 1920, 1080
LATITUDE, LONGITUDE = 48.0, 1.5

# (seconds, value), joined by straight lines.
Schedule = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Flight:
    about: str
    route: tuple[tuple[float, float, float], ...]  # seconds, metres east, metres north
    heading_deg: Schedule = ((0, 0),)
    climb_m: Schedule = ((0, 0),)
    height_m: float = 4.0  # above the canopy, before any climb
    tilt_deg: float = 0  # forward of straight down
    metres_per_pixel: float = 0.00045
    zoom: float = 1.5  # video pixels to one pixel of a photograph

    source: str = ""  # take photographs from this site only
    columns: int = 2
    border_m: float = 0  # more field to the north and south, for a camera that sees more of it
    canopy_m: float = 0.8
    relief_m: float = 0.12
    sway_m: float = 0.005
    own_sway_m: float = 0  # of each plant, on top of the canopy's

    gps_drift_m: float = 0
    take_off_m: float = 0  # above the field's soil
    logs_gimbal: bool = False

    fps: int = 60
    encoding: str = "-b:v 20M"
    bars_px: int = 0  # black, on each side
    has_captions: bool = False

    @property
    def seconds(self) -> float:
        return self.route[-1][0]

    @property
    def scale(self) -> float:
        """Metres to one pixel of the field."""
        return self.metres_per_pixel * self.zoom

    @property
    def focal_px(self) -> float:
        return self.height_m / self.metres_per_pixel


def follow(schedule: Schedule, t: float) -> float:
    times, values = zip(*schedule, strict=True)
    return float(np.interp(t, times, values))


def lanes(
    about: str, count: int, length_m: float, apart_m: float, lane_s: float, turn_s: float, columns: int
) -> Flight:
    """East and west by turns, yawing round at each end, with GPS drifting by a metre."""
    route, headings = [], []
    for lane in range(count):
        way, begins = -1 if lane % 2 else 1, (lane_s + turn_s) * lane
        for seconds, end in ((begins, -way), (begins + lane_s, way)):
            route.append((seconds, length_m / 2 * end, apart_m * lane))
            headings.append((seconds, 90 * way))
    return Flight(about, tuple(route), tuple(headings), columns=columns, border_m=0.25, gps_drift_m=1, logs_gimbal=True)


TEN_METRES = ((0, 0, 0), (10, 0, 10))
SEEDLINGS = Flight(
    "maize seedlings from 12 m, at 2 m/s",
    ((0, 0, 0), (5, 0, 10)),
    sway_m=0,
    columns=1,
    source="maize",
    height_m=12,
    canopy_m=0.1,
    metres_per_pixel=0.0029,
    zoom=1.15,
    relief_m=0.05,
)

FLIGHTS = {
    "paper": Flight("0.1 m/s", ((0, 0, 0), (30, 0, 3))),
    "brisk": Flight("1 m/s", ((0, 0, 0), (15, 0, 15))),
    "fast": Flight("3 m/s", ((0, 0, 0), (9, 0, 27))),
    "windy": Flight("0.5 m/s, over a canopy swaying by 3 cm", ((0, 0, 0), (15, 0, 7.5)), sway_m=0.03),
    "return": Flight(
        "out, hover, and backwards along an overlapping lane",
        ((0, -0.25, 0), (6, -0.25, 6), (9, -0.25, 6), (10, 0.25, 6), (16, 0.25, 0)),
        columns=3,
    ),
    "hover": Flight("a minute on the spot", ((0, 0, 0), (60, 0, 0)), sway_m=0.015),
    "seedlings": SEEDLINGS,
    "lanes": lanes("four overlapping east-west lanes, with turns and drifting GPS", 4, 4.5, 0.65, 3, 2, columns=9),
    "trial": lanes("seven such lanes across six plots of 1.5 by 4 m, at 2 m/s", 7, 9, 0.6, 4.5, 1.5, columns=15),
    # Relief is a warp, which would fold over this far from straight down unless it were gentler.
    "tilt": Flight("camera 80 degrees down", TEN_METRES, tilt_deg=10, border_m=0.8, relief_m=0.05, logs_gimbal=True),
    "climb": Flight(
        "from 4 m up to 7 and down to 3.5, at 1 m/s", TEN_METRES, climb_m=((1, 0), (5, 3), (9, -0.5)), columns=3
    ),
    "hill": Flight(
        "24 m at 2 m/s, after taking off 2 m above the field", ((0, 0, 0), (12, 0, 24)), take_off_m=2, gps_drift_m=0.5
    ),
    "tangle": Flight("heads that sway singly and hide each other", ((0, 0, 0), (10, 0, 6)), own_sway_m=0.02),
    "stream": Flight(
        "30 frames a second at 3 Mbit/s", TEN_METRES, fps=30, encoding="-b:v 3M -maxrate 3M -bufsize 3M -bf 0"
    ),
    "overlay": Flight("burnt-in text and black side bars", ((0, 0, 0), (8, 0, 8)), bars_px=240, has_captions=True),
    "wide": Flight(
        "from 12 m, so heads are a third of their usual size",
        ((0, 0, 0), (8, 0, 8)),
        height_m=12,
        metres_per_pixel=0.00135,
        zoom=0.5,
        columns=5,
    ),
    "seedlings-return": replace(
        SEEDLINGS, about="out and back over the same maize rows", route=((0, 0, 0), (4, 0, 8), (5, 0, 8), (9, 0, 0))
    ),
}
