//! Results for people to read.

mod audit;
pub mod coverage;
pub mod dealer;
pub mod rules;
pub mod sync;

use std::fmt::{Display, Write};
use std::sync::Arc;

use comfy_table::{CellAlignment, Table, presets};
use console::style;
use itertools::Itertools;

pub use audit::audit;

use crate::model::{Directory, words};

/// Text under construction. Whatever came from a table passes through [`printable`].
#[derive(Clone, Default)]
pub struct Page {
    text: String,
    directory: Arc<Directory>,
}

/// The colour of a status word.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Quiet,
}

impl Page {
    /// A page that shows names in place of hashes.
    pub fn naming(directory: Arc<Directory>) -> Self {
        Self { text: String::new(), directory }
    }

    /// An id's name as one word of a shell command.
    pub fn argument(&self, id: impl Display) -> String {
        words::shell(self.directory.name(&id.to_string()))
    }

    /// Plain text, which may have line breaks of its own.
    pub fn line(&mut self, text: impl Display) -> &mut Self {
        self.line_with_ids(self.directory.spell(&text.to_string()))
    }

    /// The same, where the ids themselves are the point.
    pub fn line_with_ids(&mut self, text: impl Display) -> &mut Self {
        let _ = writeln!(self.text, "{}", printable(&text.to_string()));
        self
    }

    /// One empty line, however often this is called.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// In bold, after a gap.
    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        let _ = writeln!(self.gap().text, "{}", style(printable(&text.to_string())).bold());
        self
    }

    /// A line that starts with a coloured word.
    pub fn status(&mut self, tone: Tone, word: &str, text: impl Display) -> &mut Self {
        let word = match tone {
            Tone::Good => style(word).green().bold(),
            Tone::Warn => style(word).yellow().bold(),
            Tone::Bad => style(word).red().bold(),
            Tone::Quiet => style(word).dim(),
        };
        let _ = write!(self.text, "{word} ");
        self.line(text)
    }

    /// A heading that starts with `>` is that of a column of numbers. With no rows, there is no table.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.iter().map(|heading| printable(heading.trim_start_matches('>'))));
        table.add_rows(
            rows.into_iter()
                .map(|row| row.iter().map(|cell| printable(&self.directory.spell(cell))).collect::<Vec<_>>()),
        );
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if heading.starts_with('>') {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        if !table.is_empty() {
            let mut lines = table.lines().map(|line| line.trim_end().to_owned());
            let _ = writeln!(self.text, "{}\n{}", style(lines.next().unwrap_or_default()).dim(), lines.join("\n"));
        }
        self
    }

    /// Labels and values, without the ones that have no value.
    pub fn facts(&mut self, facts: &[(&str, Option<String>)]) -> &mut Self {
        let width = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in facts.iter().filter_map(|(label, value)| Some((label, value.as_ref()?))) {
            self.status(Tone::Quiet, &format!("  {label:width$} "), value);
        }
        self
    }

    /// Another page, after a gap.
    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.gap().text.push_str(&other.text);
        self
    }

    /// Everything so far.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// An id with an escape sequence in it stays text.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// The cells of a row.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;

/// A value, or a dash for none.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
