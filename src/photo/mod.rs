//! Counts in photographs: finds the files, decodes them, and works out what ground they show.

mod batch;
mod counter;
mod decode;
mod doubt;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod ground;
mod heat_map;
mod margin;
mod report;
mod tags;
mod xmp;

pub use batch::in_order;
pub use counter::{Counter, Options};
pub use files::{heat_map_paths, list};
pub use report::Report;
