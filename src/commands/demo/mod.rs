//! `forecourt demo`: a made-up market with ten days of history, in a folder.

mod market;
mod rows;

use std::path::{Path, PathBuf};

use chrono::Days;
use serde_json::json;

use super::args::{Common, StepCommand};
use super::{Context, Outcome, Session, mongo_sync, report, run};
use crate::compute::sync_plan::{Action, Plan};
use crate::error::{Context as _, Error, Result};
use crate::model::words;
use crate::output::terminal::Page;
use crate::tables;
use market::Market;

const DAYS: u64 = 10;
/// The first days are checked with a lower factor, so that the report has a recalibration to show.
const DAYS_BEFORE_RECALIBRATION: u64 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the market
    #[arg(default_value = "forecourt-demo")]
    folder: PathBuf,
}

pub async fn run(context: &Context, args: &Args) -> Result<Outcome> {
    let config = create_folder(&args.folder).await?;
    let session_with = |set: &[&str]| {
        let set = set.iter().map(ToString::to_string).chain(context.common.set.clone()).collect();
        Context { common: Common { set, ..context.common.clone() }, ..context.clone() }.session_of(&config)
    };
    let today = session_with(&[])?;
    check_is_own(&today, &args.folder)?;
    let before =
        if today.settings.coverage.is_some() { &["coverage-check.candidate_coverage_factor=2"][..] } else { &[] };
    let before = session_with(before)?;
    let (mut steps, can_sync) =
        (run::configured(&today.settings, &run::Args::default())?, today.settings.mongo.uri.is_some());
    let syncs: Vec<_> = steps.extract_if(.., |step| matches!(step, StepCommand::MongoSync(_))).collect();

    let mut market = Market::new(today.day);
    for days_ago in (0..DAYS).rev() {
        let session = if DAYS - days_ago <= DAYS_BEFORE_RECALIBRATION { &before } else { &today }
            .on(today.day - Days::new(days_ago))?;
        market.trade();
        for (asset, batch) in rows::of(&market, days_ago)? {
            session
                .lake
                .target(&asset, batch.schema().as_ref().clone())
                .await?
                .replace(session.day, rayon::iter::once(Ok(batch)))
                .await?;
        }
        if days_ago > 0 {
            run::steps(&session, &steps).await?;
        }
    }

    steps.extend(syncs.into_iter().filter(|_| can_sync));
    let mut outcome = run::steps(&today, &steps).await?;
    if !can_sync && outcome.failure.is_none() {
        outcome.json["documents"] = preview(&today.on(today.day)?, &mut outcome.page).await?;
    }
    report::run(&today.on(today.day)?, &report::Args { output: args.folder.join("report.html"), days: DAYS as u16 })
        .await?;
    outcome.json["config"] = json!(config);
    what_next(&mut outcome.page, &args.folder, &market, today.day - Days::new(DAYS - 1));
    Ok(outcome)
}

/// Returns the configuration's path. A rerun keeps the user's edits.
async fn create_folder(folder: &Path) -> Result<PathBuf> {
    let place = format!("cannot write to {}", folder.display());
    let config = folder.join("forecourt.yaml");
    if !config.exists() {
        std::fs::create_dir_all(folder).or_invalid(&place)?;
        let folder = folder.canonicalize().or_invalid(&place)?;
        let [uri, warehouse] =
            [format!("sqlite:///{}/catalog.db", folder.display()), format!("file://{}/warehouse", folder.display())]
                .map(|text| json!(text).to_string());
        tables::create_sqlite(&folder.join("catalog.db")).await?;
        std::fs::write(&config, include_str!("forecourt.yaml").replace("$URI", &uri).replace("$WAREHOUSE", &warehouse))
            .or_invalid(&place)?;
    }
    Ok(config)
}

/// The demo overwrites input tables, so no file or variable may steer it to a real market's.
fn check_is_own(Session { settings, .. }: &Session, folder: &Path) -> Result<()> {
    let catalog = folder.canonicalize().map(|folder| format!("sqlite:///{}/catalog.db", folder.display())).ok();
    let is_own = settings.catalog.properties.get("uri") == catalog.as_deref() && settings.name() == market::NAME;
    if !is_own || settings.deployment != crate::model::settings::Deployment::Branch {
        let folder = folder.display();
        return Err(Error::invalid(format!(
            "{folder}/forecourt.yaml, with any FORECOURT_* variables, is not the demo's own market; give the demo an empty folder"
        )));
    }
    Ok(())
}

/// Without a server, shows what the sync would write.
async fn preview(session: &Session, page: &mut Page) -> Result<serde_json::Value> {
    let mut documents = Vec::new();
    for sync in &session.settings.syncs {
        let wanted = mongo_sync::wanted(session, sync, "<new on every run>").await?;
        let plan = Plan::new(&wanted);
        page.heading(format!("mongo-sync (preview)  {}  {}", session.settings.name(), session.day)).gap();
        page.line(format!(
            "With MONGO_PPM_URI_DEV set, it would write {} like these to {}:",
            words::count(plan.tally().wanted(), "document"),
            sync.collection
        ));
        for (dealer, (key, verdict)) in
            plan.dealers.iter().filter_map(|dealer| Some((dealer, dealer.needing(Action::Insert).next()?))).take(2)
        {
            let document =
                serde_json::to_value(mongodb::bson::Document::try_from(wanted.document(&dealer.id, key, verdict))?)?;
            page.line(format!("  {document}"));
            documents.push(document);
        }
    }
    Ok(documents.into())
}

fn what_next(page: &mut Page, folder: &Path, market: &Market, first_day: crate::model::Day) {
    page.heading("What to try next")
        .line(format!(
            "  Open {}/report.html. Then edit {}/forecourt.yaml, or from that folder:",
            folder.display(),
            folder.display()
        ))
        .gap();
    for (command, purpose) in [
        (format!("explain --model {}", market.thin_model()), "why is this model red?"),
        ("explain --dealer 01007 --model RIDGE_TRAIL --code TOW".into(), "why this rule?"),
        ("dealer-rules --dry-run --set dealer-rules.oc_must_have_threshold=0.8".into(), "what would change?"),
        (format!("backtest --date {first_day}"), "were the rules right?"),
        ("mongo-sync --dry-run".into(), "what would the app get? (needs MongoDB)"),
        ("report".into(), "history and churn, as a page"),
        ("calibrate".into(), "which factor would past days pass?"),
        ("onboard".into(), "a first configuration for an OEM"),
        ("validate --offline".into(), "every problem with the file at once"),
    ] {
        page.line(format!("  forecourt {command:<69}# {purpose}"));
    }
}
