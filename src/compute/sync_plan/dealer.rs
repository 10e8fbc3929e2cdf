//! One dealer's part of a plan. A dealer whose documents change under the run is planned again on its own.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use mongodb::bson::raw::{RawBson, RawBsonRef};
use serde::Serialize;
use serde_json::Value;

use super::document::{DocumentId, Live, Lock, Shape, to_json};
use super::tally::Tally;
use super::wanted::{Documents, Key, Wanted};
use crate::compute::dealer_rules::Verdicts;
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

/// One insert, update or retirement, as `--changes` lists it.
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

/// The same in numbers, since a first load has millions.
pub struct Made<'a> {
    pub change: &'static str,
    pub key: Key,
    pub from: Option<&'a Result<Verdict, Box<Value>>>,
    pub to: Option<Verdict>,
}

/// One dealer's wanted documents, and what is known of its live ones.
pub struct DealerPlan {
    pub id: Id,
    wanted: Arc<Wanted>,
    documents: Documents,
    /// For a dealer that has left the dealers table, only what we stamped is in scope.
    departed: bool,
    /// Whether a document that is already right gets this run's batch id.
    restamps: bool,
    /// One for each of `documents`.
    actions: Vec<Action>,
    pub updates: Vec<(Existing, Verdict)>,
    pub retirements: Vec<Existing>,
    pub locked: Vec<DocumentId>,
    /// Every batch id seen. Writes require one of them, so they cannot touch what a newer run has written since.
    batch_ids: HashMap<String, RawBson>,
    /// Locks that are not a plain `true`.
    pub unusual_locks: u64,
    /// Unlocked documents, by the verdict that they hold.
    pub verdicts: Verdicts,
    /// Unlocked documents with no verdict that we would write.
    pub misshapen: u64,
    /// Other markets that own a key that we want.
    pub other_owners: BTreeSet<String>,
    /// What earlier rounds set out to do, so that the tally covers the whole run.
    earlier_actions: Vec<Action>,
    earlier_updates: HashMap<Key, Existing>,
    earlier_retirements: HashMap<DocumentId, Existing>,
}

impl DealerPlan {
    /// The plan for a dealer that has no live documents.
    pub fn new(wanted: Arc<Wanted>, id: Id, restamps: bool) -> Self {
        let documents = wanted.dealers.get(&id).cloned().unwrap_or_default();
        Self {
            departed: !wanted.dealers.contains_key(&id),
            actions: vec![Action::Insert; documents.len()],
            restamps,
            id,
            wanted,
            documents,
            updates: Vec::new(),
            retirements: Vec::new(),
            locked: Vec::new(),
            batch_ids: HashMap::default(),
            unusual_locks: 0,
            verdicts: Verdicts::default(),
            misshapen: 0,
            other_owners: BTreeSet::new(),
            earlier_actions: Vec::new(),
            earlier_updates: HashMap::default(),
            earlier_retirements: HashMap::default(),
        }
    }

    /// Forgets the live documents, ready to observe them again. `attempted` says whether writes were sent for them.
    pub fn reset(&mut self, attempted: bool) {
        let old = std::mem::replace(self, Self::new(self.wanted.clone(), self.id.clone(), self.restamps));
        if attempted {
            self.earlier_actions = old.outcomes().collect();
            self.earlier_retirements.extend(old.retirements.into_iter().map(|it| (it.id.clone(), it)));
            self.earlier_updates.extend(old.updates.into_iter().map(|(it, _)| (it.key, it)));
        } else {
            self.earlier_actions = old.earlier_actions;
        }
        self.earlier_updates.extend(old.earlier_updates);
        self.earlier_retirements.extend(old.earlier_retirements);
    }

    /// Takes account of one of this dealer's live `OPTION_CODE` documents.
    pub fn observe(&mut self, live: &Live) {
        if !self.earlier_retirements.is_empty() {
            self.earlier_retirements.remove(&DocumentId::of(live.id));
        }
        let key = self.wanted.key(live);
        let slot = key.and_then(|key| self.documents.binary_search_by_key(&key, |&(key, _)| key).ok());
        let is_ours = live.owner.as_str() == Some(&self.wanted.shape.owner);
        let is_unclaimed = live.owner == RawBsonRef::Null && !self.departed;
        if !is_ours && !is_unclaimed {
            self.other_owners.extend(slot.map(|_| text(live.owner).into_owned()));
        } else if live.lock == Lock::Open {
            self.observe_unlocked(live, key, slot);
        } else {
            self.locked.push(DocumentId::of(live.id));
            self.unusual_locks += u64::from(live.lock == Lock::Unusual);
            if let Some(slot) = slot {
                self.actions[slot] = Action::SkipLocked;
            }
        }
    }

    /// `slot` is the document's place among the wanted ones, if it is wanted.
    fn observe_unlocked(&mut self, live: &Live, key: Option<Key>, slot: Option<usize>) {
        let Wanted { shape, model_keys, codes, .. } = &*self.wanted;
        let verdict = shape.verdict(live.rule);
        match verdict {
            Some(verdict) => self.verdicts.count(verdict),
            None => self.misshapen += 1,
        }
        // BSON text has no NUL, so no other value can be taken for it.
        let batch_id = live.batch_id.as_str().map_or_else(|| format!("\0{:?}", live.batch_id).into(), Cow::Borrowed);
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
        } else if needs_restamp(live.batch_id, shape, self.restamps) {
            Action::Restamp
        } else {
            Action::Keep
        };
    }

    /// The live documents in scope that no dealer has locked.
    pub fn unlocked(&self) -> u64 {
        self.verdicts.total() + self.misshapen
    }

    /// The documents that hold this verdict, and would get the other.
    pub fn flips(&self, from: Verdict) -> u64 {
        self.updates.iter().filter(|(existing, _)| existing.holds == Ok(from)).count() as u64
    }

    /// The batch ids that its unlocked documents have.
    pub fn batch_ids(&self) -> impl Iterator<Item = RawBsonRef<'_>> {
        self.batch_ids.values().map(RawBson::as_raw_bson_ref)
    }

    /// Those of them that this run replaces with its own.
    pub fn batch_ids_to_restamp(&self) -> impl Iterator<Item = RawBsonRef<'_>> {
        self.batch_ids().filter(|&batch_id| needs_restamp(batch_id, &self.wanted.shape, self.restamps))
    }

    /// The wanted documents that need `action`, in order.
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

    /// The counts of the whole run, over every round.
    pub fn tally(&self) -> Tally {
        let mut tally =
            Tally { retired: (self.retirements.len() + self.earlier_retirements.len()) as u64, ..Tally::default() };
        for outcome in self.outcomes() {
            match outcome {
                Action::Insert => tally.inserted += 1,
                Action::Update => tally.updated += 1,
                Action::Restamp | Action::Keep => tally.unchanged += 1,
                Action::SkipLocked => tally.skipped_locked += 1,
            }
        }
        tally
    }

    /// What [`Self::tally`] counts as inserted, updated or retired, one by one.
    pub fn made(&self) -> impl Iterator<Item = Made<'_>> {
        let mut updated: HashMap<_, _> = self.updates.iter().map(|(existing, _)| (existing.key, existing)).collect();
        updated.extend(self.earlier_updates.iter().map(|(&key, existing)| (key, existing)));
        let upserts = self.documents.iter().zip(self.outcomes()).filter_map(move |(&(key, verdict), outcome)| {
            let (change, from) = match outcome {
                Action::Insert => ("insert", None),
                Action::Update => ("update", updated.get(&key).map(|existing| &existing.holds)),
                _ => return None,
            };
            Some(Made { change, key, from, to: Some(verdict) })
        });
        let retired = self.retirements.iter().chain(self.earlier_retirements.values());
        upserts.chain(retired.map(|it| Made { change: "retire", key: it.key, from: Some(&it.holds), to: None }))
    }

    /// The inserts, for people to read.
    pub fn inserts(&self) -> impl Iterator<Item = Change> {
        self.needing(Action::Insert).map(|(key, verdict)| self.change("insert", key, None, Some(verdict)))
    }

    /// The changed verdicts, for people to read.
    pub fn updates(&self) -> impl Iterator<Item = Change> {
        self.updates
            .iter()
            .map(|(existing, verdict)| self.change("update", existing.key, Some(existing), Some(*verdict)))
    }

    /// The retirements, for people to read.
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
