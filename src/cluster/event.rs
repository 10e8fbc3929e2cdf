//! A Warning event on the step's own pod, so that a red check is seen even when it halts nothing.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;
use kube::{Api, Client};

use super::at_most;

const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_NOTE_BYTES: usize = 1000;

/// Does nothing outside the chart's pods, and only logs when the API is absent or says no.
pub async fn warn(reason: &str, action: &str, note: &str) {
    let [Some(pod), Some(namespace), uid] =
        ["POD_NAME", "POD_NAMESPACE", "POD_UID"].map(|name| std::env::var(name).ok())
    else {
        return;
    };
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", at_most(200, &pod).trim_end_matches(['-', '.']))),
            ..ObjectMeta::default()
        },
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        action: Some(action.into()),
        note: Some(at_most(MAX_NOTE_BYTES, note).into()),
        event_time: Some(MicroTime(k8s_openapi::jiff::Timestamp::now())),
        reporting_controller: Some("forecourt".into()),
        reporting_instance: Some(at_most(128, &pod).into()),
        regarding: Some(ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            name: Some(pod.clone()),
            namespace: Some(namespace.clone()),
            uid,
            ..ObjectReference::default()
        }),
        ..Event::default()
    };
    let post = async {
        Api::<Event>::namespaced(Client::try_default().await?, &namespace).create(&PostParams::default(), &event).await
    };
    match tokio::time::timeout(TIMEOUT, post).await {
        Ok(Ok(_)) => {}
        Ok(Err(error)) => tracing::warn!("cannot post a Kubernetes event: {}", super::job::classify(&error)),
        Err(_) => tracing::warn!("cannot post a Kubernetes event: the API did not answer"),
    }
}
