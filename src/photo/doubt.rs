//! Reasons to doubt a photograph's count. They go by the names that video's flags have, but need other advice.

use serde::{Serialize, Serializer};

use crate::quality::Flag;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    Dark,
    Blurred,
    Grey,
    TooSmall,
    Unfamiliar,
    Oblique,
    /// With what was assumed.
    ScaleAssumed(&'static str),
}

impl Doubt {
    /// Its name, and what it means to the user.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Doubt::Dark => (Flag::Dark.name(), "the picture is too dark to count from"),
            Doubt::Blurred => (Flag::Blurred.name(), "the picture is blurred, so plants will have been missed"),
            Doubt::Grey => ("grey", "seedlings are found by their colour, and this picture has none"),
            Doubt::TooSmall => (Flag::TooSmall.name(), "plants are too small to count: fly lower or zoom in"),
            Doubt::Unfamiliar => (Flag::Unfamiliar.name(), "no distinct seedlings: check the mode and the scale"),
            Doubt::Oblique => {
                (Flag::Oblique.name(), "the camera does not point down, so no one scale fits the picture")
            }
            Doubt::ScaleAssumed(what) => (Flag::ScaleAssumed.name(), what),
        }
    }
}

impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.words().0)
    }
}
