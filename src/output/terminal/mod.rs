//! Results for people to read.

pub mod coverage;
mod report;
pub mod rules;
pub mod sync;

use std::fmt::{Display, Write};

use comfy_table::{CellAlignment, Table, presets};
use console::style;

pub use report::report;

/// Text under construction. Whatever came from a table passes through [`printable`].
#[derive(Default)]
pub struct Page(String);

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Quiet,
}

impl Page {
    pub fn line(&mut self, text: impl Display) -> &mut Self {
        let _ = writeln!(self.0, "{}", printable(&text.to_string()));
        self
    }

    pub fn gap(&mut self) -> &mut Self {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        let _ = writeln!(self.gap().0, "{}", style(printable(&text.to_string())).bold());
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
        let _ = write!(self.0, "{word} ");
        self.line(text)
    }

    /// A heading that starts with `>` is that of a column of numbers. With no rows, there is no table.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.iter().map(|heading| printable(heading.trim_start_matches('>'))));
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if heading.starts_with('>') {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        for (index, line) in table.lines().enumerate().filter(|_| !table.is_empty()) {
            let _ = if index == 0 {
                writeln!(self.0, "{}", style(line.trim_end()).dim())
            } else {
                writeln!(self.0, "{}", line.trim_end())
            };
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

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.gap().0.push_str(&other.0);
        self
    }

    pub fn text(&self) -> &str {
        &self.0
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
use row;

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
