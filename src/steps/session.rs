//! What every step and on-call command starts from.

use std::sync::Arc;

use indicatif::ProgressBar;

use crate::error::Result;
use crate::model::settings::Settings;
use crate::model::{Day, Directory, Outcome, Warnings};
use crate::output::metrics::Metrics;
use crate::output::{Heading, Printed, Report};
use crate::tables::Lake;

/// One market on one day.
#[derive(Clone)]
pub struct Session {
    pub settings: Arc<Settings>,
    pub day: Day,
    pub lake: Lake,
    pub warnings: Warnings,
    pub progress: ProgressBar,
}

impl Session {
    /// It connects to nothing until a table is asked for.
    pub fn new(settings: Arc<Settings>, day: Day, warnings: Warnings, progress: ProgressBar) -> Result<Self> {
        let lake = Lake::new(settings.clone(), warnings.clone(), progress.clone())?;
        Ok(Self { settings, day, lake, warnings, progress })
    }

    /// The same market, with its tables loaded afresh, as the next pod would see them.
    pub fn on(&self, day: Day) -> Result<Self> {
        Self::new(self.settings.clone(), day, self.warnings.clone(), self.progress.clone())
    }

    /// The same tables, for a look at `day` whose warnings are not this run's.
    pub fn aside(&self, day: Day) -> Self {
        let (settings, progress) = (self.settings.clone(), self.progress.clone());
        Self { settings, day, lake: self.lake.aside(), warnings: Warnings::default(), progress }
    }

    /// Adds several warnings.
    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| self.warnings.add(warning));
    }

    /// This market's metrics.
    pub fn metrics(&self) -> Metrics {
        Metrics::of(&self.settings)
    }

    /// The names of whatever kinds of id a report has.
    pub async fn directory_for(&self, report: &impl serde::Serialize) -> Result<Directory> {
        let (json, mut directory) = (serde_json::to_value(report)?, Directory::default());
        if Directory::is_needed(&json, &["model_id", "base_model_id"]) {
            directory = self.lake.model_names(self.day).await;
        }
        if Directory::is_needed(&json, &["dealer_id"]) {
            self.lake.name_dealers(self.day, &mut directory).await;
        }
        Ok(directory)
    }

    /// Puts the market, the day, the snapshots that were read and the warnings so far around a report.
    pub async fn print(&self, title: &str, outcome: Outcome<impl Report>) -> Result<Printed> {
        let heading = Heading {
            directory: self.directory_for(&outcome.report).await?.into(),
            title: title.to_owned(),
            market: self.settings.name(),
            partition: self.day,
            warnings: self.warnings.take(),
            snapshots: self.lake.snapshots(),
        };
        Printed::under(heading, outcome)
    }
}
