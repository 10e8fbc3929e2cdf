//! A column as a computation or users' SQL names it: a table's own, or one member of its structs, with UUIDs as text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringArray};
use arrow::datatypes::{DataType, Field};
use iceberg::spec::{NestedFieldRef, PrimitiveType, Type};
use itertools::Itertools;

use crate::error::{Error, Result};
use crate::model::words;
use crate::tables::table::by_name;
use crate::tables::{Table, catalog};

/// The members that are taken for the id, in a list of structs where a list of ids is wanted.
const ID_MEMBERS: [&str; 2] = ["feature_id", "id"];

/// A column of the table, and the part of it that a name stands for.
pub struct Member {
    pub field: NestedFieldRef,
    /// The position taken in each struct on the way down.
    path: Vec<usize>,
    is_uuid: bool,
}

impl Member {
    /// `name` may be `column.member`. `setting` is the key under `tables.<asset>` that would cure a miss.
    pub fn find(table: &Table, name: &str, setting: &str, wants_ids: bool) -> Result<Self> {
        let nested = name.split_once('.').filter(|_| by_name(table.fields(), name).is_none());
        let (column, members) = nested.map_or((name, Vec::new()), |(column, rest)| (column, rest.split('.').collect()));
        let field = table.field(column, setting)?.clone();
        let mut foreign = catalog::foreign_columns(&table.json);
        if let Some((_, kind)) = foreign.find(|&(id, kind)| id == i64::from(field.id) && kind != "unknown") {
            return Err(Error::invalid(format!(
                "column `{column}` has the type {kind}, which cannot be read; set tables.{}.{setting} to another",
                table.asset
            )));
        }
        let (mut kind, mut path, mut members) = (item_type(&field.field_type), Vec::new(), members.into_iter());
        loop {
            let fields = if let Type::Struct(fields) = kind { fields.fields() } else { &[] };
            let found = match members.next() {
                Some(member) => by_name(fields, member),
                None if wants_ids && !fields.is_empty() => ID_MEMBERS.iter().find_map(|id| by_name(fields, id)),
                None => break,
            };
            let found = found.ok_or_else(|| {
                Error::invalid(format!(
                    "cannot tell which member of `{column}` is meant; it has {}. \
                     Name one in tables.{}.{setting}, as in {column}.member",
                    words::some_of(fields.iter().map(|field| &field.name)),
                    table.asset
                ))
            })?;
            path.extend(fields.iter().positions(|field| field.id == found.id));
            kind = item_type(&found.field_type);
        }
        Ok(Self { is_uuid: *kind == Type::Primitive(PrimitiveType::Uuid), path, field })
    }

    /// The part of the column's values.
    pub fn of(&self, array: &ArrayRef) -> Result<ArrayRef> {
        if self.path.is_empty() && !self.is_uuid { Ok(array.clone()) } else { self.pick(array, &self.path) }
    }

    fn pick(&self, array: &ArrayRef, path: &[usize]) -> Result<ArrayRef> {
        Ok(match (array.data_type(), path) {
            (DataType::List(_), _) => {
                let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
                let items = self.pick(&items, path)?;
                let item = Field::new_list_field(items.data_type().clone(), true);
                Arc::new(ListArray::try_new(item.into(), offsets, items, nulls)?)
            }
            (DataType::Struct(_), [position, rest @ ..]) => {
                let member = array.as_struct().column(*position);
                self.pick(&arrow::compute::nullif(member, &arrow::compute::is_null(array)?)?, rest)?
            }
            (DataType::FixedSizeBinary(_), _) if self.is_uuid => {
                let text = |bytes: Option<&[u8]>| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
                Arc::new(array.as_fixed_size_binary().iter().map(text).collect::<StringArray>())
            }
            _ => array.clone(),
        })
    }
}

fn item_type(kind: &Type) -> &Type {
    if let Type::List(list) = kind { item_type(&list.element_field.field_type) } else { kind }
}
