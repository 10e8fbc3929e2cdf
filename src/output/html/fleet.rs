//! The page that ranks several markets, and leads to each one's own.

use std::fmt::Display;

use serde::Serialize;

use super::{Dashboard, render};
use crate::error::Result;
use crate::model::Day;
use crate::model::settings::{Settings, Step};

/// How much a market needs someone, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Unreadable,
    Refused,
    Failed,
    Doubtful,
    Fine,
}

/// One reason to look at a market.
#[derive(Serialize)]
pub struct Concern {
    pub state: State,
    pub message: String,
}

/// One line of the page.
#[derive(Serialize)]
pub struct Market {
    pub market: String,
    pub partition: Option<Day>,
    pub state: State,
    /// The name of its own page, in the same folder.
    pub page: Option<String>,
    pub concerns: Vec<Concern>,
}

impl Concern {
    /// With a message for people.
    pub fn new(state: State, message: impl Display) -> Self {
        Self { state, message: message.to_string() }
    }
}

impl Market {
    /// Its state is that of its worst concern.
    pub fn new(market: String, partition: Option<Day>, page: Option<String>, mut concerns: Vec<Concern>) -> Self {
        concerns.sort_by_key(|concern| concern.state);
        Self { market, partition, state: concerns.first().map_or(State::Fine, |worst| worst.state), page, concerns }
    }
}

/// Whatever is not green on a market's own page. A step that it has, and that has left no trace, counts too.
pub fn concerns(dashboard: &Dashboard, settings: &Settings, partition: Day) -> Vec<Concern> {
    let mut concerns = Vec::new();
    let mut add = |state, message: String| concerns.push(Concern::new(state, message));
    for refusal in &dashboard.refusals {
        add(State::Refused, format!("{}: {}", refusal.step, refusal.message));
    }
    for (name, day) in dashboard.checks.iter().filter_map(|series| Some((series.name, series.days.last()?))) {
        let (short, models) = (day.counts.models_below_floor, day.counts.models_in_scope);
        if !day.passed {
            add(State::Failed, format!("{name}: {short} of {models} models fell short on {}", day.partition));
        } else if models == 0 {
            add(State::Doubtful, format!("{name}: no model was in scope on {}", day.partition));
        }
    }
    if let Some(rules) = dashboard.rules.last() {
        if rules.state() != State::Fine {
            add(rules.state(), format!("{:.0}% of the rules were dropped or flipped", rules.lost() * 100.0));
        }
        if let Some(since) = rules.record.as_ref().and_then(|record| record.audit.frozen_since) {
            add(State::Doubtful, format!("the inventory is frozen since {since}"));
        }
        if rules.record.as_ref().is_some_and(|record| record.audit.allowed) {
            add(State::Doubtful, format!("unusual inputs were allowed by hand on {}", rules.partition));
        }
    }
    let is_refused = |step: Step| dashboard.refusals.iter().any(|refusal| refusal.step == step);
    for step in dashboard.steps_behind(settings, partition).filter(|&step| !is_refused(step)) {
        add(State::Doubtful, format!("{step} has no record of {partition}"));
    }
    concerns
}

/// The whole page.
pub fn html(markets: &[Market]) -> Result<String> {
    render(include_str!("fleet.html"), serde_json::json!({"markets": markets}), Default::default())
}
