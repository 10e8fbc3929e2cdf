//! One HTML page with no scripts and no remote assets, which is all that Argo will show as an artifact.

pub mod fleet;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use minijinja::value::Serde;
use serde::{Deserialize, Serialize};

use fleet::State;

use crate::compute::coverage::history::{Counts, Record};
use crate::compute::coverage::{Comparison, Grade, Reason};
use crate::compute::dealer_rules::Verdicts;
use crate::compute::dealer_rules::changes::{Causes, Churn};
use crate::compute::sync_plan::journal::Ending;
use crate::compute::sync_plan::{Overview, Tally};
use crate::error::Result;
use crate::model::settings::{Settings, Step};
use crate::model::{Day, DayRecord, Directory, checks, words};
use crate::output::prose;

/// Everything that the page shows of one market.
#[derive(Serialize)]
pub struct Dashboard {
    pub checks: Vec<Series>,
    /// The day that `models` is of.
    pub models_partition: Option<Day>,
    /// The models in scope, furthest below their floor first.
    pub models: Vec<Standing>,
    pub rules: Vec<RulesDay>,
    pub syncs: Vec<LastSync>,
    /// Every sync that the journal has of these days, in order.
    pub journal: Vec<Ending>,
    /// The steps that stored nothing for the partition, and would not now either.
    pub refusals: Vec<Refusal>,
}

/// Why a step has not written the partition.
#[derive(Serialize)]
pub struct Refusal {
    pub step: Step,
    pub message: String,
}

/// One check, day by day.
#[derive(Serialize)]
pub struct Series {
    pub name: &'static str,
    pub title: &'static str,
    pub days: Vec<CheckDay>,
}

/// One check on one day.
#[derive(Serialize)]
pub struct CheckDay {
    pub partition: Day,
    pub passed: bool,
    pub blocking: bool,
    #[serde(flatten)]
    pub counts: Counts,
    pub calibration: String,
    /// The days before this one were graded by other floors, and do not compare.
    pub recalibrated: bool,
}

/// One model against its floor.
#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub grade: Grade,
    /// Whether it fell short only since the record before.
    pub new: bool,
}

/// One stored day's rules.
#[derive(Serialize)]
pub struct RulesDay {
    pub partition: Day,
    #[serde(flatten)]
    pub verdicts: Verdicts,
    /// Against the day before it in the report.
    pub churn: Option<Churn>,
    pub causes: Option<Causes>,
    /// Other writers and earlier releases leave none.
    pub record: Option<DayRecord>,
}

/// Stored as JSON in a property of the history table.
#[derive(Serialize, Deserialize)]
pub struct LastSync {
    pub name: String,
    pub collection: String,
    pub partition: Day,
    pub finished_at: DateTime<Utc>,
    pub sync_batch_id: String,
    #[serde(flatten)]
    pub tally: Tally,
}

impl LastSync {
    /// For a sync that has just finished.
    pub fn of(Overview { name, collection, tally, .. }: &Overview, partition: Day, batch_id: &str) -> Self {
        let (name, collection, sync_batch_id) = (name.clone(), collection.clone(), batch_id.to_owned());
        Self { name, collection, partition, finished_at: Utc::now(), sync_batch_id, tally: *tally }
    }

    /// The key of the property for the sync called `name`.
    pub fn property(name: &str) -> String {
        format!("forecourt.last-sync.{name}")
    }
}

impl Series {
    /// `records` are in order of day.
    fn of(check: &checks::Definition, records: &[Record]) -> Self {
        let mut days = Vec::<CheckDay>::new();
        for record in records.iter().filter(|record| record.name == check.name) {
            days.push(CheckDay {
                partition: record.day,
                passed: record.passed,
                blocking: record.blocking,
                counts: record.counts,
                calibration: record.calibration.clone(),
                recalibrated: days.last().is_some_and(|before| before.calibration != record.calibration),
            });
        }
        Self { name: check.name, title: check.title, days }
    }
}

impl Standing {
    /// The models in scope, furthest below their floor first.
    fn all(latest: &Record, previous: Option<&Record>) -> Vec<Self> {
        let comparison = previous.map(|previous| Comparison::of(previous.day, &previous.grades, &latest.grades));
        let new: BTreeSet<_> = comparison.into_iter().flat_map(|comparison| comparison.new).collect();
        let share = |grade: &Grade| grade.candidates as f64 / grade.floor as f64;
        let in_scope = latest.grades.iter().filter(|grade| grade.in_scope);
        let worst_first = in_scope.sorted_by(|a, b| share(a).total_cmp(&share(b)).then(b.floor.cmp(&a.floor)));
        worst_first.map(|grade| Self { new: new.contains(&grade.model_id), grade: grade.clone() }).collect()
    }
}

impl Dashboard {
    /// `records` and `rules` are in order of day.
    pub fn new(records: &[Record], rules: Vec<RulesDay>, syncs: Vec<LastSync>) -> Self {
        let mut floors = records.iter().rev().filter(|record| record.name == checks::FLOOR.name);
        let (latest, previous) = (floors.next(), floors.next());
        Self {
            checks: checks::ALL.iter().map(|check| Series::of(check, records)).collect(),
            models_partition: latest.map(|record| record.day),
            models: latest.map(|latest| Standing::all(latest, previous)).unwrap_or_default(),
            rules,
            syncs,
            journal: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// The market's steps that have left no trace of `partition`.
    pub fn steps_behind(&self, settings: &Settings, partition: Day) -> impl Iterator<Item = Step> {
        let synced = self.syncs.iter().filter(|sync| sync.partition >= partition).count();
        [
            (Step::CoverageCheck, self.models_partition == Some(partition)),
            (Step::DealerRules, self.rules.last().is_some_and(|rules| rules.partition == partition)),
            (Step::MongoSync, synced >= settings.components.syncs.len()),
        ]
        .into_iter()
        .filter_map(|(step, is_done)| (settings.components.has(step) && !is_done).then_some(step))
    }

    /// The whole page.
    pub fn html(&self, market: &str, partition: Day, warnings: &[String], directory: Directory) -> Result<String> {
        let first =
            self.checks.iter().flat_map(|series| &series.days).map(|day| day.partition).min().unwrap_or(partition);
        let context = serde_json::json!({
            "report": self,
            "market": market,
            "partition": partition,
            "calendar": first.iter_days().take_while(|&day| day <= partition).collect_vec(),
            "reasons": Reason::ALL.map(|reason| (reason, prose::coverage::meaning(reason))),
            "floor_check": checks::FLOOR.name,
            "warnings": warnings,
            "rules_lost": self.rules.last().map(RulesDay::lost),
            "rules_state": self.rules.last().map(RulesDay::state),
        });
        render(include_str!("report.html"), context, directory)
    }
}

impl RulesDay {
    /// The share of the day before's rules that were dropped or flipped.
    fn lost(&self) -> f64 {
        let Churn { added, flipped, dropped, .. } = self.churn.unwrap_or_default();
        (dropped + flipped) as f64 / (self.verdicts.total() + dropped - added).max(1) as f64
    }

    /// Real nights drop up to a quarter of the rules.
    fn state(&self) -> State {
        match self.lost() {
            lost if lost > 0.5 => State::Failed,
            lost if lost > 0.3 => State::Doubtful,
            _ => State::Fine,
        }
    }
}

fn render(template: &str, mut context: serde_json::Value, directory: Directory) -> Result<String> {
    let mut jinja = minijinja::Environment::new();
    jinja.add_filter("number", words::number as fn(u64) -> String);
    jinja.add_filter("shell", words::shell as fn(String) -> String);
    jinja.add_filter("figure", prose::audit::figure as fn(f64) -> String);
    jinja.add_filter("named", move |id: String| directory.name(&id).to_owned());
    context["written_at"] = Utc::now().format("%Y-%m-%d %H:%M UTC").to_string().into();
    context["style"] = include_str!("report.css").into();
    // The name's ending turns on escaping.
    Ok(jinja.render_named_str("page.html", template, Serde(context))?)
}
