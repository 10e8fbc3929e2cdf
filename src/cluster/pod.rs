//! What a pod's status says, in plain words.

use k8s_openapi::api::core::v1::{ContainerState, Pod};
use kube::ResourceExt;
use serde::Serialize;

use super::job::CONTAINER;

/// The Job controller takes this off a pod once it has counted how the pod ended.
const TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// How a pod, or the Job that it belongs to, ended.
#[derive(Serialize)]
pub struct Ending {
    pub exit_code: u8,
    pub message: String,
}

/// That of the step's own container.
pub fn state(pod: &Pod) -> Option<&ContainerState> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|status| status.name == CONTAINER)?.state.as_ref()
}

/// Whether it has a log.
pub fn has_started(pod: &Pod) -> bool {
    state(pod).is_some_and(|state| state.running.is_some() || state.terminated.is_some())
}

/// What keeps it from starting, as far as its status tells.
pub fn obstacle(pod: &Pod) -> Option<String> {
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

/// `None` until the step has ended.
pub fn ending(pod: &Pod) -> Option<Ending> {
    let terminated = state(pod)?.terminated.as_ref()?;
    let main = pod.spec.iter().flat_map(|spec| &spec.containers).find(|container| container.name == CONTAINER);
    let limit = main.and_then(|main| main.resources.as_ref()?.limits.as_ref()?.get("memory"));
    let limit = limit.map_or("the node's", |limit| &limit.0);
    let message = if terminated.reason.as_deref() == Some("OOMKilled") {
        format!(
            "the pod was killed for using more memory than its limit, {limit} (OOMKilled); \
             raise it in the component's op_tags"
        )
    } else if terminated.exit_code == 137 && terminated.message.is_none() && pod.status.as_ref()?.message.is_none() {
        // containerd can miss the cause of a kill in a process's first moments.
        format!("the pod was killed, which is most often for using more memory than its limit, {limit}")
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

/// Whether it has failed, and its Job has taken note.
pub fn is_counted_as_failed(pod: &Pod) -> bool {
    let has_failed = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Failed"));
    has_failed && !pod.finalizers().iter().any(|finalizer| finalizer == TRACKING)
}

/// Why an attempt failed, going by the last that was seen of its pod.
pub fn cause(pod: &Pod) -> String {
    let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
    if let Some(disruption) = conditions.find(|condition| condition.type_ == "DisruptionTarget") {
        return format!("it was evicted ({})", disruption.reason.as_deref().unwrap_or_default());
    }
    match ending(pod) {
        // A message's advice follows its first semicolon, and is for when the Job has given up.
        Some(Ending { message, .. }) => message.split("; ").next().unwrap_or_default().to_owned(),
        None => "it was evicted or deleted".into(),
    }
}
