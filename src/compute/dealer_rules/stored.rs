//! Rules as the rules table has them, whoever wrote it.

use itertools::Itertools;

use super::Rule;
use super::summary::Verdicts;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{AttributeType, BaseModel, Code, Dealer};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Rows, Runs, Select, Verdict, stretches};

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

/// One base model's rules, in about five bytes each.
#[derive(Default)]
pub struct BaseRules(Runs<(Dealer, AttributeType), Ruling>);

#[derive(Clone, Copy)]
#[repr(Rust, packed)]
struct Ruling {
    code: Code,
    verdict: Verdict,
}

impl BaseRules {
    /// Adds rules. They pack best when those of one dealer and type are together.
    pub fn add(&mut self, rules: &[StoredRule]) {
        for run in rules.chunk_by(|a, b| (a.dealer, a.attribute.kind) == (b.dealer, b.attribute.kind)) {
            let rulings = run.iter().map(|rule| Ruling { code: rule.attribute.code, verdict: rule.verdict });
            self.0.add((run[0].dealer, run[0].attribute.kind), rulings);
        }
    }

    fn iter(&self) -> impl Iterator<Item = StoredRule> + Clone {
        self.0.iter().flat_map(|(&(dealer, kind), rulings)| {
            let rule =
                move |&Ruling { code, verdict }| StoredRule { dealer, attribute: Attribute { kind, code }, verdict };
            rulings.iter().map(rule)
        })
    }
}

/// One day's rules, by base model.
#[derive(Default)]
pub struct Stored(Gathered<BaseModel, BaseRules>);

impl From<Groups<BaseModel, BaseRules>> for Stored {
    fn from(rules: Groups<BaseModel, BaseRules>) -> Self {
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
        let threads = rows.fold(|rules: &mut Groups<_, BaseRules>, batch| {
            let labels = Labels::of(batch, "rule")?;
            let verdicts = labels.map(None, |text| Some(text.parse::<Verdict>().ok()));
            let bases = vocabulary.bases.number_column(batch, "base_model_id")?;
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            let (attributes, mut kept) = (vocabulary.attributes(batch)?.collect_vec(), Vec::new());
            for (base, rows) in stretches(bases.len(), |row| bases[row]) {
                kept.clear();
                for row in rows {
                    let Some(verdict) = verdicts[row].filter(|_| keep(attributes[row])) else { continue };
                    let verdict = verdict.ok_or_else(|| no_verdict(labels.get(row).unwrap_or_default()))?;
                    kept.push(StoredRule { dealer: dealers[row], attribute: attributes[row], verdict });
                }
                rules.entry(base).add(&kept);
            }
            Ok(())
        })?;
        Ok(Self(threads.into()))
    }

    /// A base model's rules, in no order.
    pub fn of_base(&self, base: BaseModel) -> impl Iterator<Item = StoredRule> + Clone {
        self.0.parts(base).flat_map(BaseRules::iter)
    }

    /// How many rules have each verdict.
    pub fn verdicts(&self) -> Verdicts {
        self.0.all_parts().flat_map(BaseRules::iter).map(|rule| rule.verdict).collect()
    }
}

fn no_verdict(found: &str) -> Error {
    Error::invalid(format!(
        "`rule` is `{found}`, not must_have or must_not_have; translate it with SQL under tables.{}.columns.rule",
        Asset::RULES
    ))
}
