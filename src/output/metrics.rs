//! The metrics of a run. All are gauges: a nightly job reports a state, and exits.

use std::time::Duration;

use opentelemetry::KeyValue;

use crate::compute::audit::Audit;
use crate::compute::coverage::{Check, Reason};
use crate::compute::dealer_rules::Summary;
use crate::compute::sync_plan::Overview;
use crate::model::settings::{Settings, Step};
use crate::model::{Day, Verdict};

/// Holds the attributes that every metric has. They are unknown when the configuration did not load.
#[derive(Clone, Default)]
pub struct Metrics(Vec<KeyValue>);

impl Metrics {
    /// For one market and deployment.
    pub fn of(settings: &Settings) -> Self {
        Self(vec![
            KeyValue::new("market", settings.name()),
            KeyValue::new("deployment", settings.deployment.to_string()),
        ])
    }

    /// Each sync has a pod of its own, and without `sync_name` one's success would hide another's refusal.
    pub fn step(&self, step: Step, sync_name: Option<&str>, duration: Duration, exit_code: u8) {
        let mut labels: Vec<(_, &dyn ToString)> = vec![("step", &step)];
        labels.extend(sync_name.as_ref().map(|name| ("name", name as &dyn ToString)));
        self.record("forecourt.step.duration", "s", duration.as_secs_f64(), &labels);
        self.record("forecourt.step.exit_code", "", exit_code.into(), &labels);
    }

    /// Reasons that do not occur are sent as zero, or they would keep their last value.
    pub fn check(&self, Check { definition, passed, metadata, .. }: &Check) {
        let name = &definition.name;
        self.record("forecourt.check.passed", "", (*passed).into(), &[("check", name)]);
        self.record("forecourt.check.models_in_scope", "", metadata.models_in_scope as f64, &[("check", name)]);
        for reason in Reason::ALL {
            let models = metadata.shortfall_reasons.get(&reason).copied().unwrap_or(0);
            self.record("forecourt.check.shortfalls", "", models as f64, &[("check", name), ("reason", &reason)]);
        }
    }

    /// A sync gives its `collection`, since each has an audit of its own.
    pub fn audit(&self, step: Step, collection: Option<&String>, audit: &Audit) {
        let mut labels: Vec<(_, &dyn ToString)> = vec![("step", &step)];
        labels.extend(collection.map(|collection| ("collection", collection as &dyn ToString)));
        self.record("forecourt.audit.refused", "", audit.refused.into(), &labels);
        for (figure, value) in audit.profile.figures() {
            self.record("forecourt.audit.figure", "", value, &[&labels[..], &[("figure", &figure)]].concat());
        }
    }

    /// For how many days the inventory has not changed.
    pub fn frozen(&self, since: Option<Day>, day: Day) {
        self.record("forecourt.audit.frozen_days", "", since.map_or(0, |since| (day - since).num_days()) as f64, &[]);
    }

    /// The rules that were written.
    pub fn rules(&self, summary: &Summary) {
        for (path, verdicts, no_signal) in summary.paths() {
            for verdict in Verdict::BOTH {
                self.record("forecourt.rules", "", verdicts[verdict] as f64, &[("path", &path), ("rule", &verdict)]);
            }
            if let Some(cells) = no_signal {
                self.record("forecourt.rules.no_signal", "", cells as f64, &[("path", &path)]);
            }
        }
    }

    /// A sync that finished.
    pub fn sync(&self, Overview { collection, tally, .. }: &Overview) {
        for (outcome, documents) in tally.outcomes() {
            self.record(
                "forecourt.sync.documents",
                "",
                documents as f64,
                &[("collection", collection), ("outcome", &outcome)],
            );
        }
        self.record(
            "forecourt.sync.last_success",
            "s",
            chrono::Utc::now().timestamp() as f64,
            &[("collection", collection)],
        );
    }

    fn record(&self, name: &'static str, unit: &'static str, value: f64, labels: &[(&'static str, &dyn ToString)]) {
        let labels = labels.iter().map(|(key, value)| KeyValue::new(*key, value.to_string()));
        let attributes: Vec<_> = self.0.iter().cloned().chain(labels).collect();
        opentelemetry::global::meter("forecourt").f64_gauge(name).with_unit(unit).build().record(value, &attributes);
    }
}
