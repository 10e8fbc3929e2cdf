//! One HTML page with no scripts and no remote assets, which is all that Argo will show as an artifact.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use minijinja::value::Serde;
use serde::{Deserialize, Serialize};

use crate::compute::coverage::history::{Counts, Record};
use crate::compute::coverage::{Grade, Reason};
use crate::compute::dealer_rules::Verdicts;
use crate::compute::dealer_rules::changes::Churn;
use crate::compute::sync_plan::Tally;
use crate::error::Result;
use crate::model::settings::CheckName;
use crate::model::{Day, words};

#[derive(Serialize)]
pub struct Report {
    pub checks: Vec<Series>,
    /// The day that `models` is of.
    pub models_partition: Option<Day>,
    /// The models in scope, furthest below their floor first.
    pub models: Vec<Standing>,
    pub rules: Vec<RulesDay>,
    pub syncs: Vec<LastSync>,
}

#[derive(Serialize)]
pub struct Series {
    pub name: CheckName,
    pub days: Vec<CheckDay>,
}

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

#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub grade: Grade,
    /// Whether it fell short only since the record before.
    pub new: bool,
}

#[derive(Serialize)]
pub struct RulesDay {
    pub partition: Day,
    #[serde(flatten)]
    pub verdicts: Verdicts,
    /// Against the day before it in the report.
    pub churn: Option<Churn>,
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
    pub fn property(name: &str) -> String {
        format!("forecourt.last-sync.{name}")
    }
}

impl Report {
    /// `records` and `rules` are in order of day.
    pub fn new(records: &[Record], rules: Vec<RulesDay>, syncs: Vec<LastSync>) -> Self {
        let of = |name| records.iter().filter(|record| record.name == name).collect_vec();
        let series = |name| {
            let records = of(name);
            let day = |(index, record): (usize, &&Record)| CheckDay {
                partition: record.day,
                passed: record.passed,
                blocking: record.blocking,
                counts: record.counts,
                calibration: record.calibration.clone(),
                recalibrated: index > 0 && records[index - 1].calibration != record.calibration,
            };
            Series { name, days: records.iter().enumerate().map(day).collect() }
        };

        let mut newest_first = of(CheckName::ModelsMeetCandidateFloor).into_iter().rev();
        let latest = newest_first.next();
        let grades = latest.map_or(&[][..], |record| &record.grades);
        let new: BTreeSet<_> =
            newest_first.next().into_iter().flat_map(|previous| previous.compare(grades).new).collect();
        let share = |grade: &Grade| grade.candidates as f64 / grade.floor as f64;
        let models = grades
            .iter()
            .filter(|grade| grade.in_scope)
            .sorted_by(|a, b| share(a).total_cmp(&share(b)).then(b.floor.cmp(&a.floor)));
        Self {
            checks: CheckName::BOTH.map(series).into(),
            models_partition: latest.map(|record| record.day),
            models: models.map(|grade| Standing { new: new.contains(&grade.model_id), grade: grade.clone() }).collect(),
            rules,
            syncs,
        }
    }

    pub fn html(&self, market: &str, partition: Day, warnings: &[String]) -> Result<String> {
        let mut jinja = minijinja::Environment::new();
        jinja.add_filter("number", words::number as fn(u64) -> String);
        jinja.add_filter("shell", words::shell as fn(String) -> String);
        // The name's ending turns on escaping.
        jinja.add_template("report.html", include_str!("report.html"))?;
        let first =
            self.checks.iter().flat_map(|series| &series.days).map(|day| day.partition).min().unwrap_or(partition);
        let context = serde_json::json!({
            "report": self,
            "market": market,
            "partition": partition,
            "calendar": first.iter_days().take_while(|&day| day <= partition).collect_vec(),
            "reasons": Reason::ALL.map(|reason| (reason, reason.meaning())),
            "warnings": warnings,
            "written_at": Utc::now().format("%Y-%m-%d %H:%M UTC").to_string(),
            "style": include_str!("report.css"),
        });
        Ok(jinja.get_template("report.html")?.render(Serde(context))?)
    }
}
