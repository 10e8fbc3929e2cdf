//! One market's validated settings. Serialising them shows no secret.

mod components;
mod lake;

use std::collections::BTreeMap;

use chrono::{DateTime, Days, Utc};
use serde::Serialize;

pub use components::*;
pub use lake::*;

use super::{Asset, Day, Secret, words};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Settings {
    pub oem: String,
    pub market: String,
    pub timezone: chrono_tz::Tz,
    pub partition_lag_days: u32,
    pub deployment: Deployment,
    pub catalog: CatalogSettings,
    pub history: bool,
    pub mongo: MongoSettings,
    pub tables: BTreeMap<Asset, TableSettings>,
    #[serde(rename = "coverage-check")]
    pub coverage: Option<CoverageSettings>,
    #[serde(rename = "dealer-rules")]
    pub rules: Option<RulesSettings>,
    #[serde(rename = "mongo-sync")]
    pub syncs: Vec<SyncSettings>,
}

impl Settings {
    /// `<oem>/<market>`: the prefix of asset keys, and the owner of synced documents.
    pub fn name(&self) -> String {
        format!("{}/{}", self.oem, self.market)
    }

    /// The newest partition that is complete at `time`.
    pub fn partition_at(&self, time: DateTime<Utc>) -> Day {
        time.with_timezone(&self.timezone).date_naive() - Days::new(self.partition_lag_days.into())
    }

    pub fn table(&self, asset: &Asset) -> TableSettings {
        self.tables.get(asset).cloned().unwrap_or_else(|| TableSettings::default_for(asset, &self.name()))
    }

    pub fn coverage(&self) -> Result<&CoverageSettings> {
        self.coverage.as_ref().ok_or_else(|| Step::CoverageCheck.not_configured())
    }

    pub fn rules(&self) -> Result<&RulesSettings> {
        self.rules.as_ref().ok_or_else(|| Step::DealerRules.not_configured())
    }

    /// Every sync, or the one called `name`.
    pub fn syncs(&self, name: Option<&str>) -> Result<Vec<&SyncSettings>> {
        let chosen: Vec<_> = self.syncs.iter().filter(|sync| name.is_none_or(|name| sync.name == name)).collect();
        match name {
            _ if !chosen.is_empty() => Ok(chosen),
            Some(name) if !self.syncs.is_empty() => {
                let names = words::some_of(self.syncs.iter().map(|sync| &sync.name));
                Err(Error::invalid(format!("--name: no sync is called `{name}`; the configuration has {names}")))
            }
            _ => Err(Step::MongoSync.not_configured()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Deployment {
    Prod,
    Branch,
}

impl Deployment {
    /// Neither deployment ever falls back on the other's variable.
    pub fn mongo_uri_variable(self) -> &'static str {
        match self {
            Self::Prod => "MONGO_PPM_URI",
            Self::Branch => "MONGO_PPM_URI_DEV",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct MongoSettings {
    /// From the environment alone, so it is no setting to show.
    #[serde(skip)]
    pub uri: Option<Secret>,
    pub database: Option<String>,
    pub lease_seconds: u32,
    pub lease_wait_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    CoverageCheck,
    DealerRules,
    MongoSync,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::CoverageCheck, Self::DealerRules, Self::MongoSync];

    /// The class of the Dagster component that configures this step.
    pub fn component(self) -> &'static str {
        match self {
            Self::CoverageCheck => "CandidatesOutputComponent",
            Self::DealerRules => "DealerRulesComponent",
            Self::MongoSync => "DealerRulesMongoComponent",
        }
    }

    pub fn not_configured(self) -> Error {
        let detail = if self == Self::CoverageCheck { " with `coverage_check`" } else { "" };
        let class = self.component();
        Error::invalid(format!(
            "{self} has no component; add ai_dagster.components.{class}{detail} under `components`. `forecourt demo` writes a whole forecourt.yaml to copy from"
        ))
    }

    pub fn check_started(self, start_date: Option<Day>, day: Day) -> Result<()> {
        match start_date.filter(|&start| day < start) {
            Some(start) => {
                Err(Error::invalid(format!("{day} is before {self}'s start_date, {start}; choose a later --date")))
            }
            None => Ok(()),
        }
    }
}
