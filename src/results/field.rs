//! The submaps that belong in the result, laid out in metres east and south of an origin.

use anyhow::{Result, ensure};
use geo::{Contains, MapCoords, MultiPolygon, Point, unary_union};
use glam::{DVec2, Vec2};

use super::{Options, align, transit};
use crate::pose::Position;
use crate::survey::{Estimate, Look, Placed, Placement, Plant, Saved, Submap};

pub struct Field<'a> {
    /// Without it, north is unknown; and without `scale`, so is the length of a metre.
    pub origin: Option<Position>,
    pub scale: Option<Estimate>,
    pub boundary: Option<MultiPolygon>,
    pub sheets: Vec<Sheet<'a>>,
    /// Counts that were left out.
    pub in_transit: f64,
    pub unplaced: f64,
}

pub struct Sheet<'a> {
    pub submap: &'a Submap,
    pub placed: Placed,
}

impl<'a> Field<'a> {
    pub fn new(map: &'a Saved, options: &Options) -> Result<Self> {
        let scale = map.scale.estimate();
        let Placement { origin, submaps: placed } = Placement::new(&map.submaps, scale, options.positioning);
        ensure!(
            origin.is_some()
                || (options.plots.is_empty() && options.boundary.is_empty() && options.known_points.is_empty()),
            "the survey cannot be placed on Earth: it needs GPS, and either height and lens or some metres of track"
        );
        let boundary = origin.filter(|_| !options.boundary.is_empty()).map(|origin| {
            use geo::orient::{Direction, Orient};
            unary_union(&Vec::from_iter(
                options.boundary.iter().map(|part| in_metres(part, origin).orient(Direction::Default)),
            ))
        });
        let mut field = Self { origin, scale, boundary, sheets: Vec::new(), in_transit: 0.0, unplaced: 0.0 };
        for ((submap, placed), is_transit) in map.submaps.iter().zip(placed).zip(transit::find(&map.submaps)) {
            match placed {
                _ if is_transit => field.in_transit += submap.count(),
                None => field.unplaced += submap.count(),
                Some(placed) => field.sheets.push(Sheet { submap, placed }),
            }
        }
        if let Some(origin) = origin.filter(|_| !options.known_points.is_empty()) {
            align::apply(&mut field.sheets, origin, &options.known_points)?;
        }
        Ok(field)
    }

    /// The counted plants inside the boundary, and their places.
    pub fn plants(&self) -> impl Iterator<Item = (Plant, DVec2)> {
        let plants = self.sheets.iter().flat_map(|sheet| {
            let counted = sheet.submap.plants.iter().filter(|plant| plant.amount > 0.0);
            counted.map(|plant| (plant, sheet.place(plant.rect.centre())))
        });
        plants.filter(|&(_, place)| self.holds(place))
    }

    pub fn holds(&self, place: DVec2) -> bool {
        self.boundary.as_ref().is_none_or(|boundary| boundary.contains(&Point::new(place.x, place.y)))
    }

    pub fn looks(&self) -> impl Iterator<Item = (&Sheet<'a>, &'a Look)> {
        self.sheets.iter().flat_map(|sheet| sheet.submap.looks.iter().map(move |look| (sheet, look)))
    }
}

impl Sheet<'_> {
    pub fn place(&self, point: Vec2) -> DVec2 {
        self.placed.to_ground.apply(point.as_dvec2())
    }

    /// The ground that one of its looks added, in square map units at the survey's scale.
    pub fn area(&self, look: &Look) -> f64 {
        look.area() * self.placed.relief.powi(2)
    }

    pub fn error_m(&self) -> f64 {
        self.placed.gps_error_m.hypot(self.placed.fit_error_m)
    }
}

pub fn in_metres(degrees: &MultiPolygon, origin: Position) -> MultiPolygon {
    degrees.map_coords(|at| Position { latitude: at.y, longitude: at.x }.east_south_of(origin).to_array().into())
}
