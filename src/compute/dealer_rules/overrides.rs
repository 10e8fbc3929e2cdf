//! Rules pinned by hand. They ignore counts and eligibility, and win over inference.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use polars::prelude::DataFrame;

use super::Rule;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Code, Dealer, Number};
use crate::model::settings::Override;
use crate::model::{Expression, Groups, Names, Rows, Today, Verdict, Warnings, frame};

/// The overrides of the settings, with their filters applied to one day's dealers and models.
#[derive(Default)]
pub struct Overrides {
    resolved: Vec<Resolved>,
    known_dealers: Option<HashSet<Dealer>>,
}

struct Resolved {
    written: Override,
    attribute: Attribute,
    dealers: Vec<Dealer>,
    /// In order. `None` without a model filter.
    bases: Option<Vec<BaseModel>>,
}

impl Resolved {
    fn applies_to(&self, base: BaseModel, offered: &[Attribute]) -> bool {
        self.bases.as_ref().is_none_or(|bases| bases.binary_search(&base).is_ok())
            && offered.binary_search(&self.attribute).is_ok()
    }
}

/// A table that filters choose from, with the number of each row's id.
struct Filterable<'a, N> {
    rows: &'a DataFrame,
    numbers: Vec<N>,
    today: Today,
}

impl<'a, N: Number> Filterable<'a, N> {
    fn new(rows: &'a DataFrame, column: &str, names: &Names<N>, today: Today) -> Result<Self> {
        let numbers = frame::keys(rows, column)?.iter().map(|id| names.number(id)).collect();
        Ok(Self { rows, numbers, today })
    }

    /// In order.
    fn matching(&self, filter: &Expression) -> Result<Vec<N>> {
        let rows = self.numbers.iter().zip(filter.holds(self.rows, self.today)?);
        Ok(rows.filter(|&(_, holds)| holds).map(|(&number, _)| number).sorted().dedup().collect())
    }
}

impl Overrides {
    /// Finds the dealers and base models that each override's filters match.
    pub fn resolve(overrides: &[Override], dealers: Rows, models: &DataFrame, names: &Vocabulary) -> Result<Self> {
        let today = dealers.today;
        let dealers = dealers.frame()?;
        let dealers = Filterable::new(&dealers, "dealer_id", &names.dealers, today)?;
        let models = Filterable::new(models, "base_model_id", &names.bases, today)?;
        let resolve = |written: &Override| -> Result<Resolved> {
            let (kind, code) =
                (names.types.number(&written.attribute_type), names.codes.number(&written.attribute_code));
            Ok(Resolved {
                attribute: Attribute { kind, code },
                dealers: dealers.matching(&written.dealer_filter)?,
                bases: written.model_filter.as_ref().map(|filter| models.matching(filter)).transpose()?,
                written: written.clone(),
            })
        };
        let mut resolved = Vec::new();
        for (index, written) in overrides.iter().enumerate() {
            resolved.push(resolve(written).map_err(|error| error.at(format!("overrides[{index}]")))?);
        }
        Ok(Self { resolved, known_dealers: Some(dealers.numbers.into_iter().collect()) })
    }

    /// Whether the settings have none.
    pub fn is_empty(&self) -> bool {
        self.resolved.is_empty()
    }

    /// The dealers that the filters chose from. Without overrides, their table is not read.
    pub fn known_dealers(&self) -> Option<&HashSet<Dealer>> {
        self.known_dealers.as_ref()
    }

    /// The cells that are pinned on a base model, whose catalog is `offered`, in order.
    pub fn pins(&self, base: BaseModel, offered: &[Attribute], vocabulary: &Vocabulary) -> Result<Pins> {
        let mut pins = Pins::default();
        for (index, pin) in self.resolved.iter().enumerate().filter(|(_, pin)| pin.applies_to(base, offered)) {
            for &dealer in &pin.dealers {
                let (verdict, earlier) = *pins.0.entry((dealer, pin.attribute)).or_insert((pin.written.rule, index));
                if verdict != pin.written.rule {
                    let cell = vocabulary.describe(dealer, base, pin.attribute);
                    return Err(Error::invalid(format!(
                        "overrides[{earlier}] and overrides[{index}] contradict each other for {cell}; \
                         narrow a filter, or remove one"
                    )));
                }
            }
        }
        Ok(pins)
    }

    /// `catalog` is every base model, with what it offers.
    pub fn warn_of_idle(&self, catalog: &[(BaseModel, Vec<Attribute>)], warnings: &Warnings) {
        for (index, pin) in self.resolved.iter().enumerate() {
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

/// One base model's pinned cells, each with its verdict and the index of its override.
#[derive(Default)]
pub struct Pins(HashMap<(Dealer, Attribute), (Verdict, usize)>);

impl Pins {
    /// The index of the override that pins a cell.
    pub fn of(&self, dealer: Dealer, attribute: Attribute) -> Option<usize> {
        self.0.get(&(dealer, attribute)).map(|&(_, index)| index)
    }

    /// Puts the pinned rules in place of whatever was inferred for their cells.
    pub fn apply(&self, rules: &mut Vec<Rule>) {
        if self.0.is_empty() {
            return;
        }
        // Few codes are pinned, so most rules are spared the lookup.
        let mut is_pinned = Groups::<Code, bool>::default();
        self.0.keys().for_each(|(_, attribute)| *is_pinned.entry(attribute.code) = true);
        let may_be_pinned = |rule: &Rule| is_pinned.get(rule.attribute.code) == Some(&true);
        rules.retain(|rule| !may_be_pinned(rule) || self.of(rule.dealer, rule.attribute).is_none());
        for (&(dealer, attribute), &(verdict, _)) in &self.0 {
            rules.push(Rule { dealer, attribute, verdict, evidence: None });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Evidence;
    use super::*;
    use crate::model::Verdict::{MustHave, MustNotHave};

    fn code(index: usize) -> Attribute {
        Attribute::option(Code::at(index))
    }

    fn pin(dealers: &[usize], bases: Option<&[usize]>, rule: Verdict) -> Resolved {
        let (attribute_type, attribute_code) = Default::default();
        let dealer_filter = Expression::parse("true").unwrap();
        Resolved {
            written: Override { dealer_filter, model_filter: None, attribute_type, attribute_code, rule },
            attribute: code(0),
            dealers: dealers.iter().copied().map(Dealer::at).collect(),
            bases: bases.map(|bases| bases.iter().copied().map(BaseModel::at).collect()),
        }
    }

    fn pins(resolved: Vec<Resolved>, offered: &[Attribute]) -> Result<Pins> {
        let names = Vocabulary::default();
        let _ = (names.dealers.number("d0"), names.dealers.number("d1"), names.codes.number("TOW"));
        Overrides { resolved, known_dealers: None }.pins(names.bases.number("b0"), offered, &names)
    }

    #[test]
    fn a_pin_replaces_its_own_cell_and_no_other() {
        let evidence = Some(Evidence { demand_rate: 1.0, nobs: 10.0 });
        let inferred = |dealer| Rule { dealer: Dealer::at(dealer), attribute: code(0), verdict: MustHave, evidence };
        let mut rules = vec![inferred(0), inferred(1)];
        pins(vec![pin(&[0], None, MustNotHave)], &[code(0)]).unwrap().apply(&mut rules);
        let found = rules.iter().map(|rule| (rule.dealer.index(), rule.verdict, rule.evidence.is_some()));
        assert_eq!(found.collect_vec(), [(1, MustHave, true), (0, MustNotHave, false)]);
    }

    #[test]
    fn a_pin_needs_the_code_on_offer_and_the_model_to_match() {
        assert!(pins(vec![pin(&[0], None, MustHave)], &[code(1)]).unwrap().0.is_empty());
        assert!(pins(vec![pin(&[0], Some(&[1]), MustHave)], &[code(0)]).unwrap().0.is_empty());
    }

    #[test]
    fn overrides_contradict_each_other_only_on_a_shared_cell() {
        let against = |other| pins(vec![pin(&[0], None, MustHave), other], &[code(0)]).map(drop);
        assert!(against(pin(&[0, 1], None, MustHave)).is_ok());
        assert!(against(pin(&[1], None, MustNotHave)).is_ok());
        assert!(against(pin(&[0], Some(&[1]), MustNotHave)).is_ok());
        let message = against(pin(&[0, 1], None, MustNotHave)).unwrap_err().message;
        assert!(message.contains("overrides[0] and overrides[1]") && message.contains("dealer_id d0"), "{message}");
    }
}
