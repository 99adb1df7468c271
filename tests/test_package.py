"""The systemd unit, and the .deb, which dpkg installs into a folder of the test's own."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

UNIT = ROOT / "systemd/cropcount.service"
CONFIG = ROOT / "systemd/cropcount.toml"
ON_JETPACK_6 = {"libgstreamer1.0-0": "1.20.3", "libsqlite3-0": "3.37.2"}


def run(*command, code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def test_systemd_finds_no_fault_with_the_unit(cropcount, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/bin/cropcount", str(Path(cropcount).resolve())))
    # An unknown key or a bad value is only a warning.
    assert UNIT.name not in run("systemd-analyze", "verify", "--man=no", unit).stderr


def test_the_sandbox_leaves_an_exposure_of_3_or_less():
    report = run("systemd-analyze", "security", "--offline=true", UNIT).stdout
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 3.0


def test_the_configuration_has_a_valid_example_of_every_key(cropcount, tmp_path):
    def read(text, code):
        (tmp_path / "cropcount.toml").write_text(text)
        return run(cropcount, "surveys", "--config", tmp_path / "cropcount.toml", "--data-dir", tmp_path, code=code)

    keys = read("unknown = 1", code=2).stderr.partition("the keys are ")[2].strip().split(", ")
    examples = re.sub(r"(?m)^#(?=\w)", "", CONFIG.read_text())
    assert sorted(re.findall(r"(?m)^\w+", examples)) == sorted(keys)
    secrets = re.sub(r'"\d+ [A-Z ]+"', f'"{"ab" * 32}"', examples)
    assert "no survey has been recorded" in read(secrets, code=1).stderr


def test_the_program_alone_knows_how_to_fetch_onnx_runtime(cropcount, tmp_path):
    # With the library already there, the script has only the link left to make.
    version = re.search(r"(?m)^version=(.+)", (ROOT / "scripts/fetch-onnxruntime").read_text())[1]
    (tmp_path / f"libonnxruntime.so.{version}").write_text("fetched")
    run(cropcount, "fetch-onnxruntime", tmp_path, cwd="/")
    assert (tmp_path / "libonnxruntime.so").read_text() == "fetched"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to the service's user")
def test_the_deb_installs_a_working_program_and_a_purge_keeps_the_surveys(cropcount, tmp_path):
    deb = run(ROOT / "scripts/package", tmp_path, env=os.environ | {"CROPCOUNT": cropcount}).stdout.strip()
    needed = dict(re.findall(r"(\S+) \(>= (\S+)\)", run("dpkg-deb", "--field", deb, "Depends").stdout))
    for library, version in ON_JETPACK_6.items():
        run("dpkg", "--compare-versions", needed[library], "le", version)
    root = tmp_path / "root"
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-depends", "--force-script-chrootless"]
    run(*dpkg, "--force-unsafe-io", "--install", deb)

    data, config = root / "var/lib/cropcount", root / "etc/cropcount/cropcount.toml"
    user, group = map(int, re.search(r"(?m)^cropcount:x:(\d+):(\d+):", (root / "etc/passwd").read_text()).groups())
    assert (data.stat().st_uid, config.stat().st_gid, config.stat().st_mode & 0o777) == (user, group, 0o640)
    groups = re.findall(r"(?m)^(\w+):.*:cropcount$", (root / "etc/group").read_text())
    assert sorted(groups) == sorted(re.search(r"SupplementaryGroups=(.+)", UNIT.read_text())[1].split())
    assert b"\\-\\-wait" in gzip.decompress((root / "usr/share/man/man1/cropcount-doctor.1.gz").read_bytes())
    assert "--canopy-height" in (root / "usr/share/bash-completion/completions/cropcount").read_text()
    assert "Microsoft" in (root / "usr/share/doc/cropcount/onnxruntime-licences.txt").read_text()

    photo = root / "usr/share/doc/cropcount/docs/page.png"
    packaged = os.environ | {"ORT_DYLIB_PATH": root / "usr/lib/cropcount/libonnxruntime.so"}
    detect = [root / "usr/bin/cropcount", "detect", photo, "--json", "--mode", "seedling", "--engine", "cpu"]
    assert json.loads(run(*detect, env=packaged, cwd="/").stdout)["image"] == str(photo)

    (data / "surveys.sqlite").write_text("a day's work")
    (root / "var/cache/cropcount/wheat.engine").write_text("built")
    run(*dpkg, "--remove", "cropcount")
    assert config.exists() and not (root / "usr/bin/cropcount").exists()
    run(*dpkg, "--purge", "cropcount")
    assert not config.exists() and not (root / "var/cache/cropcount").exists()
    assert (data / "surveys.sqlite").read_text() == "a day's work"
