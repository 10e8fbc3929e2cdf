//! The flags of `mongo-sync`. The doc comments are the help text.

use std::path::PathBuf;

use crate::compute::sync_plan::Allowances;
use crate::error::{Error, Result};
use crate::steps::{Mode, given};

/// The step's flags.
#[derive(clap::Args, Clone, Default)]
pub struct Options {
    #[command(flatten)]
    pub mode: Mode,
    /// Run only the sync component with this name
    #[arg(long)]
    pub name: Option<String>,
    /// Write every planned insert, update and retirement to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub changes: Option<PathBuf>,
    #[command(flatten)]
    pub allow: Allow,
}

/// Each flag lifts one guard.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Allow {
    /// Go ahead though most documents would be retired
    #[arg(long)]
    allow_mass_retire: bool,
    /// Go ahead though many documents would get the opposite verdict
    #[arg(long)]
    allow_mass_flip: bool,
    /// Go ahead though the planned keys miss nearly all of the collection's
    #[arg(long)]
    allow_new_keys: bool,
    /// Go ahead though most documents hold their verdict in another field, or as other values
    #[arg(long)]
    allow_new_shape: bool,
    /// Go ahead though a newer partition exists or has been synced: this rolls back
    #[arg(long)]
    allow_older: bool,
}

impl Options {
    /// Its own flags again, for a pod's command line. The pod has `--name` already.
    pub fn flags(&self) -> Result<Vec<String>> {
        if self.changes.is_some() {
            return Err(Error::invalid(
                "--changes would write its file in the pod, where it is lost; run `forecourt mongo-sync --dry-run \
                 --changes FILE` here, or use --json for samples",
            ));
        }
        Ok(given([
            ("--allow-mass-retire", self.allow.allow_mass_retire),
            ("--allow-mass-flip", self.allow.allow_mass_flip),
            ("--allow-new-keys", self.allow.allow_new_keys),
            ("--allow-new-shape", self.allow.allow_new_shape),
            ("--allow-older", self.allow.allow_older),
        ]))
    }
}

impl From<Allow> for Allowances {
    fn from(flags: Allow) -> Self {
        Self {
            mass_retire: flags.allow_mass_retire,
            mass_flip: flags.allow_mass_flip,
            new_keys: flags.allow_new_keys,
            new_shape: flags.allow_new_shape,
            older: flags.allow_older,
        }
    }
}
