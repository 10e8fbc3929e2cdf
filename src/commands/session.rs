//! What every command starts from.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;

use super::args::Common;
use crate::config::{self, Overlay};
use crate::error::Result;
use crate::model::settings::Settings;
use crate::model::{Day, Warnings};
use crate::output::metrics::Metrics;
use crate::tables::Lake;

/// The process's arguments, and what it must still know after a command has failed or been interrupted.
#[derive(Clone)]
pub struct Context {
    pub common: Common,
    pub progress: ProgressBar,
    pub warnings: Warnings,
    pub opened: Arc<OnceLock<(Arc<Settings>, Day)>>,
}

/// One market on one day.
pub struct Session {
    pub settings: Arc<Settings>,
    pub day: Day,
    pub lake: Lake,
    pub warnings: Warnings,
    pub progress: ProgressBar,
}

impl Context {
    pub fn config_path(&self) -> PathBuf {
        self.common.config.last().cloned().unwrap_or("forecourt.yaml".into())
    }

    pub fn overlay(&self) -> Result<Overlay> {
        Overlay::new(&self.common.set)
    }

    pub fn session(&self) -> Result<Session> {
        self.session_of(&self.config_path())
    }

    pub fn session_of(&self, path: &Path) -> Result<Session> {
        self.session_with(config::load(path, &self.overlay()?)?)
    }

    pub fn day(&self, settings: &Settings) -> Day {
        let scheduled = || settings.partition_at(self.common.scheduled_at.flatten().unwrap_or_else(chrono::Utc::now));
        self.common.date.flatten().unwrap_or_else(scheduled)
    }

    pub fn session_with(&self, settings: Settings) -> Result<Session> {
        let (day, settings) = (self.day(&settings), Arc::new(settings));
        self.opened.get_or_init(|| (settings.clone(), day));
        Session::new(settings, day, self.warnings.clone(), self.progress.clone())
    }
}

impl Session {
    fn new(settings: Arc<Settings>, day: Day, warnings: Warnings, progress: ProgressBar) -> Result<Self> {
        Ok(Self {
            lake: Lake::new(settings.clone(), warnings.clone(), progress.clone())?,
            settings,
            day,
            warnings,
            progress,
        })
    }

    /// The same market, with its tables loaded afresh, as the next pod would see them.
    pub fn on(&self, day: Day) -> Result<Self> {
        Self::new(self.settings.clone(), day, self.warnings.clone(), self.progress.clone())
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::of(&self.settings)
    }
}
