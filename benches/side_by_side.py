"""cropcount, decoding alone and the fastest peer, on the same rendered flights. scripts/benchmark sets this up.

Every model and tracker of the peer's first runs a heat on the start of the first flight, and the fastest goes on.
Then all take turns on each flight, and each one's middle time counts, since a shared machine's speed wanders.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from statistics import mean

import live
import timing
from timing import CROPCOUNT, ROOT

PEER = ROOT / "benches/peer"
DECODE = Path(CROPCOUNT).parent / "examples/decode"
MODELS = ("float.onnx", "int8.onnx", "float_openvino_model", "int8_openvino_model")
TRACKERS = ("bytetrack", "fasttrack", "ocsort", "botsort")
HEAT_FRAMES = "100"
ROUNDS = 3
STAGES = ("motion", "detect", "track", "survey")
# No downloads, installs or usage reports.
QUIET_PEER = {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "CI": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass
class Row:
    accuracy: float
    frames_per_s: float
    once_started: float
    cpu_ms: float
    peak_mb: float
    start_up_s: float

    @staticmethod
    def of(run: timing.Run, frames: int, start_up_s: float, error: float = float("nan")) -> "Row":
        speeds = frames / run.seconds, frames / (run.seconds - start_up_s)
        return Row(100 * (1 - abs(error)), *speeds, 1000 * run.cpu_s / frames, run.peak_mb, start_up_s)


def show(label: str, rows: list[Row], remark: str = "") -> None:
    figures = "".join(f"{mean(getattr(row, column.name) for row in rows):14.1f}" for column in fields(Row))
    print(f"  {label:24}{figures}  {remark}", flush=True)


def run_peer(*arguments: str | Path) -> tuple[timing.Run, dict[str, float]]:
    run = timing.run([sys.executable, PEER / "count.py", *arguments], QUIET_PEER)
    return run, json.loads(run.stdout.splitlines()[-1])


def fastest_peer(video: Path, folder: Path) -> tuple[Path, str]:
    @cache
    def heat(model: str, tracker: str) -> float:
        speed = run_peer(folder / model, tracker, video, HEAT_FRAMES)[1]["steady_per_s"]
        print(f"  {model:24}{tracker:12}{speed:6.1f} frames a second", flush=True)
        return speed

    timing.run([sys.executable, PEER / "export.py", video, folder], QUIET_PEER)
    print("heats")
    model = max(MODELS, key=lambda model: heat(model, TRACKERS[0]))
    return folder / model, max(TRACKERS, key=lambda tracker: heat(model, tracker))


def start_up_s(command: list[str | Path], video: Path) -> float:
    """The whole of a run on two frames."""
    with tempfile.NamedTemporaryFile(suffix=".mp4") as clip:
        timing.run(["ffmpeg", "-v", "error", "-y", "-i", video, "-c", "copy", "-frames:v", "2", clip.name])
        return timing.run([*command, clip.name]).seconds


def by_stage(run: timing.Run, frames: int) -> str:
    """The network's worker threads are named after the process, as is its start-up."""
    spent = {stage: sum(s for name, s in run.threads if name == stage) for stage in (*STAGES, "cropcount")}
    spent["detect"] += spent.pop("cropcount")
    spent = {"decode": run.cpu_s - sum(spent.values()), **spent}
    return ", ".join(f"{stage} {1000 * seconds / frames:.2f}" for stage, seconds in spent.items())


def take_turns(flight: Path, peer: tuple[Path, str]) -> Iterator[tuple[str, Row, str]]:
    """Each entrant's label, figures, and CPU time by stage."""
    video, truth = flight / "flight.mp4", json.loads((flight / "truth.json").read_text())
    frames = truth["frames"]
    run = timing.run([DECODE, video])
    assert re.match(f"{frames} frames", run.stdout), run.stdout
    yield "decoding alone", Row.of(run, frames, start_up_s([DECODE], video)), ""
    for options in [], ["--every-frame"]:
        command: list[str | Path] = [CROPCOUNT, "count", "--json", "--canopy-height", str(truth["canopy_m"]), *options]
        run = timing.run([*command, video])
        row = Row.of(run, frames, start_up_s(command, video), json.loads(run.stdout)["count"] / truth["count"] - 1)
        yield " ".join(["cropcount", *options]), row, by_stage(run, frames)
    run, result = run_peer(*peer, video)
    yield "peer", Row.of(run, frames, result["first_frame_at"] - run.began, result["count"] / truth["count"] - 1), ""


def race(flight: Path, peer: tuple[Path, str]) -> dict[str, Row]:
    print(flight.name)
    rows = {}
    for turns in zip(*(list(take_turns(flight, peer)) for _ in range(ROUNDS)), strict=True):
        label, row, stages = sorted(turns, key=lambda turn: turn[1].frames_per_s)[ROUNDS // 2]
        show(label, [row], stages)
        rows[label] = row
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flights", type=Path, nargs="+", help="folders that tools/render_flight.py wrote")
    flights = parser.parse_args().flights
    with tempfile.TemporaryDirectory() as folder:
        peer = fastest_peer(flights[0] / "flight.mp4", Path(folder))
        print(f"the peer is Ultralytics with {peer[0].name} and {peer[1]}\n")
        print(f"{'':26}{''.join(f'{column.name:>14}' for column in fields(Row))}  CPU ms by stage")
        races = [race(flight, peer) for flight in flights]
    print("mean")
    for label in races[0]:
        show(label, [rows[label] for rows in races])
    print("\nlive, over RTP")
    for flight in flights:
        live.fly(flight / "flight.mp4")


if __name__ == "__main__":
    main()
