//! Why one cell has its rule, or has none.

use itertools::Itertools;
use serde::Serialize;

use super::classify::Class;
use super::inference::Inference;
use super::profile::Observed;
use super::vocabulary::Attribute;
use super::{Evidence, Source};
use crate::error::{Error, Result};
use crate::model::number::BaseModel;
use crate::model::settings::Thresholds;
use crate::model::{Id, OPTION_CODE, Verdict, words};

/// Everything that went into one cell.
#[derive(Serialize)]
pub struct Explanation {
    pub dealer_id: Id,
    pub base_model_id: Id,
    pub attribute_type: String,
    pub attribute_code: String,
    pub rule: Option<Verdict>,
    pub source: Option<Source>,
    #[serde(skip)]
    pub inferred: Inferred,
    pub eligible: bool,
    pub demand_rate: Option<f64>,
    pub nobs: Option<f64>,
    pub nobs_min: u32,
    /// The dealer's vehicles that carry an option code.
    pub carrying: Option<u32>,
    /// The dealers that carry an option code on this base model.
    pub national_dealers: Option<u32>,
    pub thresholds: Thresholds,
    /// The index of the override that pins the cell.
    pub r#override: Option<usize>,
}

/// What inference made of a cell, before any override.
#[derive(Clone, Copy)]
pub enum Inferred {
    Classified(Class, Evidence),
    /// It is no option code, and no attribute type is allowed.
    AttributesAreOff,
    NotOffered,
    NoVehicles,
    NoStatistics,
    TooFewDealers {
        dealers: u32,
        minimum: u32,
    },
    TypeNotAllowed,
    NotSoldNationally,
}

impl Inference {
    /// The base model with this id, or else those of the model with this id.
    pub fn bases_called(&self, id: &str) -> Vec<String> {
        let names = &self.vocabulary;
        if names.bases.find(id).is_some() {
            return vec![id.to_owned()];
        }
        let Some(model) = names.models.find(id) else { return Vec::new() };
        let bases = names.bases.numbers().filter(|&base| self.lineup.models(base).contains(&model));
        bases.map(|base| names.bases.name(base).to_string()).collect()
    }

    /// Without `attribute_type`, the code's type is looked up in the base model's catalog.
    pub fn explain(
        &self,
        dealer_id: &str,
        base_id: &str,
        attribute_type: Option<&str>,
        code: &str,
    ) -> Result<Explanation> {
        let names = &self.vocabulary;
        let (dealer, base) = (names.dealers.number(dealer_id), names.bases.number(base_id));
        let attribute = self.attribute(base, attribute_type, code)?;

        // The verdict is the step's own. The rest retraces how it got there.
        let (rules, _) = self.rules(base)?;
        let rule = rules.into_iter().find(|rule| rule.dealer == dealer && rule.attribute == attribute);
        let counts = attribute.is_option().then(|| self.counts(base));
        let (path, thresholds) = match &counts {
            Some(counts) => (Some(self.option_path(counts)), self.settings.option_code_thresholds),
            None => (self.attribute_path(base, &mut Observed::default())?, self.settings.attribute_thresholds),
        };
        let eligible = path.as_ref().is_some_and(|(demand, _)| demand.eligible.contains(&attribute));
        let evidence = path.as_ref().and_then(|(demand, _)| {
            let pair = demand.pairs.iter().find(|pair| pair.dealer == dealer)?;
            demand.cells(pair).find(|(other, _)| *other == attribute).map(|(_, evidence)| evidence)
        });
        let national_dealers = counts.as_ref().map(|counts| counts.national_dealers(attribute.code));
        let inferred = match path.zip(evidence) {
            Some(((_, classifier), evidence)) => {
                Inferred::Classified(classifier.classify(attribute, evidence), evidence)
            }
            None => self.why_no_cell(base, attribute, eligible, national_dealers),
        };

        Ok(Explanation {
            dealer_id: self.dealer_type.id(dealer_id),
            base_model_id: self.base_type.id(base_id),
            attribute_type: names.types.name(attribute.kind).to_string(),
            attribute_code: code.to_owned(),
            rule: rule.map(|rule| rule.verdict),
            source: rule.map(|rule| rule.source()),
            inferred,
            eligible,
            demand_rate: evidence.map(|evidence| evidence.demand_rate).filter(|rate| rate.is_finite()),
            nobs: evidence.map(|evidence| evidence.nobs).filter(|nobs| nobs.is_finite()),
            nobs_min: self.settings.nobs_min,
            carrying: counts.and_then(|counts| counts.carrying(dealer, attribute.code)),
            national_dealers,
            thresholds,
            r#override: self.pins(base)?.of(dealer, attribute),
        })
    }

    /// Only an option code has `national_dealers`.
    fn why_no_cell(
        &self,
        base: BaseModel,
        attribute: Attribute,
        eligible: bool,
        national_dealers: Option<u32>,
    ) -> Inferred {
        if !self.offered(base).contains(&attribute) {
            return if self.stats.is_none() { Inferred::AttributesAreOff } else { Inferred::NotOffered };
        }
        match national_dealers {
            Some(_) if eligible => Inferred::NoVehicles,
            Some(dealers) => Inferred::TooFewDealers { dealers, minimum: self.settings.min_national_dealers },
            None if eligible => Inferred::NoStatistics,
            None if self.settings.allows(&self.vocabulary.types.name(attribute.kind)) => Inferred::NotSoldNationally,
            None => Inferred::TypeNotAllowed,
        }
    }

    fn attribute(&self, base: BaseModel, attribute_type: Option<&str>, code: &str) -> Result<Attribute> {
        let (types, number) = (&self.vocabulary.types, self.vocabulary.codes.number(code));
        let with_code = self.offered(base).into_iter().filter(|attribute| attribute.code == number);
        let kinds = with_code.map(|attribute| types.name(attribute.kind)).collect_vec();
        let kind = match (attribute_type, &kinds[..]) {
            (Some(kind), _) => kind,
            (None, []) => OPTION_CODE,
            (None, [kind]) => kind,
            (None, _) => {
                let kinds = words::either(&kinds);
                return Err(Error::invalid(format!("--code: `{code}` is a code of several types; add --type {kinds}")));
            }
        };
        Ok(Attribute { kind: types.number(kind), code: number })
    }
}
