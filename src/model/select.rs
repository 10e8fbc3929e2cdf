//! What a computation asks of a table.

use super::Asset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Text or an integer. Streams deliver it as [`Labels`](super::Labels).
    Id,
    /// A list of ids.
    IdList,
    /// Any number. Streams deliver it as `f64`.
    Number,
    /// Streams deliver it as `i64`.
    Integer,
    /// Delivered as the table has it.
    Any,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    /// A row whose key is null is left out, and counted in a warning.
    pub key: bool,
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

    pub fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    pub fn key(self, name: &str, kind: ColumnKind) -> Self {
        self.with(name, kind, true)
    }

    pub fn keys<const N: usize>(self, ids: [&str; N]) -> Self {
        ids.into_iter().fold(self, |select, name| select.key(name, ColumnKind::Id))
    }

    pub fn column(self, name: &str, kind: ColumnKind) -> Self {
        self.with(name, kind, false)
    }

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
