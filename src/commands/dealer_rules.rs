//! `forecourt dealer-rules`.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use serde_json::json;

use super::outcome::{merged, title};
use super::{Outcome, Session};
use crate::compute::dealer_rules::changes::Changes;
use crate::compute::dealer_rules::{Inference, RulesTable, Stored, Summary, Vocabulary};
use crate::error::Result;
use crate::model::settings::Step;
use crate::model::{Asset, Day, parse_day, words};
use crate::output::terminal;

#[derive(clap::Args, Clone, Default)]
pub struct Args {
    /// Write nothing, and show what would be added, flipped and dropped; try it with --set
    #[arg(long)]
    pub dry_run: bool,
    /// Compare with this day's stored rules [default: the partition's own]
    #[arg(long, requires = "dry_run", value_name = "YYYY-MM-DD", value_parser = parse_day)]
    pub against: Option<Day>,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    let inference = infer(session).await?;
    let (summary, snapshot_id, changes) = if args.dry_run {
        let against = args.against.unwrap_or(session.day);
        let stored = stored(session, against, &inference.vocabulary).await?;
        let (changes, summary) = tracing::info_span!("compute").in_scope(|| Changes::of(&inference, &stored))?;
        (summary, None, Some((changes, against)))
    } else {
        let (summary, snapshot_id) = store(session, &inference).await?;
        session.metrics().rules(&summary);
        (summary, Some(snapshot_id.to_string()), None)
    };

    let (rules, table) = (words::count(summary.rules, "rule"), session.settings.table(&Asset::RULES).identifier);
    let headline = if args.dry_run { format!("{rules}, not written") } else { format!("{rules} written to {table}") };
    let what_if = changes
        .as_ref()
        .map(|(changes, against)| json!({"changes": merged([json!({"against": against}), json!(changes)])}));
    let result = merged([
        json!({"dry_run": args.dry_run, "snapshot_id": snapshot_id}),
        json!(summary),
        what_if.unwrap_or_default(),
    ]);
    let outcome = Outcome::of(session, &title(Step::DealerRules, args.dry_run), result, |page| {
        terminal::rules::summary(page.line(&headline), &summary);
        changes.inspect(|(changes, against)| terminal::rules::changes(page, changes, *against));
    })?;
    Ok(outcome.summarised(headline))
}

pub async fn infer(session: &Session) -> Result<Inference> {
    let settings = session.settings.rules()?;
    Step::DealerRules.check_started(settings.start_date, session.day)?;
    let inputs = session.lake.read(Inference::selects(settings), session.day).await?;
    Inference::read(settings, inputs, Arc::default(), &session.warnings)
}

/// Before the first run there is no table, and so no rules.
pub async fn stored(session: &Session, day: Day, vocabulary: &Vocabulary) -> Result<Stored> {
    if session.lake.find(&Asset::RULES).await?.is_none() {
        session.warnings.add(format!(
            "{} does not exist yet, so every rule is new",
            session.settings.table(&Asset::RULES).identifier
        ));
        return Ok(Stored::default());
    }
    Stored::read(session.lake.rows(Stored::select().required(false), day).await?, vocabulary, |_| true)
}

async fn store(session: &Session, inference: &Inference) -> Result<(Summary, i64)> {
    let table = RulesTable::of(inference);
    let target = session.lake.target(&Asset::RULES, table.schema.clone()).await?;
    session.progress.set_message("classifying");
    let total = Mutex::new(Summary::default());
    let batches = inference.bases().par_bridge().map(|base| {
        let (rules, summary) = inference.rules(base)?;
        *total.lock().unwrap_or_else(PoisonError::into_inner) += summary;
        table.batch(base, &rules)
    });
    let snapshot_id = target.replace(session.day, batches).await?;
    Ok((total.into_inner().unwrap_or_else(PoisonError::into_inner), snapshot_id))
}
