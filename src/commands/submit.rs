//! `forecourt submit`: one step as a Kubernetes Job.

use std::cell::RefCell;
use std::io::Write;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use k8s_openapi::api::batch::v1::Job;
use serde::Serialize;

use super::args::{Common, SubmitOptions};
use super::context::Context;
use super::ending::say;
use crate::cluster::{Cluster, Ending, JobRequest, ResultInLog};
use crate::config::Overlay;
use crate::error::{Error, Kind, Result};
use crate::model::Outcome;
use crate::output::terminal::{Page, printable};
use crate::output::{Printed, Report};

/// Creates the Job and, unless told not to, follows it to its end.
pub async fn run(context: &Context, options: &SubmitOptions) -> Result<Printed> {
    let (common, step) = (&context.common, &options.step);
    if let Some(key) = Overlay::of_assignments(&common.set)?.first_secret() {
        return Err(Error::invalid(format!(
            "--set {key} would put a secret into the Job's manifest; give it to the release as a Secret instead"
        )));
    }
    context.progress.finish_and_clear();
    let request = JobRequest {
        release: options.release.as_deref(),
        step: step.step(),
        sync_name: step.sync_name(),
        arguments: [common_flags(common), step.flags()?].concat(),
    };
    let cluster = Cluster::connect(options.context.clone(), options.namespace.clone()).await?;
    let job = cluster.job(&request).await?;
    if options.print {
        let yaml = serde_saphyr::to_string(&job).map_err(Error::fault)?;
        return Printed::of(Outcome::success(Manifest { job, yaml }));
    }

    let name = cluster.create(&job).await?;
    let created = Submitted { job: name.clone(), namespace: cluster.namespace.clone(), ending: None, result: None };
    if options.detach {
        return Printed::of(Outcome::success(created));
    }
    say(&format!("{}; it goes on if you interrupt this", created.summary()));
    let result = RefCell::new(ResultInLog::default());
    // With --json, stdout is kept for the one object.
    let log = |line: &str| match common.json {
        true if result.borrow_mut().takes(line) => {}
        true => say(line),
        false => _ = writeln!(std::io::stdout(), "{line}"),
    };
    let start_timeout = Duration::from_secs(options.start_timeout);
    let ending = cluster.follow(&name, start_timeout, log, |note| say(&printable(note))).await?;
    let failure = (ending.exit_code != 0)
        .then(|| Error::new(Kind::Exited(ending.exit_code), format!("the Job {name} failed: {}", ending.message)));
    let report = Submitted { ending: Some(ending), result: result.into_inner().json(), ..created };
    Printed::of(Outcome { report, failure })
}

/// The time is fixed now, so that every attempt of the Job works on one partition.
fn common_flags(common: &Common) -> Vec<String> {
    let scheduled_at = common.scheduled_at.flatten().unwrap_or_else(Utc::now);
    let mut flags = vec![match common.date.flatten() {
        Some(day) => format!("--date={day}"),
        None => format!("--scheduled-at={}", scheduled_at.to_rfc3339_opts(SecondsFormat::Secs, true)),
    }];
    flags.extend(common.set.iter().map(|assignment| format!("--set={assignment}")));
    flags.extend(common.json.then(|| "--json".to_owned()));
    flags
}

#[derive(Serialize)]
#[serde(transparent)]
struct Manifest {
    job: Job,
    #[serde(skip)]
    yaml: String,
}

impl Report for Manifest {
    fn render(&self, page: &mut Page) {
        page.line(self.yaml.trim_end());
    }
}

#[derive(Serialize)]
struct Submitted {
    job: String,
    namespace: String,
    #[serde(flatten)]
    ending: Option<Ending>,
    /// The step's own JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<serde_json::Value>,
}

impl Report for Submitted {
    fn render(&self, page: &mut Page) {
        page.line(self.summary());
    }

    fn summary(&self) -> String {
        match &self.ending {
            None => format!("created the Job {} in {}", self.job, self.namespace),
            Some(Ending { exit_code: 0, message }) => format!("the Job {} is done: {message}", self.job),
            Some(Ending { exit_code, .. }) => format!("the Job {} ended with exit code {exit_code}", self.job),
        }
    }
}
