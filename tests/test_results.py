"""From a video and a plot file to tables, maps and the report, in the programs that people open them with."""

import json
import re
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from page_rig import chromium, phone
from results_rig import BOXES, NAMES, RTK, count, degrees, moved_north, run, table, write_plots


@pytest.fixture(scope="module")
def survey(cropcount, demo_flight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    plots, out = write_plots(folder / "trial.geojson"), folder / "out"
    printed = count(cropcount, demo_flight, "--plots", plots, "--out", out, *RTK, "--overlay", folder / "boxes.mp4")
    return SimpleNamespace(plots=plots, out=out, printed=printed, rows=table(out), overlay=folder / "boxes.mp4")


@pytest.fixture
def export(cropcount, survey, tmp_path):
    def export(*arguments, code=0):
        out = tmp_path / "exported"
        done = run(cropcount, "export", "--data-dir", survey.out, "--out", out, "--overwrite", *arguments, code=code)
        return table(out) if code == 0 else done.stderr

    return export


def test_each_plot_has_a_row_in_the_order_given(survey):
    rows, seen = survey.rows, survey.rows[:3]
    assert list(rows["plot"]) == ["'=1+1", *NAMES[1:]] and set(rows["unit"]) == {"heads"}
    assert list(seen["area_m2"]) == pytest.approx([0.8 * 1.3] * 3, rel=0.04)
    assert list(seen["per_m2"]) == pytest.approx(list(seen["count"] / seen["area_m2"]), rel=1e-3)
    assert (seen["per_m2_low"] < 0.85 * seen["per_m2"]).all() and (seen["per_m2_high"] > 1.15 * seen["per_m2"]).all()
    assert rows["flags"][3] == "not-seen" and pd.isna(rows["count"][3])

    plants = pd.read_csv(survey.out / "plants.csv", dtype={"plot": str})
    assert len(plants) == survey.printed["count"]
    for box, plot, counted in zip(BOXES[:3], seen["plot"], seen["count"], strict=True):
        (west, south), (east, north) = degrees(*box[:2]), degrees(*box[2:])
        x, y, given = plants["longitude"], plants["latitude"], plants["plot"] == plot
        depth = pd.concat([x - west, east - x, y - south, north - y], axis=1).min(axis=1)
        # Positions are written to 1e-8 of a degree.
        assert given[depth > 1e-8].all() and not given[depth < -1e-8].any() and given.sum() == counted > 20


def test_export_gives_what_count_did(cropcount, survey, export):
    assert export("--plots", survey.plots, *RTK).equals(survey.rows)
    (listed,) = json.loads(run(cropcount, "surveys", "--data-dir", survey.out, "--json").stdout)
    assert (listed["survey"], listed["count"]) == (1, survey.printed["count"])
    assert listed["settings"]["optics"]["canopy_height_m"] == 0.8 and len(listed["model_hash"]) >= 16


def test_the_overlay_has_every_frame(survey):
    probe = ["ffprobe", "-v", "error", "-show_entries", "stream=nb_frames", "-of", "csv=p=0", survey.overlay]
    assert int(run(*probe).stdout) == survey.printed["frames"]


def test_gdal_opens_the_results(survey):
    told = run("ogrinfo", "-al", survey.out / "plots.geojson").stdout
    assert "Feature Count: 4" in told and "plot (String) = =1+1" in told and "per_m2: Real" in told
    assert re.search(r"Extent: \(1\.49999\d, 48\.00000\d\) - \(1\.50000\d, 48\.00006\d\)", told)
    assert "plants" in run("ogrinfo", "-ro", "-so", survey.out / "surveys.sqlite").stdout


@pytest.mark.parametrize(
    "name, crs",
    [
        ("a.shp", "EPSG:4326"),
        ("a.shp", "EPSG:32631"),
        ("a.shp", "EPSG:25831"),
        # Lambert's conic in metres, in feet and with one parallel; Lambert's and Albers's equal-area; Web Mercator.
        *(("a.shp", f"EPSG:{code}") for code in (2154, 2263, 6792, 3035, 5070, 3857)),
        ("a.geojson", "EPSG:2154"),
        ("a.kml", ""),
    ],
)
def test_plots_saved_by_gdal_give_the_same_rows(survey, export, tmp_path, name, crs):
    run("ogr2ogr", *(["-t_srs", crs] if crs else []), tmp_path / name, survey.plots)
    rows = export("--plots", tmp_path / name, *RTK)
    assert rows[["plot", "count"]].equals(survey.rows[["plot", "count"]])


def test_a_shapefile_in_capitals_is_read(survey, export, tmp_path):
    run("ogr2ogr", tmp_path / "a.shp", survey.plots)
    for path in list(tmp_path.glob("a.*")):
        path.rename(path.with_name(path.name.upper()))
    assert export("--plots", tmp_path / "A.SHP", *RTK).equals(survey.rows)


def test_export_uses_the_configured_plots_and_leaves_no_other_crops_file(survey, export, tmp_path):
    (tmp_path / "a.toml").write_text(f"plots = '{survey.plots}'\n")
    assert export("--config", tmp_path / "a.toml", "--grid", "1")["plot"][0] == "r1c1"
    (tmp_path / "exported/gaps.geojson").write_text("{}")
    assert export("--config", tmp_path / "a.toml", *RTK).equals(survey.rows)
    assert not (tmp_path / "exported/gaps.geojson").exists()


def test_overlapping_plots_and_a_boundary_that_was_missed_are_pointed_out(export, tmp_path):
    def warnings():
        return " ".join(json.loads((tmp_path / "exported/summary.json").read_text())["result"]["warnings"])

    plots = write_plots(tmp_path / "a.geojson", "abc", [BOXES[0], (-0.4, 0.9, 0.4, 2.62), BOXES[2]])
    assert list(export("--plots", plots, *RTK)["flags"].fillna("")) == ["overlaps", "overlaps", ""]
    assert "2 plots overlap" in warnings()
    export("--boundary", write_plots(tmp_path / "b.geojson", "a", [(30, 0, 32, 2)]))
    assert "nothing inside the boundary" in warnings()
    assert "-0.0" not in (tmp_path / "exported/summary.json").read_text()


def test_a_trimmed_video_is_placed_only_once_its_start_is_given(cropcount, demo_flight, survey, tmp_path):
    video = tmp_path / "trimmed.mp4"
    run("ffmpeg", "-v", "error", "-ss", "1", "-i", demo_flight, "-preset", "ultrafast", "-crf", "16", video)
    shutil.copy(demo_flight.with_suffix(".srt"), video.with_suffix(".srt"))
    options = (video, "--plots", survey.plots, *RTK, "--out", tmp_path / "out")
    assert "8.0 s and the video 7.0 s: say with --telemetry-offset" in run(cropcount, "count", *options, code=2).stderr
    count(cropcount, *options, "--telemetry-offset", "1")
    assert list(table(tmp_path / "out")["count"][1:3]) == pytest.approx(list(survey.rows["count"][1:3]), rel=0.06)


def test_an_old_datum_is_refused_by_name(survey, export, tmp_path):
    run("ogr2ogr", "-t_srs", "EPSG:23031", tmp_path / "a.shp", survey.plots)
    assert "cannot convert ED_1950_UTM_Zone_31N" in export("--plots", tmp_path / "a.shp", code=2)
    run("ogr2ogr", "-t_srs", "EPSG:2100", tmp_path / "greek.shp", survey.plots)
    assert "its datum is metres or more from WGS84" in export("--plots", tmp_path / "greek.shp", code=2)


@pytest.mark.parametrize("code", [2154, 3857])
def test_a_prj_in_gdals_own_words_gives_the_same_rows(survey, export, tmp_path, code):
    run("ogr2ogr", "-t_srs", f"EPSG:{code}", tmp_path / "a.shp", survey.plots)
    (tmp_path / "a.prj").write_text(run("gdalsrsinfo", "-o", "wkt1", "--single-line", f"EPSG:{code}").stdout)
    assert export("--plots", tmp_path / "a.shp", *RTK)[["plot", "count"]].equals(survey.rows[["plot", "count"]])


@pytest.mark.parametrize("code", [2039, 4756])
def test_a_shifted_datum_is_refused_in_gdals_words_and_by_its_code(survey, export, tmp_path, code):
    for name in ("a.shp", "a.geojson"):
        run("ogr2ogr", "-t_srs", f"EPSG:{code}", tmp_path / name, survey.plots)
    (tmp_path / "a.prj").write_text(run("gdalsrsinfo", "-o", "wkt1", "--single-line", f"EPSG:{code}").stdout)
    for name in ("a.shp", "a.geojson"):
        assert "its datum is metres or more from WGS84" in export("--plots", tmp_path / name, code=2)


def test_plain_gps_withholds_narrow_plots_until_it_is_aligned(cropcount, demo_flight, survey, export, tmp_path):
    (tmp_path / "off.srt").write_text(moved_north(demo_flight.with_suffix(".srt").read_text(), 2))
    off = ("--plots", survey.plots, "--out", tmp_path / "off")
    printed = count(cropcount, demo_flight, "--telemetry", tmp_path / "off.srt", *off)
    rows = table(tmp_path / "off")
    assert rows["count"].isna().all() and printed["result"]["withheld"] == (rows["flags"] == "withheld").sum() >= 2
    assert "--align" in rows["note"][2] and "--gps-accuracy" in rows["note"][2]
    assert pd.read_csv(tmp_path / "off/plants.csv")["plot"].isna().all()

    # At 0.504 m/s and 0.7 mm a pixel: the picture's centre after 1 s, and 0.35 m east of it after 7 s.
    markers = [
        f"{seen}={degrees(*at)[1]},{degrees(*at)[0]}"
        for seen, at in [("1s", (0, 0.504)), ("7s:1140,360", (0.35, 3.528))]
    ]
    run(cropcount, "export", "--data-dir", tmp_path / "off", *off, "--overwrite", *(f"--align={it}" for it in markers))
    assert list(table(tmp_path / "off")["per_m2"][:3]) == pytest.approx(list(survey.rows["per_m2"][:3]), rel=0.05)


def test_a_grid_holds_everything_and_a_boundary_its_own(survey, export, tmp_path):
    grid = export()
    assert grid["count"].sum() == survey.printed["count"]
    assert grid["area_m2"].sum() == pytest.approx(survey.printed["area_m2"], rel=0.005)
    inside = export("--boundary", write_plots(tmp_path / "field.geojson", ["field"], BOXES[1:2]), *RTK)
    assert inside["count"].sum() == survey.rows["count"][1]
    assert inside["area_m2"].sum() == pytest.approx(survey.rows["area_m2"][1], rel=0.005)


def test_edge_buffer_and_yield(survey, export):
    rows = export(
        "--plots", survey.plots, *RTK, "--edge-buffer", "0.2", "--grains-per-head", "40", "--grain-weight", "50"
    )
    assert rows["area_m2"][0] == pytest.approx(0.4 * 0.9, rel=0.04)
    assert rows["yield_t_ha"][0] == pytest.approx(rows["per_m2"][0] * 0.02, abs=0.006)


def test_own_counts_correct_the_bias_and_narrow_the_interval(survey, export):
    frames = re.findall(r"Frame (\d+), at [\d.]+ s: (\d+) heads", (survey.out / "report.html").read_text())[:4]
    by_frames = [f"--frame-count={frame}={round(int(heads) * 1.25)}" for frame, heads in frames]
    by_quadrats = [
        f"--quadrat={name}={round(per_m2 * 1.25)}/1"
        for name, per_m2 in zip(NAMES, survey.rows["per_m2"][:3], strict=False)
    ]
    for own in (by_frames, by_quadrats):
        row, before = export("--plots", survey.plots, *RTK, *own).loc[0], survey.rows.loc[0]
        assert row["per_m2"] == pytest.approx(1.25 * before["per_m2"], rel=0.02) and row["detected"] == before["count"]
        assert row["per_m2_high"] / row["per_m2"] < 0.95 * before["per_m2_high"] / before["per_m2"]


def test_the_report_needs_nothing_else_and_keeps_names_as_text(survey):
    with chromium() as browser, phone(browser) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((survey.out / "report.html").as_uri())
        assert [url for url in asked if not url.startswith("data:")] == [page.url]
        assert page.locator("#plots td:first-child").all_text_contents() == NAMES and page.locator("b").count() == 0
        assert page.locator("#map .zone").count() == 4 and page.locator("#map .zone[fill=none]").count() == 1
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth == 1280).length") >= 3
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        figure = page.locator("figure").first
        assert f": {figure.locator('.mark').count()} heads" in figure.inner_text()
        page.get_by_label("Show what was counted").uncheck()
        assert not figure.locator(".mark").first.is_visible()


def test_a_split_recording_counts_as_the_whole(cropcount, demo_flight, survey, tmp_path):
    parts = [tmp_path / "DJI_0001.MP4", tmp_path / "DJI_0002.MP4"]
    records = demo_flight.with_suffix(".srt").read_text().split("\n\n")
    for nth, part in enumerate(parts):
        cut = f"trim=start_frame={120 * nth}:end_frame={120 * nth + 120},setpts=PTS-STARTPTS"
        run("ffmpeg", "-v", "error", "-i", demo_flight, "-vf", cut, "-preset", "ultrafast", "-crf", "16", part)
        pairs = zip(records[:120], records[120 * nth :], strict=False)
        part.with_suffix(".SRT").write_text("".join(f"{a[: a.index('[')]}{b[b.index('[') :]}\n\n" for a, b in pairs))
    joined = count(cropcount, *parts)
    trimmed = tmp_path / "trimmed.mp4"
    run("ffmpeg", "-v", "error", "-ss", "1", "-i", parts[0], "-preset", "ultrafast", "-crf", "16", trimmed)
    shutil.copy(parts[0].with_suffix(".SRT"), trimmed.with_suffix(".srt"))
    count(cropcount, trimmed, parts[1], "--telemetry-offset", "1", "--plots", survey.plots, *RTK, "--out", tmp_path)
    assert list(table(tmp_path)["count"][1:3]) == pytest.approx(list(survey.rows["count"][1:3]), rel=0.06)
    assert joined["frames"] == 240 and joined["flags"] == survey.printed["flags"]
    assert joined["count"] == pytest.approx(survey.printed["count"], rel=0.03)
    assert joined["area_m2"] == pytest.approx(survey.printed["area_m2"], rel=0.01)


def test_mistakes_are_refused_before_counting_and_destroy_nothing(cropcount, demo_flight, survey, tmp_path):
    far = write_plots(tmp_path / "far.geojson", ["a"], [(5000, 0, 5002, 2)])
    own = write_plots(tmp_path / "plots.geojson")
    bare = shutil.copy(demo_flight, tmp_path / "bare.mp4")
    subtitles = demo_flight.with_suffix(".srt")
    before = {path: path.read_bytes() for path in [own, bare, demo_flight, subtitles, survey.out / "plots.csv"]}
    out = ("--out", tmp_path / "new")
    for arguments, cause in [
        ((demo_flight, "--out", survey.out), "--overwrite"),
        ((demo_flight, "--plots", own, "--out", tmp_path, "--overwrite"), "would destroy an input"),
        ((demo_flight, "--overlay", demo_flight, "--overwrite"), "would destroy an input"),
        ((demo_flight, "--tracks", demo_flight, "--overwrite"), "would destroy an input"),
        ((demo_flight, "--tracks", subtitles, "--overwrite"), "would destroy an input"),
        (("--tracks", bare, demo_flight), "bare.mp4 is already there"),
        ((demo_flight, "--tracks", own), "plots.geojson is already there"),
        ((demo_flight, "--plots", far, *out), "5.0 km from the plots"),
        ((bare, "--plots", own, *out), "without GPS"),
        ((demo_flight, "--plots", own, "--edge-buffer", "0.4", *out), "leaves nothing of plot"),
        ((demo_flight, "--align", "1s=48,1.5", *out), "at least two"),
        ((demo_flight, "--frame-count", "3=20", *out), "at least 3"),
        ((demo_flight, demo_flight, *out), "given twice"),
    ]:
        assert cause in run(cropcount, "count", *arguments, code=2).stderr
    assert not (tmp_path / "new").exists() and all(path.read_bytes() == kept for path, kept in before.items())
