//! Rules as the rules table has them, whoever wrote it.

use itertools::izip;

use super::Rule;
use super::summary::Verdicts;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Dealer};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Rows, Select, Verdict};

/// A rule of some base model, without its evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredRule {
    pub dealer: Dealer,
    pub attribute: Attribute,
    pub verdict: Verdict,
}

impl From<&Rule> for StoredRule {
    fn from(rule: &Rule) -> Self {
        Self { dealer: rule.dealer, attribute: rule.attribute, verdict: rule.verdict }
    }
}

/// One day's rules, by base model.
#[derive(Default)]
pub struct Stored(Gathered<BaseModel, Vec<StoredRule>>);

impl From<Groups<BaseModel, Vec<StoredRule>>> for Stored {
    fn from(rules: Groups<BaseModel, Vec<StoredRule>>) -> Self {
        Self(vec![rules].into())
    }
}

impl Stored {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::RULES).ids(["dealer_id", "base_model_id"]).attribute().column("rule", ColumnKind::Code)
    }

    /// Reads the rules that `keep` is true for. A row with a null `rule` carries no verdict, and is passed over.
    pub fn read(rows: Rows, vocabulary: &Vocabulary, keep: impl Fn(Attribute) -> bool + Sync) -> Result<Self> {
        let threads = rows.fold(|rules: &mut Groups<_, Vec<_>>, batch| {
            let labels = Labels::of(batch, "rule")?;
            let verdicts = labels.map(None, |text| Some(text.parse::<Verdict>().ok()));
            let bases = vocabulary.bases.number_column(batch, "base_model_id")?;
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            for (row, base, dealer, attribute) in izip!(0.., bases, dealers, vocabulary.attributes(batch)?) {
                let Some(verdict) = verdicts[row].filter(|_| keep(attribute)) else { continue };
                let verdict = verdict.ok_or_else(|| no_verdict(labels.get(row).unwrap_or_default()))?;
                rules.entry(base).push(StoredRule { dealer, attribute, verdict });
            }
            Ok(())
        })?;
        Ok(Self(threads.into()))
    }

    /// A base model's rules, in no order.
    pub fn of_base(&self, base: BaseModel) -> impl Iterator<Item = StoredRule> + Clone {
        self.0.parts(base).flatten().copied()
    }

    /// How many rules have each verdict.
    pub fn verdicts(&self) -> Verdicts {
        self.0.all_parts().flatten().map(|rule| rule.verdict).collect()
    }
}

fn no_verdict(found: &str) -> Error {
    Error::invalid(format!(
        "`rule` is `{found}`, not must_have or must_not_have; translate it with SQL under tables.{}.columns.rule",
        Asset::RULES
    ))
}
