"""Run the daemon on a looped video from MediaMTX, break the stream and switch the mode, and look for leaks.

    python benches/soak.py FLIGHT.mp4 [--minutes 30] [--rounds 100]

Each round switches the mode over MAVLink, breaks the stream in one of three ways, times the return of frames, and then
counts undisturbed. The H.264 video is published as it is, over RTSP on loopback. Needs mediamtx, ffmpeg and pymavlink.
"""

import argparse
import contextlib
import itertools
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from link_latency import Station
from streaming import ask_status
from timing import CROPCOUNT, usage

MODES = [2, 1, 0, 1]
# How long a fault lasts once the daemon has noticed it.
OUTAGES_S = (0.2, 2.5)
RESUME_LIMIT_S = 2
STOP_LIMIT_S = 2
# The map of the ground flown does grow.
MEMORY_SLACK = 1.1


@dataclass
class Round:
    fault: str
    resumed_s: float
    megabytes: float
    threads: float
    descriptors: float


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("nothing has happened for two minutes")
        time.sleep(0.02)


def end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class Camera:
    """MediaMTX, and ffmpeg publishing to it. Each fault returns as soon as the stream can be had again."""

    def __init__(self, video: Path, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        self.video, self.folder, self.url = video, folder, f"rtsp://127.0.0.1:{self.address[1]}/main"
        others_off = "".join(f"{protocol}: no\n" for protocol in ["rtmp", "hls", "webrtc", "srt"])
        rtsp = f"rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{self.address[1]}\n"
        # After a long freeze it would otherwise drop the publisher.
        patient = "readTimeout: 10m\nwriteTimeout: 10m\n"
        (folder / "mediamtx.yml").write_text(f"{others_off}{rtsp}{patient}paths:\n  all_others:\n")
        self.serve()
        self.publish()

    def describe(self) -> bytes:
        with contextlib.suppress(OSError), socket.create_connection(self.address) as client:
            client.sendall(f"DESCRIBE {self.url} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
            return client.recv(4096)
        return b""

    def serve(self) -> None:
        self.server = subprocess.Popen(["mediamtx"], cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.describe() != b"")

    def publish(self) -> None:
        command = ["ffmpeg", "-v", "fatal", "-nostdin", "-re", "-stream_loop", "-1", "-i", str(self.video), "-an"]
        self.publisher = subprocess.Popen([*command, "-c:v", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", self.url])
        wait_until(lambda: self.describe().startswith(b"RTSP/1.0 200"))

    def close(self) -> None:
        end(self.publisher)
        end(self.server)

    def publisher_killed(self, outage: Callable[[], None]) -> None:
        end(self.publisher)
        outage()
        self.publish()

    def server_killed(self, outage: Callable[[], None]) -> None:
        self.close()
        outage()
        self.serve()
        self.publish()

    def server_frozen(self, outage: Callable[[], None]) -> None:
        self.server.send_signal(signal.SIGSTOP)
        outage()
        self.server.send_signal(signal.SIGCONT)
        if self.publisher.poll() is not None:
            self.publish()


class Daemon:
    """With a ground station, and a notify socket in place of systemd's."""

    def __init__(self, source: str, folder: Path, log: Path) -> None:
        self.folder = folder
        self.feeds: list[float] = []
        notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        notify.bind(str(folder / "notify"))
        threading.Thread(target=self.note_feeds, args=[notify], daemon=True).start()
        environment = os.environ | {"NOTIFY_SOCKET": notify.getsockname(), "WATCHDOG_USEC": "10000000"}
        with socket.create_server(("127.0.0.1", 0)) as radio, log.open("w") as errors:
            link = f"tcpout:127.0.0.1:{radio.getsockname()[1]}"
            options = ["--data-dir", str(folder), "--source", source, "--mavlink", link, "--web", "0"]
            self.process = subprocess.Popen([str(CROPCOUNT), "run", *options], env=environment, stderr=errors)
            radio.settimeout(120)
            self.station = Station(radio.accept()[0])
        wait_until(self.answers)

    def answers(self) -> bool:
        """The socket's file is there a moment before anything listens on it."""
        if self.process.poll() is not None:
            raise SystemExit(f"the daemon exited with {self.process.returncode}")
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return bool(self.status())
        return False

    def note_feeds(self, notify: socket.socket) -> None:
        while True:
            if b"WATCHDOG=1" in notify.recv(4096):
                self.feeds.append(time.monotonic())

    def status(self) -> dict[str, Any]:
        return ask_status(self.folder)

    def sit_out_outage(self) -> None:
        """Until it has noticed, the frames that it counts are old ones."""
        wait_until(lambda: self.status()["source"] != "flowing")
        time.sleep(random.uniform(*OUTAGES_S))

    def seconds_until_frames(self) -> float:
        began = time.monotonic()
        wait_until(lambda: self.status()["source"] == "flowing")
        frames = self.status()["frames"]
        wait_until(lambda: self.status()["frames"] > frames)
        return round(time.monotonic() - began, 2)

    def seconds_to_stop(self) -> float:
        began = time.monotonic()
        self.process.terminate()
        if self.process.wait(60) != 0:
            raise SystemExit(f"the daemon exited with {self.process.returncode}")
        return time.monotonic() - began


def soak(camera: Camera, daemon: Daemon, count: int, round_s: float) -> list[Round]:
    faults = itertools.cycle([camera.publisher_killed, camera.server_killed, camera.server_frozen])
    daemon.seconds_until_frames()
    began, rounds = time.monotonic(), []
    for number, fault, mode in zip(range(1, count + 1), faults, itertools.cycle(MODES)):
        daemon.station.set_mode(mode)
        fault(daemon.sit_out_outage)
        resumed_s = daemon.seconds_until_frames()
        time.sleep(max(began + number * round_s - time.monotonic(), 1))
        used = usage(daemon.process.pid)
        rounds.append(Round(fault.__name__, resumed_s, used["mb"], used["threads"], used["descriptors"]))
        state = daemon.status()
        readings = ", ".join(f"{key} {state[key]}" for key in ["mode", "count", "frames", "dropped"])
        print(f"{number:3} {rounds[-1]} {readings}", file=sys.stderr, flush=True)
    return rounds


def is_flat(rounds: list[Round]) -> bool:
    """Compares the last fifth with the second, since the first warms up."""
    fifths = [rounds[part * len(rounds) // 5 : (part + 1) * len(rounds) // 5] for part in range(5)]
    verdicts = []
    # A pooled thread or a socket comes and goes, so a median may flip by one where the most does not.
    summaries: list[tuple[Callable[[list[float]], float], int]] = [(max, 0), (statistics.median, 1)]
    for summary, flip in summaries:
        for measure in ["megabytes", "threads", "descriptors"]:
            figures = [summary([getattr(one, measure) for one in fifth]) for fifth in fifths]
            verdicts.append(figures[-1] <= (MEMORY_SLACK * figures[1] if measure == "megabytes" else figures[1] + flip))
            print(f"{measure:12} {summary.__name__:6} in each fifth {' '.join(map(str, figures))}")
    return all(verdicts)


def resumes_promptly(rounds: list[Round]) -> bool:
    for fault in dict.fromkeys(one.fault for one in rounds):
        times = [one.resumed_s for one in rounds if one.fault == fault]
        late = sum(seconds > RESUME_LIMIT_S for seconds in times)
        print(f"{fault:17} resumed in median {statistics.median(times):.2f} s, worst {max(times):.2f} s; {late} late")
    return all(one.resumed_s <= RESUME_LIMIT_S for one in rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rounds", type=int, default=100, help="at least 5")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="where to keep the daemon's log")
    args = parser.parse_args()
    if args.rounds < 5:
        parser.error("--rounds must be at least 5")

    random.seed(0)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        camera = stack.enter_context(contextlib.closing(Camera(args.video.resolve(), folder)))
        daemon = Daemon(camera.url, folder, args.log)
        stack.callback(end, daemon.process)
        rounds = soak(camera, daemon, args.rounds, 60 * args.minutes / args.rounds)
        stopped_s = daemon.seconds_to_stop()
    longest_fast_s = max(later - earlier for earlier, later in itertools.pairwise(daemon.feeds))
    print(f"the watchdog waited at most {longest_fast_s:.1f} s; SIGTERM took {stopped_s:.2f} s")
    verdicts = {"flat": is_flat(rounds), "resumes": resumes_promptly(rounds), "stops": stopped_s <= STOP_LIMIT_S}
    print(verdicts)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
