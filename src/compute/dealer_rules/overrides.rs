//! Rules pinned by hand. They ignore counts and eligibility, and win over inference.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::DataFrame;

use super::Rule;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::settings::Override;
use crate::model::{Expression, Names, Verdict, Warnings, frame};

pub struct Overrides(Vec<Resolved>);

struct Resolved {
    written: Override,
    attribute: Attribute,
    dealers: Vec<u32>,
    /// In order. `None` without a model filter.
    bases: Option<Vec<u32>>,
}

impl Resolved {
    fn applies_to(&self, base: u32, offered: &[Attribute]) -> bool {
        self.bases.as_ref().is_none_or(|bases| bases.binary_search(&base).is_ok())
            && offered.binary_search(&self.attribute).is_ok()
    }
}

/// One base model's pinned cells, each with its verdict and the index of its override.
#[derive(Default)]
pub struct Pins(HashMap<(u32, Attribute), (Verdict, usize)>);

impl Overrides {
    pub fn resolve(
        overrides: &[Override],
        dealers: &DataFrame,
        models: &DataFrame,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        if overrides.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let numbers = |rows: &DataFrame, column: &str, names: &Names| -> Result<Vec<u32>> {
            Ok(frame::keys(rows, column)?.iter().map(|name| names.number(name)).collect())
        };
        let (dealer_numbers, base_numbers) =
            (numbers(dealers, "dealer_id", &vocabulary.dealers)?, numbers(models, "base_model_id", &vocabulary.bases)?);
        let matching = |filter: &Expression, rows: &DataFrame, numbers: &[u32]| -> Result<Vec<u32>> {
            Ok(filter
                .holds(rows)?
                .iter()
                .zip(numbers)
                .filter(|(holds, _)| *holds == Some(true))
                .map(|(_, &number)| number)
                .sorted()
                .dedup()
                .collect())
        };
        let resolve = |written: &Override| {
            Ok(Resolved {
                attribute: Attribute {
                    kind: vocabulary.types.number(&written.attribute_type),
                    code: vocabulary.codes.number(&written.attribute_code),
                },
                dealers: matching(&written.dealer_filter, dealers, &dealer_numbers)?,
                bases: written
                    .model_filter
                    .as_ref()
                    .map(|filter| matching(filter, models, &base_numbers))
                    .transpose()?,
                written: written.clone(),
            })
        };
        let resolved = overrides
            .iter()
            .enumerate()
            .map(|(index, written)| resolve(written).map_err(|error: Error| error.at(format!("overrides[{index}]"))));
        resolved.try_collect().map(Self)
    }

    pub fn pins(&self, base: u32, offered: impl FnOnce() -> Vec<Attribute>, vocabulary: &Vocabulary) -> Result<Pins> {
        let mut pins = Pins::default();
        let offered = if self.0.is_empty() { Vec::new() } else { offered() };
        for (index, pin) in self.0.iter().enumerate().filter(|(_, pin)| pin.applies_to(base, &offered)) {
            for &dealer in &pin.dealers {
                let (verdict, earlier) = *pins.0.entry((dealer, pin.attribute)).or_insert((pin.written.rule, index));
                if verdict != pin.written.rule {
                    let cell = vocabulary.describe(dealer, base, pin.attribute);
                    return Err(Error::invalid(format!(
                        "overrides[{earlier}] and overrides[{index}] contradict each other for {cell}; narrow a filter, or remove one"
                    )));
                }
            }
        }
        Ok(pins)
    }

    /// `catalog` is every base model, with what it offers.
    pub fn warn_of_idle(&self, catalog: impl Iterator<Item = (u32, Vec<Attribute>)>, warnings: &Warnings) {
        let catalog = catalog.take_while(|_| !self.0.is_empty()).collect_vec();
        for (index, pin) in self.0.iter().enumerate() {
            let Override { dealer_filter, attribute_type, attribute_code, .. } = &pin.written;
            let why = if pin.dealers.is_empty() {
                format!("no dealer has {dealer_filter}")
            } else if catalog.iter().any(|(base, offered)| pin.applies_to(*base, offered)) {
                continue;
            } else if let Some(filter) = &pin.written.model_filter {
                format!("no base model with {filter} offers it")
            } else {
                "no base model offers it".into()
            };
            warnings.add(format!("overrides[{index}] ({attribute_type} {attribute_code}) matches nothing: {why}"));
        }
    }
}

impl Pins {
    /// The index of the override that pins a cell.
    pub fn of(&self, dealer: u32, attribute: Attribute) -> Option<usize> {
        self.0.get(&(dealer, attribute)).map(|&(_, index)| index)
    }

    pub fn apply(&self, rules: &mut Vec<Rule>) {
        if !self.0.is_empty() {
            rules.retain(|rule| self.of(rule.dealer, rule.attribute).is_none());
            rules.extend(self.0.iter().map(|(&(dealer, attribute), &(verdict, _))| Rule {
                dealer,
                attribute,
                verdict,
                evidence: None,
            }));
        }
    }
}
