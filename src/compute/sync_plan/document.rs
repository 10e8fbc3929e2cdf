//! A rule as a MongoDB document.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::raw::{CString, RawBson, RawBsonRef, RawDocument, RawDocumentBuf, cstr};
use mongodb::bson::rawdoc;
use serde_json::Value;

use crate::error::Result;
use crate::model::settings::SyncSettings;
use crate::model::{Id, OPTION_CODE, Verdict};

pub mod field {
    pub const DEALER_ID: &str = "dealer_id";
    pub const MODEL_KEY: &str = "model_key";
    pub const ATTRIBUTE_TYPE: &str = "attribute_type";
    pub const ATTRIBUTE_CODE: &str = "attribute_code";
    pub const BATCH_ID: &str = "sync_batch_id";
    pub const OWNER: &str = "sync_owner";
    pub const LOCK: &str = "isDealerSet";

    /// The unique index.
    pub const KEY: [&str; 4] = [DEALER_ID, MODEL_KEY, ATTRIBUTE_TYPE, ATTRIBUTE_CODE];
}

const RETIRING: &str = "retiring:";

/// What this run writes.
pub struct Shape {
    pub owner: String,
    pub batch_id: String,
    pub rule_field: CString,
    values: [RawBson; 2],
}

impl Shape {
    pub fn new(settings: &SyncSettings, owner: String, batch_id: String) -> Result<Self> {
        let value = |value: &Value| match value {
            Value::Bool(flag) => RawBson::Boolean(*flag),
            Value::Number(number) => id_to_bson(&Id::Integer(number.as_i64().unwrap_or_default())),
            text => RawBson::String(text.as_str().unwrap_or_default().to_owned()),
        };
        let values = [&settings.must_have_value, &settings.must_not_have_value].map(value);
        Ok(Self { owner, batch_id, rule_field: settings.rule_field.clone().try_into()?, values })
    }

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

    pub fn is_retirement_mark(batch_id: RawBsonRef) -> bool {
        batch_id.as_str().is_some_and(|text| text.starts_with(RETIRING))
    }

    pub fn document(&self, dealer: &Id, model_key: &str, code: &str, verdict: Verdict) -> RawDocumentBuf {
        let mut document = rawdoc! {
            "dealer_id": id_to_bson(dealer),
            "model_key": model_key,
            "attribute_type": OPTION_CODE,
            "attribute_code": code,
        };
        document.append(&self.rule_field, self.value(verdict).as_raw_bson_ref());
        document.append(cstr!("sync_batch_id"), self.batch_id.as_str());
        document.append(cstr!("sync_owner"), self.owner.as_str());
        document.append(cstr!("isDealerSet"), false);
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
    pub locked: bool,
}

impl<'a> Live<'a> {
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
            locked: false,
        };
        for element in document {
            let (name, value) = element?;
            match name.as_str() {
                "_id" => live.id = value,
                field::DEALER_ID => live.dealer = value,
                field::MODEL_KEY => live.model_key = value,
                field::ATTRIBUTE_CODE => live.code = value,
                field::BATCH_ID => live.batch_id = value,
                field::OWNER => live.owner = value,
                field::LOCK => live.locked = is_true(value),
                name if name == shape.rule_field.as_str() => live.rule = value,
                _ => {}
            }
        }
        Ok(live)
    }
}

/// As the server judges `isDealerSet: true`, which an array that contains `true` also matches.
fn is_true(value: RawBsonRef) -> bool {
    let in_array =
        value.as_array().is_some_and(|items| items.into_iter().flatten().any(|item| item == RawBsonRef::Boolean(true)));
    in_array || value == RawBsonRef::Boolean(true)
}

/// A document's `_id`, kept small for the usual kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DocumentId {
    Object(ObjectId),
    /// The bytes of a document that has only this `_id`.
    Other(Box<Vec<u8>>),
}

impl DocumentId {
    pub fn of(id: RawBsonRef) -> Self {
        id.as_object_id()
            .map_or_else(|| Self::Other(Box::new(rawdoc! {"_id": RawBson::from(id)}.into_bytes())), Self::Object)
    }

    pub fn as_bson(&self) -> RawBsonRef<'_> {
        match self {
            Self::Object(id) => RawBsonRef::ObjectId(*id),
            Self::Other(bytes) => RawDocument::from_bytes(&**bytes)
                .and_then(|document| document.get("_id"))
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
