//! The statements that carry out a dealer's plan. Every filter has the lock in it, so the server enforces it.

use mongodb::bson::raw::{RawArrayBuf, RawBsonRef, RawDocumentBuf, cstr};
use mongodb::bson::rawdoc;

use crate::compute::sync_plan::{Action, DealerPlan, DocumentId, Shape, Wanted, id_to_bson};
use crate::model::{OPTION_CODE, Verdict};

const IDS_PER_STATEMENT: usize = 5000;

/// A document to insert, or an update or delete statement, and how many documents it must affect.
pub struct Write {
    pub body: RawDocumentBuf,
    pub expected: usize,
}

pub fn inserts<'a>(dealer: &'a DealerPlan, wanted: &'a Wanted) -> impl Iterator<Item = Write> {
    dealer
        .needing(Action::Insert)
        .map(|(key, verdict)| Write { body: wanted.document(&dealer.id, key, verdict), expected: 1 })
}

/// Changed verdicts by `_id`, and the rest restamped by one scan of the dealer's part of the index.
pub fn updates(dealer: &DealerPlan, shape: &Shape, index: &str) -> Vec<Write> {
    let stamp = || rawdoc! {"sync_batch_id": shape.batch_id.as_str(), "sync_owner": shape.owner.as_str()};
    let mut writes = Vec::new();
    for verdict in Verdict::BOTH {
        let ids = dealer.updates.iter().filter(|(_, wanted)| *wanted == verdict).map(|(existing, _)| &existing.id);
        let mut fields = stamp();
        fields.append(&shape.rule_field, shape.value(verdict).as_raw_bson_ref());
        writes.extend(by_id(ids, |ids| update(filter(dealer, shape, ids, dealer.batch_ids()), fields.clone())));
    }
    let expected = dealer.needing(Action::Restamp).count();
    if expected > 0 {
        // Locked ones are named too: one that is unlocked meanwhile must not make up the count for one that is locked.
        let others = dealer
            .updates
            .iter()
            .map(|(existing, _)| &existing.id)
            .chain(retiring(dealer))
            .chain(&dealer.locked)
            .map(DocumentId::as_bson);
        let filter = filter(dealer, shape, rawdoc! {"$nin": array(others)}, dealer.batch_ids_to_restamp());
        let mut body = update(filter, stamp());
        // The planner would sometimes answer the `$nin` by scanning every `_id` in the collection.
        body.append(cstr!("hint"), index);
        writes.push(Write { body, expected });
    }
    writes
}

pub fn marks(dealer: &DealerPlan, shape: &Shape) -> Vec<Write> {
    let mark = rawdoc! {"sync_batch_id": shape.retirement_mark()};
    by_id(retiring(dealer), |ids| update(filter(dealer, shape, ids, dealer.batch_ids()), mark.clone()))
}

pub fn deletes(dealer: &DealerPlan, shape: &Shape) -> Vec<Write> {
    let mark = shape.retirement_mark();
    by_id(
        retiring(dealer),
        |ids| rawdoc! {"q": filter(dealer, shape, ids, std::iter::once(RawBsonRef::String(&mark))), "limit": 0},
    )
}

fn retiring<'a>(dealer: &'a DealerPlan) -> impl Iterator<Item = &'a DocumentId> {
    dealer.retirements.iter().map(|existing| &existing.id)
}

fn by_id<'a>(
    ids: impl Iterator<Item = &'a DocumentId>,
    statement: impl Fn(RawDocumentBuf) -> RawDocumentBuf,
) -> Vec<Write> {
    let ids: Vec<_> = ids.map(DocumentId::as_bson).collect();
    let write = |ids: &[RawBsonRef]| Write {
        body: statement(rawdoc! {"$in": array(ids.iter().copied())}),
        expected: ids.len(),
    };
    ids.chunks(IDS_PER_STATEMENT).map(write).collect()
}

/// Matches only what is still as the plan saw it: in scope, unlocked, and not written by another run since.
fn filter<'a>(
    dealer: &DealerPlan,
    shape: &Shape,
    ids: RawDocumentBuf,
    batch_ids: impl Iterator<Item = RawBsonRef<'a>>,
) -> RawDocumentBuf {
    rawdoc! {
        "_id": ids,
        "dealer_id": id_to_bson(&dealer.id),
        "attribute_type": OPTION_CODE,
        "isDealerSet": {"$ne": true},
        "sync_batch_id": {"$in": array(batch_ids)},
        "sync_owner": {"$in": [null, shape.owner.as_str()]},
    }
}

fn update(filter: RawDocumentBuf, fields: RawDocumentBuf) -> RawDocumentBuf {
    rawdoc! {"q": filter, "u": {"$set": fields}, "multi": true}
}

fn array<'a>(values: impl Iterator<Item = RawBsonRef<'a>>) -> RawArrayBuf {
    values.collect()
}
