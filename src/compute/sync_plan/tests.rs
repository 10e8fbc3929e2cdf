//! The dealer plan against a naive model, and each guard at its boundary.

use std::collections::BTreeMap;
use std::sync::Arc;

use mongodb::bson::raw::RawBson;
use mongodb::bson::rawdoc;
use proptest::collection::btree_map;
use proptest::prelude::*;
use proptest::sample::select;

use super::wanted::Key;
use super::*;
use crate::model::Verdict::{MustHave, MustNotHave};
use crate::model::settings::{AuditLimits, Deployment, SyncSettings};
use crate::model::testing::seeded;
use crate::model::{Day, Id, Names, Verdict, field};

const OURS: &str = "acme/us";

/// A live document of the one dealer and model.
#[derive(Clone, Debug)]
struct Document {
    rule: &'static str,
    lock: RawBson,
    owner: Option<&'static str>,
}

fn unlocked(rule: &'static str) -> Document {
    Document { rule, lock: false.into(), owner: Some(OURS) }
}

/// Documents are known by the number of their code.
fn plan(wanted: &BTreeMap<u32, Verdict>, live: &BTreeMap<u32, Document>) -> Plan {
    let settings = SyncSettings {
        name: "sync".into(),
        start_date: None,
        collection: "rules".into(),
        dealer_id_field: "dealer_code".into(),
        base_model_id_fields: Vec::new(),
        model_key_separator: "_".into(),
        active_dealers_column: None,
        rule_field: "rule".into(),
        must_have_value: "must_have".into(),
        must_not_have_value: "must_not_have".into(),
        restamp_unchanged: true,
        max_retire_fraction: 0.5,
    };
    let (model_keys, codes): (Names<_>, Names<_>) = Default::default();
    let key = |code: &u32| Key { model_key: model_keys.number("M"), code: codes.number(&code.to_string()) };
    let documents = wanted.iter().map(|(code, &verdict)| (key(code), verdict)).collect();
    let mut plan = Plan::new(
        Arc::new(Wanted {
            shape: Shape::new(&settings, OURS.into(), "tonight".into()).unwrap(),
            settings,
            model_keys,
            codes,
            dealers: [(Id::Integer(1), Arc::new(documents))].into(),
            left_out: Default::default(),
            profile: Default::default(),
        }),
        true,
    );
    for (&code, Document { rule, lock, owner }) in live {
        let document = rawdoc! {
            (field::ID): i64::from(code),
            (field::MODEL_KEY): "M",
            (field::ATTRIBUTE_CODE): code.to_string(),
            "rule": *rule,
            (field::LOCK): lock.clone(),
            (field::OWNER): owner.map_or(RawBson::Null, RawBson::from),
        };
        plan.dealers[0].observe(&Live::parse(&document, &plan.wanted.shape).unwrap());
    }
    plan
}

fn documents() -> impl Strategy<Value = Document> {
    let locks = vec![false.into(), RawBson::Null, true.into(), "true".into(), 1.into(), 0.into()];
    let rules = select(&["must_have", "must_not_have", "other"][..]);
    (rules, select(locks), select(&[None, Some(OURS), Some("acme/ca")][..])).prop_map(|(rule, lock, owner)| Document {
        rule,
        lock,
        owner,
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_dealers_plan_agrees_with_a_naive_model(
        wanted in btree_map(0..12_u32, select(&Verdict::BOTH[..]), 0..12),
        live in btree_map(0..12_u32, documents(), 0..12),
    ) {
        let in_scope = |code| live.get(&code).filter(|document| document.owner != Some("acme/ca"));
        let is_open = |document: &Document| [RawBson::Null, false.into()].contains(&document.lock);
        let mut expected = Tally::default();
        for code in 0..12 {
            match (wanted.get(&code), in_scope(code)) {
                (Some(_), None) => expected.inserted += 1,
                (Some(_), Some(document)) if !is_open(document) => expected.skipped_locked += 1,
                (Some(verdict), Some(document)) if verdict.to_string() == document.rule => expected.unchanged += 1,
                (Some(_), Some(_)) => expected.updated += 1,
                (None, Some(document)) if is_open(document) => expected.retired += 1,
                (None, _) => {}
            }
        }
        let plan = plan(&wanted, &live);
        prop_assert_eq!(plan.tally(), expected);
        prop_assert_eq!(plan.changes().count() as u64, expected.inserted + expected.updated + expected.retired);
        let contested = wanted.keys().any(|&code| live.contains_key(&code) && in_scope(code).is_none());
        prop_assert_eq!(guards(&plan, tonight()).contains(&"foreign_owner"), contested);
    }
}

fn tonight() -> Situation {
    Situation {
        partition: Day::default(),
        deployment: Deployment::Prod,
        limits: AuditLimits::default(),
        newest_in_rules_table: None,
        last_synced: None,
        synced_by_prod: true,
        rules_by_branch: false,
    }
}

fn guards(plan: &Plan, situation: Situation) -> Vec<&'static str> {
    Guard::all(plan, &situation, Allowances::default()).iter().map(Into::into).collect()
}

/// The guards that refuse to turn `live` must-haves into `wanted` ones, of which the first `flipped` are the opposite.
fn refusing(live: std::ops::Range<u32>, wanted: std::ops::Range<u32>, flipped: u32) -> Vec<&'static str> {
    let wanted = wanted.map(|code| (code, if code < flipped { MustNotHave } else { MustHave })).collect();
    guards(&plan(&wanted, &live.map(|code| (code, unlocked("must_have"))).collect()), tonight())
}

#[test]
fn a_mass_retirement_is_over_a_thousand_and_over_half() {
    assert_eq!(refusing(0..1500, 0..500, 0), [""; 0]);
    assert_eq!(refusing(0..2002, 0..1001, 0), [""; 0]);
    assert_eq!(refusing(0..2001, 0..1000, 0), ["mass_retire"]);
    assert_eq!(refusing(0..1, 0..0, 0), ["mass_retire"]);
}

#[test]
fn a_mass_flip_is_a_hundred_and_over_a_twentieth_of_one_verdict() {
    assert_eq!(refusing(0..99, 0..99, 99), [""; 0]);
    assert_eq!(refusing(0..2000, 0..2000, 100), [""; 0]);
    assert_eq!(refusing(0..1999, 0..1999, 100), ["mass_flip"]);
}

#[test]
fn new_keys_are_refused_unless_a_tenth_match_or_mass_retire_has_spoken() {
    assert_eq!(refusing(0..0, 0..100, 0), [""; 0]);
    assert_eq!(refusing(0..100, 90..190, 0), [""; 0]);
    assert_eq!(refusing(0..100, 91..191, 0), ["new_keys"]);
    assert_eq!(refusing(0..2000, 2000..4000, 0), ["mass_retire"]);
}

#[test]
fn neither_deployment_syncs_what_is_the_others() {
    let empty = plan(&BTreeMap::new(), &BTreeMap::new());
    assert_eq!(guards(&empty, Situation { deployment: Deployment::Branch, ..tonight() }), ["prod_collection"]);
    assert_eq!(guards(&empty, Situation { rules_by_branch: true, ..tonight() }), ["branch_rules"]);
}
