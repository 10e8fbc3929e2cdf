//! Rules as rows of the rules table.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use strum::VariantNames;

use super::inference::Inference;
use super::{Evidence, Rule, Source};
use crate::error::Result;
use crate::model::number::{BaseModel, Number};
use crate::model::{IdType, Labels, Verdict, frame};

/// The dictionaries that every base model's rows share.
pub struct RulesTable {
    pub schema: Schema,
    dictionaries: [ArrayRef; 6],
}

impl RulesTable {
    /// Ids keep the types that the inputs have.
    pub fn of(inference: &Inference) -> Self {
        let names = &inference.vocabulary;
        let fixed = |names: &[&str]| Arc::new(StringArray::from(names.to_vec())) as ArrayRef;
        let (dealers, bases) = (names.dealers.dictionary(), names.bases.dictionary());
        let (types, codes) = (names.types.dictionary(), names.codes.dictionary());
        Self {
            schema: Self::schema(inference.dealer_type, inference.base_type),
            dictionaries: [dealers, bases, types, codes, fixed(Verdict::VARIANTS), fixed(Source::VARIANTS)],
        }
    }

    fn schema(dealer: IdType, base: IdType) -> Schema {
        let id = |id_type| if id_type == IdType::Integer { DataType::Int64 } else { DataType::Utf8 };
        let field = |(name, data_type)| Field::new(name, data_type, true);
        let rule = [
            ("dealer_id", id(dealer)),
            ("base_model_id", id(base)),
            ("attribute_type", DataType::Utf8),
            ("attribute_code", DataType::Utf8),
            ("rule", DataType::Utf8),
        ];
        // The table that Dagster kept may lack these.
        let evidence = [("demand_rate", DataType::Float64), ("nobs", DataType::Float64), ("source", DataType::Utf8)];
        Schema::new(rule.map(field).into_iter().chain(evidence.map(field).map(frame::dispensable)).collect::<Vec<_>>())
    }

    /// One base model's rows.
    pub fn batch(&self, base: BaseModel, rules: &[Rule]) -> Result<RecordBatch> {
        let [dealers, bases, types, codes, verdicts, sources] = &self.dictionaries;
        let evidence = |get: fn(Evidence) -> f64| {
            Arc::new(rules.iter().map(|rule| rule.evidence.map(get)).collect::<Float64Array>())
        };
        let columns: [ArrayRef; 8] = [
            Labels::column(dealers, rules.iter().map(|rule| rule.dealer.index()))?,
            Labels::column(bases, rules.iter().map(|_| base.index()))?,
            Labels::column(types, rules.iter().map(|rule| rule.attribute.kind.index()))?,
            Labels::column(codes, rules.iter().map(|rule| rule.attribute.code.index()))?,
            Labels::column(verdicts, rules.iter().map(|rule| rule.verdict as usize))?,
            evidence(|evidence| evidence.demand_rate),
            evidence(|evidence| evidence.nobs),
            Labels::column(sources, rules.iter().map(|rule| rule.source() as usize))?,
        ];
        Ok(RecordBatch::try_from_iter(self.schema.fields().iter().map(|field| field.name()).zip(columns))?)
    }
}
