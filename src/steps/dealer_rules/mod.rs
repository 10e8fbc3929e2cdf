//! `dealer-rules`: infer the day's rules, and replace its rows of the rules table.

mod pass;
mod report;

use std::sync::Arc;

use chrono::Days;
use futures::future::join;

pub use report::Report;

use super::audit::{Inputs, Past};
use super::{Mode, Session};
use crate::compute::audit::{Audit, Judge, Move};
use crate::compute::dealer_rules::table::RulesTable;
use crate::compute::dealer_rules::{Attribute, Inference, Stored, Verdicts, Vocabulary};
use crate::error::Result;
use crate::model::settings::Step;
use crate::model::{self, Asset, Day, Outcome, Rows, Verdict, Writes, parse_day};
use crate::output::prose;
use crate::tables::{Provenance, Staged};
use pass::Pass;
use report::WhatIf;

/// The step's flags.
#[derive(clap::Args, Clone, Default)]
pub struct Options {
    #[command(flatten)]
    pub mode: Mode,
    /// Show what would be added, flipped and dropped against this day's stored rules [default: the partition's own]
    #[arg(long, requires = "dry_run", value_name = "YYYY-MM-DD", value_parser = parse_day)]
    pub against: Option<Day>,
    /// Keep the option-code rules in the plan, for a sync that is planned before they are stored.
    #[arg(skip)]
    pub hand_over: bool,
}

/// One day's option-code rules, with the names that their numbers stand for.
#[derive(Default)]
pub struct OptionRules {
    pub rules: Stored,
    pub names: Arc<Vocabulary>,
}

/// The day's rules, as files that are yet to be written.
pub struct Plan {
    pub report: Report,
    /// See [`Options::hand_over`].
    pub handed_over: Option<OptionRules>,
    /// A dry run has none.
    staged: Option<Staged>,
    provenance: Provenance,
}

/// Infers and encodes the rules in one pass, and then audits their inputs and their flips.
pub async fn plan(session: &Session, options: &Options) -> Result<Plan> {
    let (day, Mode { dry_run, allow_unusual_inputs }) = (session.day, options.mode);
    let settings = session.settings.components.rules()?;
    // Every table is looked up, and every fetch started, before any row is decoded.
    let (inputs, past) = join(inputs(session), Past::of(session, &Asset::RULES)).await;
    let (inputs, past) = (inputs?, past?);
    let provenance = Provenance::new(session.settings.deployment, settings, session.lake.snapshots())?;
    let flips_since = day_to_count_flips_from(&past, &provenance, day);
    let earlier = match flips_since {
        Some(earlier) => Some(stored_rows(&session.aside(earlier)).await?),
        None => None,
    };

    let inference = infer_from(session, inputs).await?;
    let table = RulesTable::of(&inference);
    let target = if dry_run { None } else { Some(session.lake.target(&Asset::RULES, table.schema.clone()).await?) };
    let against = dry_run.then(|| options.against.unwrap_or(day));
    let mut pass = Pass::new(&inference, options.hand_over);
    if let Some(earlier) = earlier {
        pass.count_flips_from(Stored::read(earlier, &inference.vocabulary, Attribute::is_option)?);
    }
    if let Some(against) = against {
        pass.compare_with(to_compare_with(session, against, &inference.vocabulary).await?);
    }
    session.progress.set_message("classifying");
    let staged = tracing::info_span!("compute").in_scope(|| match target {
        Some(target) => target.stage(day, pass.batches(&table)).map(Some),
        None => pass.run().map(|()| None),
    })?;
    let totals = pass.finish();

    let profile = inference.profile(&totals.summary);
    let names = inference.vocabulary.clone();
    // The audit may read other days, and a pod has room for only one.
    drop(inference);
    let inputs =
        Inputs { asset: Asset::INVENTORY, profile: async |other: &Session| pass::profile(&infer(other).await?) };
    let (baseline, mut moves) = past.judge(session, &profile, inputs).await?;
    if let Some(earlier) = flips_since {
        moves.extend(too_many_flips(session, earlier, totals.had, totals.flipped));
    }
    let frozen_since = past.frozen_since(&profile);
    let audit = Audit { frozen_since, ..Audit::new(profile, baseline, moves, allow_unusual_inputs) };
    session.warn(prose::audit::warnings(&audit));

    let churn = totals.changes.churn;
    let causes = |day| churn.causes(past.record(day).is_some_and(|stored| !provenance.has_settings_of(stored)));
    let report = Report {
        dry_run,
        snapshot_id: None,
        summary: totals.summary,
        changes: against.map(|against| WhatIf { against, causes: causes(against), changes: totals.changes }),
        audit,
        day,
        table: session.settings.table(&Asset::RULES).identifier,
    };
    let handed_over = options.hand_over.then(|| OptionRules { rules: totals.option_rules.into(), names });
    Ok(Plan { report, handed_over, staged, provenance })
}

/// Reads the session's day, ready to classify it.
pub async fn infer(session: &Session) -> Result<Inference> {
    infer_from(session, inputs(session).await?).await
}

async fn inputs(session: &Session) -> Result<model::Inputs> {
    let settings = session.settings.components.rules()?;
    Step::DealerRules.check_started(settings.start_date, session.day)?;
    session.lake.read(Inference::selects(settings), session.day).await
}

async fn infer_from(session: &Session, inputs: model::Inputs) -> Result<Inference> {
    let settings = session.settings.components.rules()?;
    let mut inference = Inference::read(settings, inputs, &session.warnings)?;
    let [first, last] = [settings.lookback_days - 1, 1].map(|back| session.day - Days::new(back.into()));
    for days in session.lake.spans(&Asset::INVENTORY, first..=last) {
        // What was amiss with those days has been said on their own nights.
        inference.look_back(session.lake.aside().rows_of_days(Inference::lookback_select(), days).await?)?;
    }
    Ok(inference)
}

/// Those of the rules that are stored for the session's day that `keep` is true for. There may be none.
pub async fn stored(session: &Session, names: &Vocabulary, keep: fn(Attribute) -> bool) -> Result<Stored> {
    Stored::read(stored_rows(session).await?, names, keep)
}

async fn stored_rows(session: &Session) -> Result<Rows> {
    session.lake.rows(Stored::select().required(false), session.day).await
}

async fn to_compare_with(session: &Session, day: Day, names: &Vocabulary) -> Result<Stored> {
    if session.lake.find(&Asset::RULES).await?.is_none() {
        let table = session.settings.table(&Asset::RULES).identifier;
        session.warnings.add(format!("{table} does not exist yet, so every rule is new"));
        return Ok(Stored::default());
    }
    stored(&Session { day, ..session.clone() }, names, |_| true).await
}

/// Flips say something of the inputs only under the same settings. Nor are they worth counting in a rerun on the very
/// snapshots that were accepted.
fn day_to_count_flips_from(past: &Past, tonight: &Provenance, day: Day) -> Option<Day> {
    let is_repeat = past.record(day).is_some_and(|own| tonight.has_settings_of(own) && tonight.has_snapshots_of(own));
    past.baseline().filter(|&other| !is_repeat && past.record(other).is_some_and(|it| tonight.has_settings_of(it)))
}

fn too_many_flips(session: &Session, earlier: Day, had: Verdicts, flipped: Verdicts) -> impl Iterator<Item = Move> {
    let (limits, days) = (session.settings.audit, [earlier, session.day]);
    Verdict::BOTH.into_iter().filter_map(move |from| Judge::flips(&limits, days, from, had[from], flipped[from]))
}

impl super::Plan for Plan {
    type Report = Report;

    fn is_refused(&self) -> bool {
        self.report.audit.refused
    }

    fn preview(self) -> Outcome<Report> {
        Outcome { failure: prose::audit::refusal(&self.report.audit), report: self.report }
    }

    async fn apply(self, session: &Session, writes: &Writes) -> Result<Outcome<Report>> {
        let Self { mut report, staged, provenance, .. } = self;
        if let Some(staged) = staged {
            let properties = provenance.properties(session.day, report.audit.stored())?;
            report.snapshot_id = Some(staged.commit(properties, writes).await?.to_string());
        }
        Ok(Outcome::success(report))
    }
}
