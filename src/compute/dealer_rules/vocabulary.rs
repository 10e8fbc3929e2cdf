//! The numbers that stand for names, and rows filed under them.

use arrow::array::RecordBatch;

use crate::error::Result;
use crate::model::{Names, OPTION_CODE};

/// Whatever is read with one vocabulary can be compared by number, across tables and days.
#[derive(Debug)]
pub struct Vocabulary {
    pub dealers: Names,
    pub bases: Names,
    pub models: Names,
    pub types: Names,
    pub codes: Names,
}

impl Default for Vocabulary {
    fn default() -> Self {
        let [dealers, bases, models, types, codes] = [(); 5].map(|()| Names::default());
        types.number(OPTION_CODE);
        Self { dealers, bases, models, types, codes }
    }
}

impl Vocabulary {
    pub fn attributes(&self, batch: &RecordBatch) -> Result<impl Iterator<Item = Attribute> + use<>> {
        let (types, codes) =
            (self.types.number_column(batch, "attribute_type")?, self.codes.number_column(batch, "attribute_code")?);
        Ok(types.into_iter().zip(codes).map(|(kind, code)| Attribute { kind, code }))
    }

    /// A cell, as messages name it.
    pub fn describe(&self, dealer: u32, base: u32, attribute: Attribute) -> String {
        let (kind, code) = (self.types.name(attribute.kind), self.codes.name(attribute.code));
        format!("dealer_id {}, base_model_id {}, {kind} {code}", self.dealers.name(dealer), self.bases.name(base))
    }
}

/// An attribute type and code. Option codes sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Attribute {
    pub kind: u32,
    pub code: u32,
}

impl Attribute {
    pub fn option(code: u32) -> Self {
        Self { kind: 0, code }
    }

    pub fn is_option(self) -> bool {
        self.kind == 0
    }
}

/// One thread's rows, by the number of their model or base model.
pub type Shelves<T> = Vec<T>;

pub fn shelf<T: Default>(shelves: &mut Shelves<T>, number: u32) -> &mut T {
    if shelves.len() <= number as usize {
        shelves.resize_with(number as usize + 1, T::default);
    }
    &mut shelves[number as usize]
}

/// What every thread filed under `number`.
pub fn filed<T>(threads: &[Shelves<T>], number: u32) -> impl Iterator<Item = &T> {
    threads.iter().filter_map(move |shelves| shelves.get(number as usize))
}

/// The same in one list, for rows that are cheap to copy.
pub fn gathered<T: Copy>(threads: &[Shelves<Vec<T>>], number: u32) -> Vec<T> {
    filed(threads, number).map(Vec::as_slice).collect::<Vec<_>>().concat()
}
