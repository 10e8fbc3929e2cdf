//! Several values of one setting, scored side by side.

use serde::Serialize;

use super::rules;
use crate::compute::dealer_rules::Fingerprints;
use crate::compute::dealer_rules::backtest::Score;
use crate::error::{Error, Result};
use crate::model::Day;
use crate::model::words::{number, percent};
use crate::output::Report;
use crate::output::terminal::{Page, row};
use crate::steps::{Session, dealer_rules};

/// A row for each value.
#[derive(Serialize)]
pub struct Answer {
    setting: String,
    until: Day,
    days_read: usize,
    values: Vec<Trial>,
}

#[derive(Serialize)]
struct Trial {
    value: String,
    vehicles: u64,
    covered: u64,
    must_have: Score,
    must_not_have: Score,
    /// Summed over the later nights: the option-code rules that came, went or flipped, of those on either side.
    changed: usize,
    cells: usize,
}

/// `flag` is `SETTING=VALUE,...`. Every later day is inferred under every value, for the churn.
pub async fn answer(flag: &str, later: &[Day], with: impl Fn(&str) -> Result<Session>) -> Result<Answer> {
    let (setting, values) = flag
        .split_once('=')
        .ok_or_else(|| Error::invalid("--compare takes SETTING=VALUE,..., such as lookback_days=1,7,28"))?;
    let setting = setting.trim().trim_start_matches("dealer-rules.");
    let open = |value| Ok((value, with(&format!("dealer-rules.{setting}={value}"))?));
    let sessions = values.split(',').map(str::trim).map(open).collect::<Result<Vec<_>>>()?;
    let mut values = Vec::new();
    for (value, session) in sessions {
        let (scores, mut before) = {
            let inference = dealer_rules::infer(&session).await?;
            (rules::score(&session, &inference, later).await?, Fingerprints::of(&inference)?)
        };
        let (mut changed, mut cells) = (0, 0);
        for &day in later {
            let after = Fingerprints::of(&dealer_rules::infer(&session.aside(day)).await?)?;
            let night = before.changed(&after);
            (changed, cells, before) = (changed + night.0, cells + night.1, after);
        }
        let (must_have, must_not_have) = (scores.must_have.overall, scores.must_not_have.overall);
        let (value, vehicles, covered) = (value.to_owned(), scores.vehicles, scores.covered);
        values.push(Trial { value, vehicles, covered, must_have, must_not_have, changed, cells });
    }
    Ok(Answer { setting: setting.into(), until: later[later.len() - 1], days_read: later.len(), values })
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let hits = |score: Score| percent(score.hits as f64, score.trials as f64);
        let rows = self.values.iter().map(|it| {
            let (covered, churn) =
                (percent(it.covered as f64, it.vehicles as f64), percent(it.changed as f64, it.cells as f64));
            row![it.value, number(it.vehicles), covered, hits(it.must_have), hits(it.must_not_have), churn]
        });
        let headings =
            [&*self.setting, ">arrivals", ">covered", ">must-have hits", ">must-not-have hits", ">churn a night"];
        page.line(format!("Scored on the arrivals up to {}.", self.until)).gap().table(&headings, rows);
    }
}
