//! A rule as a MongoDB document.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::raw::{CString, RawBson, RawBsonRef, RawDocument, RawDocumentBuf};
use mongodb::bson::rawdoc;
use serde_json::Value;

use crate::error::Result;
use crate::model::settings::SyncSettings;
use crate::model::{Id, OPTION_CODE, Verdict, field};

const RETIRING: &str = "retiring:";

/// What this run writes.
pub struct Shape {
    pub owner: String,
    pub batch_id: String,
    pub rule_field: CString,
    values: [RawBson; 2],
}

impl Shape {
    /// `owner` is the market.
    pub fn new(settings: &SyncSettings, owner: String, batch_id: String) -> Result<Self> {
        let value = |value: &Value| match value {
            Value::Bool(flag) => RawBson::Boolean(*flag),
            Value::Number(number) => id_to_bson(&Id::Integer(number.as_i64().unwrap_or_default())),
            text => RawBson::String(text.as_str().unwrap_or_default().to_owned()),
        };
        let values = [&settings.must_have_value, &settings.must_not_have_value].map(value);
        Ok(Self { owner, batch_id, rule_field: settings.rule_field.clone().try_into()?, values })
    }

    /// The verdict as the app's field holds it.
    pub fn value(&self, verdict: Verdict) -> &RawBson {
        &self.values[verdict as usize]
    }

    /// `None` for a value that we do not write.
    pub fn verdict(&self, value: RawBsonRef) -> Option<Verdict> {
        let same = |ours: RawBsonRef| ours == value || integer(ours).is_some_and(|ours| integer(value) == Some(ours));
        Verdict::BOTH.into_iter().find(|&verdict| same(self.value(verdict).as_raw_bson_ref()))
    }

    /// The batch id of a document that this run is about to delete.
    pub fn retirement_mark(&self) -> String {
        format!("{RETIRING}{}", self.batch_id)
    }

    /// Whether some run was about to delete the document that has this batch id.
    pub fn is_retirement_mark(batch_id: RawBsonRef) -> bool {
        batch_id.as_str().is_some_and(|text| text.starts_with(RETIRING))
    }

    /// A document to insert.
    pub fn document(&self, dealer: &Id, model_key: &str, code: &str, verdict: Verdict) -> RawDocumentBuf {
        let mut document = rawdoc! {
            (field::DEALER_ID): id_to_bson(dealer),
            (field::MODEL_KEY): model_key,
            (field::ATTRIBUTE_TYPE): OPTION_CODE,
            (field::ATTRIBUTE_CODE): code,
        };
        document.append(&self.rule_field, self.value(verdict).as_raw_bson_ref());
        document.append(field::BATCH_ID, self.batch_id.as_str());
        document.append(field::OWNER, self.owner.as_str());
        document.append(field::LOCK, false);
        document
    }
}

/// The fields of a live document that the plan depends on. A missing one is null.
pub struct Live<'a> {
    pub id: RawBsonRef<'a>,
    pub dealer: RawBsonRef<'a>,
    pub model_key: RawBsonRef<'a>,
    pub code: RawBsonRef<'a>,
    pub rule: RawBsonRef<'a>,
    pub batch_id: RawBsonRef<'a>,
    pub owner: RawBsonRef<'a>,
    pub lock: Lock,
}

impl<'a> Live<'a> {
    /// Borrows the fields, and copies nothing.
    pub fn parse(document: &'a RawDocument, shape: &Shape) -> Result<Self> {
        let null = RawBsonRef::Null;
        let mut live = Self {
            id: null,
            dealer: null,
            model_key: null,
            code: null,
            rule: null,
            batch_id: null,
            owner: null,
            lock: Lock::Open,
        };
        for element in document {
            let (name, value) = element?;
            match name {
                _ if name == field::ID => live.id = value,
                _ if name == field::DEALER_ID => live.dealer = value,
                _ if name == field::MODEL_KEY => live.model_key = value,
                _ if name == field::ATTRIBUTE_CODE => live.code = value,
                _ if name == field::BATCH_ID => live.batch_id = value,
                _ if name == field::OWNER => live.owner = value,
                _ if name == field::LOCK => live.lock = Lock::of(value),
                _ if *name == shape.rule_field => live.rule = value,
                _ => {}
            }
        }
        Ok(live)
    }
}

/// What a document's `isDealerSet` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// False, null or absent.
    Open,
    Set,
    /// Such as `"true"` or `1`. Overwriting an edit is the worse mistake, so this locks too.
    Unusual,
}

impl Lock {
    fn of(value: RawBsonRef) -> Self {
        match value {
            RawBsonRef::Null | RawBsonRef::Boolean(false) => Self::Open,
            RawBsonRef::Boolean(true) => Self::Set,
            _ => Self::Unusual,
        }
    }

    /// The server's test for [`Self::Open`]. Left to itself, it would also match a list that has `false` in it.
    pub fn open_filter() -> RawDocumentBuf {
        rawdoc! {"$in": [false, null], "$not": {"$type": "array"}}
    }
}

/// A document's `_id`, kept small for the usual kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DocumentId {
    Object(ObjectId),
    /// The bytes of a document that has only this `_id`.
    Other(Box<[u8]>),
}

impl DocumentId {
    /// From the value of `_id`.
    pub fn of(id: RawBsonRef) -> Self {
        id.as_object_id()
            .map_or_else(|| Self::Other(rawdoc! {(field::ID): RawBson::from(id)}.into_bytes().into()), Self::Object)
    }

    /// The value of `_id` again.
    pub fn as_bson(&self) -> RawBsonRef<'_> {
        match self {
            Self::Object(id) => RawBsonRef::ObjectId(*id),
            Self::Other(bytes) => RawDocument::from_bytes(&**bytes)
                .and_then(|document| document.get(field::ID))
                .ok()
                .flatten()
                .unwrap_or(RawBsonRef::Null),
        }
    }
}

/// An integer takes 32 bits where it fits, as it does from PyMongo.
pub fn id_to_bson(id: &Id) -> RawBson {
    match id {
        Id::Integer(id) => i32::try_from(*id).map_or(RawBson::Int64(*id), RawBson::Int32),
        Id::Text(id) => RawBson::String(id.clone()),
    }
}

/// `None` for a value that is neither text nor a whole number.
pub fn id_from_bson(value: RawBsonRef) -> Option<Id> {
    integer(value).map(Id::Integer).or_else(|| Some(Id::Text(value.as_str()?.to_owned())))
}

/// MongoDB holds numbers equal whatever their width.
fn integer(value: RawBsonRef) -> Option<i64> {
    match value {
        RawBsonRef::Int32(number) => Some(number.into()),
        RawBsonRef::Int64(number) => Some(number),
        RawBsonRef::Double(number) if number.fract() == 0.0 => Some(number as i64),
        RawBsonRef::Decimal128(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// Any value as JSON, for a report.
pub fn to_json(value: RawBsonRef) -> Value {
    match value {
        RawBsonRef::Null => Value::Null,
        RawBsonRef::String(text) => text.into(),
        RawBsonRef::Boolean(flag) => flag.into(),
        other => integer(other).map_or_else(
            || mongodb::bson::Bson::try_from(other).map_or(Value::Null, |bson| bson.to_string().into()),
            Value::from,
        ),
    }
}
