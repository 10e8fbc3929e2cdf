//! A day's candidates, scored on later arrivals.

use serde::Serialize;

use crate::compute::dealer_rules::sufficiency::{Band, Matches, Outcome, Sufficiency};
use crate::error::Result;
use crate::model::Day;
use crate::model::words::{count, number, percent};
use crate::output::Report;
use crate::output::terminal::{Page, row};
use crate::steps::{Session, coverage_check};

/// The matches, and the days that they were counted on.
#[derive(Serialize)]
pub struct Answer {
    until: Day,
    days_read: usize,
    #[serde(flatten)]
    outcome: Outcome,
}

/// Every build is read by the catalog of the session's day.
pub async fn answer(session: &Session, later: &[Day]) -> Result<Answer> {
    let inputs = session.lake.read(Sufficiency::selects(), session.day).await?;
    let mut sufficiency = Sufficiency::read(inputs, &session.warnings)?;
    let population = coverage_check::survey(session, true, true).await?.population;
    for &day in later {
        sufficiency.observe(session.lake.rows(Sufficiency::later_select(), day).await?)?;
    }
    Ok(Answer { until: later[later.len() - 1], days_read: later.len(), outcome: sufficiency.outcome(&population) })
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let Outcome { overall, bands, by_factor, .. } = &self.outcome;
        let (arrivals, models) = (count(overall.arrivals, "vehicle"), count(overall.models, "model"));
        page.line(format!(
            "{arrivals} of {models} arrived in the {} up to {}.",
            count(self.days_read, "day"),
            self.until
        ));
        table(page.heading("Arrivals whose option codes a candidate had"), "candidates a value", bands);
        table(page.heading("The same for the models that pass a factor"), "factor", by_factor);
        page.gap().line("  A value is one of the model's widest choice axis. --json has each model.");
    }
}

fn table(page: &mut Page, heading: &str, bands: &[Band]) {
    let rows = bands.iter().map(|Band { from, below, matches }| {
        let Matches { models, arrivals, exact, within_one, within_two } = *matches;
        let share = |matched: u64| percent(matched as f64, arrivals as f64);
        let label = below.map_or(format!("{from} or more"), |below| format!("{from} to under {below}"));
        row![label, number(models), number(arrivals), share(exact), share(within_one), share(within_two)]
    });
    page.table(&[heading, ">models", ">arrivals", ">exactly", ">within 1 code", ">within 2"], rows);
}
