//! `maintain`: the upkeep of the tables that this deployment writes. It is no part of a night.

use serde::Serialize;

use super::session::Session;
use crate::error::Result;
use crate::model::{Asset, Day, Outcome, Writes, parse_day, words};
use crate::output::Report;
use crate::output::terminal::Page;
use crate::tables::Upkeep;

/// The flags of `maintain`.
#[derive(clap::Args)]
pub struct Options {
    /// Say what would be done, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Drop a day that was written by mistake, from the rules and from the history; may be repeated
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    pub drop_day: Vec<Day>,
}

/// What was done to each table, or would be.
#[derive(Serialize)]
pub struct Maintained {
    dry_run: bool,
    tables: Vec<Upkeep>,
}

/// Plans every table before it changes any.
pub async fn run(session: &Session, options: &Options) -> Result<Outcome<Maintained>> {
    let mut plans = Vec::new();
    for asset in [Asset::RULES, Asset::HISTORY] {
        plans.push(session.lake.plan_upkeep(&asset, session.day, &options.drop_day).await?);
    }
    // What a sync did stays true of a day that was a mistake.
    if session.lake.find(&Asset::JOURNAL).await?.is_some() {
        plans.push(session.lake.plan_upkeep(&Asset::JOURNAL, session.day, &[]).await?);
    }
    let absent = options.drop_day.iter().filter(|day| plans.iter().all(|plan| !plan.dropped_days.contains(day)));
    session.warn(absent.map(|day| format!("--drop-day {day}: no table that this deployment owns has that day")));
    if options.dry_run {
        return Ok(Outcome::success(Maintained { dry_run: true, tables: plans }));
    }
    Writes::scope(async |writes| {
        let mut tables = Vec::new();
        for plan in plans {
            tables.push(session.lake.keep_up(plan, writes).await?);
        }
        Ok(Outcome::success(Maintained { dry_run: false, tables }))
    })
    .await
}

impl Maintained {
    fn lines(&self) -> impl Iterator<Item = String> {
        let [drop, expire, remove] =
            if self.dry_run { ["would drop", "expire", "remove"] } else { ["dropped", "expired", "removed"] };
        self.tables.iter().map(move |upkeep| match &upkeep.skipped {
            Some(reason) => format!("{}: skipped, since {reason}", upkeep.table),
            None => format!(
                "{}: {drop} {}, {expire} {} and {remove} {} ({})",
                upkeep.table,
                match upkeep.dropped_days.len() {
                    0 => "no day".into(),
                    count => format!("{} ({})", words::count(count, "day"), words::some_of(&upkeep.dropped_days)),
                },
                words::count(upkeep.expired_snapshots, "snapshot"),
                words::count(upkeep.removed_files, "file"),
                indicatif::DecimalBytes(upkeep.removed_bytes),
            ),
        })
    }
}

impl Report for Maintained {
    fn render(&self, page: &mut Page) {
        for line in self.lines() {
            page.line(line);
        }
    }

    fn summary(&self) -> String {
        self.lines().collect::<Vec<_>>().join("; ")
    }
}
