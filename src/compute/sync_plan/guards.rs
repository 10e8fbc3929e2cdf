//! Plans that look more like an accident than a night's changes.

use itertools::Itertools;
use serde::Serialize;

use super::Plan;
use crate::model::{Day, words};

/// Below these, a proportion says little.
const MASS_RETIREMENT_MINIMUM: u64 = 1000;
const NEW_SHAPE_MINIMUM: u64 = 100;

/// The guards that the operator has lifted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub mass_retire: bool,
    pub new_shape: bool,
    pub older: bool,
}

#[derive(Clone, Copy)]
pub struct Situation {
    pub partition: Day,
    pub newest_in_rules_table: Option<Day>,
    pub last_synced: Option<Day>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Refusal {
    pub guard: &'static str,
    pub message: String,
}

impl Plan<'_> {
    pub fn refusals(&self, situation: Situation, allow: Allowances) -> Vec<Refusal> {
        let guards = [
            ("older_partition", older_partition(situation).filter(|_| !allow.older)),
            ("foreign_owner", self.foreign_owner()),
            ("id_type", self.id_type()),
            ("new_shape", self.new_shape().filter(|_| !allow.new_shape)),
            ("mass_retire", self.mass_retire().filter(|_| !allow.mass_retire)),
        ];
        guards.into_iter().filter_map(|(guard, message)| Some(Refusal { guard, message: message? })).collect()
    }

    /// The unlocked documents in scope.
    pub fn unlocked(&self) -> u64 {
        self.dealers.iter().map(|dealer| dealer.unlocked).sum()
    }

    fn mass_retire(&self) -> Option<String> {
        let (tally, unlocked, limit) = (self.tally(), self.unlocked(), self.wanted.settings.max_retire_fraction);
        let retired = words::count(tally.retired, "document");
        let why = if tally.retired > 0 && tally.wanted() == 0 {
            format!("{retired} would be retired while none is wanted")
        } else if tally.retired > MASS_RETIREMENT_MINIMUM && tally.retired as f64 / unlocked as f64 > limit {
            let share = words::percent(tally.retired as f64, unlocked as f64);
            format!(
                "{retired} would be retired, {share} of the {} unlocked in scope, where max_retire_fraction is {limit}",
                words::number(unlocked)
            )
        } else {
            return None;
        };
        Some(format!("{why}; check that the inputs are complete and the keys match, then pass --allow-mass-retire"))
    }

    fn new_shape(&self) -> Option<String> {
        let (unlocked, misshapen): (u64, u64) =
            (self.unlocked(), self.dealers.iter().map(|dealer| dealer.misshapen).sum());
        let settings = &self.wanted.settings;
        (unlocked >= NEW_SHAPE_MINIMUM && misshapen * 2 > unlocked).then(|| {
            format!(
                "{} of {} unlocked documents have no `{}` of {} or {}, so the app may read something else; \
                 set rule_field, must_have_value and must_not_have_value, or pass --allow-new-shape",
                words::number(misshapen),
                words::number(unlocked),
                settings.rule_field,
                settings.must_have_value,
                settings.must_not_have_value
            )
        })
    }

    fn foreign_owner(&self) -> Option<String> {
        let contested = self.dealers.iter().filter(|dealer| !dealer.rivals.is_empty()).collect_vec();
        let owners = words::some_of(contested.iter().flat_map(|dealer| &dealer.rivals).unique());
        (!contested.is_empty()).then(|| {
            let dealers = words::some_of(contested.iter().map(|dealer| &dealer.id));
            format!("wanted documents of dealers {dealers} have another sync_owner, {owners}; give each market its own collection or dealers")
        })
    }

    fn id_type(&self) -> Option<String> {
        let theirs = self.mistyped_dealers.first()?.id_type();
        Some(format!(
            "the collection holds dealer_id in another BSON type, as {theirs}, for {}, so the app would not find what we write; \
             CAST {} to match under tables.consolidated/dealers.columns",
            words::some_of(&self.mistyped_dealers),
            self.wanted.settings.dealer_id_field
        ))
    }
}

fn older_partition(Situation { partition, newest_in_rules_table, last_synced }: Situation) -> Option<String> {
    let newer = |day: Option<Day>, what: &str| day.filter(|&day| day > partition).map(|day| format!("{what}, {day}"));
    let newer =
        newer(last_synced, "the last one synced").or(newer(newest_in_rules_table, "the rules table's newest"))?;
    Some(format!("the partition {partition} is older than {newer}; to roll back on purpose, pass --allow-older"))
}
