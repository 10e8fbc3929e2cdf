//! The result of `dealer-rules`.

use serde::Serialize;

use crate::compute::audit::Audit;
use crate::compute::dealer_rules::Summary;
use crate::compute::dealer_rules::changes::{Causes, Changes};
use crate::model::settings::Step;
use crate::model::{Asset, Day, words};
use crate::output::dagster::Event;
use crate::output::metrics::Metrics;
use crate::output::terminal::{self, Page};

/// What was inferred, and whether it was stored.
#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    /// Set once the rules have been committed.
    pub snapshot_id: Option<String>,
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<WhatIf>,
    pub audit: Audit,
    #[serde(skip)]
    pub day: Day,
    #[serde(skip)]
    pub table: String,
}

/// What a dry run's rules would do to those of a stored day.
#[derive(Serialize)]
pub struct WhatIf {
    pub against: Day,
    #[serde(flatten)]
    pub changes: Changes,
    pub causes: Causes,
}

impl crate::output::Report for Report {
    fn render(&self, page: &mut Page) {
        terminal::rules::summary(page.line(self.summary()), &self.summary);
        if let Some(WhatIf { against, changes, causes }) = &self.changes {
            terminal::rules::changes(page, changes, causes, *against);
        }
        terminal::audit(page, &self.audit);
    }

    fn summary(&self) -> String {
        let rules = words::count(self.summary.rules, "rule");
        match self.snapshot_id {
            Some(_) => format!("{rules} written to {}", self.table),
            None => format!("{rules}, not written"),
        }
    }

    fn record(&self, metrics: &Metrics) {
        metrics.audit(Step::DealerRules, None, &self.audit);
        metrics.frozen(self.audit.frozen_since, self.day);
        if self.snapshot_id.is_some() {
            metrics.rules(&self.summary);
        }
    }

    fn events(&self) -> Vec<Event> {
        self.snapshot_id.iter().map(|_| Event::materialisation(Asset::RULES, self)).collect()
    }
}
