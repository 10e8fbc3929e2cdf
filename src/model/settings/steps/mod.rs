//! The steps by name, and each one's settings under the names that its Dagster component gives them.

mod coverage_check;
mod dealer_rules;
mod mongo_sync;

use serde::Serialize;

pub use coverage_check::{CoverageSettings, Factor};
pub use dealer_rules::{Override, RulesSettings, StatsAssets, Thresholds};
pub use mongo_sync::SyncSettings;

use crate::error::{Error, Result};
use crate::model::{Day, words};

/// A step's name, in the order of a night.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    CoverageCheck,
    DealerRules,
    MongoSync,
}

impl Step {
    /// Every step, in order.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }

    /// The class of the Dagster component that configures this step.
    pub fn component(self) -> &'static str {
        match self {
            Self::CoverageCheck => "CandidatesOutputComponent",
            Self::DealerRules => "DealerRulesComponent",
            Self::MongoSync => "DealerRulesMongoComponent",
        }
    }

    /// Refuses a day before the component's `start_date`.
    pub fn check_started(self, start_date: Option<Day>, day: Day) -> Result<()> {
        match start_date.filter(|&start| day < start) {
            Some(start) => {
                Err(Error::invalid(format!("{day} is before {self}'s start_date, {start}; choose a later --date")))
            }
            None => Ok(()),
        }
    }

    fn not_configured(self) -> Error {
        let detail = if self == Self::CoverageCheck { " with `coverage_check`" } else { "" };
        let class = self.component();
        Error::invalid(format!(
            "{self} has no component; add ai_dagster.components.{class}{detail} under `components`. \
             `forecourt demo` writes a whole forecourt.yaml to copy from"
        ))
    }
}

/// The steps that a market has configured.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Components {
    #[serde(rename = "coverage-check")]
    pub coverage: Option<CoverageSettings>,
    #[serde(rename = "dealer-rules")]
    pub rules: Option<RulesSettings>,
    #[serde(rename = "mongo-sync")]
    pub syncs: Vec<SyncSettings>,
}

impl Components {
    /// Whether the market runs this step.
    pub fn has(&self, step: Step) -> bool {
        match step {
            Step::CoverageCheck => self.coverage.is_some(),
            Step::DealerRules => self.rules.is_some(),
            Step::MongoSync => !self.syncs.is_empty(),
        }
    }

    /// The settings of `coverage-check`, or how to add them.
    pub fn coverage(&self) -> Result<&CoverageSettings> {
        self.coverage.as_ref().ok_or_else(|| Step::CoverageCheck.not_configured())
    }

    /// The settings of `dealer-rules`, or how to add them.
    pub fn rules(&self) -> Result<&RulesSettings> {
        self.rules.as_ref().ok_or_else(|| Step::DealerRules.not_configured())
    }

    /// Every sync, or the one called `name`.
    pub fn syncs(&self, name: Option<&str>) -> Result<Vec<&SyncSettings>> {
        if self.syncs.is_empty() {
            return Err(Step::MongoSync.not_configured());
        }
        let Some(name) = name else { return Ok(self.syncs.iter().collect()) };
        let chosen = self.syncs.iter().find(|sync| sync.name == name).ok_or_else(|| {
            let names = words::some_of(self.syncs.iter().map(|sync| &sync.name));
            Error::invalid(format!("--name: no sync is called `{name}`; the configuration has {names}"))
        })?;
        Ok(vec![chosen])
    }
}
