//! Named reasons to doubt a count.

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Dark,
    Blurred,
    MotionLost,
    Frozen,
    TooFast,
    DroppedFrames,
    Interrupted,
    TooSmall,
    Oblique,
    ScaleAssumed,
    ScaleContradicted,
    Unfamiliar,
}

impl Flag {
    pub const ALL: [Flag; 12] = [
        Flag::Dark,
        Flag::Blurred,
        Flag::MotionLost,
        Flag::Frozen,
        Flag::TooFast,
        Flag::DroppedFrames,
        Flag::Interrupted,
        Flag::TooSmall,
        Flag::Oblique,
        Flag::ScaleAssumed,
        Flag::ScaleContradicted,
        Flag::Unfamiliar,
    ];

    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What it means to the operator, short enough for one MAVLink status text.
    pub fn advice(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Flag::Dark => ("dark", "Picture too dark: ground skipped"),
            Flag::Blurred => ("blurred", "Picture blurred: ground skipped"),
            Flag::MotionLost => ("motion-lost", "Lost track of the ground"),
            Flag::Frozen => ("frozen", "Picture frozen: ground skipped"),
            Flag::TooFast => ("too-fast", "Ground passing too fast: slow down"),
            Flag::DroppedFrames => ("dropped-frames", "Video frames dropped"),
            Flag::Interrupted => ("interrupted", "Counter fault: ground skipped"),
            Flag::TooSmall => ("too-small", "Plants too small: descend or zoom in"),
            Flag::Oblique => ("oblique", "Camera not pointing down: ground skipped"),
            Flag::ScaleAssumed => ("scale-assumed", "Area is a guess: set canopy height"),
            Flag::ScaleContradicted => ("scale-contradicted", "Height or lens disagrees with GPS"),
            Flag::Unfamiliar => ("unfamiliar", "No distinct seedlings: check the mode"),
        }
    }
}

/// A set of flags; it serialises as a list of their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u16);

impl Flags {
    /// The inverse of `to_string`.
    pub fn named(names: &str) -> Flags {
        Flag::ALL.into_iter().filter(|flag| names.split(' ').any(|name| name == flag.name())).collect()
    }

    pub fn insert(&mut self, flag: Flag) {
        self.0 |= 1 << flag as u16;
    }

    pub fn contains(self, flag: Flag) -> bool {
        self.0 & (1 << flag as u16) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn union(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::ALL.into_iter().filter(move |&flag| self.contains(flag))
    }
}

/// Their names, with spaces between.
impl std::fmt::Display for Flags {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(Flag::name)).join(" "))
    }
}

impl FromIterator<Flag> for Flags {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Self {
        Flags(flags.into_iter().fold(0, |bits, flag| bits | 1 << flag as u16))
    }
}

impl Serialize for Flags {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Flag::name))
    }
}
