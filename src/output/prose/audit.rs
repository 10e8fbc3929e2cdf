//! What an audit found.

use itertools::Itertools;

use crate::compute::audit::{Audit, Move, Profile, WeakJoin};
use crate::error::{Error, Kind};
use crate::model::words;

/// The one flag that accepts a night that the audit objects to.
pub const FLAG: &str = "--allow-unusual-inputs";

/// The reason to stop, if the audit refused.
pub fn refusal(audit: &Audit) -> Option<Error> {
    let (kind, first) = match audit.may_be_late() {
        true => (Kind::LateInput, "Wait if a load is still under way, or else have it loaded again"),
        false => (Kind::Refused, "Have the input mended"),
    };
    let message = format!("{}. Nothing was written. {first}; if the change is real, pass {FLAG}", moves(audit));
    audit.refused.then(|| Error::new(kind, message))
}

/// Everything that the audit has to say short of a refusal.
pub fn warnings(audit: &Audit) -> Vec<String> {
    let allowed = (!audit.refused && !audit.moves.is_empty()).then(|| format!("{}; {FLAG} accepts that", moves(audit)));
    let frozen = audit.frozen_since.map(|since| {
        format!("the inventory is identical to that of {since}, vehicle for vehicle; its feed may be frozen")
    });
    audit.profile.weak_joins.iter().map(weak_join).chain(allowed).chain(frozen).collect()
}

/// `vehicles 72,104, dealers 1,201`, without the zeros.
pub fn profile(profile: &Profile) -> String {
    profile
        .figures()
        .filter(|&(_, value)| value > 0.0)
        .map(|(name, value)| format!("{name} {}", figure(value)))
        .join(", ")
}

/// A count with its thousands apart, or a share as it is.
pub fn figure(value: f64) -> String {
    if value.fract() == 0.0 { words::number(value as u64) } else { value.to_string() }
}

fn moves(audit: &Audit) -> String {
    let baseline = audit.baseline.map(|day| format!(" of {day}")).unwrap_or_default();
    format!("the inputs are unlike the accepted ones{baseline}: {}", audit.moves.iter().map(moved).join("; "))
}

fn moved(Move { figure: name, from, to, limit, setting, .. }: &Move) -> String {
    let (verb, limit) = (if to < from { "fell" } else { "rose" }, (limit * 1e3).round() / 10.0);
    format!("{name} {verb} from {} to {} (audit.{setting} allows {limit}%)", figure(*from), figure(*to))
}

fn weak_join(WeakJoin { from, key, to, join }: &WeakJoin) -> String {
    let samples = words::some_of(join.samples.iter().map(|sample| format!("`{sample}`")));
    format!(
        "{from}: {key} matches {to} in only {} of {} cases ({}); no partner was found for {samples}, among others",
        words::number(join.matched),
        words::number(join.rows),
        words::percent(join.matched as f64, join.rows as f64)
    )
}
