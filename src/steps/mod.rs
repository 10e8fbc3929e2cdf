//! The steps. Each has a `plan`, which reads, computes, decides every refusal and writes nothing, and then the
//! [`Plan::apply`] of what that returned. A dry run, `validate` and the report stop after the plan.
//!
//! A new step is a file here, and a variant of [`AnyStep`].

mod audit;
pub mod coverage_check;
pub mod dealer_rules;
pub mod maintain;
pub mod mongo_sync;
pub mod night;
pub mod range;
mod session;

use tracing::Span;

pub use session::Session;

use crate::error::Result;
use crate::model::settings::Step;
use crate::model::{Outcome, Writes};
use crate::output::{Printed, Report};

/// What a step would do.
pub trait Plan {
    type Report: Report;

    /// Whether the audit or a guard has objected, so that it must not be applied.
    fn is_refused(&self) -> bool;

    /// The report of a run that stops here.
    fn preview(self) -> Outcome<Self::Report>;

    /// Writes. See [`Writes`] for what becomes of its errors.
    async fn apply(self, session: &Session, writes: &Writes) -> Result<Outcome<Self::Report>>;
}

/// The flags that every step takes.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Mode {
    /// Write nothing anywhere, and show what would happen; try it with --set
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead though the inputs are unlike the last that were accepted
    #[arg(long)]
    pub allow_unusual_inputs: bool,
}

impl Mode {
    /// `--dry-run` alone.
    pub const DRY_RUN: Self = Self { dry_run: true, allow_unusual_inputs: false };
}

/// A step with its flags. The doc comments are the help text.
#[derive(Clone, clap::Subcommand)]
pub enum AnyStep {
    /// Check that every orderable model has enough candidates to recommend from
    CoverageCheck(coverage_check::Options),
    /// Infer each dealer's must-have and must-not-have rules, and store them
    DealerRules(dealer_rules::Options),
    /// Publish the option-code rules to MongoDB, leaving dealers' edits alone
    MongoSync(mongo_sync::Options),
}

/// The flags of a whole night.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct NightOptions {
    #[command(flatten)]
    pub mode: Mode,
    /// Treat empty candidates or inventory as late input (exit 5), as scheduled runs do
    #[arg(long)]
    pub require_inputs: bool,
    #[command(flatten)]
    pub allow: mongo_sync::Allow,
}

impl AnyStep {
    /// A step as `forecourt run` runs it.
    pub fn of_night(step: Step, NightOptions { mode, require_inputs, allow }: NightOptions) -> Self {
        match step {
            Step::CoverageCheck => Self::CoverageCheck(coverage_check::Options { mode, require_inputs }),
            Step::DealerRules => {
                Self::DealerRules(dealer_rules::Options { mode, against: None, hand_over: mode.dry_run })
            }
            Step::MongoSync => Self::MongoSync(mongo_sync::Options { mode, allow, name: None, changes: None }),
        }
    }

    /// A step with `--dry-run`, and no other flag.
    pub fn dry_run(step: Step) -> Self {
        Self::of_night(step, NightOptions { mode: Mode::DRY_RUN, ..NightOptions::default() })
    }

    /// Which step it is.
    pub fn step(&self) -> Step {
        match self {
            Self::CoverageCheck(_) => Step::CoverageCheck,
            Self::DealerRules(_) => Step::DealerRules,
            Self::MongoSync(_) => Step::MongoSync,
        }
    }

    /// The flags that it shares with the others.
    pub fn mode(&self) -> Mode {
        match self {
            Self::CoverageCheck(options) => options.mode,
            Self::DealerRules(options) => options.mode,
            Self::MongoSync(options) => options.mode,
        }
    }

    /// The `--name` of a sync.
    pub fn sync_name(&self) -> Option<&str> {
        if let Self::MongoSync(options) = self { options.name.as_deref() } else { None }
    }

    /// Its flags again, for a pod's command line.
    pub fn flags(&self) -> Result<Vec<String>> {
        let mut flags = match self {
            Self::CoverageCheck(options) => given([("--require-inputs", options.require_inputs)]),
            Self::DealerRules(options) => options.against.iter().map(|day| format!("--against={day}")).collect(),
            Self::MongoSync(options) => options.flags()?,
        };
        let Mode { dry_run, allow_unusual_inputs } = self.mode();
        flags.extend(given([("--dry-run", dry_run), ("--allow-unusual-inputs", allow_unusual_inputs)]));
        Ok(flags)
    }

    /// Plans and, unless this is a dry run, applies. `rules` are those that a dry run has inferred and not stored.
    #[tracing::instrument(name = "step", skip_all, fields(
        otel.name = %self.step(), market = session.settings.name(), otel.status_code, partition = %session.day
    ))]
    pub async fn run(&self, session: &Session, rules: &mut Option<dealer_rules::OptionRules>) -> Result<Printed> {
        let run = async {
            match self {
                Self::CoverageCheck(options) => {
                    self.finish(coverage_check::plan(session, options).await?, session).await
                }
                Self::DealerRules(options) => {
                    let mut plan = dealer_rules::plan(session, options).await?;
                    *rules = plan.handed_over.take();
                    self.finish(plan, session).await
                }
                Self::MongoSync(options) => {
                    self.finish(mongo_sync::plan_and_note(session, options, rules.take()).await?, session).await
                }
            }
        };
        // On the heap, or its size would be that of every future that awaits it.
        let result = Box::pin(run).await;
        Span::current().record("otel.status_code", if Printed::exit_code(&result) == 0 { "OK" } else { "ERROR" });
        result
    }

    async fn finish(&self, plan: impl Plan, session: &Session) -> Result<Printed> {
        if self.mode().dry_run {
            return session.print(&format!("{} (dry run)", self.step()), plan.preview()).await;
        }
        let outcome = match plan.is_refused() {
            true => plan.preview(),
            false => Writes::scope(async |writes| plan.apply(session, writes).await).await?,
        };
        outcome.report.record(&session.metrics());
        session.print(self.step().into(), outcome).await
    }
}

/// Those of some switches that are on.
fn given<const N: usize>(switches: [(&str, bool); N]) -> Vec<String> {
    switches.into_iter().filter(|&(_, is_on)| is_on).map(|(flag, _)| flag.to_owned()).collect()
}
