//! One deadline for every server, so that one that has gone silent cannot hold a step.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::error::{Error, Result};

/// How long a request may take. It outlasts a MongoDB election, and a write concern that cannot be met.
pub const DEADLINE: Duration = Duration::from_secs(45);
const HEAD_START: Duration = Duration::from_secs(5);
const BYTES_A_SECOND: u64 = 1_000_000;
const MOST_EXTRA_SECONDS: u64 = 60;

/// The servers that have missed it. Each is given up for the rest of the process, or retries would multiply the wait.
static SILENT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// A head start on work that a step can do without. It is given up long before it could miss the deadline, which would
/// cost the step the whole server.
pub async fn head_start<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(HEAD_START, work).await.ok()
}

/// The result of a request to `server`, or exit 75.
pub async fn within<T>(server: &str, request: impl Future<Output = T>) -> Result<T> {
    within_for(server, 0, request).await
}

/// The same, with more time for a request that moves `bytes`.
pub async fn within_for<T>(server: &str, bytes: u64, request: impl Future<Output = T>) -> Result<T> {
    let silent = || SILENT.lock().unwrap_or_else(PoisonError::into_inner);
    let limit = DEADLINE + Duration::from_secs((bytes / BYTES_A_SECOND).min(MOST_EXTRA_SECONDS));
    let is_given_up = silent().contains(server);
    if !is_given_up && let Ok(answer) = tokio::time::timeout(limit, request).await {
        return Ok(answer);
    }
    silent().insert(server.to_owned());
    Err(Error::silence(format!("{server} did not answer within {} seconds", limit.as_secs())))
}
