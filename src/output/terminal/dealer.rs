//! What one dealer has, and where dealers overrule the inference.

use itertools::Itertools;

use super::{Page, or_dash, row};
use crate::compute::dealer_rules::story::{Cell, Event};
use crate::compute::sync_plan::journal::{Change, Outcome};
use crate::compute::sync_plan::locks::{Group, Locked};
use crate::model::{OPTION_CODE, Verdict};

const ROWS_SHOWN: usize = 20;
const CODES_A_LINE: usize = 10;

/// Rules, which are in order, under their base models.
pub fn rules<'a>(page: &mut Page, rules: impl Iterator<Item = (&'a Cell, Verdict)>) {
    let mut rows = Vec::new();
    for (base, rules) in &rules.chunk_by(|(cell, _)| &cell.base_model_id) {
        let rules = rules.collect_vec();
        for verdict in Verdict::BOTH {
            let codes = rules.iter().filter(|(_, own)| *own == verdict).map(|(cell, _)| code(cell)).collect_vec();
            let lines = codes.chunks(CODES_A_LINE).map(|line| line.join(" ")).join("\n");
            rows.extend((!codes.is_empty()).then(|| row![base, verdict, lines]));
        }
    }
    rows.sort_by_cached_key(|row| page.argument(&row[0]));
    page.table(&["model", "rule", "codes"], rows);
}

/// The newest changes.
pub fn events(page: &mut Page, events: &[Event]) {
    let line = |it: &Event| row![it.partition, it.cell.base_model_id, code(&it.cell), or_dash(it.from), or_dash(it.to)];
    some_rows(page, &["day", "model", "code", "from", "to"], events.iter().map(line).collect());
}

/// The newest changes in the journal.
pub fn synced(page: &mut Page, changes: &[Change]) {
    let line = |it: &Change| {
        let doubt = if it.outcome == Outcome::Applied { "" } else { "perhaps: that sync failed" };
        let [from, to] = [&it.from, &it.to].map(|value| or_dash(value.as_ref()));
        row![it.partition, it.change, it.model_key, it.attribute_code, from, to, doubt]
    };
    some_rows(page, &["day", "change", "model", "code", "from", "to", ""], changes.iter().map(line).collect());
}

/// One dealer's locks.
pub fn locks(page: &mut Page, locks: &[Locked]) {
    let line = |it: &Locked| row![it.model_key, it.attribute_code, it.holds, or_dash(it.inferred), it.stance];
    page.table(&["model", "code", "the dealer's", "ours", ""], locks.iter().map(line));
}

/// Locks counted by `what`.
pub fn stances(page: &mut Page, what: &str, groups: &[Group]) {
    let line = |Group { name, stances }: &Group| row![name, stances.disagree, stances.no_rule, stances.agree];
    some_rows(page, &[what, ">disagree", ">no rule", ">agree"], groups.iter().map(line).collect());
}

fn some_rows(page: &mut Page, headings: &[&str], rows: Vec<Vec<String>>) {
    let hidden = rows.len().saturating_sub(ROWS_SHOWN);
    page.table(headings, rows.into_iter().take(ROWS_SHOWN));
    if hidden > 0 {
        page.line(format!("  and {hidden} more; --json lists them all"));
    }
}

fn code(cell: &Cell) -> String {
    match cell.attribute_type.as_str() {
        OPTION_CODE => cell.attribute_code.clone(),
        kind => format!("{kind}={}", cell.attribute_code),
    }
}
