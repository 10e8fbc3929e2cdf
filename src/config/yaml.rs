//! YAML files as people save them, within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::error::{Context, Error, Result};

const MAX_BYTES: u64 = 1024 * 1024;
const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 200_000;

/// Every document of a file that is not empty.
pub fn documents(path: &Path) -> Result<Vec<Value>> {
    let place = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .or_invalid(format!("cannot read {place}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::invalid(format!("{place} is larger than the limit of 1 MiB")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        let line =
            text.lines().position(|line| line.contains([char::REPLACEMENT_CHARACTER, '\0'])).unwrap_or_default() + 1;
        return Err(Error::invalid(format!("{place}: line {line} is not UTF-8; save the file as UTF-8")));
    }
    parse(&text).or_invalid(place)
}

/// Codes such as `04394`, `NO` and `0B1` stay text.
pub fn parse(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        lowercase_radix_prefixes_only: true,
        // A snippet could show a password.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: 16 * MAX_BYTES as usize,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let line = error
            .location()
            .and_then(|at| text.lines().nth((at.line() as usize).saturating_sub(1)))
            .unwrap_or_default();
        let cure = if message.contains("budget") || message.contains("limit") {
            format!("; the limits are a nesting depth of {MAX_DEPTH}, and {MAX_NODES} values with aliases expanded")
        } else if line.contains(": {{") || line.contains("- {{") {
            "; put quotes around the template: \"{{ name }}\"".into()
        } else if let Some(index) = text.lines().position(|line| line.trim_start_matches(' ').starts_with('\t')) {
            format!("; line {} is indented with a tab, where YAML needs spaces", index + 1)
        } else if let Some(index) = text.lines().position(|line| line.contains('\u{a0}')) {
            format!("; line {} has a no-break space, where YAML needs a plain one", index + 1)
        } else {
            String::new()
        };
        format!("not valid YAML: {message}{cure}")
    })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}
