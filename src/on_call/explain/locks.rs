//! Where dealers overrule the inference.

use itertools::Itertools;
use serde::Serialize;

use crate::compute::sync_plan::locks::{Group, Locked, Stances};
use crate::error::Result;
use crate::model::{Id, words};
use crate::output::Report;
use crate::output::mongo::Mongo;
use crate::output::terminal::{self, Page};
use crate::steps::{Session, mongo_sync};

/// Every lock of the market's dealers, counted.
#[derive(Serialize)]
pub struct Answer {
    locks: usize,
    #[serde(flatten)]
    stances: Stances,
    by_code: Vec<Group>,
    by_dealer: Vec<Group>,
}

/// Holds the locks as they are now against the rules that are stored for the session's day.
pub async fn answer(session: &Session) -> Result<Answer> {
    let locks = read(session, |_| true).await?;
    Ok(Answer {
        locks: locks.len(),
        stances: Stances::of(locks.iter()),
        by_code: Stances::by(&locks, |lock| lock.attribute_code.clone()),
        by_dealer: Stances::by(&locks, |lock| lock.dealer_id.to_string()),
    })
}

/// The locks in every sync's collection, of the dealers in scope whose OEM id is `chosen`.
pub async fn read(session: &Session, chosen: impl Fn(&Id) -> bool) -> Result<Vec<Locked>> {
    let syncs = session.settings.components.syncs(None)?;
    let (mongo, mut locks) = (Mongo::connect(&session.settings, &session.warnings).await?, Vec::new());
    for wanted in mongo_sync::wanted(session, &syncs, "").await? {
        let dealers = wanted.dealers.keys().filter(|id| chosen(id)).collect_vec();
        locks.extend(mongo.collection(&wanted.settings).locks(&wanted, dealers).await?);
    }
    Ok(locks)
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        page.line(self.summary());
        terminal::dealer::stances(page.gap(), "code", &self.by_code);
        terminal::dealer::stances(page.gap(), "dealer", &self.by_dealer);
    }

    fn summary(&self) -> String {
        let Stances { agree, disagree, no_rule } = self.stances;
        let locks = words::count(self.locks, "lock");
        format!("{locks}: {agree} in agreement with the rules, {disagree} against them, {no_rule} with no rule")
    }
}
