//! Which deployment may write a table, so that a laptop cannot hurt production.
//!
//! A branch writes only tables that a branch created. Prod writes any, and claims it. If it takes one over from a
//! branch, it notes the days that were there, and trusts none of them until it has written that day itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::{Lake, Table, read};
use crate::error::{Error, Result};
use crate::model::settings::Deployment;
use crate::model::{Asset, Day, parse_day};

const OWNER: &str = "forecourt.deployment";
const BRANCH_DAYS: &str = "forecourt.branch-days";

impl Lake {
    /// The days of an output table that this deployment may build on.
    pub async fn trusted_days(&self, asset: &Asset) -> Result<BTreeSet<Day>> {
        let Some(table) = self.find(asset).await? else { return Ok(BTreeSet::new()) };
        let mut days = self.days(asset).await?;
        days.retain(|&day| self.trusts(&table, day));
        Ok(days)
    }

    /// False for prod and a day that a branch wrote.
    pub fn trusts(&self, table: &Table, day: Day) -> bool {
        self.settings.deployment == Deployment::Branch || !is_branches(table) && !branch_days(table).contains(&day)
    }

    /// Exit 4 for a table that this deployment may not write.
    pub(super) fn check_owner(&self, table: &Table) -> Result<()> {
        let ours = self.settings.deployment;
        let whose = match (ours, table.property(OWNER)) {
            (Deployment::Prod, _) if is_branches(table) => return Ok(()),
            (Deployment::Prod, None) => return Ok(()),
            (_, Some(owner)) if owner == ours.to_string() => return Ok(()),
            (_, Some(owner)) => format!("it belongs to the {owner} deployment"),
            (_, None) => "no branch created it, so it may be production's".into(),
        };
        Err(Error::refused(format!(
            "{whose}, and this is {ours}; \
             give a branch its own table with tables.{}.identifier, or correct `deployment`",
            table.asset
        )))
    }

    /// Why files may not be removed from a table. That takes our own stamp, where a write would claim the table.
    pub(super) fn reason_not_ours(&self, table: &Table) -> Option<String> {
        match table.property(OWNER) {
            Some(owner) if owner == self.settings.deployment.to_string() => None,
            Some(owner) => Some(format!("it belongs to the {owner} deployment")),
            None => Some("forecourt has never written it".into()),
        }
    }

    /// The properties of a table that this deployment creates.
    pub(super) fn stamp(&self) -> HashMap<String, String> {
        HashMap::from([(OWNER.to_owned(), self.settings.deployment.to_string())])
    }

    /// The properties to set with a commit, which replaces `day` if it has one.
    pub(super) async fn claim(&self, table: &Arc<Table>, day: Option<Day>) -> Result<HashMap<String, String>> {
        let mut properties = self.stamp();
        if self.settings.deployment == Deployment::Prod {
            let mut days = if is_branches(table) { read::days(table.clone()).await? } else { branch_days(table) };
            if !days.is_empty() {
                days.retain(|&other| Some(other) != day);
                properties.insert(BRANCH_DAYS.to_owned(), days.iter().join(","));
            }
        }
        properties.retain(|key, value| table.property(key) != Some(value));
        Ok(properties)
    }

    /// Says so if a commit by prod would take the table from a branch.
    pub(super) fn warn_of_takeover(&self, table: &Table) {
        if self.settings.deployment == Deployment::Prod && is_branches(table) {
            self.warnings.add(format!(
                "a branch created {} under prod's name; prod takes it over, and uses none of the days that the branch \
                 wrote",
                table.name()
            ));
        }
    }
}

fn is_branches(table: &Table) -> bool {
    table.property(OWNER) == Some(&Deployment::Branch.to_string())
}

fn branch_days(table: &Table) -> BTreeSet<Day> {
    table.property(BRANCH_DAYS).unwrap_or_default().split(',').filter_map(|day| parse_day(day).ok()).collect()
}
