//! Finds the day that tonight's inputs are compared with, and has [`Judge`] compare them.
//!
//! A refused night leaves no trace, so a gap since the last accepted day may be drift or a feed that broke. On the
//! rare night that does not pass outright, the inputs of the days between are read to find out which.

use std::collections::BTreeMap;

use chrono::Days;
use itertools::Itertools;

use super::session::Session;
use crate::compute::audit::{Judge, Move, Profile};
use crate::error::{Kind, Result};
use crate::model::{Asset, Day, DayRecord};

/// Each costs as much as the step itself.
const MOST_DAYS_BETWEEN: usize = 31;
/// How far back a step that stores nothing looks.
const DAYS_WITHOUT_RECORDS: u64 = 7;

/// How to profile a step's inputs on any day.
pub struct Inputs<F> {
    /// The table whose days are the ones worth a look.
    pub asset: Asset,
    pub profile: F,
}

/// The day that was compared with, if there was one, and the figures that moved too far.
pub type Finding = (Option<Day>, Vec<Move>);

/// The days that a step has accepted, which are those in its output table.
pub struct Past {
    day: Day,
    records: BTreeMap<Day, Option<DayRecord>>,
}

impl Past {
    /// Reads only the table's metadata, with the manifests of the days that a step goes on to read or to replace.
    pub async fn of(session: &Session, output: &Asset) -> Result<Self> {
        let past = Self { day: session.day, records: session.lake.records(output).await? };
        session.lake.read_ahead(output, &past.baseline().into_iter().chain([past.day]).collect()).await;
        Ok(past)
    }

    /// The nearest other day, the earlier one if two are as near. With none, a rerun has its own first run.
    pub fn baseline(&self) -> Option<Day> {
        let others = self.records.keys().filter(|&&other| other != self.day);
        let nearest = others.min_by_key(|&&other| (other - self.day).abs());
        nearest.copied().or(self.record(self.day).map(|_| self.day))
    }

    /// `None` for a day that was not stored, or was by another writer or an earlier release.
    pub fn record(&self, day: Day) -> Option<&DayRecord> {
        self.records.get(&day)?.as_ref()
    }

    /// The first day of a run of identical inventories that tonight's continues.
    pub fn frozen_since(&self, profile: &Profile) -> Option<Day> {
        let (&day, record) = self.records.range(..self.day).next_back()?;
        let record = record.as_ref().filter(|record| record.audit.inputs.fingerprint == profile.fingerprint)?;
        Some(record.audit.frozen_since.unwrap_or(day))
    }

    /// Compares tonight's profile with the baseline's.
    pub async fn judge<F: AsyncFn(&Session) -> Result<Profile>>(
        &self,
        session: &Session,
        tonight: &Profile,
        inputs: Inputs<F>,
    ) -> Result<Finding> {
        let Some(baseline) = self.baseline() else { return Ok((None, Vec::new())) };
        let limits = session.settings.audit;
        let recorded = |day| {
            let record = self.record(day).filter(|record| record.audit.inputs.basis == tonight.basis)?;
            Some(Judge::new(limits, day, record.audit.inputs.clone()))
        };
        // What was accepted for this very day, perhaps by the flag, is accepted again.
        for day in [baseline, self.day] {
            if recorded(day).is_some_and(|judge| judge.passes_outright(self.day, tonight)) {
                return Ok((Some(day), Vec::new()));
            }
        }
        let mut judge = match recorded(baseline) {
            Some(judge) => judge,
            None => match inputs.profile_on(session, baseline).await? {
                Some(profile) => Judge::new(limits, baseline, profile.stored()),
                None => {
                    session.warnings.add(format!("not audited: the inputs of {baseline} can no longer be read"));
                    return Ok((None, Vec::new()));
                }
            },
        };
        if !judge.passes_outright(self.day, tonight) {
            for day in inputs.days_between(session, baseline).await? {
                inputs.profile_on(session, day).await?.inspect(|profile| judge.observe(day, profile));
            }
        }
        Ok((Some(judge.baseline()), judge.moves(self.day, tonight)))
    }
}

impl<F: AsyncFn(&Session) -> Result<Profile>> Inputs<F> {
    /// For a step that stores nothing: goes through the last week's inputs, taking the first for accepted.
    pub async fn judge_by_recent_days(&self, session: &Session, tonight: &Profile) -> Result<Finding> {
        let mut judge: Option<Judge> = None;
        for day in self.days_between(session, session.day - Days::new(DAYS_WITHOUT_RECORDS + 1)).await? {
            let Some(profile) = self.profile_on(session, day).await? else { continue };
            match &mut judge {
                Some(judge) => judge.observe(day, &profile),
                None => judge = Some(Judge::new(session.settings.audit, day, profile.stored())),
            }
        }
        Ok(judge.map(|judge| (Some(judge.baseline()), judge.moves(session.day, tonight))).unwrap_or_default())
    }

    /// `None` for a day that the step could not have run on.
    async fn profile_on(&self, session: &Session, day: Day) -> Result<Option<Profile>> {
        match (self.profile)(&session.aside(day)).await {
            Err(error) if matches!(error.kind, Kind::Invalid | Kind::LateInput) => Ok(None),
            profile => profile.map(Some),
        }
    }

    /// In order from `baseline` to the session's day, and without either.
    async fn days_between(&self, session: &Session, baseline: Day) -> Result<Vec<Day>> {
        let (first, last) = (baseline.min(session.day), baseline.max(session.day));
        let days = session.lake.days(&self.asset).await?.into_iter().filter(|&day| first < day && day < last);
        Ok(days.sorted_by_key(|&day| (day - baseline).abs()).tail(MOST_DAYS_BETWEEN).collect())
    }
}
