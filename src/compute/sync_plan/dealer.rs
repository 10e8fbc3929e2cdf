//! One dealer's part of a plan. A dealer whose documents change under the run is planned again on its own.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use mongodb::bson::raw::{RawBson, RawBsonRef};
use serde::Serialize;
use serde_json::Value;

use super::document::{DocumentId, Live, Shape, to_json};
use super::{Key, Tally, Wanted};
use crate::model::{Id, Verdict};

/// What a wanted document needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Insert,
    /// Its verdict differs.
    Update,
    /// Only its batch id differs.
    Restamp,
    Keep,
    /// A dealer has edited it.
    SkipLocked,
}

/// A live document that is to be updated or retired.
pub struct Existing {
    pub id: DocumentId,
    key: Key,
    /// Its verdict, or whatever it has instead.
    holds: Result<Verdict, Box<Value>>,
}

#[derive(Serialize)]
pub struct Change {
    pub collection: String,
    pub change: &'static str,
    pub dealer_id: Id,
    pub model_key: String,
    pub attribute_code: String,
    pub from: Value,
    pub to: Value,
}

pub struct DealerPlan<'a> {
    pub id: Id,
    wanted: &'a Wanted,
    documents: &'a [(Key, Verdict)],
    /// For a dealer that has left the dealers table, only what we stamped is in scope.
    departed: bool,
    /// One for each of `documents`.
    actions: Vec<Action>,
    pub updates: Vec<(Existing, Verdict)>,
    pub retirements: Vec<Existing>,
    pub locked: Vec<DocumentId>,
    /// Every batch id seen. Writes require one of them, so they cannot touch what a newer run has written since.
    batch_ids: HashMap<String, RawBson>,
    pub unlocked: u64,
    /// Unlocked documents with no verdict that we would write.
    pub misshapen: u64,
    /// Other markets that own a key that we want.
    pub rivals: BTreeSet<String>,
    /// What earlier rounds set out to do, so that the tally covers the whole run.
    earlier_actions: Vec<Action>,
    earlier_retirements: HashSet<DocumentId>,
}

impl<'a> DealerPlan<'a> {
    pub fn new(wanted: &'a Wanted, id: Id, documents: &'a [(Key, Verdict)]) -> Self {
        Self {
            id,
            wanted,
            documents,
            departed: false,
            actions: vec![Action::Insert; documents.len()],
            updates: Vec::new(),
            retirements: Vec::new(),
            locked: Vec::new(),
            batch_ids: HashMap::default(),
            unlocked: 0,
            misshapen: 0,
            rivals: BTreeSet::new(),
            earlier_actions: Vec::new(),
            earlier_retirements: HashSet::default(),
        }
    }

    pub fn departed(wanted: &'a Wanted, id: Id) -> Self {
        Self { departed: true, ..Self::new(wanted, id, &[]) }
    }

    /// Forgets the live documents, ready to observe them again. `attempted` says whether writes were sent for them.
    pub fn reset(&mut self, attempted: bool) {
        let mut fresh = Self { departed: self.departed, ..Self::new(self.wanted, self.id.clone(), self.documents) };
        fresh.earlier_actions =
            if attempted { self.outcomes().collect() } else { std::mem::take(&mut self.earlier_actions) };
        fresh.earlier_retirements = std::mem::take(&mut self.earlier_retirements);
        fresh.earlier_retirements.extend(self.retirements.drain(..).filter(|_| attempted).map(|existing| existing.id));
        *self = fresh;
    }

    /// Takes account of one of this dealer's live `OPTION_CODE` documents.
    pub fn observe(&mut self, live: &Live) {
        let Wanted { shape, settings, model_keys, codes, .. } = self.wanted;
        if !self.earlier_retirements.is_empty() {
            self.earlier_retirements.remove(&DocumentId::of(live.id));
        }
        let key = live
            .model_key
            .as_str()
            .zip(live.code.as_str())
            .and_then(|(model, code)| Some(Key { model_key: model_keys.find(model)?, code: codes.find(code)? }));
        let slot = key.and_then(|key| self.documents.binary_search_by_key(&key, |&(key, _)| key).ok());
        let is_ours = live.owner.as_str() == Some(&shape.owner);
        if !is_ours && (self.departed || live.owner != RawBsonRef::Null) {
            self.rivals.extend(slot.map(|_| text(live.owner).into_owned()));
            return;
        }
        if live.locked {
            self.locked.push(DocumentId::of(live.id));
            slot.inspect(|&slot| self.actions[slot] = Action::SkipLocked);
            return;
        }

        let verdict = shape.verdict(live.rule);
        self.unlocked += 1;
        self.misshapen += u64::from(verdict.is_none());
        let batch_id =
            live.batch_id.as_str().map_or_else(|| Cow::Owned(format!("\0{:?}", live.batch_id)), Cow::Borrowed);
        if !self.batch_ids.contains_key(&*batch_id) {
            self.batch_ids.insert(batch_id.to_string(), live.batch_id.into());
        }
        let existing = || Existing {
            id: DocumentId::of(live.id),
            key: key.unwrap_or_else(|| Key {
                model_key: model_keys.number(&text(live.model_key)),
                code: codes.number(&text(live.code)),
            }),
            holds: verdict.ok_or_else(|| Box::new(to_json(live.rule))),
        };
        let Some(slot) = slot else { return self.retirements.push(existing()) };
        let (_, wanted) = self.documents[slot];
        self.actions[slot] = if verdict != Some(wanted) {
            self.updates.push((existing(), wanted));
            Action::Update
        } else if needs_restamp(live.batch_id, shape, settings.restamp_unchanged) {
            Action::Restamp
        } else {
            Action::Keep
        };
    }

    pub fn batch_ids(&self) -> impl Iterator<Item = RawBsonRef<'_>> {
        self.batch_ids.values().map(RawBson::as_raw_bson_ref)
    }

    pub fn batch_ids_to_restamp(&self) -> impl Iterator<Item = RawBsonRef<'_>> {
        self.batch_ids()
            .filter(|&batch_id| needs_restamp(batch_id, &self.wanted.shape, self.wanted.settings.restamp_unchanged))
    }

    pub fn needing(&self, action: Action) -> impl Iterator<Item = (Key, Verdict)> {
        self.documents
            .iter()
            .zip(&self.actions)
            .filter(move |&(_, &needed)| needed == action)
            .map(|(&document, _)| document)
    }

    /// What became of each wanted document. One that an earlier round wrote now looks as if it needed nothing.
    fn outcomes(&self) -> impl Iterator<Item = Action> {
        self.actions.iter().enumerate().map(|(slot, &action)| match (action, self.earlier_actions.get(slot)) {
            (Action::Keep, Some(&earlier @ (Action::Insert | Action::Update))) => earlier,
            _ => action,
        })
    }

    pub fn tally(&self) -> Tally {
        let mut tally =
            Tally { retired: (self.retirements.len() + self.earlier_retirements.len()) as u64, ..Tally::default() };
        for outcome in self.outcomes() {
            *match outcome {
                Action::Insert => &mut tally.inserted,
                Action::Update => &mut tally.updated,
                Action::Restamp | Action::Keep => &mut tally.unchanged,
                Action::SkipLocked => &mut tally.skipped_locked,
            } += 1;
        }
        tally
    }

    pub fn inserts(&self) -> impl Iterator<Item = Change> {
        self.needing(Action::Insert).map(|(key, verdict)| self.change("insert", key, None, Some(verdict)))
    }

    pub fn updates(&self) -> impl Iterator<Item = Change> {
        self.updates
            .iter()
            .map(|(existing, verdict)| self.change("update", existing.key, Some(existing), Some(*verdict)))
    }

    pub fn retirements(&self) -> impl Iterator<Item = Change> {
        self.retirements.iter().map(|existing| self.change("retire", existing.key, Some(existing), None))
    }

    fn change(&self, change: &'static str, key: Key, from: Option<&Existing>, to: Option<Verdict>) -> Change {
        let value = |verdict| to_json(self.wanted.shape.value(verdict).as_raw_bson_ref());
        Change {
            collection: self.wanted.settings.collection.clone(),
            change,
            dealer_id: self.id.clone(),
            model_key: self.wanted.model_keys.name(key.model_key).to_string(),
            attribute_code: self.wanted.codes.name(key.code).to_string(),
            from: from.map_or(Value::Null, |existing| existing.holds.clone().map_or_else(|other| *other, value)),
            to: to.map_or(Value::Null, value),
        }
    }
}

/// A document that another run marked is always restamped, or that run could still delete it.
fn needs_restamp(batch_id: RawBsonRef, shape: &Shape, restamp_unchanged: bool) -> bool {
    batch_id.as_str() != Some(&shape.batch_id) && (restamp_unchanged || Shape::is_retirement_mark(batch_id))
}

fn text(value: RawBsonRef<'_>) -> Cow<'_, str> {
    value.as_str().map_or_else(|| to_json(value).to_string().into(), Cow::Borrowed)
}
