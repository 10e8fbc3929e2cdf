//! Kubernetes: what a step's pod leaves behind, and Jobs for ad-hoc runs.

pub mod event;
mod follow;
mod job;
pub mod pod_files;

pub use follow::Ending;
pub use job::{Cluster, JobRequest};

/// Kubernetes sets this in every container.
pub fn in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// Cuts text to one of Kubernetes' limits.
fn at_most(bytes: usize, text: &str) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
