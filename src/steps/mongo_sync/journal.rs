//! Writes to the journal, and reads it back. A sync ends as it would have without it.

use std::ops::RangeInclusive;

use chrono::Utc;

use crate::compute::sync_plan::Plan;
use crate::compute::sync_plan::journal::{self, Ending, Outcome};
use crate::error::{Error, Kind, Result};
use crate::model::settings::SyncSettings;
use crate::model::{self, Asset, Day, Rows, Writes};
use crate::steps::Session;

/// A sync whose plan was carried out, or else was begun and ended in `failure`.
pub async fn note_applied(session: &Session, plan: &Plan, failure: Option<&Error>) {
    let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Applied };
    add(session, with_plan(ending(session, &plan.wanted.settings, outcome, failure), plan), Some(plan)).await;
}

/// A sync that had a plan, and did not begin it.
pub async fn note_refused(session: &Session, plan: &Plan, reason: Option<&Error>) {
    add(session, with_plan(ending(session, &plan.wanted.settings, Outcome::Refused, reason), plan), None).await;
}

/// A sync that could not be planned. Bad usage, settings or data write nothing, not even this.
pub async fn note_unplanned(session: &Session, sync: &SyncSettings, error: &Error) {
    if error.kind != Kind::Invalid {
        add(session, ending(session, sync, Outcome::Failed, Some(error)), None).await;
    }
}

/// What `each` makes of every day in `days` that the journal has, in order. One that cannot be read only warns.
pub async fn read<T>(session: &Session, days: RangeInclusive<Day>, each: impl Fn(Rows) -> Result<Vec<T>>) -> Vec<T> {
    let read = async {
        let mut found = Vec::new();
        for &day in session.lake.trusted_days(&Asset::JOURNAL).await?.range(days) {
            found.extend(each(session.lake.aside().rows(journal::select(), day).await?)?);
        }
        Ok(found)
    };
    let warn = |error: &Error| session.warnings.add(format!("cannot read the journal: {error}"));
    read.await.inspect_err(warn).unwrap_or_default()
}

fn ending(session: &Session, sync: &SyncSettings, outcome: Outcome, reason: Option<&Error>) -> Ending {
    Ending {
        partition: session.day,
        finished_at: Utc::now(),
        sync_batch_id: None,
        name: sync.name.clone(),
        collection: sync.collection.clone(),
        outcome,
        reason: reason.map(ToString::to_string),
        tally: None,
    }
}

fn with_plan(ending: Ending, plan: &Plan) -> Ending {
    Ending { sync_batch_id: Some(plan.wanted.shape.batch_id.clone()), tally: Some(plan.tally()), ..ending }
}

/// In a scope of its own: a line in the journal is no write that a refusal's exit code has to answer for.
async fn add(session: &Session, ending: Ending, plan: Option<&Plan>) {
    if !session.settings.journal {
        return;
    }
    let written = Writes::scope(async |writes| {
        let target = session.lake.target(&Asset::JOURNAL, journal::schema()).await?;
        target.stage(session.day, ending.batches(plan))?.append(writes).await.map(model::Outcome::success)
    });
    if let Err(error) = written.await {
        session.warnings.add(format!("the journal lacks this sync: {error} (`journal: false` turns it off)"));
    }
}
