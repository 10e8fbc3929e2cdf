//! Phrases that messages share.

use std::fmt::Display;

use indicatif::HumanCount;
use itertools::Itertools;

/// `1,234`.
pub fn number(n: impl TryInto<u64>) -> String {
    HumanCount(n.try_into().unwrap_or_default()).to_string()
}

/// `1 row`, `1,234 rows`.
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = number(n);
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

/// To four decimals, with no trailing zeros.
pub fn rounded(value: f64) -> String {
    ((value * 1e4).round() / 1e4).to_string()
}

/// `52%`, or a dash when there is nothing to divide by.
pub fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.0}%", 100.0 * part / whole) } else { "-".into() }
}

/// One word of a command that someone may paste into a shell.
pub fn shell(word: impl Display) -> String {
    shlex::try_quote(&word.to_string()).unwrap_or_default().into_owned()
}

/// `a or b or c`.
pub fn either(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().join(" or ")
}

/// `a, b, c and 7 more`.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    first_of(20, items)
}

/// [`some_of`], with another number shown.
pub fn first_of(shown: usize, items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(shown).join(", ");
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        more => format!("{shown} and {} more", number(more)),
    }
}

/// The known name that `name` is most like, with the number of edits between them.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let name = name.chars().take(100).collect::<String>().to_lowercase();
    let edits = |other: &str| strsim::damerau_levenshtein(&name, &other.to_lowercase());
    known.into_iter().map(|other| (other, edits(other))).min_by_key(|&(_, edits)| edits)
}

/// The known name that `name` is probably a slip for.
pub fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(name, known).filter(|&(other, edits)| edits <= (other.len() / 4).clamp(1, 3)).map(|(other, _)| other)
}

/// ` (did you mean `x`?)`, or nothing.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    near_miss(name, known).map(|other| format!(" (did you mean `{other}`?)")).unwrap_or_default()
}
