"""Kills the daemon at random moments, and checks the record after each.

    python benches/kills.py [--kills 200]

Most kills come one second after the count was read, and the record must hold at least that count.
The rest come during start-up, while the daemon is recovering the file from the kill before.
"""

import argparse
import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from timing import CROPCOUNT

KILLS_PER_RECORD = 20
START_UP_SHARE = 0.2
PATIENCE_S = 60


@dataclass
class Findings:
    damaged: int = 0
    timed: int = 0
    late: int = 0


def recorded_counts(data_dir: Path) -> dict[int, int]:
    """Raises if the file is damaged. Reads a copy, so that recovering the original is left to the daemon."""
    with tempfile.TemporaryDirectory() as folder:
        for path in data_dir.glob("surveys.sqlite*"):
            shutil.copy(path, folder)
        with contextlib.closing(sqlite3.connect(Path(folder) / "surveys.sqlite")) as record:
            if record.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("the integrity check failed")
            if record.execute("PRAGMA user_version").fetchone() == (0,):
                return {}
            totals = dict(record.execute("SELECT survey, count FROM totals WHERE count > 0"))
            if totals != dict(record.execute("SELECT survey, count(*) FROM plants GROUP BY survey")):
                raise sqlite3.DatabaseError("the totals disagree with the plants")
            return totals


def live_count(program: str, config: Path) -> tuple[int, int]:
    """The survey and its count, once that is above zero."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        answer = subprocess.run([program, "ctl", "--config", config, "--json", "status"], capture_output=True)
        if answer.returncode == 0 and (status := json.loads(answer.stdout))["count"] > 0:
            return status["survey"], status["count"]
        time.sleep(0.2)
    raise TimeoutError("the daemon never counted")


def fly_and_kill(program: str, config: Path, chance: random.Random) -> tuple[int, int] | None:
    """Returns the survey and its count a second before the kill, unless that came during start-up."""
    with subprocess.Popen([program, "run", "--config", config], stderr=subprocess.DEVNULL) as daemon:
        try:
            if chance.random() < START_UP_SHARE:
                time.sleep(chance.uniform(0, 0.8))
                return None
            live_count(program, config)
            time.sleep(chance.uniform(0, 0.5))
            seen = live_count(program, config)
            time.sleep(1)
            return seen
        finally:
            daemon.kill()


def run(program: str, video: Path, folder: Path, kills: int, seed: int = 0) -> Findings:
    findings, chance, config = Findings(), random.Random(seed), folder / "kills.toml"
    before: dict[int, int] = {}
    for kill in range(kills):
        data_dir = folder / f"record-{kill // KILLS_PER_RECORD}"
        before = before if kill % KILLS_PER_RECORD else {}
        config.write_text(f'source = "{video}"\ndata_dir = "{data_dir}"\ncarry_on_minutes = 0\nweb = "off"\n')
        seen = fly_and_kill(program, config, chance)
        try:
            after = recorded_counts(data_dir)
        except sqlite3.DatabaseError as error:
            print(f"kill {kill + 1}: {error}")
            findings.damaged += 1
            continue
        findings.damaged += not before.items() <= after.items()
        before = after
        if seen:
            findings.timed += 1
            findings.late += after.get(seen[0], 0) < seen[1]
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder) / "field.mp4"
        subprocess.run([CROPCOUNT, "demo", "--save", video], check=True, capture_output=True)
        found = run(CROPCOUNT, video, Path(folder), arguments.kills, arguments.seed)
    print(f"{arguments.kills} kills: {found.damaged} damaged the record or changed an earlier survey")
    print(f"{found.timed} in flight: {found.late} lost more than the last second")
    sys.exit(found.damaged + found.late > 0)


if __name__ == "__main__":
    main()
