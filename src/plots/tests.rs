use geo::{Area, polygon};

use super::fuzz::{CORNERS_TEXT as CORNERS, GEOJSON_TEXT as GEOJSON, KML_TEXT as KML, shapefile_of};
use super::*;

fn read_with(name: &str, text: &str, hints: &Hints) -> Result<Vec<Plot>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    read(&folder.path().join(name), hints)
}

fn refusal(name: &str, text: &str) -> String {
    format!("{:#}", read_with(name, text, &Hints::default()).expect_err(text))
}

#[test]
fn every_way_of_saving_a_plot_gives_the_same_plot() {
    let outline = polygon![(x: 1.5, y: 48.0), (x: 1.5001, y: 48.0), (x: 1.5001, y: 48.0001), (x: 1.5, y: 48.0001)];
    let european = CORNERS.replace(',', ";").replace('.', ",").replace('\n', "\r\n;;\r\n\r\n");
    let wide = "rep\tPlot No.\tLat 1\tLon 1\tLat 2\tLon 2\tLat 3\tLon 3\tLat 4\tLon 4\tLat 5\tLon 5\n\
                1\t007\t48\t1.5\t48\t1.5001\t48.0001\t1.5001\t48.0001\t1.5\t\t\n";
    for (name, text) in [
        ("a.csv", CORNERS.to_owned()),
        ("a.CSV", format!("\u{feff}Trial 4, north field;;\r\n{european}")),
        ("a.csv", CORNERS.replace("lat,lon", "Latitude (°), Longitude (°)").replace("48.0,", "\"48,0\",")),
        ("a.txt", wide.to_owned()),
        ("a.geojson", format!("\u{feff}{GEOJSON}")),
        ("a.kml", KML.to_owned()),
    ] {
        let plots = read_with(name, &text, &Hints::default()).unwrap();
        assert_eq!(plots, [Plot { id: "007".into(), outline: outline.clone().into() }], "{text}");
    }
}

#[test]
fn four_corners_in_reading_order_are_a_whole_plot() {
    let plots = read_with("a.csv", "plot,lat,lon\nA,1,0\nA,1,1\nA,0,0\nA,0,1\n", &Hints::default()).unwrap();
    assert_eq!(plots[0].outline.unsigned_area(), 1.0);
}

#[test]
fn a_plot_that_has_lost_a_corner_is_not_taken_for_a_triangle() {
    let (square, triangle) = ("A,0,0\nA,0,1\nA,1,1\nA,1,0\n", "B,2,0\nB,2,1\nB,3,1\n");
    for short in [
        format!("plot,lat,lon\n{square}{triangle}"),
        format!("plot,lat,lon\n{square}{triangle}B,3,1\n"),
        format!("plot,lat,lon\n{square}A,0,0\n{triangle}B,2,0\n"),
        "plot,lat1,lon1,lat2,lon2,lat3,lon3,lat4,lon4\nA,0,0,0,1,1,1,1,0\nB,2,0,2,1,3,1,,\n".to_owned(),
    ] {
        assert!(refusal("a.csv", &short).contains("plot B has 3 different corners where plot A has 4"), "{short}");
    }
    for meant in [format!("plot,lat,lon\n{triangle}"), format!("plot,lat,lon\n{square}{triangle}B,2.5,0.5\n")] {
        let plots = read_with("a.csv", &meant, &Hints::default()).unwrap();
        assert_eq!(plots.last().unwrap().outline.unsigned_area(), 0.5);
    }
}

#[test]
fn projected_corners_are_converted() {
    let hints = Hints { crs: Some("EPSG:32631".parse().unwrap()), ..Hints::default() };
    let plots = read_with("a.csv", "plot,x,y\nA,500000,0\nA,500010,0\nA,500000,110\n", &hints).unwrap();
    // The zone's central meridian is 3° east, where its scale is 0.9996.
    let north = plots[0].outline.0[0].exterior()[2];
    assert!((north.x - 3.0).abs() < 1e-9 && (north.y - 110.0 / 0.9996 / 110_574.3).abs() < 1e-8, "{north:?}");
}

#[test]
fn the_sign_of_a_zero_makes_no_difference() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut ring = || {
            let [x, y] = [(); 2].map(|()| random.i32(-1..=1));
            let [a, b, c, d] = [(); 4].map(|()| random.i32(-3..=3));
            format!("[[{x}, {y}], [{a}, {b}], [{c}, {d}], [{x}.0, {y}.0]]")
        };
        let text = format!(r#"{{"type": "MultiPolygon", "coordinates": [[{}], [{}]]}}"#, ring(), ring());
        let [plain, signed] = [&text, &text.replace("0.0", "-0.0")]
            .map(|text| Some(geojson::parse(text).unwrap().in_degrees(&Hints::default()).ok()?.remove(0).outline));
        assert_eq!(plain, signed, "{text}");
        accepted += usize::from(plain.is_some());
    }
    assert!(accepted > 100, "only {accepted} were proper polygons");
}

#[test]
fn mistakes_are_named() {
    let old_datum = GEOJSON.replacen('{', r#"{"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::27700"}},"#, 1);
    let twice = "plot,x1,y1,x2,y2,x3,y3\nA,0,0,1,0,1,1\nA,2,0,3,0,3,1\n";
    for (name, text, cause) in [
        ("a.csv", CORNERS.replace("48.0001,1.5\n", "48°0'1\"N,1.5\n").replace('\n', "\r\n\r\n"), "line 9: lat is `48°"),
        ("a.csv", CORNERS.replace('.', ","), "line 2: it has more cells than the header"),
        ("a.csv", CORNERS.replacen("007", "", 1), "line 2 names no plot"),
        ("a.csv", CORNERS.replacen("007", "8", 2), "plot 8 has 2 corners"),
        ("a.csv", CORNERS.replace("lat,lon", "a,b"), "no row names columns"),
        ("a.csv", "plot,x,y\nA,500000,0\nA,500010,0\nA,500000,110\n".into(), "--plot-crs"),
        ("a.csv", "x,y\n0.5,0\n1,0\n0,1\n1e308,9\n".into(), "line 5: x is `1e308`, which is too large"),
        ("a.csv", twice.into(), "line 2 and line 3 both have `plot` A"),
        ("a.csv", "plot,lat,lon\n".into(), "no polygon"),
        ("a.geojson", old_datum, "EPSG::27700: its datum"),
        ("a.geojson", GEOJSON.replace("Plot_ID", "code"), "--plot-id"),
        (
            "a.geojson",
            GEOJSON.replace("[1.5001, 48.0], [1.5001, 48.0001]", "[1.5001, 48.0001], [1.5001, 48]"),
            "feature 1",
        ),
        ("a.geojson", GEOJSON.replace("[1.5001, 48.0]", "[1.5001]"), "feature 1: one of its corners has fewer"),
        ("a.kml", KML.replace("1.5001,48,0", "1.5001;48"), "placemark 2: `1.5001;48`"),
        ("a.kmz", String::new(), "unzip"),
        ("a.shp", String::new(), ".prj"),
    ] {
        let message = refusal(name, &text);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_shapefile_whose_table_has_lost_a_row_is_refused() {
    let ([shp, dbf, shx], [_, short_dbf, _]) = (shapefile_of(3), shapefile_of(2));
    assert_eq!(shapefile::parse(&shp, &dbf, Some(&shx), Crs::Degrees).unwrap().features.len(), 3);
    let refusal = shapefile::parse(&shp, &short_dbf, Some(&shx), Crs::Degrees).err().unwrap();
    assert!(refusal.to_string().contains("3 shapes, but its .dbf has 2 rows"), "{refusal}");
}

#[test]
fn what_would_take_too_long_or_recurse_too_deep_is_refused() {
    let nested = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    let corners = (0..=MAX_CORNERS).map(|corner| format!("A,{},{}\n", corner % 2, corner as f64 / 1e4));
    for (name, text, limit) in [
        ("a.kml", nested("<Placemark>", "</Placemark>"), "limit of 64"),
        ("a.kml", "<Folder>".repeat(70) + &"</Folder>".repeat(70), "limit of 64"),
        ("a.geojson", nested("[", "]"), "recursion limit"),
        ("a.csv", format!("lat,lon{}\n", ",note".repeat(1023)), "limit of 1024 columns"),
        ("a.csv", format!("plot,lat,lon\n{}", String::from_iter(corners)), "limit of 5000 corners"),
        ("a.csv", format!("x1,y1,x2,y2,x3,y3\n{}", "0,0,1,0,1,1\n".repeat(MAX_PLOTS + 1)), "limit of 100000 plots"),
    ] {
        let message = refusal(name, &text);
        assert!(message.contains(limit), "{message}");
    }
    assert!(Crs::from_wkt(&nested("A[", "]")).err().unwrap().to_string().contains("limit of 256 brackets"));
}
