//! Kubernetes: what a step's pod leaves behind, and Jobs for ad-hoc runs.

pub mod event;
mod follow;
mod job;
mod log;
mod pod;
pub mod pod_files;

pub use job::{Cluster, JobRequest};
pub use log::ResultInLog;
pub use pod::Ending;

/// Kubernetes sets this in every container.
pub fn in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// Cuts text to one of Kubernetes' limits.
fn at_most(bytes: usize, text: &str) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
