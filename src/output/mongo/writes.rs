//! The statements that carry out a dealer's plan. Every filter has the lock in it, so the server enforces it.

use mongodb::bson::raw::{RawArrayBuf, RawBsonRef, RawDocumentBuf, cstr};
use mongodb::bson::rawdoc;

use crate::compute::sync_plan::{Action, DealerPlan, DocumentId, Lock, Shape, Wanted, id_to_bson};
use crate::model::{OPTION_CODE, Verdict, field};

const IDS_PER_STATEMENT: usize = 5000;

/// A document to insert, or an update or delete statement, and how many documents it must affect.
pub struct Write {
    pub body: RawDocumentBuf,
    pub expected: usize,
}

/// The documents that are missing.
pub fn inserts<'a>(dealer: &'a DealerPlan, wanted: &'a Wanted) -> impl Iterator<Item = Write> {
    dealer
        .needing(Action::Insert)
        .map(|(key, verdict)| Write { body: wanted.document(&dealer.id, key, verdict), expected: 1 })
}

/// Changed verdicts by `_id`, and the rest restamped by one scan of the dealer's part of the index.
pub fn updates(dealer: &DealerPlan, shape: &Shape, index: &str) -> Vec<Write> {
    let stamp = || rawdoc! {(field::BATCH_ID): shape.batch_id.as_str(), (field::OWNER): shape.owner.as_str()};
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

/// Gives the documents that are to be retired a batch id that says so.
pub fn marks(dealer: &DealerPlan, shape: &Shape) -> Vec<Write> {
    let mark = rawdoc! {(field::BATCH_ID): shape.retirement_mark()};
    by_id(retiring(dealer), |ids| update(filter(dealer, shape, ids, dealer.batch_ids()), mark.clone()))
}

/// Deletes those of them that still have that mark.
pub fn deletes(dealer: &DealerPlan, shape: &Shape) -> Vec<Write> {
    let mark = shape.retirement_mark();
    by_id(
        retiring(dealer),
        |ids| rawdoc! {"q": filter(dealer, shape, ids, std::iter::once(RawBsonRef::String(&mark))), "limit": 0},
    )
}

fn retiring(dealer: &DealerPlan) -> impl Iterator<Item = &DocumentId> {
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
        (field::ID): ids,
        (field::DEALER_ID): id_to_bson(&dealer.id),
        (field::ATTRIBUTE_TYPE): OPTION_CODE,
        (field::LOCK): Lock::open_filter(),
        (field::BATCH_ID): {"$in": array(batch_ids)},
        (field::OWNER): {"$in": [null, shape.owner.as_str()]},
    }
}

fn update(filter: RawDocumentBuf, fields: RawDocumentBuf) -> RawDocumentBuf {
    rawdoc! {"q": filter, "u": {"$set": fields}, "multi": true}
}

fn array<'a>(values: impl Iterator<Item = RawBsonRef<'a>>) -> RawArrayBuf {
    values.collect()
}
