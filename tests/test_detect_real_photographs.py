"""`cropcount detect` on the labelled photographs, and on pictures made from them here."""

import csv
import json
import math
import subprocess
from collections import defaultdict

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SEEDLINGS = ("--mode", "seedling")
AT_3_MM = (*SEEDLINGS, "--mm-per-pixel", 3)
Tag = ExifTags.Base


@pytest.fixture(scope="module")
def detect(cropcount):
    def detect(*args):
        output = subprocess.check_output([cropcount, "detect", "--json", *map(str, args)], timeout=900)
        return [json.loads(line) for line in output.splitlines()]

    return detect


def labels(folder, columns, source=None):
    by_image = defaultdict(list)
    with folder.with_suffix(".csv").open() as file:
        for row in csv.DictReader(file):
            if source in (None, row["source"]):
                by_image[folder / row["image"]] += [[float(row[key]) for key in columns]] if row["x"] else []
    return dict(sorted(by_image.items()))


@pytest.fixture(scope="module")
def wheat(shared):
    return labels(shared / "data/wheat/val", "xywh")


@pytest.fixture(scope="module")
def maize(shared):
    return labels(shared / "data/seedlings/val", "xy", "maize")


def saved(image, path, **options):
    image.save(path, **options)
    return path


def evaluate(truths, results):
    """AP50 and recall in per cent, with no limit on the boxes in a picture."""
    truth = COCO()
    boxes = [(image, box) for image, labelled in enumerate(truths) for box in labelled]
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": 1}],
        "annotations": [
            dict(id=number, image_id=image, category_id=1, bbox=box, area=box[2] * box[3], iscrowd=0)
            for number, (image, box) in enumerate(boxes, 1)
        ],
    }
    truth.createIndex()
    found = [
        dict(image_id=image, category_id=1, bbox=box[:4], score=box[4])
        for image, result in enumerate(results)
        for box in result["boxes"]
    ]
    scorer = COCOeval(truth, truth.loadRes(found), "bbox")
    scorer.params.iouThrs, scorer.params.maxDets, scorer.params.areaRng = np.array([0.5]), [10**6], [[0, 1e10]]
    scorer.evaluate()
    scorer.accumulate()
    return 100 * scorer.eval["precision"].mean(), 100 * scorer.eval["recall"].mean()


def test_wheat_accuracy(detect, wheat):
    results = detect(*wheat, "--min-score", 0.001)
    ap50, _ = evaluate(list(wheat.values()), results)
    bias = sum(result["count"] for result in results) / sum(map(len, wheat.values())) - 1
    flagged = sum(bool(result["flags"]) for result in results)
    print(f"AP50 {ap50:.2f}, count {bias:+.1%}, {flagged} flagged")
    assert ap50 >= 92.5 and abs(bias) < 0.03 and flagged < 6


def test_min_score_changes_the_list_and_not_the_count(detect, wheat):
    low, usual, high = (detect(min(wheat), *args)[0] for args in (["--min-score", 0], [], ["--min-score", 0.7]))
    assert low["count"] == usual["count"] == high["count"] == len(usual["boxes"]) < len(low["boxes"])
    assert high["boxes"] == [box for box in usual["boxes"] if box[4] >= 0.7] != usual["boxes"]


def test_every_one_of_1500_heads_in_a_picture_is_looked_for(detect, wheat, tmp_path):
    mosaic, truth = Image.new("RGB", (6 * 640, 5 * 640)), []
    for slot, path in enumerate(sorted(wheat, key=lambda path: -len(wheat[path]))[:30]):
        corner = (slot % 6 * 640, slot // 6 * 640)
        mosaic.paste(Image.open(path).resize((640, 640)), corner)
        truth += (np.array(wheat[path]) * 640 / 1024 + (*corner, 0, 0)).tolist()
    (result,) = detect(saved(mosaic, tmp_path / "mosaic.tif"))
    _, recall = evaluate([truth], [result])
    print(f"{result['count']} of {len(truth)}, recall {recall:.1f}")
    assert len(truth) > 1500 and result["count"] == pytest.approx(len(truth), rel=0.05) and recall > 87


def test_every_format_gives_the_same_heads(detect, wheat, tmp_path):
    photo = Image.open(min(wheat))
    deep = np.array(photo)[..., ::-1].astype(np.uint16) * 257
    for suffix in "png", "tif":
        photo.save(tmp_path / f"plain.{suffix}")
        photo.convert("RGBA").save(tmp_path / f"alpha.{suffix}")
        cv2.imwrite(str(tmp_path / f"deep.{suffix}"), deep)
    photo.save(tmp_path / "lossless.webp", lossless=True, method=0)
    first, *rest = detect(tmp_path)
    assert first["count"] > 10 and [result["boxes"] for result in rest] == [first["boxes"]] * 6

    lossy = [
        saved(photo, tmp_path / "a.webp", quality=95),
        saved(photo.convert("CMYK"), tmp_path / "a.jpg", quality=95),
    ]
    assert [result["count"] for result in detect(*lossy)] == pytest.approx([first["count"]] * 2, abs=3)


def test_grey_will_do_for_wheat_but_is_flagged_for_seedlings(detect, wheat, tmp_path):
    grey = Image.open(min(wheat)).convert("L")
    grey.save(tmp_path / "a.jpg", quality=95)
    Image.fromarray(np.array(grey).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert [result["count"] for result in detect(tmp_path)] == pytest.approx([len(wheat[min(wheat)])] * 2, rel=0.2)
    assert [result["flags"] for result in detect(tmp_path, *AT_3_MM)] == [["grey"]] * 2


def test_dark_and_blurred_pictures_are_flagged(detect, wheat, tmp_path):
    photo = Image.open(min(wheat))
    dark = saved(photo.point(lambda level: level // 16), tmp_path / "a.tif")
    blurred = saved(Image.fromarray(cv2.GaussianBlur(np.array(photo), (0, 0), 14)), tmp_path / "b.tif")
    assert [result["flags"][0] for result in detect(dark, blurred)] == ["dark", "blurred"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_boxes_are_in_the_upright_picture(detect, wheat, tmp_path, suffix):
    upright, exif = Image.open(min(wheat)).crop((0, 0, 1024, 768)), Image.Exif()
    exif[Tag.Orientation] = 6
    stored = saved(upright.transpose(Image.Transpose.ROTATE_90), tmp_path / f"a.{suffix}", exif=exif, quality=95)
    turned, plain = detect(stored, saved(upright, tmp_path / "plain.png"))
    assert (turned["width"], turned["height"]) == (1024, 768)
    assert evaluate([[box[:4] for box in plain["boxes"]]], [turned])[1] > 90


@pytest.mark.parametrize(("source", "most"), [("maize", 2.0), ("residue", 5.5)])
def test_seedling_accuracy(detect, shared, source, most):
    truth = labels(shared / "data/seedlings/val", "xy", source)
    counts = np.array([len(points) for points in truth.values()])
    errors = [result["count"] for result in detect(*truth, *SEEDLINGS)] - counts
    print(f"{source}: MAE {abs(errors).mean():.2f}, bias {errors.sum() / counts.sum():+.1%}")
    assert abs(errors).mean() <= most


@pytest.fixture(scope="module")
def field(maize):
    """Eight two-row plots side by side, with a margin of bare soil."""
    picture = Image.new("RGB", (2100, 2900), (85, 82, 78))
    for slot, path in enumerate(list(maize)[:8]):
        picture.paste(Image.open(path).crop((0, 0, 1850, 340)), (20, 20 + slot * 345))
    return picture


def test_the_seedling_count_holds_when_the_tiles_shift(detect, field, tmp_path):
    for x, y in (0, 0), (3, 5), (213, 100), (420, 333):
        padded = cv2.copyMakeBorder(np.array(field), y, 0, x, 0, cv2.BORDER_REPLICATE)
        Image.fromarray(padded).save(tmp_path / f"{x}.tif")
    counts = [result["count"] for result in detect(tmp_path, *SEEDLINGS)]
    print(counts)
    assert min(counts) > 500 and max(counts) / min(counts) < 1.01


def test_seedlings_are_resampled_to_the_models_resolution(detect, field, tmp_path):
    (usual,) = detect(saved(field, tmp_path / "usual.tif"), *AT_3_MM, "--seeding-rate", 20)
    assert usual["flags"] == [] and usual["area_m2"] == pytest.approx(6.3 * 8.7)
    assert usual["per_m2"] == pytest.approx(usual["count"] / usual["area_m2"])
    assert usual["emergence"] == pytest.approx(usual["per_m2"] / 20, rel=1e-3)

    fine = saved(field.resize((4200, 5800), Image.Resampling.LANCZOS), tmp_path / "fine.tif")
    assert detect(fine, *SEEDLINGS, "--mm-per-pixel", 1.5)[0]["count"] == pytest.approx(usual["count"], rel=0.03)
    coarse = saved(field.reduce(4), tmp_path / "coarse.tif")
    assert detect(coarse, *SEEDLINGS, "--mm-per-pixel", 12)[0]["flags"] == ["too-small"]
    (unscaled,) = detect(coarse, *SEEDLINGS, "--seeding-rate", 20)
    assert [unscaled[key] for key in ("flags", "area_m2", "emergence", "rows")] == [["scale-assumed"], None, None, None]


def test_seedling_mode_flags_most_wheat_and_no_seedlings(detect, shared):
    seedlings = detect(shared / "data/seedlings/val", *AT_3_MM)
    assert not any("unfamiliar" in result["flags"] for result in seedlings)
    wheat = detect(shared / "data/wheat/val", *SEEDLINGS, "--mm-per-pixel", 0.7)
    flagged = ["unfamiliar" in result["flags"] for result in wheat if result["count"] >= 5]
    print(sum(flagged), "of", len(flagged))
    assert sum(flagged) > len(flagged) / 2


def test_a_buried_stretch_of_row_is_a_gap_and_a_transparent_one_is_not(detect, maize, tmp_path):
    path, points = next(iter(maize.items()))
    photo, (left, right) = Image.open(path).convert("RGBA"), (700, 1200)
    middle = photo.height // 2
    photo.paste(
        photo.crop((left, middle - 50, right, middle + 50)).resize((500, middle)), (left, photo.height - middle)
    )
    buried = saved(photo, tmp_path / "buried.png")
    photo.paste((0, 0, 0, 0), (left, 0, right, photo.height))
    whole, gap, hole = detect(path, buried, saved(photo, tmp_path / "hole.png"), *AT_3_MM, "--heat-map", tmp_path)

    assert whole["rows"]["gaps"] == hole["rows"]["gaps"] == []
    assert hole["area_m2"] == pytest.approx(whole["area_m2"] * (1 - 500 / photo.width))
    assert hole["count"] == pytest.approx(sum(not left < x < right for x, _ in points), rel=0.12)
    (found,) = gap["rows"]["gaps"]
    (x1, y1), (x2, y2) = sorted(found["pixels"])
    assert [x1, x2] == pytest.approx([left, right], abs=70) and min(y1, y2) > middle
    assert found["length_m"] == pytest.approx(0.003 * (x2 - x1), abs=0.1)

    heat = np.array(Image.open(whole["heat_map"])).astype(int)
    glow = heat[..., 0] - heat[..., 2]
    assert np.median([glow[int(y), int(x)] for x, y in points]) > 60 > 3 * np.median(glow)
    assert Image.open(gap["heat_map"]).getpixel(((x1 + x2) // 2, (y1 + y2) // 2)) == (0, 220, 255)


def test_48_megapixels_fit_in_a_gigabyte(cropcount, field, tmp_path):
    photo = saved(Image.fromarray(np.tile(field, (3, 4, 1))[:6000, :8000]), tmp_path / "large.jpg")
    # The limit is on all that the program allocates, touched or not, and so is stricter than resident memory.
    command = ["prlimit", f"--data={10**9}", cropcount, "detect", photo, "--json", "--heat-map", tmp_path, *AT_3_MM]
    result = json.loads(subprocess.check_output(list(map(str, command))))
    assert result["count"] > 4000 and max(Image.open(result["heat_map"]).size) == 4000


@pytest.fixture
def dji(shared, tmp_path):
    """Makes small copies of a real DJI photograph, with its EXIF and XMP edited."""
    photo = Image.open(shared / "data/photos/DJI_0024.JPG")

    def copy(size=(400, 225), xmp=(b"", b""), **tags):
        exif = Image.Exif()
        exif.load(photo.info["exif"])
        exif.get_ifd(ExifTags.IFD.Exif).update({Tag[name]: value for name, value in tags.items()})
        return saved(photo.resize(size), tmp_path / "copy.jpg", exif=exif, xmp=photo.info["xmp"].replace(*xmp))

    return copy


# By the physical lens, 3.61 mm before a sensor about 6.25 mm wide, from 39.9 m.
DJI_WIDTH_M = 39.9 * 6.25 / 3.61
DJI_AREA_M2 = DJI_WIDTH_M**2 * 9 / 16


def test_a_dji_photograph_gives_scale_and_place(detect, shared):
    (result,) = detect(shared / "data/photos/DJI_0024.JPG", "--canopy-height", 0)
    assert result["area_m2"] == pytest.approx(DJI_AREA_M2, rel=0.02) and result["flags"] == ["too-small"]
    assert result["position"] == pytest.approx({"latitude": 46.842865, "longitude": -91.993697}, abs=1e-6)
    top_left, top_right = (complex(at["latitude"], at["longitude"]) for at in result["footprint"][:2])
    edge = top_right - top_left
    north, east = edge.real * 111_170, edge.imag * 76_280
    assert math.hypot(north, east) == pytest.approx(DJI_WIDTH_M, rel=0.01)
    assert math.degrees(math.atan2(east, north)) == pytest.approx(-140 + 90, abs=0.5)


def test_copies_zoom_and_tilt_change_the_scale_or_withhold_it(detect, dji):
    def scale(photo, *options):
        (result,) = detect(photo, *options)
        area = result["area_m2"] and pytest.approx(result["area_m2"] / DJI_AREA_M2, rel=0.02)
        return area, set(result["flags"]) - {"too-small"}

    bare, original = ("--canopy-height", 0), {"ExifImageWidth": 400, "ExifImageHeight": 225}
    assert scale(dji(**original), *bare) == (1, set())
    assert scale(dji(**original), "--canopy-height", 3.99) == (0.81, set())
    assert scale(dji(**original)) == (0.96, {"scale-assumed"})
    assert scale(dji(), *bare) == (1, {"scale-assumed"})
    assert scale(dji(**original, DigitalZoomRatio=2.0), *bare) == (0.25, {"scale-assumed"})
    assert scale(dji((400, 300)), *bare) == (None, set())
    assert scale(dji(xmp=(b"-89.90", b"-30.00")), *bare) == (None, {"oblique"})


def test_a_camera_profile_overrules_the_lens_and_the_gimbal(detect, dji, tmp_path):
    (tmp_path / "camera.toml").write_text("field_of_view_deg = 90\npitch_deg = -90")
    (result,) = detect(dji(xmp=(b"-89.90", b"+0.00")), "--camera", tmp_path / "camera.toml", "--canopy-height", 0)
    assert result["mm_per_pixel"] == pytest.approx(2 * 39_900 / 400)
