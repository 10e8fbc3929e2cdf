//! What a rule says.

use serde::Serialize;

/// The attribute type of the rules that the ordering app reads.
pub const OPTION_CODE: &str = "OPTION_CODE";

/// The two kinds of rule.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    MustHave,
    MustNotHave,
}

impl Verdict {
    /// Must-have first.
    pub const BOTH: [Self; 2] = [Self::MustHave, Self::MustNotHave];
}

/// A sentinel code stands for the absence of a feature, so nobody can be required to have it.
pub fn is_sentinel(code: &str) -> bool {
    code.starts_with("NO_")
}
