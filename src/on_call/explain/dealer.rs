//! What one dealer has: its stored rules, its locks, and what has changed lately.

use std::cmp::Reverse;

use chrono::Days;
use itertools::Itertools;
use serde::Serialize;

use super::locks;
use crate::compute::dealer_rules::Stored;
use crate::compute::dealer_rules::story::{Cell, Event, Story};
use crate::compute::sync_plan::locks::Locked;
use crate::compute::sync_plan::{Dealers, journal};
use crate::error::{Error, Result};
use crate::model::settings::SyncSettings;
use crate::model::{Asset, Day, Verdict, words};
use crate::output::Report;
use crate::output::terminal::{self, Page};
use crate::steps::{Session, mongo_sync};

/// One dealer on one day.
#[derive(Serialize)]
pub struct Answer {
    dealer_id: String,
    rules: Vec<Rule>,
    /// `None` when MongoDB could not be asked.
    locks: Option<Vec<Locked>>,
    /// The first stored day that `changes` go back to.
    since: Day,
    changes: Vec<Event>,
    /// What the journal says that syncs did to its documents, newest first.
    synced: Vec<journal::Change>,
}

#[derive(Serialize)]
struct Rule {
    #[serde(flatten)]
    cell: Cell,
    rule: Verdict,
}

/// `name` is the dealer's OEM id or its `dealer_id`.
pub async fn answer(session: &Session, name: &str, days: u16) -> Result<Answer> {
    let mut tables = Vec::new();
    let fields = session.settings.components.syncs.iter().map(|sync| sync.dealer_id_field.as_str()).unique();
    for field in fields.pad_using(1, |_| SyncSettings::DEFAULT_DEALER_ID_FIELD) {
        tables.push(Dealers::read(session.lake.rows(Dealers::select(field), session.day).await?, field)?);
    }
    let ids = tables.iter().flat_map(|dealers| dealers.called(name)).map(str::to_owned).collect();
    let known = tables.iter().flat_map(Dealers::all).map(|(_, id)| id).sorted();
    let dealer_id = the_one("--dealer", name, ids, Some(format!("; the dealers are {}", words::some_of(known))))?;

    let story = story(session, &dealer_id, days).await?;
    let rules = story.0.get(&session.day).ok_or_else(|| {
        Error::late(format!("no rules are stored for {}; run dealer-rules, or choose another --date", session.day))
    })?;
    let oem_ids = tables.iter().flat_map(|dealers| dealers.oem_ids(&dealer_id)).collect_vec();
    let (first, texts) = (session.day - Days::new(days.into()), oem_ids.iter().map(ToString::to_string).collect_vec());
    let mut synced = mongo_sync::journal::read(session, first..=session.day, |it| journal::changes(it, &texts)).await;
    synced.sort_by_cached_key(|it| (Reverse(it.finished_at), it.model_key.clone(), it.attribute_code.clone()));
    let mut locks = None;
    if session.settings.mongo.uri.is_some() && !session.settings.components.syncs.is_empty() {
        let found = locks::read(session, |id| oem_ids.contains(&id)).await;
        locks = found.inspect_err(|error| session.warnings.add(format!("cannot look up the locks: {error}"))).ok();
    }
    Ok(Answer {
        rules: rules.iter().map(|(cell, &rule)| Rule { cell: cell.clone(), rule }).collect(),
        since: story.0.keys().next().copied().unwrap_or(session.day),
        changes: story.events(),
        dealer_id,
        locks,
        synced,
    })
}

/// A dealer's stored rules on the session's day and on the `days` before it.
pub async fn story(session: &Session, dealer_id: &str, days: u16) -> Result<Story> {
    let (first, mut story) = (session.day - Days::new(days.into()), Story::default());
    for (&day, _) in session.lake.records(&Asset::RULES).await?.range(first..=session.day) {
        story.read(session.lake.aside().rows(Stored::select().required(false), day).await?, dealer_id)?;
    }
    Ok(story)
}

/// The one id that the value `name` of a flag stands for. `known` goes after the message that there is none.
pub fn the_one(flag: &str, name: &str, ids: Vec<String>, known: Option<String>) -> Result<String> {
    let problem = match &ids.into_iter().unique().collect_vec()[..] {
        [id] => return Ok(id.clone()),
        [] => format!("nothing in this partition is called `{name}`{}", known.unwrap_or_default()),
        ids => format!("`{name}` stands for several ids; give one of {}", words::some_of(ids)),
    };
    Err(Error::invalid(problem).at(flag))
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        page.line(self.summary());
        terminal::dealer::rules(page.gap(), self.rules.iter().map(|it| (&it.cell, it.rule)));
        match &self.locks {
            Some(locks) => terminal::dealer::locks(page.heading(words::count(locks.len(), "lock")), locks),
            None => drop(page.gap().line("Its locks are unknown: looking them up needs a working MongoDB URI.")),
        }
        let changes = words::count(self.changes.len(), "change");
        terminal::dealer::events(page.heading(format!("{changes} since {}", self.since)), &self.changes);
        if !self.synced.is_empty() {
            terminal::dealer::synced(page.heading("What syncs changed in the app"), &self.synced);
        }
    }

    fn summary(&self) -> String {
        format!("dealer {} has {}", self.dealer_id, words::count(self.rules.len(), "rule"))
    }
}
