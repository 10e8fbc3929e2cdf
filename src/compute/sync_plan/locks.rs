//! Dealers' locks beside the inference. They are the only direct word from dealers on whether a rule is right.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::document::{Live, id_from_bson, to_json};
use super::wanted::Wanted;
use crate::model::{Id, Verdict};

/// How a lock stands to the day's rule.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stance {
    Agrees,
    /// It has the other verdict, or a value that is no verdict.
    Disagrees,
    NoRule,
}

/// A document that a dealer has edited.
#[derive(Serialize)]
pub struct Locked {
    pub collection: String,
    pub dealer_id: Id,
    pub model_key: String,
    pub attribute_code: String,
    pub holds: Value,
    pub inferred: Option<Verdict>,
    pub stance: Stance,
}

impl Locked {
    /// `None` for a document that has no usable key.
    pub fn of(live: &Live, wanted: &Wanted) -> Option<Self> {
        let dealer_id = id_from_bson(live.dealer)?;
        let rule = |key| wanted.dealers.get(&dealer_id)?.iter().find(|(own, _)| *own == key).map(|(_, rule)| *rule);
        let inferred = wanted.key(live).and_then(rule);
        Some(Self {
            collection: wanted.settings.collection.clone(),
            model_key: live.model_key.as_str()?.into(),
            attribute_code: live.code.as_str()?.into(),
            holds: to_json(live.rule),
            stance: match inferred {
                None => Stance::NoRule,
                rule if rule == wanted.shape.verdict(live.rule) => Stance::Agrees,
                Some(_) => Stance::Disagrees,
            },
            dealer_id,
            inferred,
        })
    }
}

/// Some locks, counted.
#[derive(Serialize)]
pub struct Stances {
    pub agree: usize,
    pub disagree: usize,
    pub no_rule: usize,
}

/// The locks of one code, or of one dealer.
#[derive(Serialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub stances: Stances,
}

impl Stances {
    /// Counts them.
    pub fn of<'a>(locks: impl Iterator<Item = &'a Locked> + Clone) -> Self {
        let count = |stance| locks.clone().filter(|lock| lock.stance == stance).count();
        Self { agree: count(Stance::Agrees), disagree: count(Stance::Disagrees), no_rule: count(Stance::NoRule) }
    }

    /// The same for each `name`, with the most disagreement first.
    pub fn by(locks: &[Locked], name: impl Fn(&Locked) -> String) -> Vec<Group> {
        let groups = locks.iter().into_group_map_by(|lock| name(lock)).into_iter();
        let groups = groups.map(|(name, locks)| Group { name, stances: Self::of(locks.into_iter()) });
        groups.sorted_by_key(|it| (Reverse((it.stances.disagree, it.stances.no_rule)), it.name.clone())).collect()
    }
}
