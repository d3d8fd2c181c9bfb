//! The kinds of report, and the lists of them that `SOFTLANE_CHECK` takes.

use std::str::FromStr;

use crate::host::environment::parse_switch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bounds,
    Address,
    Descriptor,
    Uninitialized,
    Destroyed,
    Race,
    Barrier,
    Division,
    Shift,
    Shuffle,
    Derivative,
    Ray,
    Nan,
}

const NAMES: [(Kind, &str); 13] = [
    (Kind::Bounds, "bounds"),
    (Kind::Address, "address"),
    (Kind::Descriptor, "descriptor"),
    (Kind::Uninitialized, "uninitialized"),
    (Kind::Destroyed, "destroyed"),
    (Kind::Race, "race"),
    (Kind::Barrier, "barrier"),
    (Kind::Division, "division"),
    (Kind::Shift, "shift"),
    (Kind::Shuffle, "shuffle"),
    (Kind::Derivative, "derivative"),
    (Kind::Ray, "ray"),
    (Kind::Nan, "nan"),
];

impl Kind {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    /// What [`Self::from_str`] takes, for a message.
    pub const SYNTAX: &str = "on, off, or a list such as 1,nan,-race of: bounds, address, \
        descriptor, uninitialized, destroyed, race, barrier, division, shift, shuffle, derivative, ray, nan, robust";
    /// Every kind that is a fault in any shader.
    const USUAL: u16 = (1 << Kind::Nan as u16) - 1;
    const ROBUST: u16 = 1 << NAMES.len();

    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind as u16 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 & !Self::ROBUST == 0
    }

    /// Whether device memory must have shadows.
    pub fn need_shadows(self) -> bool {
        [Kind::Uninitialized, Kind::Destroyed, Kind::Race, Kind::Nan]
            .into_iter()
            .any(|kind| self.has(kind))
    }

    /// Whether accesses that a robustness feature makes legal are reported too.
    pub fn ignores_robustness(self) -> bool {
        self.0 & Self::ROBUST != 0
    }
}

#[derive(Debug, PartialEq)]
pub struct UnknownKind;

impl FromStr for Kinds {
    type Err = UnknownKind;

    /// A list that adds no kind starts from the usual ones.
    fn from_str(list: &str) -> Result<Self, UnknownKind> {
        let (mut added, mut removed, mut robust) = (None, 0, 0);
        for item in list.to_lowercase().split([',', ' ']).filter(|item| !item.is_empty()) {
            let bits = match item.strip_prefix('-').unwrap_or(item) {
                word if let Some(is_on) = parse_switch(word) => Self::USUAL * u16::from(is_on),
                "robust" => Self::ROBUST,
                "uninitialised" => 1 << Kind::Uninitialized as u16,
                name => 1 << NAMES.iter().position(|known| known.1 == name).ok_or(UnknownKind)?,
            };
            match item {
                "robust" => robust = bits,
                _ if item.starts_with('-') => removed |= bits,
                _ => *added.get_or_insert(0) |= bits,
            }
        }
        Ok(Self((added.unwrap_or(Self::USUAL) | robust) & !removed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> String {
        let kinds: Kinds = list.parse().unwrap();
        let chosen = NAMES.iter().filter(|(kind, _)| kinds.has(*kind));
        chosen.map(|(kind, _)| kind.name()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn lists_add_and_leave_out_kinds() {
        assert_eq!(names("0"), "");
        assert_eq!(
            names("1"),
            "bounds address descriptor uninitialized destroyed race barrier division shift shuffle derivative ray"
        );
        assert_eq!([names("Off"), names("TRUE,nan")], [names("0"), names("1,nan")]);
        assert_eq!(names("Race, nan"), "race nan");
        assert_eq!(
            names("-race,-bounds,-address"),
            "descriptor uninitialized destroyed barrier division shift shuffle derivative ray"
        );
        assert_eq!(names("-race,1,nan"), names("-race") + " nan");
        assert_eq!("races".parse::<Kinds>(), Err(UnknownKind));
    }
}
