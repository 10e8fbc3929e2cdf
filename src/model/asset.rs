//! Asset keys, Dagster's names for tables.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;

/// An asset key, without its `<oem>/<market>/` unless it belongs to another market.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Asset {
    Own(Cow<'static, str>),
    Foreign(String),
}

impl Asset {
    /// One row for each model and year.
    pub const MODELS: Self = Self::own("consolidated/models");
    /// One row for each dealer.
    pub const DEALERS: Self = Self::own("consolidated/dealers");
    /// The vehicles at dealers.
    pub const INVENTORY: Self = Self::own("consolidated/inventory");
    /// The option code behind each feature id of a model.
    pub const FEATURES: Self = Self::own("consolidated/features");
    /// The attributes that each model offers.
    pub const ATTRIBUTES: Self = Self::own("attributes/features");
    /// The configurations that can be recommended.
    pub const CANDIDATES: Self = Self::own("output/candidates_output");
    /// Written by `dealer-rules`.
    pub const RULES: Self = Self::own("acceptance/dealer_rules");
    /// Written by `coverage-check`.
    pub const HISTORY: Self = Self::own("checks/coverage_history");
    /// Written by `mongo-sync`.
    pub const JOURNAL: Self = Self::own("acceptance/sync_journal");

    /// Every asset whose key is no setting.
    pub const FIXED: [Self; 9] = [
        Self::MODELS,
        Self::DEALERS,
        Self::INVENTORY,
        Self::FEATURES,
        Self::ATTRIBUTES,
        Self::CANDIDATES,
        Self::RULES,
        Self::HISTORY,
        Self::JOURNAL,
    ];

    /// An asset of the market itself.
    pub const fn own(key: &'static str) -> Self {
        Self::Own(Cow::Borrowed(key))
    }

    /// Reads a key as written in the configuration of `market`, which is `<oem>/<market>`.
    pub fn parse(key: &str, market: &str) -> Self {
        match key.strip_prefix(market).and_then(|rest| rest.strip_prefix('/')) {
            Some(rest) => Self::Own(rest.to_owned().into()),
            None if key.matches('/').count() < 2 => Self::Own(key.to_owned().into()),
            None => Self::Foreign(key.to_owned()),
        }
    }

    /// `<oem>/<market>/a/b` is the table `<oem>_<market>.a_b`.
    pub fn default_identifier(&self, market: &str) -> String {
        let key = match self {
            Self::Own(key) => &format!("{market}/{key}"),
            Self::Foreign(key) => key,
        };
        key.replacen('/', "_", 1).replacen('/', ".", 1).replace('/', "_")
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Own(key) => key,
            Self::Foreign(key) => key,
        })
    }
}
