//! The numbers that stand for dealers, models and codes.

use arrow::array::RecordBatch;

use crate::error::Result;
use crate::model::number::{AttributeType, BaseModel, Code, Dealer, Model, Number};
use crate::model::{Names, OPTION_CODE};

/// Whatever is read with one vocabulary can be compared by number, across tables and days.
#[derive(Debug)]
pub struct Vocabulary {
    pub dealers: Names<Dealer>,
    pub bases: Names<BaseModel>,
    pub models: Names<Model>,
    pub types: Names<AttributeType>,
    pub codes: Names<Code>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        let types = Names::default();
        // It takes the first number, which `Attribute::option` relies on.
        types.number(OPTION_CODE);
        let (dealers, bases, models, codes) = Default::default();
        Self { dealers, bases, models, types, codes }
    }
}

impl Vocabulary {
    /// Each row's `attribute_type` and `attribute_code`.
    pub fn attributes(&self, batch: &RecordBatch) -> Result<impl Iterator<Item = Attribute> + use<>> {
        let types = self.types.number_column(batch, "attribute_type")?;
        let codes = self.codes.number_column(batch, "attribute_code")?;
        Ok(types.into_iter().zip(codes).map(|(kind, code)| Attribute { kind, code }))
    }

    /// A cell, as messages name it.
    pub fn describe(&self, dealer: Dealer, base: BaseModel, attribute: Attribute) -> String {
        format!("dealer_id {}, base_model_id {}", self.dealers.name(dealer), self.describe_offer(base, attribute))
    }

    /// A base model's attribute, as messages name it.
    pub fn describe_offer(&self, base: BaseModel, attribute: Attribute) -> String {
        format!("{}, {} {}", self.bases.name(base), self.types.name(attribute.kind), self.codes.name(attribute.code))
    }
}

/// An attribute type and code. Option codes sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Attribute {
    pub kind: AttributeType,
    pub code: Code,
}

impl Attribute {
    /// An option code, whose type is `OPTION_CODE`.
    pub fn option(code: Code) -> Self {
        Self { kind: AttributeType::at(0), code }
    }

    /// Whether its type is `OPTION_CODE`.
    pub fn is_option(self) -> bool {
        self.kind.index() == 0
    }
}
