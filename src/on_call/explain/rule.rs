//! Why one cell has its rule, and what the app has for it.

use itertools::Itertools;
use serde::Serialize;

use super::dealer::{story, the_one};
use crate::compute::dealer_rules::Inference;
use crate::compute::dealer_rules::explain::Explanation;
use crate::compute::dealer_rules::story::Event;
use crate::compute::sync_plan::{Dealers, Identities, Shape};
use crate::error::Result;
use crate::model::settings::SyncSettings;
use crate::model::{Asset, OPTION_CODE, words};
use crate::output::mongo::{Found, Mongo};
use crate::output::terminal::{self, Page};
use crate::output::{Report, prose};
use crate::steps::{Session, dealer_rules};

/// A cell, as the user named it.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub dealer: &'a str,
    pub model: &'a str,
    pub attribute_type: Option<&'a str>,
    pub code: &'a str,
    /// How far back to look for changes.
    pub days: u16,
}

/// The cell, and its documents.
#[derive(Serialize)]
pub struct Answer<'a> {
    #[serde(flatten)]
    cell: Explanation,
    why: String,
    documents: Vec<Found>,
    /// What has happened to the stored rule, newest first.
    changes: Vec<Event>,
    #[serde(skip)]
    looked_in_app: bool,
    #[serde(skip)]
    question: Question<'a>,
}

type Syncs<'a> = [(&'a SyncSettings, Identities)];

/// Infers the day afresh, so it answers for the inputs and settings as they are now.
pub async fn answer<'a>(session: &Session, question: Question<'a>) -> Result<Answer<'a>> {
    let mut syncs = Vec::new();
    for sync in &session.settings.components.syncs {
        let mut inputs = session.lake.read(Identities::selects(sync), session.day).await?;
        syncs.push((sync, Identities::read(sync, &mut inputs)?));
    }
    let inference = dealer_rules::infer(session).await?;
    let dealer = dealer_id(session, &syncs, &inference, question.dealer).await?;
    let base = base_model_id(&syncs, &inference, question.model)?;
    let cell = inference.explain(&dealer, &base, question.attribute_type, question.code)?;

    let mut found = None;
    if cell.attribute_type == OPTION_CODE && session.settings.mongo.uri.is_some() {
        let documents = documents(session, &syncs, &dealer, &base, question.code).await;
        found = documents.inspect_err(|error| session.warnings.add(format!("cannot look up the lock: {error}"))).ok();
    }
    let story = story(session, &dealer, question.days).await;
    let story = story.inspect_err(|error| session.warnings.add(format!("cannot read the earlier rules: {error}")));
    let mut changes = story.unwrap_or_default().events();
    changes.retain(|Event { cell: other, .. }| {
        other.base_model_id.to_string() == base
            && (&other.attribute_type, &other.attribute_code) == (&cell.attribute_type, &cell.attribute_code)
    });
    let (why, looked_in_app) = (prose::rules::why(&cell), found.is_some());
    Ok(Answer { cell, why, documents: found.unwrap_or_default(), changes, looked_in_app, question })
}

/// The names that dealers use come first, and our own ids second.
async fn dealer_id(session: &Session, syncs: &Syncs<'_>, inference: &Inference, name: &str) -> Result<String> {
    let by_default = if syncs.is_empty() { dealers_by_default_field(session).await? } else { None };
    let tables = syncs.iter().map(|(_, names)| &names.dealers).chain(&by_default).collect_vec();
    let mut ids = tables.iter().flat_map(|dealers| dealers.called(name)).map(str::to_owned).collect_vec();
    if ids.is_empty() && inference.vocabulary.dealers.find(name).is_some() {
        ids.push(name.to_owned());
    }
    let known = tables.first().map(|dealers| words::some_of(dealers.all().map(|(_, id)| id).sorted()));
    the_one("--dealer", name, ids, known.map(|known| format!("; the dealers are {known}")))
}

/// With no sync to say which column dealers know themselves by, it is the default one, if the table has it.
async fn dealers_by_default_field(session: &Session) -> Result<Option<Dealers>> {
    const FIELD: &str = SyncSettings::DEFAULT_DEALER_ID_FIELD;
    if !session.lake.find(&Asset::DEALERS).await?.is_some_and(|table| table.has_column(FIELD)) {
        return Ok(None);
    }
    Dealers::read(session.lake.rows(Dealers::select(FIELD), session.day).await?, FIELD).map(Some)
}

fn base_model_id(syncs: &Syncs, inference: &Inference, name: &str) -> Result<String> {
    let mut ids = syncs.iter().flat_map(|(_, names)| names.bases_with_key(name)).map(str::to_owned).collect_vec();
    if ids.is_empty() {
        ids = inference.bases_called(name);
    }
    let known = syncs.first().map(|(_, names)| format!("; the model keys are {}", words::some_of(names.model_keys())));
    the_one("--model", name, ids, known)
}

async fn documents(session: &Session, syncs: &Syncs<'_>, dealer: &str, base: &str, code: &str) -> Result<Vec<Found>> {
    let mongo = Mongo::connect(&session.settings, &session.warnings).await?;
    let mut found = Vec::new();
    for (sync, names) in syncs {
        let shape = Shape::new(sync, session.settings.name(), String::new())?;
        let (oem_id, model_key) = (names.dealers.oem_id(dealer)?, names.model_key(base)?);
        found.push(mongo.collection(sync).find(&shape, oem_id, &model_key, code).await?);
    }
    Ok(found)
}

impl Report for Answer<'_> {
    fn render(&self, page: &mut Page) {
        let documents = self.looked_in_app.then_some(&self.documents[..]);
        terminal::rules::explanation(page, (self.question.dealer, self.question.model), &self.cell, documents);
        if !self.changes.is_empty() {
            let days = words::count(self.question.days, "day");
            terminal::dealer::events(page.heading(format!("In the rules table, over the last {days}")), &self.changes);
        }
    }
}
