"""`cropcount detect` on every kind of file, good and bad. The pictures are drawn here."""

import json
import os
import pty
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image


def run(cropcount, *args):
    return subprocess.run([cropcount, "detect", *map(str, args)], capture_output=True, text=True, timeout=300)


def names(done):
    return [os.path.basename(json.loads(line)["image"]) for line in done.stdout.splitlines()]


def soil(path, size=(160, 120), **options):
    noise = np.random.default_rng(1).normal((120, 100, 80), 25, (size[1], size[0], 3))
    Image.fromarray(noise.clip(0, 255).astype(np.uint8)).save(path, **options)
    return path


def assert_refused(done, path, words, code=1):
    assert (done.returncode, done.stdout) == (code, "")
    (message,) = done.stderr.splitlines()
    assert str(path) in message and words in message


@pytest.mark.parametrize("blank", [0, 255])
def test_the_blank_about_an_orthomosaic_is_not_ground(cropcount, tmp_path, blank):
    pixels = np.array(Image.open(soil(tmp_path / "whole.png", (600, 400))))
    down, across = np.indices((400, 600))
    is_blank = (across + down < 300) | ((abs(across - 400) < 100) & (abs(down - 200) < 50))
    pixels[is_blank] = blank
    pixels[300:380, 200:260] = 255 - blank
    Image.fromarray(pixels).save(tmp_path / "mosaic.tif", big_tiff=True)
    result = json.loads(run(cropcount, tmp_path / "mosaic.tif", "--mm-per-pixel", 2, "--json").stdout)
    assert result["area_m2"] == pytest.approx((~is_blank).sum() * 0.002**2, rel=0.001)


def test_a_raw_photograph_with_no_jpeg_beside_it_is_named(cropcount, tmp_path):
    soil(tmp_path / "a.JPG")
    for name in ["a.DNG", "b.DNG"]:
        (tmp_path / name).write_text("raw")
    done = run(cropcount, tmp_path, "--json")
    assert names(done) == ["a.JPG"] and "b.DNG is passed over" in done.stderr and "a.DNG" not in done.stderr


def test_a_folder_is_read_by_name_whatever_the_letter_case(cropcount, tmp_path):
    photos = ["A.JPG", "b.jpeg", "c.Png", "d.WEBP", "e.tif", "f.TIFF"]
    for name in reversed(photos):
        soil(tmp_path / name)
    for name in ["notes.txt", "._A.JPG", "A.heat.png"]:
        (tmp_path / name).write_text("not a photograph")
    (tmp_path / "inner.jpg").mkdir()
    done = run(cropcount, tmp_path, tmp_path / "A.JPG", "--json")
    assert (done.returncode, done.stderr, names(done)) == (0, "", [*photos, "A.JPG"])


def test_what_is_unknown_is_null_and_the_engine_is_shown(cropcount, tmp_path):
    photo = soil(tmp_path / "a.png")
    result = json.loads(run(cropcount, photo, "--json", "--engine", "cpu").stdout)
    unknown = dict.fromkeys(["mm_per_pixel", "area_m2", "per_m2", "position", "footprint"])
    known = dict(image=str(photo), count=0, unit="heads", engine="cpu", flags=[], width=160, height=120, boxes=[])
    assert result == known | unknown
    assert run(cropcount, photo, "--engine", "cpu").stdout == f"{photo}: 0 heads (cpu)\n"


def test_bad_inputs_are_named_and_the_rest_counted(cropcount, tmp_path):
    good = [soil(tmp_path / name) for name in ["a.jpg", "c.jpg"]]
    (tmp_path / "b.jpg").write_text("<html>")
    (tmp_path / "empty").mkdir()
    done = run(cropcount, good[0], tmp_path / "b.jpg", tmp_path / "empty", good[1], "--json")
    assert (done.returncode, names(done)) == (1, ["a.jpg", "c.jpg"])
    empty, bad, summary = done.stderr.splitlines()
    assert "empty: the folder has no" in empty and "b.jpg: it is not a JPEG" in bad and "2 of 4" in summary


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "the folder has no JPEG"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: path.write_text("plot,count"), "not a JPEG, PNG, WebP or TIFF"),
        (lambda path: soil(path, format="GIF"), "not a JPEG, PNG, WebP or TIFF"),
        (lambda path: Image.new("F", (9, 9), 200).save(path, format="TIFF"), "save it as 8-bit RGB"),
        (os.mkfifo, "not a regular file"),
        (lambda path: Image.new("RGBA", (9, 9)).save(path, format="PNG"), "wholly transparent"),
    ],
)
def test_what_is_no_photograph_gets_one_message(cropcount, tmp_path, make, words):
    make(tmp_path / "a.jpg")
    assert_refused(run(cropcount, tmp_path / "a.jpg"), tmp_path / "a.jpg", words)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("jpg", {}),
        ("jpg", {"progressive": True}),
        ("jpg", {"restart_marker_rows": 1}),
        ("png", {}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("tif", {}),
    ],
)
def test_a_file_cut_anywhere_is_refused(cropcount, tmp_path, suffix, options):
    whole = soil(tmp_path / f"whole.{suffix}", **options).read_bytes()
    cuts = {*np.random.default_rng(2).integers(1, len(whole) - 40, 40), len(whole) - 40}
    if options.get("progressive"):
        cuts |= {at for at in range(len(whole)) if whole[at : at + 2] in (b"\xff\xda", b"\xff\xc4")}
    for cut in cuts:
        (tmp_path / f"cut-{cut}.{suffix}").write_bytes(whole[:cut])
    done = run(cropcount, tmp_path, "--json")
    assert (done.returncode, names(done)) == (1, [f"whole.{suffix}"])
    assert len(done.stderr.splitlines()) == len(cuts) + 1 and "damaged or cut short" in done.stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: len(whole) // 2] + b"\xff\xd9",
        lambda whole: whole[: len(whole) // 3] + whole[2 * len(whole) // 3 :],
        lambda whole: whole[: len(whole) // 2].ljust(len(whole), b"\0"),
        lambda whole: whole[: len(whole) // 2].ljust(len(whole), b"\xff"),
    ],
    ids=["closed early", "middle missing", "rest zeros", "rest erased"],
)
def test_a_jpeg_that_lost_part_of_its_pixels_is_refused(cropcount, tmp_path, damage):
    photo = soil(tmp_path / "a.jpg")
    photo.write_bytes(damage(photo.read_bytes()))
    assert_refused(run(cropcount, photo), photo, "damaged or cut short")


def test_padding_and_a_trailer_do_not_spoil_a_jpeg(cropcount, tmp_path):
    photo = soil(tmp_path / "a.jpg")
    photo.write_bytes(photo.read_bytes().replace(b"\xff\xdb", bytes(9) + b"\xff\xdb", 1) + b"preview" * 99)
    assert names(run(cropcount, photo, "--json")) == ["a.jpg"]


def test_an_outsize_picture_is_refused_from_its_header(cropcount, tmp_path):
    jpeg, png = soil(tmp_path / "a.jpg"), soil(tmp_path / "a.png")
    jpeg.write_bytes(jpeg.read_bytes().replace(struct.pack(">HH", 120, 160), struct.pack(">HH", 40000, 50000), 1))
    header = b"IHDR" + struct.pack(">II", 50000, 40000) + png.read_bytes()[24:29]
    png.write_bytes(png.read_bytes()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.read_bytes()[33:])
    for photo in jpeg, png:
        assert_refused(run(cropcount, photo), photo, "it is 50000x40000; the limit is 128 megapixels")


@pytest.mark.parametrize("mode", ["wheat", "seedling"])
def test_slivers_are_counted(cropcount, tmp_path, mode):
    for width, height in (1, 1), (1, 900), (900, 2), (7, 7):
        soil(tmp_path / f"{width}x{height}.png", (width, height))
    options = ["--heat-map", tmp_path, "--mm-per-pixel", 2] * (mode == "seedling")
    done = run(cropcount, tmp_path, "--mode", mode, "--json", *options)
    assert [json.loads(line)["count"] < 1 for line in done.stdout.splitlines()] == [True] * 4, done.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *[(["--min-score", score], "from 0 to 1") for score in ["30", "-0.1", "nan"]],
        (["--mm-per-pixel", "0.003"], "expected millimetres"),
        (["--mode", "seedling", "--seeding-rate", "80000"], "per square metre"),
        (["--seeding-rate", "8"], "needs --mode seedling"),
        (["--mode", "seedling", "--min-score", "0.5"], "needs --mode wheat"),
        (["--mm-per-pixel", "3", "--canopy-height", "1"], "cannot be used with"),
        (["--camera", "no-such-camera"], "camera profile no-such-camera"),
    ],
)
def test_bad_options_are_usage_errors(cropcount, tmp_path, options, words):
    done = run(cropcount, soil(tmp_path / "a.jpg"), *options)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_a_wrong_model_gets_one_message(cropcount, tmp_path, request):
    photo, wheat = soil(tmp_path / "a.jpg"), request.config.rootpath / "engines/wheat.onnx"
    done = run(cropcount, photo, "--mode", "seedling", "--model", wheat)
    assert_refused(done, wheat, "is a wheat model, but the mode is seedling", code=2)
    cut = tmp_path / "cut.onnx"
    cut.write_bytes(wheat.read_bytes()[:100_000])
    for model, words in (cut, "cut short"), (photo, "not an ONNX file"), (tmp_path / "none.onnx", "No such file"):
        assert_refused(run(cropcount, photo, photo, "--model", model), model, words)


def test_heat_maps_overwrite_neither_each_other_nor_a_photograph(cropcount, tmp_path):
    photos = [soil(tmp_path / "a.jpg"), soil(tmp_path / "a.png", (80, 60))]
    for _ in range(2):
        done = run(cropcount, tmp_path, "--mode", "seedling", "--heat-map", tmp_path, "--json")
        maps = [json.loads(line)["heat_map"] for line in done.stdout.splitlines()]
        assert [Image.open(path).size for path in maps] == [(160, 120), (80, 60)]

    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.heat.png").symlink_to(photos[1])
    before = photos[1].read_bytes()
    done = run(cropcount, *photos, "--mode", "seedling", "--heat-map", tmp_path / "out")
    assert_refused(done, tmp_path / "out/a.heat.png", "would overwrite", code=2)
    assert photos[1].read_bytes() == before


def test_a_terminal_gets_a_progress_bar(cropcount, tmp_path):
    screen, terminal = pty.openpty()
    command = [cropcount, "detect", *[soil(tmp_path / "a.jpg")] * 3]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert len(done.stdout.splitlines()) == 3 and b"/3, " in os.read(screen, 4096)
    os.close(screen)
