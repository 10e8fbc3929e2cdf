//! One pass over the base models. Whatever a plan wants to know of the rules, it learns as they go by.

use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use rayon::prelude::*;

use crate::compute::audit::Profile;
use crate::compute::dealer_rules::changes::{self, Changes};
use crate::compute::dealer_rules::table::RulesTable;
use crate::compute::dealer_rules::{BaseRules, Inference, Rule, Stored, StoredRule, Summary, Verdicts};
use crate::error::Result;
use crate::model::Groups;
use crate::model::number::BaseModel;

/// An inference, and the stored rules to hold it against.
pub struct Pass<'a> {
    inference: &'a Inference,
    keeps_option_rules: bool,
    earlier: Option<Stored>,
    against: Option<Stored>,
    totals: Mutex<Totals>,
}

/// What a pass has learnt.
#[derive(Default)]
pub struct Totals {
    pub summary: Summary,
    /// The earlier day's option-code rules, and those of them that have flipped.
    pub had: Verdicts,
    pub flipped: Verdicts,
    pub changes: Changes,
    pub option_rules: Groups<BaseModel, BaseRules>,
}

impl<'a> Pass<'a> {
    /// A pass that only sums up, and keeps the option-code rules if asked to.
    pub fn new(inference: &'a Inference, keeps_option_rules: bool) -> Self {
        Self { inference, keeps_option_rules, earlier: None, against: None, totals: Mutex::default() }
    }

    /// For the audit.
    pub fn count_flips_from(&mut self, earlier: Stored) {
        self.earlier = Some(earlier);
    }

    /// For the what-if of a dry run.
    pub fn compare_with(&mut self, stored: Stored) {
        self.against = Some(stored);
    }

    /// The pass as rows of the rules table. Each batch is computed when it is asked for, and gone once it is encoded.
    pub fn batches(&self, table: &RulesTable) -> impl ParallelIterator<Item = Result<RecordBatch>> {
        self.inference.bases().map(|base| table.batch(base, &self.visit(base)?))
    }

    /// The pass with no rows to show for it.
    pub fn run(&self) -> Result<()> {
        self.inference.bases().try_for_each(|base| self.visit(base).map(drop))
    }

    /// After [`Self::batches`] or [`Self::run`].
    pub fn finish(self) -> Totals {
        let totals = self.totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        Totals { had: self.earlier.map(|earlier| earlier.verdicts()).unwrap_or_default(), ..totals }
    }

    fn visit(&self, base: BaseModel) -> Result<Vec<Rule>> {
        let (rules, summary) = self.inference.rules(base)?;
        let flipped = self.earlier.as_ref().map(|earlier| changes::flips(earlier.of_base(base), &rules));
        let changes = self.against.as_ref().map(|stored| Changes::of(self.inference, base, &rules, stored));
        let option_rules = rules.iter().filter(|rule| rule.attribute.is_option()).map(StoredRule::from);
        let option_rules = self.keeps_option_rules.then(|| option_rules.collect::<Vec<_>>());

        let mut totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        totals.summary += summary;
        totals.flipped += flipped.unwrap_or_default();
        totals.changes += changes.unwrap_or_default();
        totals.option_rules.entry(base).add(&option_rules.unwrap_or_default());
        Ok(rules)
    }
}

/// Vehicles are counted as rules are inferred, so a profile takes a whole pass.
pub fn profile(inference: &Inference) -> Result<Profile> {
    let pass = Pass::new(inference, false);
    pass.run()?;
    Ok(inference.profile(&pass.finish().summary))
}
