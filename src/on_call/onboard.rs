//! `forecourt onboard`: a first coverage configuration for a new OEM.

use itertools::Itertools;
use serde::Serialize;

use crate::compute::coverage::onboard::{self, AttributeType, ModelYear};
use crate::error::Result;
use crate::model::Asset;
use crate::output::terminal::{Page, row};
use crate::output::{Report, prose};
use crate::steps::Session;

/// The suggestion, with the counts that it was read off.
#[derive(Serialize)]
pub struct Answer {
    model_years: Vec<ModelYear>,
    predicate: Option<String>,
    why: String,
    attribute_types: Vec<AttributeType>,
    /// YAML, to paste under `components`.
    configuration: String,
}

/// Needs no component.
pub async fn answer(session: &Session) -> Result<Answer> {
    let flags = onboard::flags(session.lake.table(&Asset::MODELS).await?.column_names());
    let found = onboard::suggest(&flags, session.lake.read(onboard::selects(&flags), session.day).await?)?;
    Ok(Answer {
        predicate: prose::onboard::predicate(&found.catalog),
        why: prose::onboard::why(&found.catalog),
        configuration: prose::onboard::component(&found),
        model_years: found.model_years,
        attribute_types: found.attribute_types,
    })
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let flags = self.model_years.iter().take(1).flat_map(|year| year.flags.keys());
        let flags = flags.map(|flag| format!(">{flag}")).collect_vec();
        let headings = [">model year", ">models"].into_iter().chain(flags.iter().map(String::as_str)).collect_vec();
        let years = self.model_years.iter().map(|year| {
            row![year.model_year, year.models].into_iter().chain(year.flags.values().map(i64::to_string)).collect()
        });
        page.heading("Model years and source groups").table(&headings, years).gap();
        let predicate = self.predicate.clone().unwrap_or("leave it unset".into());
        page.facts(&[("predicate", Some(predicate)), ("why", Some(self.why.clone()))]);

        let types = self.attribute_types.iter().map(|kind| {
            let likely = if kind.likely_menu { "menu" } else { "choice axis" };
            row![kind.attribute_type, kind.max_width, kind.median_width, likely]
        });
        page.heading("Attribute types").table(&["attribute type", ">widest", ">median", "likely"], types);
        page.line("  A menu is a type that one car can carry several values of.");
        page.line("  These are guesses, from names and widths.");
        page.heading("To paste under `components`").line(self.configuration.trim_end());
        page.gap().line("For the other two components, copy from the forecourt.yaml that `forecourt demo` writes.");
    }
}
