//! Which snapshots a table can do without.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::tables::Table;

/// The snapshots from before `cutoff`, except what a tag points at and what a branch asks to keep.
pub fn expired(table: &Table, cutoff: DateTime<Utc>) -> Vec<i64> {
    let metadata = &table.metadata;
    let least = table.property("history.expire.min-snapshots-to-keep").and_then(|count| count.parse().ok());
    let unnamed_main = serde_json::json!({"snapshot-id": metadata.current_snapshot_id(), "type": "branch"});
    // From the JSON, since iceberg-rust forgets a format 1 table's.
    let references = table.json["refs"].as_object().into_iter().flat_map(|all| all.values());
    let kept_by = |reference: &Value| {
        let is_branch = reference["type"] == "branch";
        let count = reference["min-snapshots-to-keep"].as_u64().or(least.filter(|_| is_branch)).unwrap_or(1).max(1);
        let since = reference["max-snapshot-age-ms"].as_i64().map(|age| Utc::now().timestamp_millis() - age);
        let head = reference["snapshot-id"].as_i64().and_then(|id| metadata.snapshot_by_id(id));
        let line = std::iter::successors(head, |snapshot| metadata.snapshot_by_id(snapshot.parent_snapshot_id()?));
        line.take(metadata.snapshots().len())
            .zip(0..)
            .take_while(move |(snapshot, depth)| {
                *depth < count || since.is_some_and(|at| snapshot.timestamp_ms() >= at)
            })
            .map(|(snapshot, _)| snapshot.snapshot_id())
    };
    let kept: HashSet<_> = references.chain([&unnamed_main]).flat_map(kept_by).collect();
    let old = metadata.snapshots().filter(|snapshot| snapshot.timestamp_ms() < cutoff.timestamp_millis());
    old.map(|snapshot| snapshot.snapshot_id()).filter(|id| !kept.contains(id)).collect()
}
