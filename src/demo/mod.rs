//! `forecourt demo`: a made-up market with ten days of history, in a folder.

mod market;
mod rows;
mod tour;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::Days;
use serde_json::json;

use crate::error::{Context, Error, Result};
use crate::model::settings::{Deployment, Step};
use crate::model::{Outcome, Writes};
use crate::on_call::report;
use crate::steps::{NightOptions, Session, night};
use crate::tables;
use market::Market;
use tour::{Preview, Tour};

const DAYS: u16 = 10;
/// The first days are checked with a lower factor, so that the report has a recalibration to show.
const DAYS_BEFORE_RECALIBRATION: u16 = 5;
const EARLY_FACTOR: &str = "coverage-check.candidate_coverage_factor=2";

/// The command's flags.
#[derive(clap::Args)]
pub struct Options {
    /// Where to put the market
    #[arg(default_value = "forecourt-demo")]
    folder: PathBuf,
}

/// Writes each day's inputs, and runs its night. `open` reads a market's file, under some settings as for `--set`.
pub async fn run(options: &Options, open: impl Fn(&Path, &[&str]) -> Result<Session>) -> Result<Outcome<Tour>> {
    let folder = &options.folder;
    let config = create_folder(folder).await?;
    let today = open(&config, &[])?;
    check_is_own(&today, folder)?;
    let early =
        if today.settings.components.coverage.is_some() { open(&config, &[EARLY_FACTOR])? } else { today.clone() };
    let all_steps = night::configured(&today.settings, NightOptions::default())?;
    let mut in_lake = all_steps.clone();
    in_lake.retain(|step| step.step() != Step::MongoSync);

    let first_day = today.day - Days::new((DAYS - 1).into());
    let mut market = Market::new(today.day);
    for (number, day) in (0..DAYS).zip(first_day.iter_days()) {
        let session = if number < DAYS_BEFORE_RECALIBRATION { early.on(day)? } else { today.on(day)? };
        market.trade();
        write_inputs(&session, &market, (DAYS - 1 - number).into()).await?;
        if day < today.day {
            night::run(&session, &in_lake).await?;
        }
    }

    let can_sync = today.settings.mongo.uri.is_some();
    let Outcome { report: night, failure } = night::run(&today, if can_sync { &all_steps } else { &in_lake }).await?;
    let preview = if can_sync || failure.is_some() { None } else { Some(Preview::of(&today.on(today.day)?).await?) };
    report::answer(&today.on(today.day)?, &report::Options { output: folder.join("report.html"), days: DAYS }).await?;
    let tour = Tour { night, preview, config, folder: folder.clone(), thin_model: market.thin_model(), first_day };
    Ok(Outcome { report: tour, failure })
}

async fn write_inputs(session: &Session, market: &Market, days_ago: u64) -> Result<()> {
    let write = async |writes: &Writes| {
        for (asset, batch) in rows::of(market, days_ago)? {
            let target = session.lake.target(&asset, batch.schema().as_ref().clone()).await?;
            target.stage(session.day, rayon::iter::once(Ok(batch)))?.commit(HashMap::new(), writes).await?;
        }
        Ok(Outcome::success(()))
    };
    Writes::scope(write).await.map(drop)
}

/// Returns the configuration's path. A rerun keeps the user's edits.
async fn create_folder(folder: &Path) -> Result<PathBuf> {
    let place = format!("cannot write to {}", folder.display());
    let config = folder.join("forecourt.yaml");
    if !config.exists() {
        std::fs::create_dir_all(folder).or_invalid(&place)?;
        let folder = folder.canonicalize().or_invalid(&place)?;
        tables::create_sqlite(&folder.join("catalog.db")).await?;
        let text = include_str!("forecourt.yaml")
            .replace("$URI", &json!(catalog_uri(&folder)).to_string())
            .replace("$WAREHOUSE", &json!(format!("file://{}/warehouse", folder.display())).to_string());
        std::fs::write(&config, text).or_invalid(&place)?;
    }
    Ok(config)
}

fn catalog_uri(folder: &Path) -> String {
    format!("sqlite:///{}/catalog.db", folder.display())
}

/// The demo overwrites input tables, so no file or variable may steer it to a real market's.
fn check_is_own(Session { settings, .. }: &Session, folder: &Path) -> Result<()> {
    let catalog = folder.canonicalize().map(|folder| catalog_uri(&folder)).ok();
    let is_own = settings.catalog.properties.get("uri") == catalog.as_deref() && settings.name() == market::NAME;
    if !is_own || settings.deployment != Deployment::Branch {
        return Err(Error::invalid(format!(
            "{}/forecourt.yaml, with any FORECOURT_* variables, is not the demo's own market; \
             give the demo an empty folder",
            folder.display()
        )));
    }
    Ok(())
}
