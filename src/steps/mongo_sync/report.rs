//! The result of `mongo-sync`.

use serde::Serialize;

use crate::compute::audit::Audit;
use crate::compute::sync_plan::{Guard, Overview, Plan, Tally};
use crate::error::{Error, Kind};
use crate::model::Asset;
use crate::model::settings::Step;
use crate::output::dagster::Event;
use crate::output::metrics::Metrics;
use crate::output::prose;
use crate::output::terminal::{self, Page};

/// What the syncs did, or would do.
#[derive(Serialize)]
pub struct Report {
    dry_run: bool,
    sync_batch_id: String,
    #[serde(flatten)]
    total: Tally,
    pub syncs: Vec<SyncReport>,
    #[serde(skip)]
    from_stored_rules: bool,
}

/// One sync component's part.
#[derive(Serialize)]
pub struct SyncReport {
    #[serde(flatten)]
    pub overview: Overview,
    pub refusals: Vec<Refusal>,
    pub audit: Audit,
    #[serde(skip)]
    applied: bool,
}

/// A guard's objection, or the audit's.
#[derive(Serialize)]
pub struct Refusal {
    guard: &'static str,
    pub message: String,
    #[serde(skip)]
    kind: Kind,
}

impl SyncReport {
    /// `guards` are those that refuse the plan.
    pub(super) fn new(plan: &Plan, guards: &[Guard], audit: Audit, applied: bool) -> Self {
        let by_guard = |guard: &Guard| {
            let message = prose::sync::refusal(guard, &plan.wanted.settings);
            Refusal { guard: guard.into(), message, kind: Kind::Refused }
        };
        let by_audit = |error: Error| Refusal { guard: "unusual_inputs", kind: error.kind, message: error.message };
        let mut refusals = Vec::new();
        // Carrying a plan out changes it, and the guards have had their say.
        if !applied {
            refusals.extend(guards.iter().map(by_guard).chain(prose::audit::refusal(&audit).map(by_audit)));
        }
        Self { overview: plan.overview(), refusals, audit, applied }
    }
}

impl Report {
    /// Adds the syncs up.
    pub(super) fn new(dry_run: bool, from_stored_rules: bool, batch_id: &str, syncs: Vec<SyncReport>) -> Self {
        let total = syncs.iter().map(|sync| sync.overview.tally).sum();
        Self { dry_run, sync_batch_id: batch_id.to_owned(), total, syncs, from_stored_rules }
    }

    /// Every refusal, as one error.
    pub(super) fn failure(&self) -> Option<Error> {
        let refusals = self.syncs.iter().flat_map(|sync| {
            let place = format!("refused to sync {}", sync.overview.collection);
            sync.refusals.iter().map(move |refusal| Error::new(refusal.kind, &refusal.message).at(&place))
        });
        Error::all(refusals).err()
    }
}

impl crate::output::Report for Report {
    fn render(&self, page: &mut Page) {
        for sync in &self.syncs {
            terminal::sync::overview(page.gap(), &sync.overview, sync.applied, !sync.refusals.is_empty());
            terminal::audit(page, &sync.audit);
        }
        if self.syncs.iter().any(|sync| sync.applied) {
            page.facts(&[("sync_batch_id  ", Some(self.sync_batch_id.clone()))]);
        }
        if self.dry_run && self.from_stored_rules {
            page.gap().line("This is planned from the stored rules. To preview other thresholds, use `run --dry-run`.");
        }
    }

    fn summary(&self) -> String {
        prose::sync::tally(&self.total)
    }

    fn record(&self, metrics: &Metrics) {
        for sync in &self.syncs {
            metrics.audit(Step::MongoSync, Some(&sync.overview.collection), &sync.audit);
        }
    }

    fn events(&self) -> Vec<Event> {
        let event = |Overview { name, tally, .. }: &Overview| {
            Event::materialisation(Asset::Own(format!("acceptance/{name}").into()), tally)
        };
        self.syncs.iter().filter(|sync| sync.applied).map(|sync| event(&sync.overview)).collect()
    }
}
