//! From the common flags to a market on a day.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;
use itertools::Itertools;

use super::args::Common;
use crate::config::{self, Overlay};
use crate::error::{Error, Result};
use crate::model::settings::Settings;
use crate::model::{Day, Warnings};
use crate::steps::Session;

/// The process's arguments, and what it must still know after a command has failed or been interrupted.
#[derive(Clone)]
pub struct Context {
    pub common: Common,
    pub progress: ProgressBar,
    pub warnings: Warnings,
    /// The first market that was opened.
    pub opened: Arc<OnceLock<(Arc<Settings>, Day)>>,
}

impl Context {
    /// Every `--config`, of which there is at least one.
    pub fn config_paths(&self) -> impl Iterator<Item = &Path> {
        let default = self.common.config.is_empty().then_some(Path::new("forecourt.yaml"));
        self.common.config.iter().map(PathBuf::as_path).unique().chain(default)
    }

    /// The one `--config` of a command that works on one market.
    pub fn config_path(&self) -> Result<&Path> {
        self.config_paths().exactly_one().map_err(|paths| {
            Error::invalid(format!(
                "--config is given more than once ({}), but this command takes one market; \
                 to lay one file over another, use `extends`",
                paths.map(Path::display).join(", ")
            ))
        })
    }

    /// The environment and `--set`, over the command's own `assignments`.
    pub fn overlay(&self, assignments: &[&str]) -> Result<Overlay> {
        Overlay::new(&assignments.iter().map(ToString::to_string).chain(self.common.set.clone()).collect_vec())
    }

    /// The market and day that the flags name.
    pub fn session(&self) -> Result<Session> {
        self.session_of(self.config_path()?, &[])
    }

    /// The same, with one more assignment over all the others.
    pub fn session_under(&self, assignment: &str) -> Result<Session> {
        let mut common = self.common.clone();
        common.set.push(assignment.to_owned());
        Self { common, ..self.clone() }.session()
    }

    /// The same for any file. See [`Self::overlay`] for `assignments`.
    pub fn session_of(&self, path: &Path, assignments: &[&str]) -> Result<Session> {
        self.session_with(config::load(path, &self.overlay(assignments)?)?)
    }

    /// The same for settings that have been read already.
    pub fn session_with(&self, settings: Settings) -> Result<Session> {
        let (day, settings) = (self.day(&settings), Arc::new(settings));
        self.opened.get_or_init(|| (settings.clone(), day));
        Session::new(settings, day, self.warnings.clone(), self.progress.clone())
    }

    /// The partition to work on.
    pub fn day(&self, settings: &Settings) -> Day {
        let scheduled = || settings.partition_at(self.common.scheduled_at.flatten().unwrap_or_else(chrono::Utc::now));
        self.common.date.flatten().unwrap_or_else(scheduled)
    }
}
