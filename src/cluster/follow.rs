//! Follows a Job to its end, and says what holds it up and why an attempt failed.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use futures::{AsyncBufReadExt, TryStreamExt};
use itertools::Itertools;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, LogParams};

use super::job::{CONTAINER, Cluster, ask};
use super::pod::{self, Ending};
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Cluster {
    /// Hands every attempt's log to `log`, and news of the Job to `note`.
    pub async fn follow(
        &self,
        name: &str,
        start_timeout: Duration,
        log: impl Fn(&str),
        note: impl Fn(&str),
    ) -> Result<Ending> {
        let (began, mut followed, mut told) = (Instant::now(), HashSet::new(), HashSet::new());
        let mut attempts = Attempts::default();
        loop {
            let (job, pods) =
                (|| self.look(name)).retry(ExponentialBuilder::new()).when(Error::is_worth_retrying).await?;
            if condition(&job, &["FailureTarget", "Failed", "SuccessCriteriaMet", "Complete"]).is_none() {
                for failed in attempts.newly_failed(&pods) {
                    note(&format!("{} failed: {}; the Job will retry", failed.name_any(), pod::cause(&failed)));
                }
            }
            for pod in pods.iter().filter(|pod| pod::has_started(pod) && followed.insert(pod.name_any())) {
                if let Err(error) = self.stream_log(&pod.name_any(), &log).await {
                    note(&format!("warning: cannot follow the log of {}: {error}", pod.name_any()));
                }
            }
            if let Some(end) = condition(&job, &["Failed", "Complete"]) {
                return Ok(ending(end, pods.last()));
            }

            let obstacle = self.obstacle(name, pods.last()).await;
            if let Some(obstacle) = obstacle.as_ref().filter(|&obstacle| told.insert(obstacle.clone())) {
                note(&format!("waiting: {obstacle}"));
            }
            if followed.is_empty() && began.elapsed() > start_timeout {
                // Left alone, it could start hours later, with nobody watching.
                ask(self.api::<Job>().delete(name, &DeleteParams::background())).await?;
                let (seconds, why) = (start_timeout.as_secs(), obstacle.unwrap_or("Kubernetes gave no reason".into()));
                return Err(Error::fault(format!(
                    "the Job {name} did not start within {seconds} s, and was deleted: {why}"
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The Job, and then its pods, oldest first: a Job that has ended is never seen with pods that have not.
    async fn look(&self, name: &str) -> Result<(Job, Vec<Pod>)> {
        let job = ask(self.api::<Job>().get_opt(name)).await?;
        let job = job.filter(|job| job.metadata.deletion_timestamp.is_none()).ok_or_else(|| {
            Error::fault(format!("the Job {name} was deleted before it ended, so its step may be half done"))
        })?;
        let own = ListParams::default().labels(&format!("job-name={name}"));
        let pods = ask(self.api::<Pod>().list(&own)).await?;
        let finished = |pod: &Pod| pod::state(pod).and_then(|state| state.terminated.as_ref()?.finished_at.clone());
        let age = |pod: &Pod| (pod.creation_timestamp(), finished(pod).is_none(), finished(pod));
        Ok((job, pods.into_iter().sorted_by_key(age).collect()))
    }

    async fn stream_log(&self, pod: &str, log: &impl Fn(&str)) -> Result<()> {
        let parameters = LogParams { container: Some(CONTAINER.into()), follow: true, ..LogParams::default() };
        let lines = ask(self.api::<Pod>().log_stream(pod, &parameters)).await?.lines();
        lines.map_ok(|line| log(&line)).try_collect().await.map_err(Error::transient)
    }

    /// Some obstacles, such as a quota or a volume that cannot be mounted, show only as events.
    async fn obstacle(&self, job: &str, newest: Option<&Pod>) -> Option<String> {
        match newest {
            None => Some(format!("no pod can be created {}", self.last_warning(job).await?)),
            Some(pod) if pod::has_started(pod) => None,
            Some(pod) => match pod::obstacle(pod) {
                None => Some(format!("the pod cannot start {}", self.last_warning(&pod.name_any()).await?)),
                known => known,
            },
        }
    }

    async fn last_warning(&self, about: &str) -> Option<String> {
        let warnings = ListParams::default().fields(&format!("involvedObject.name={about},type=Warning"));
        let event = ask(self.api::<Event>().list(&warnings)).await.ok()?.items.pop()?;
        Some(format!("({}): {}", event.reason?, event.message?))
    }
}

/// The pods of a Job, as they were last seen.
#[derive(Default)]
struct Attempts {
    open: BTreeMap<String, Pod>,
    /// They failed or vanished at the last look.
    ended: Vec<Pod>,
    closed: HashSet<String>,
}

impl Attempts {
    /// A failure is held back for one look, by when a Job that is giving up has said so.
    fn newly_failed(&mut self, pods: &[Pod]) -> Vec<Pod> {
        let current = pods.iter().filter(|pod| !self.closed.contains(&pod.name_any()));
        self.open.extend(current.map(|pod| (pod.name_any(), pod.clone())));
        let is_gone = |name: &String| pods.iter().all(|pod| pod.name_any() != *name);
        let has_ended = |name: &String, pod: &mut Pod| is_gone(name) || pod::is_counted_as_failed(pod);
        let (names, ended): (Vec<_>, _) = self.open.extract_if(.., has_ended).unzip();
        self.closed.extend(names);
        std::mem::replace(&mut self.ended, ended)
    }
}

fn condition<'a>(job: &'a Job, types: &[&str]) -> Option<&'a JobCondition> {
    let mut conditions = job.status.iter().flat_map(|status| &status.conditions).flatten();
    conditions.find(|condition| condition.status == "True" && types.contains(&condition.type_.as_str()))
}

/// The last pod's own ending, unless the Job ended otherwise, as by its deadline.
fn ending(end: &JobCondition, last: Option<&Pod>) -> Ending {
    let has_failed = end.type_ == "Failed";
    let of_pod = last.and_then(pod::ending).filter(|ending| (ending.exit_code != 0) == has_failed);
    of_pod.unwrap_or(Ending { exit_code: has_failed.into(), message: end.message.clone().unwrap_or(end.type_.clone()) })
}
