//! A day's option-code rules, scored on later arrivals.

use serde::Serialize;

use crate::compute::dealer_rules::Inference;
use crate::compute::dealer_rules::backtest::{self, Backtest};
use crate::error::Result;
use crate::model::{Day, words};
use crate::output::Report;
use crate::output::terminal::{self, Page};
use crate::steps::{Session, dealer_rules};

/// The scores, and the days that they were taken on.
#[derive(Serialize)]
pub struct Answer {
    until: Day,
    days_read: usize,
    #[serde(flatten)]
    scores: backtest::Outcome,
}

/// Infers the session's day, and scores it on the days after.
pub async fn answer(session: &Session, later: &[Day]) -> Result<Answer> {
    let inference = dealer_rules::infer(session).await?;
    let scores = score(session, &inference, later).await?;
    Ok(Answer { until: later[later.len() - 1], days_read: later.len(), scores })
}

/// Scores a day that has been inferred already.
pub async fn score(session: &Session, inference: &Inference, later: &[Day]) -> Result<backtest::Outcome> {
    let mut backtest = Backtest::new(inference);
    for &day in later {
        backtest.observe(session.lake.read(Backtest::selects(), day).await?, &session.warnings)?;
    }
    backtest.outcome()
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let (vehicles, days) = (words::count(self.scores.vehicles, "vehicle"), words::count(self.days_read, "day"));
        page.line(format!("Dealers took in {vehicles} in the {days} up to {}.", self.until));
        terminal::rules::backtest(page, &self.scores);
    }
}
