"""The real daemon, fed over RTP on loopback, with a ground station's end of its MAVLink."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import CROPCOUNT, usage

# The last frames are looked at once the stream has stalled.
SETTLING_S = 1.5


def ask_status(data_dir: Path | str) -> dict[str, Any]:
    """What `cropcount ctl --json` prints, without the time that it takes to start."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(Path(data_dir, "control.sock")))
        control.sendall(b'"status"\n')
        state: dict[str, Any] = json.loads(control.makefile().readline())["Ok"]
    return state


@dataclass
class Daemon:
    process: subprocess.Popen[str]
    began: float
    link: socket.socket
    address: str
    data_dir: str

    def send(self, video: Path, loops: int = 1) -> subprocess.Popen[bytes]:
        """Starts to stream H.264 as it is, at its own pace."""
        # ffmpeg 5's -stream_loop ends the bitstream filter after the first loop.
        playlist = Path(self.data_dir, "playlist.txt")
        playlist.write_text(f"file '{video.absolute()}'\n" * loops)
        command = ["ffmpeg", "-v", "error", "-nostdin", "-re", "-f", "concat", "-safe", "0", "-i", str(playlist)]
        command += ["-an", "-c:v", "copy", "-bsf:v", "h264_mp4toannexb", "-f", "rtp", f"rtp://{self.address}"]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def status(self) -> dict[str, Any]:
        return ask_status(self.data_dir) | usage(self.process.pid)

    def final_status(self) -> dict[str, Any]:
        time.sleep(SETTLING_S)
        return self.status()


def free_udp_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def daemon(log: str | None = None) -> Iterator[Daemon]:
    """It is listening for video by the time that it has connected. With a `log` filter, read its stderr."""
    address = f"127.0.0.1:{free_udp_port()}"
    with tempfile.TemporaryDirectory() as data_dir, socket.create_server(("127.0.0.1", 0)) as server:
        command = [CROPCOUNT, "run", "--data-dir", data_dir, "--source", f"rtp-h264:{address}"]
        command += ["--mavlink", f"tcpout:127.0.0.1:{server.getsockname()[1]}"]
        env, stderr = os.environ | {"CROPCOUNT_LOG": log or "error"}, subprocess.PIPE if log else None
        began = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr, env=env, text=True) as process:
            try:
                server.settimeout(60)
                with server.accept()[0] as link:
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    yield Daemon(process, began, link, address, data_dir)
            finally:
                process.terminate()
