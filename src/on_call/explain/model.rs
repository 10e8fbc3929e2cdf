//! Why one model got its grade.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::compute::coverage::{Axis, Grade};
use crate::error::{Error, Result};
use crate::model::words::{self, count, number};
use crate::model::{Asset, Directory, Select, checks, clean, frame};
use crate::output::terminal::{Page, Tone, row};
use crate::output::{Report, prose};
use crate::steps::{Session, coverage_check};

/// One model under the floor's check.
#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    grade: Grade,
    orderable: bool,
    /// Why it is in scope, or not.
    why: String,
    why_this_floor: String,
    inventory_rows: u64,
    axes: Vec<Axis>,
    known_as: BTreeMap<String, String>,
}

/// Surveys the whole day, since the window depends on every model.
pub async fn answer(session: &Session, model_id: &str, names: &Directory) -> Result<Answer> {
    let settings = session.settings.components.coverage()?;
    let with_axes = session.lake.find(&Asset::ATTRIBUTES).await?.is_some();
    let population = coverage_check::survey(session, with_axes, false).await?.population;
    let ids = population.models.iter().map(|model| model.model_id.to_string()).collect_vec();
    let Some(model) = ids.iter().position(|id| id == model_id).map(|index| &population.models[index]) else {
        let (day, model_id) = (session.day, names.name(model_id));
        let known = || ids.iter().map(|id| names.name(id));
        let hint = match known().filter(|name| name.starts_with(&format!("{model_id}-"))).max() {
            Some(with_year) => format!(" (did you mean `{with_year}`?)"),
            None => words::suggestion(model_id, known()),
        };
        return Err(Error::invalid(format!(
            "--model: consolidated/models has no model_id `{model_id}` on {day}{hint}; \
             take one from coverage-check, or add --dealer and --code to explain a rule"
        )));
    };
    let (scope, calibration) = (population.scope(settings), (checks::FLOOR.calibration)(settings));
    Ok(Answer {
        grade: Grade::of(model, &calibration, scope),
        orderable: model.orderable,
        why: prose::coverage::why_in_scope(model, scope, settings),
        why_this_floor: prose::coverage::why_this_floor(model, &calibration),
        inventory_rows: model.inventory_rows,
        axes: model.axes.clone(),
        known_as: known_as(session, model_id).await?,
    })
}

/// A model_id is often a hash, so this looks up the columns that say which car it is.
async fn known_as(session: &Session, model_id: &str) -> Result<BTreeMap<String, String>> {
    let table = session.lake.table(&Asset::MODELS).await?;
    let in_keys = session.settings.components.syncs.iter().flat_map(|sync| &sync.base_model_id_fields);
    let fields = in_keys.map(String::as_str).chain(["base_model_id"]);
    let fields = fields.filter(|field| table.has_column(field)).collect_vec();
    let select = Select::frame(Asset::MODELS).ids(["model_id"]).columns(&fields);
    let models = session.lake.rows(select, session.day).await?.frame()?;
    let row = frame::keys(&models, "model_id")?.iter().position(|id| id == model_id).unwrap_or_default();
    let value = |field: &str| Ok((field.to_owned(), clean(&frame::keys(&models, field)?[row]).to_owned()));
    fields.into_iter().map(value).collect()
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let Grade { model_id, model_year, in_scope, candidates, floor, reason } = &self.grade;
        let (tone, word) = match (in_scope, reason) {
            (false, _) => (Tone::Quiet, "NOT GRADED"),
            (true, None) => (Tone::Good, "PASS"),
            (true, Some(_)) => (Tone::Bad, "FAIL"),
        };
        let (candidates, floor) = (count(*candidates, "candidate"), number(*floor));
        page.status(tone, word, format!("{model_id}: {candidates} against a floor of {floor}"));
        let known_as = self.known_as.iter().map(|(column, value)| format!(", {column} {value}")).join("");
        page.line_with_ids(format!("  model_id {model_id}, model_year {model_year}{known_as}")).facts(&[
            (if *in_scope { "in scope" } else { "out of scope" }, Some(self.why.clone())),
            ("floor", Some(self.why_this_floor.clone())),
            ("inventory", Some(count(self.inventory_rows, "row"))),
            ("reason", reason.map(|reason| format!("{reason} ({})", prose::coverage::meaning(reason)))),
        ]);
        let kind = |axis: &Axis| if axis.menu { "menu, ignored" } else { "choice axis" };
        let axes = self.axes.iter().map(|axis| row![axis.attribute_type, axis.width, kind(axis)]);
        page.gap().table(&["attribute type", ">width", "kind"], axes);
    }
}
