//! What a computation asks of a table.

use super::asset::Asset;

/// What a column holds, which decides the types that it may have and the form in which it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Text or an integer that joins the columns of its name in other tables. Streams deliver it as
    /// [`Labels`](super::Labels).
    Id,
    /// A list of the ids that other tables have under this name.
    ListOf(&'static str),
    /// Like an id, but people read it, so nothing is changed in it except padding.
    Code,
    /// Any number. Streams deliver it as `f64`.
    Number,
    /// Streams deliver it as `i64`.
    Integer,
    /// Delivered with the type that the table gives it.
    Any,
}

/// One selected column, by our name for it.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    /// A row whose key is null is left out, and counted in a warning.
    pub key: bool,
}

impl Column {
    /// The id that this column joins other tables on, if any.
    pub fn joins_on(&self) -> Option<&str> {
        match self.kind {
            ColumnKind::Id => Some(&self.name),
            ColumnKind::ListOf(id) => Some(id),
            _ => None,
        }
    }
}

/// Some columns of one table's partition.
#[derive(Clone, Debug)]
pub struct Select {
    pub asset: Asset,
    pub columns: Vec<Column>,
    /// Whether an empty partition is late input, rather than a warning.
    pub required: bool,
    /// Whether columns keep the table's own types, for users' SQL to run on.
    pub as_frame: bool,
}

impl Select {
    /// For a large table, folded batch by batch.
    pub fn stream(asset: Asset) -> Self {
        Self { asset, columns: Vec::new(), required: true, as_frame: false }
    }

    /// For a small table, collected into a Polars frame.
    pub fn frame(asset: Asset) -> Self {
        Self { as_frame: true, ..Self::stream(asset) }
    }

    /// With `false`, an empty partition only warns.
    pub fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    /// A column without which a row is of no use.
    pub fn key(self, name: &str, kind: ColumnKind) -> Self {
        self.with(name, kind, true)
    }

    /// Keys that are ids.
    pub fn ids<const N: usize>(self, names: [&str; N]) -> Self {
        names.into_iter().fold(self, |select, name| select.key(name, ColumnKind::Id))
    }

    /// The keys `attribute_type` and `attribute_code`.
    pub fn attribute(self) -> Self {
        self.key("attribute_type", ColumnKind::Code).key("attribute_code", ColumnKind::Code)
    }

    /// A column that may be null.
    pub fn column(self, name: &str, kind: ColumnKind) -> Self {
        self.with(name, kind, false)
    }

    /// Columns of any type, such as those that users' SQL names.
    pub fn columns(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        names.into_iter().fold(self, |select, name| select.column(name.as_ref(), ColumnKind::Any))
    }

    fn with(mut self, name: &str, kind: ColumnKind, key: bool) -> Self {
        if self.columns.iter().all(|column| column.name != name) {
            self.columns.push(Column { name: name.to_owned(), kind, key });
        }
        self
    }
}
