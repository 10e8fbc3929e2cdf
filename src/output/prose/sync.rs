//! A sync's counts, and its guards' reasons.

use itertools::Itertools;

use crate::compute::sync_plan::{Guard, Tally};
use crate::model::settings::SyncSettings;
use crate::model::words::{count, number, percent, some_of};

/// `2 inserted, 1 updated`, and so on.
pub fn tally(tally: &Tally) -> String {
    let outcomes = tally.outcomes().map(|(outcome, documents)| (outcome.replace("_locked", " (locked)"), documents));
    outcomes.iter().map(|(outcome, documents)| format!("{} {outcome}", number(*documents))).join(", ")
}

/// What a guard saw, and what to do about it.
pub fn refusal(guard: &Guard, settings: &SyncSettings) -> String {
    match guard {
        Guard::ProdCollection => {
            "prod has synced this collection, and this is a branch; point MONGO_PPM_URI_DEV or mongo.database at \
             another database, or correct `deployment`"
                .into()
        }
        Guard::BranchRules { partition } => {
            format!("the rules of {partition} were written by a branch; run dealer-rules for that day as prod first")
        }
        Guard::OlderPartition { partition, newer, was_synced } => {
            let what = if *was_synced { "the last one synced" } else { "the rules table's newest" };
            format!(
                "the partition {partition} is older than {what}, {newer}; to roll back on purpose, pass --allow-older"
            )
        }
        Guard::ForeignOwner { dealers, owners } => format!(
            "wanted documents of dealers {} have another sync_owner, {}; \
             give each market its own collection or dealers",
            some_of(dealers),
            some_of(owners)
        ),
        Guard::IdType { dealers } => format!(
            "the collection holds dealer_id in another BSON type, as {}, for {}, so the app would not find what we \
             write; CAST {} to match under tables.consolidated/dealers.columns",
            some_of(dealers.iter().map(|id| id.id_type()).dedup()),
            some_of(dealers),
            settings.dealer_id_field
        ),
        &Guard::NewShape { misshapen, unlocked } => format!(
            "{} of {} unlocked documents have no `{}` of {} or {}, so the app may read something else; \
             set rule_field, must_have_value and must_not_have_value, or pass --allow-new-shape",
            number(misshapen),
            number(unlocked),
            settings.rule_field,
            settings.must_have_value,
            settings.must_not_have_value
        ),
        &Guard::NewKeys { matched, wanted, existing } => format!(
            "only {} of {} planned keys are among the {} that it has; check dealer_id_field, base_model_id_fields \
             and model_key_separator, or pass --allow-new-keys",
            number(matched),
            number(wanted),
            count(existing, "document")
        ),
        &Guard::MassFlip { from, flipped, had, limit } => format!(
            "{} of {} {from} documents would get the opposite verdict, where audit.max_flip_fraction allows {}; \
             check the day's rules and the two verdict values, then pass --allow-mass-flip",
            number(flipped),
            number(had),
            percent(limit, 1.0)
        ),
        &Guard::MassRetire { retired, unlocked, wanted } => {
            let limit = settings.max_retire_fraction;
            let (share, unlocked) = (percent(retired as f64, unlocked as f64), number(unlocked));
            let why = match wanted {
                0 => " while none is wanted".into(),
                _ => format!(", {share} of the {unlocked} unlocked in scope, where max_retire_fraction is {limit}"),
            };
            format!(
                "{} would be retired{why}; check that the inputs are complete and the keys match, then pass \
                 --allow-mass-retire",
                count(retired, "document")
            )
        }
    }
}
