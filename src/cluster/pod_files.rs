//! Files that Kubernetes and Argo read once the step has ended. Failing to write one never fails the step.

use std::path::Path;

use itertools::Itertools;

use super::at_most;

/// Where Kubernetes looks for a container's last message by default.
pub const TERMINATION_LOG: &str = "/dev/termination-log";
/// A pod's containers share 12 KiB, and Argo adds two of its own.
const MAX_BYTES: usize = 2048;

/// Leaves `message`, cut to fit, for Kubernetes to show in the pod's status.
pub fn termination_message(path: &Path, message: &str) {
    write(path, at_most(MAX_BYTES, message));
}

/// One line in a file for each output parameter.
pub fn outputs(folder: &Path, outputs: &[(&str, &str)]) {
    let _ = std::fs::create_dir_all(folder);
    for (name, value) in outputs {
        // Argo would expand a tag in a parameter's value.
        let line = value.split_whitespace().join(" ").replace("{{", "{ {").replace("{{", "{ {");
        write(&folder.join(name), at_most(MAX_BYTES, &line));
    }
}

fn write(path: &Path, text: &str) {
    if let Err(error) = std::fs::write(path, text) {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}
