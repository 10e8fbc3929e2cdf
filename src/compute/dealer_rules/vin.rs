//! Tells vehicles apart.

use std::num::NonZeroU64;

use xxhash_rust::xxh3::xxh3_64;

/// What feeds write for a vehicle that has no VIN yet, in capitals and without punctuation.
const PLACEHOLDERS: [&str; 18] = [
    "UNKNOWN",
    "UNK",
    "NA",
    "NAN",
    "NIL",
    "NONE",
    "NULL",
    "NOVIN",
    "MISSING",
    "NOTAVAILABLE",
    "NOTASSIGNED",
    "UNASSIGNED",
    "TBA",
    "TBD",
    "PENDING",
    "ONORDER",
    "INTRANSIT",
    "VIN",
];

/// A VIN's hash. It is compared only within one dealer's stock, where 64 bits are as good as the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Vin(pub NonZeroU64);

impl Vin {
    /// `None` for a placeholder, which would make one vehicle of all that have it.
    pub fn of(text: &str) -> Option<Self> {
        (!is_placeholder(text)).then(|| Self(NonZeroU64::MIN | xxh3_64(text.as_bytes())))
    }
}

fn is_placeholder(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_filler = bytes.len() >= 5 && bytes.iter().all(|&byte| byte == bytes[0]);
    // Every real VIN ends in a serial number, so it is let through after a byte or two.
    if bytes.iter().rev().any(|byte| (b'1'..=b'9').contains(byte)) {
        return is_filler && bytes.len() > 10;
    }
    let word: String = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect();
    is_filler || word.trim_matches('0').is_empty() || PLACEHOLDERS.contains(&word.as_str())
}

#[cfg(test)]
mod tests {
    use super::Vin;

    #[test]
    fn a_placeholder_is_no_vin() {
        for text in ["UNKNOWN", "n/a", "T.B.D.", "-", "?", "0", "00000000000000000", "XXXXX", "99999999999999999"] {
            assert_eq!(Vin::of(text), None, "{text}");
        }
        for text in ["1FTFW1E50PFA00001", "7", "11111", "v0", "abcdef"] {
            assert!(Vin::of(text).is_some(), "{text}");
        }
    }
}
