//! Follows a Job to its end, and says in plain words why a pod did not start or finish.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use futures::{AsyncBufReadExt, TryStreamExt};
use itertools::Itertools;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ContainerState, Event, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, LogParams};
use serde::Serialize;

use super::Cluster;
use super::job::{CONTAINER, classify};
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// How a Job ended: in its last pod's words, or else in the Job's own.
#[derive(Serialize)]
pub struct Ending {
    pub exit_code: u8,
    pub message: String,
}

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
        loop {
            let (job, pods) = (|| self.look(name)).retry(ExponentialBuilder::new()).when(Error::is_transient).await?;
            for pod in pods.iter().filter(|pod| has_started(pod) && followed.insert(pod.name_any())) {
                if let Err(error) = self.stream_log(&pod.name_any(), &log).await {
                    note(&format!("warning: cannot follow the log of {}: {error}", pod.name_any()));
                }
            }
            let conditions = job.status.iter().flat_map(|status| &status.conditions).flatten();
            if let Some(end) = conditions
                .into_iter()
                .find(|condition| condition.status == "True" && ["Complete", "Failed"].contains(&&*condition.type_))
            {
                let by_job = || Ending {
                    exit_code: (end.type_ == "Failed").into(),
                    message: end.message.clone().unwrap_or(end.type_.clone()),
                };
                return Ok(pods
                    .last()
                    .and_then(ending)
                    .filter(|ending| (ending.exit_code == 0) == (end.type_ == "Complete"))
                    .unwrap_or_else(by_job));
            }

            let obstacle = match pods.last() {
                Some(pod) => obstacle(pod),
                None => self.why_no_pod(name).await,
            };
            if let Some(obstacle) = obstacle.as_ref().filter(|obstacle| told.insert((*obstacle).clone())) {
                note(&format!("waiting: {obstacle}"));
            }
            if followed.is_empty() && began.elapsed() > start_timeout {
                // Left alone, it could start hours later, with nobody watching.
                self.api::<Job>().delete(name, &DeleteParams::background()).await.map_err(|error| classify(&error))?;
                let why = obstacle.unwrap_or("Kubernetes gave no reason".into());
                return Err(Error::fault(format!(
                    "the Job {name} did not start within {} s, and was deleted: {why}",
                    start_timeout.as_secs()
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The Job, and then its pods, oldest first: a Job that has ended is never seen with pods that have not.
    async fn look(&self, name: &str) -> Result<(Job, Vec<Pod>)> {
        let job = self.api::<Job>().get(name).await.map_err(|error| classify(&error))?;
        let pods = self
            .api::<Pod>()
            .list(&ListParams::default().labels(&format!("job-name={name}")))
            .await
            .map_err(|error| classify(&error))?;
        let finished = |pod: &Pod| state(pod).and_then(|state| state.terminated.as_ref()?.finished_at.clone());
        Ok((
            job,
            pods.into_iter()
                .sorted_by_key(|pod| (pod.creation_timestamp(), finished(pod).is_none(), finished(pod)))
                .collect(),
        ))
    }

    async fn stream_log(&self, pod: &str, log: &impl Fn(&str)) -> Result<()> {
        let parameters = LogParams { container: Some(CONTAINER.into()), follow: true, ..LogParams::default() };
        let lines = self.api::<Pod>().log_stream(pod, &parameters).await.map_err(|error| classify(&error))?.lines();
        lines.map_ok(|line| log(&line)).try_collect().await.map_err(Error::transient)
    }

    /// A pod that admission or a quota rejects leaves only an event on its Job.
    async fn why_no_pod(&self, job: &str) -> Option<String> {
        let events = self
            .api::<Event>()
            .list(&ListParams::default().fields(&format!("involvedObject.name={job},reason=FailedCreate")))
            .await
            .ok()?;
        Some(format!("no pod can be created (FailedCreate): {}", events.items.last()?.message.as_ref()?))
    }
}

fn state(pod: &Pod) -> Option<&ContainerState> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|status| status.name == CONTAINER)?.state.as_ref()
}

fn has_started(pod: &Pod) -> bool {
    state(pod).is_some_and(|state| state.running.is_some() || state.terminated.is_some())
}

fn obstacle(pod: &Pod) -> Option<String> {
    let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
    let unscheduled = conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    let waiting = state(pod).and_then(|state| state.waiting.as_ref());
    let (reason, message) = unscheduled
        .map(|condition| (&condition.reason, &condition.message))
        .or(waiting.map(|waiting| (&waiting.reason, &waiting.message)))?;
    let reason = reason.as_deref()?;
    let advice = match reason {
        "Unschedulable" => "no node fits the pod; check the component's op_tags",
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" => {
            "the image cannot be pulled; check the chart's image and pull secrets"
        }
        "CreateContainerConfigError" => "a Secret or ConfigMap that the pod needs is missing",
        "ContainerCreating" | "PodInitializing" => return None,
        _ => "the container cannot start",
    };
    Some(format!("{advice} ({reason}: {})", message.as_deref().unwrap_or_default()))
}

fn ending(pod: &Pod) -> Option<Ending> {
    let terminated = state(pod)?.terminated.as_ref()?;
    let message = if terminated.reason.as_deref() == Some("OOMKilled") {
        let main = pod.spec.iter().flat_map(|spec| &spec.containers).find(|container| container.name == CONTAINER);
        let limit = main
            .and_then(|main| main.resources.as_ref()?.limits.as_ref()?.get("memory"))
            .map_or("the node's", |limit| &limit.0);
        format!(
            "the pod was killed for using more memory than its limit, {limit} (OOMKilled); \
             raise it in the component's op_tags"
        )
    } else {
        terminated
            .message
            .clone()
            .or(pod.status.as_ref()?.message.clone())
            .or(terminated.reason.clone())
            .unwrap_or_default()
    };
    Some(Ending { exit_code: u8::try_from(terminated.exit_code).unwrap_or(1), message })
}
