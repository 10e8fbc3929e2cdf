//! Avro records whose fields are found by Iceberg's field ids. Writers disagree on names, and never on ids.

use apache_avro::Reader;
use apache_avro::schema::{RecordField, Schema};
use apache_avro::types::Value;
use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};

use crate::error::{Error, Result};

/// What `each` makes of every record in a file. The header's Iceberg metadata is not looked at.
pub fn read<T>(bytes: &[u8], mut each: impl FnMut(Node) -> Result<T>) -> Result<Vec<T>> {
    // Only the first call sets it.
    drop(set_record_field_name_validator(Box::new(AnyName)));
    let reader = Reader::new(bytes).map_err(Error::invalid)?;
    let schema = reader.writer_schema().clone();
    reader.map(|value| each(Node { schema: &schema, value: &value.map_err(Error::invalid)? })).collect()
}

/// Avro allows ASCII alone in a name, but Java and PyIceberg write any letter.
struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
        Ok(())
    }
}

/// A value, with the schema that it was written in.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    schema: &'a Schema,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    /// `None` for a null.
    fn new(schema: &'a Schema, value: &'a Value) -> Option<Self> {
        match (schema, value) {
            (_, Value::Null) => None,
            (Schema::Union(union), Value::Union(index, value)) => {
                Self::new(union.variants().get(*index as usize)?, value)
            }
            _ => Some(Self { schema, value }),
        }
    }

    /// A record's fields.
    pub fn fields(self) -> &'a [RecordField] {
        if let Schema::Record(record) = self.schema { &record.fields } else { &[] }
    }

    /// Where a record has a field. The name counts only for a field that has no id.
    pub fn position(self, id: i32, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| match field.custom_attributes.get("field-id") {
            Some(own) => own.as_i64() == Some(id.into()),
            None => field.name == name,
        })
    }

    /// A record's field, unless it is null.
    pub fn at(self, position: usize) -> Option<Self> {
        let Value::Record(values) = self.value else { return None };
        Self::new(&self.fields().get(position)?.schema, &values.get(position)?.1)
    }

    /// A record's field, unless it is null or absent.
    pub fn get(self, id: i32, name: &str) -> Option<Self> {
        self.at(self.position(id, name)?)
    }

    /// A field that every format version has.
    pub fn need<T>(self, id: i32, name: &str, read: fn(Self) -> Option<T>) -> Result<T> {
        self.get(id, name).and_then(read).ok_or_else(|| Error::invalid(format!("a record has no usable {name}")))
    }

    /// A field that may be null or absent.
    pub fn may<T>(self, id: i32, name: &str, read: fn(Self) -> Option<T>) -> Option<T> {
        self.get(id, name).and_then(read)
    }

    /// An array's items.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let array = match (self.schema, self.value) {
            (Schema::Array(array), Value::Array(items)) => Some((&*array.items, items)),
            _ => None,
        };
        array.into_iter().flat_map(|(schema, items)| items.iter().filter_map(|item| Self::new(schema, item)))
    }

    /// A map by column id, which is stored as an array of pairs.
    pub fn by_column(self) -> impl Iterator<Item = (i32, Self)> {
        self.items().filter_map(|pair| Some((pair.at(0)?.integer()?, pair.at(1)?)))
    }

    /// An int or a long, if it fits `T`.
    pub fn integer<T: TryFrom<i64>>(self) -> Option<T> {
        match *self.value {
            Value::Int(value) => T::try_from(value.into()).ok(),
            Value::Long(value) => T::try_from(value).ok(),
            _ => None,
        }
    }

    /// A boolean.
    pub fn boolean(self) -> Option<bool> {
        if let Value::Boolean(value) = self.value { Some(*value) } else { None }
    }

    /// A string.
    pub fn text(self) -> Option<String> {
        if let Value::String(text) = self.value { Some(text.clone()) } else { None }
    }

    /// Bytes, of any length or a fixed one.
    pub fn bytes(self) -> Option<Vec<u8>> {
        if let Value::Bytes(bytes) | Value::Fixed(_, bytes) = self.value { Some(bytes.clone()) } else { None }
    }
}
