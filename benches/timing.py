"""Run a program and measure it from outside."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CROPCOUNT = os.environ.get("CROPCOUNT", str(ROOT / "target/release/cropcount"))
SHARED = Path(os.environ.get("CROPCOUNT_SHARED", ROOT.parent / "shared"))


@dataclass
class Run:
    stdout: str
    began: float
    seconds: float
    cpu_s: float
    peak_mb: float
    threads: list[tuple[str, float]]
    """The name and processor seconds of each."""


def usage(pid: int) -> dict[str, float]:
    """What a running process has now: `mb`, `peak_mb`, `cpu_s`, `threads` and `descriptors`."""
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "mb": int(status["VmRSS"].split()[0]) // 1024,
        "peak_mb": int(status["VmHWM"].split()[0]) // 1024,
        "cpu_s": sum(map(int, (process / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK"),
        "threads": int(status["Threads"]),
        "descriptors": len(os.listdir(process / "fd")),
    }


def run(command: Sequence[str | Path], env: dict[str, str] | None = None) -> Run:
    """A child's peak memory starts from its parent's, so the caller should stay small."""
    began, threads, ended = time.monotonic(), {}, threading.Event()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}))

    def sample_threads() -> None:
        while not ended.wait(0.1):
            with suppress(OSError):
                for task in Path(f"/proc/{process.pid}/task").iterdir():
                    nanoseconds = int((task / "schedstat").read_text().split()[0])
                    threads[task.name] = (task / "comm").read_text().strip(), nanoseconds / 1e9

    sampler = threading.Thread(target=sample_threads, daemon=True)
    sampler.start()
    assert process.stdout
    stdout = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    ended.set()
    sampler.join()
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command[:6]))}")
    return Run(stdout, began, seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, [*threads.values()])
