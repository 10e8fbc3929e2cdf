//! Rules as the rules table has them, whoever wrote it.

use itertools::izip;

use super::Verdicts;
use super::vocabulary::{Attribute, Shelves, Vocabulary, gathered, shelf};
use crate::error::{Error, Result};
use crate::model::{Asset, ColumnKind, Labels, Rows, Select, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredRule {
    pub dealer: u32,
    pub attribute: Attribute,
    pub verdict: Verdict,
}

/// One day's rules, by base model.
#[derive(Default)]
pub struct Stored(Vec<Shelves<Vec<StoredRule>>>);

impl Stored {
    pub fn select() -> Select {
        Select::stream(Asset::RULES)
            .keys(["dealer_id", "base_model_id", "attribute_type", "attribute_code"])
            .column("rule", ColumnKind::Id)
    }

    /// A row with a null `rule` carries no verdict, and is passed over.
    pub fn read(rows: Rows, vocabulary: &Vocabulary, keep: impl Fn(Attribute) -> bool + Sync) -> Result<Self> {
        let threads = rows.fold(|shelves: &mut Shelves<Vec<_>>, batch| {
            let verdicts = Labels::of(batch, "rule")?.map(None, |text| Some(text.parse::<Verdict>().map_err(|_| text)));
            let (dealers, bases) = (vocabulary.dealers.number_column(batch, "dealer_id")?, vocabulary.bases.number_column(batch, "base_model_id")?);
            for (base, dealer, attribute, verdict) in izip!(bases, dealers, vocabulary.attributes(batch)?, verdicts) {
                let Some(verdict) = verdict.filter(|_| keep(attribute)) else { continue };
                let verdict = verdict.map_err(|found| {
                    Error::invalid(format!("`rule` is `{found}`, not must_have or must_not_have; translate it with SQL under tables.{}.columns.rule", Asset::RULES))
                })?;
                shelf(shelves, base).push(StoredRule { dealer, attribute, verdict });
            }
            Ok(())
        });
        threads.map(Self)
    }

    pub fn of_base(&self, base: u32) -> Vec<StoredRule> {
        gathered(&self.0, base)
    }

    pub fn verdicts(&self) -> Verdicts {
        let mut verdicts = Verdicts::default();
        self.0.iter().flatten().flatten().for_each(|rule| verdicts.count(rule.verdict));
        verdicts
    }
}
