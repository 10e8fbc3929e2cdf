//! Plans that look more like an accident than a night's changes.

use itertools::Itertools;

use super::plan::Plan;
use crate::compute::audit::Judge;
use crate::model::settings::{AuditLimits, Deployment};
use crate::model::{Day, Id, Verdict};

/// Below these, a proportion says little.
const MASS_RETIREMENT_MINIMUM: u64 = 1000;
const MASS_FLIP_MINIMUM: u64 = 100;
const NEW_SHAPE_MINIMUM: u64 = 100;
const NEW_KEYS_MINIMUM: u64 = 50;

/// The guards that the operator has lifted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub mass_retire: bool,
    pub mass_flip: bool,
    pub new_keys: bool,
    pub new_shape: bool,
    pub older: bool,
}

/// What the guards need to know besides the plan.
#[derive(Clone, Copy)]
pub struct Situation {
    pub partition: Day,
    pub deployment: Deployment,
    pub limits: AuditLimits,
    pub newest_in_rules_table: Option<Day>,
    pub last_synced: Option<Day>,
    pub synced_by_prod: bool,
    pub rules_by_branch: bool,
}

/// A guard that refuses, with what it saw. The name of the variant is the guard's.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Guard {
    /// A branch would write where prod has.
    ProdCollection,
    /// Prod would publish a day that a branch wrote.
    BranchRules {
        partition: Day,
    },
    OlderPartition {
        partition: Day,
        newer: Day,
        was_synced: bool,
    },
    ForeignOwner {
        dealers: Vec<Id>,
        owners: Vec<String>,
    },
    IdType {
        dealers: Vec<Id>,
    },
    NewShape {
        misshapen: u64,
        unlocked: u64,
    },
    NewKeys {
        matched: u64,
        wanted: u64,
        existing: u64,
    },
    MassFlip {
        from: Verdict,
        flipped: u64,
        had: u64,
        limit: f64,
    },
    MassRetire {
        retired: u64,
        unlocked: u64,
        wanted: u64,
    },
}

impl Guard {
    /// Every guard that refuses the plan.
    pub fn all(plan: &Plan, situation: &Situation, allow: Allowances) -> Vec<Self> {
        let mass_retire = mass_retire(plan);
        let guards = [
            deployment(situation),
            older_partition(situation).filter(|_| !allow.older),
            foreign_owner(plan),
            id_type(plan),
            new_shape(plan).filter(|_| !allow.new_shape),
            new_keys(plan, mass_retire.is_some()).filter(|_| !allow.new_keys),
            mass_flip(plan, situation).filter(|_| !allow.mass_flip),
            mass_retire.filter(|_| !allow.mass_retire),
        ];
        guards.into_iter().flatten().collect()
    }
}

fn deployment(situation: &Situation) -> Option<Guard> {
    match situation.deployment {
        Deployment::Branch => situation.synced_by_prod.then_some(Guard::ProdCollection),
        Deployment::Prod => situation.rules_by_branch.then_some(Guard::BranchRules { partition: situation.partition }),
    }
}

fn older_partition(&Situation { partition, newest_in_rules_table, last_synced, .. }: &Situation) -> Option<Guard> {
    let newer = |day: Option<Day>, was_synced| {
        day.filter(|&day| day > partition).map(|newer| Guard::OlderPartition { partition, newer, was_synced })
    };
    newer(last_synced, true).or(newer(newest_in_rules_table, false))
}

fn foreign_owner(plan: &Plan) -> Option<Guard> {
    let contested = plan.dealers.iter().filter(|dealer| !dealer.other_owners.is_empty()).collect_vec();
    (!contested.is_empty()).then(|| Guard::ForeignOwner {
        dealers: contested.iter().map(|dealer| dealer.id.clone()).collect(),
        owners: contested.iter().flat_map(|dealer| &dealer.other_owners).unique().cloned().collect(),
    })
}

fn id_type(plan: &Plan) -> Option<Guard> {
    (!plan.mistyped_dealers.is_empty()).then(|| Guard::IdType { dealers: plan.mistyped_dealers.clone() })
}

fn new_shape(plan: &Plan) -> Option<Guard> {
    let (unlocked, misshapen) = (plan.total(|dealer| dealer.unlocked()), plan.total(|dealer| dealer.misshapen));
    (unlocked >= NEW_SHAPE_MINIMUM && misshapen * 2 > unlocked).then_some(Guard::NewShape { misshapen, unlocked })
}

/// Where `mass_retire` speaks for the documents that would be replaced, this looks only at those that would be left
/// beside the new ones. One mistake then needs one flag.
fn new_keys(plan: &Plan, is_mass_retirement: bool) -> Option<Guard> {
    let tally = plan.tally();
    let matched = tally.wanted() - tally.inserted;
    let missed = plan.unknown_dealers_documents + if is_mass_retirement { 0 } else { tally.retired };
    let is_large = tally.inserted >= NEW_KEYS_MINIMUM && missed >= NEW_KEYS_MINIMUM;
    let misses_most = plan.finds_few_keys() && matched * 10 < matched + missed;
    let existing = matched + missed;
    // Ids in another BSON type miss too, and have a guard of their own.
    (is_large && misses_most && plan.mistyped_dealers.is_empty()).then_some(Guard::NewKeys {
        matched,
        wanted: tally.wanted(),
        existing,
    })
}

/// Must-haves are few, so each verdict is measured against its own number.
fn mass_flip(plan: &Plan, situation: &Situation) -> Option<Guard> {
    let days = [situation.last_synced.unwrap_or(situation.partition), situation.partition];
    Verdict::BOTH.into_iter().find_map(|from| {
        let (had, flipped) = (plan.total(|dealer| dealer.verdicts[from]), plan.total(|dealer| dealer.flips(from)));
        let moved = Judge::flips(&situation.limits, days, from, had, flipped)?;
        (flipped >= MASS_FLIP_MINIMUM).then_some(Guard::MassFlip { from, flipped, had, limit: moved.limit })
    })
}

fn mass_retire(plan: &Plan) -> Option<Guard> {
    let (tally, unlocked) = (plan.tally(), plan.total(|dealer| dealer.unlocked()));
    let (retired, wanted) = (tally.retired, tally.wanted());
    let is_most = retired as f64 / unlocked as f64 > plan.wanted.settings.max_retire_fraction;
    let empties = retired > 0 && wanted == 0;
    (empties || retired > MASS_RETIREMENT_MINIMUM && is_most).then_some(Guard::MassRetire { retired, unlocked, wanted })
}
