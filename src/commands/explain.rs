//! `forecourt explain`.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use super::outcome::merged;
use super::{Outcome, Session, coverage_check, dealer_rules};
use crate::compute::coverage;
use crate::compute::sync_plan::{Identities, Shape};
use crate::error::{Error, Result};
use crate::model::settings::SyncSettings;
use crate::model::{Asset, OPTION_CODE, Select, frame, words};
use crate::output::mongo::{Found, Mongo};
use crate::output::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  forecourt explain --model RIDGE-TRAIL-2028\n  forecourt explain --dealer 01007 --model RIDGE_TRAIL --code TOW"
)]
pub struct Args {
    /// A model_id; with --dealer, also a model key as the app has it, or a base_model_id
    #[arg(long)]
    model: String,
    /// The dealer's own code, or its dealer_id
    #[arg(long, requires = "code")]
    dealer: Option<String>,
    /// An option code, or an attribute's code
    #[arg(long, requires = "dealer")]
    code: Option<String>,
    /// The code's attribute type, if several types have that code
    #[arg(long = "type", requires = "code", value_name = "TYPE")]
    attribute_type: Option<String>,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    match args.dealer.as_deref().zip(args.code.as_deref()) {
        Some((dealer, code)) => rule(session, dealer, &args.model, args.attribute_type.as_deref(), code).await,
        None => model(session, &args.model).await,
    }
}

async fn model(session: &Session, model_id: &str) -> Result<Outcome> {
    let settings = session.settings.coverage()?;
    let with_axes = session.lake.find(&Asset::ATTRIBUTES).await?.is_some();
    let survey = coverage_check::survey(session, settings, session.day, with_axes, false).await?;
    let explanation = coverage::explain::model(&survey, settings, session.day, model_id)?;
    let known_as = known_as(session, model_id).await?;
    let result = merged([json!(explanation), json!({"known_as": known_as})]);
    Outcome::of(session, "explain", result, |page| terminal::coverage::explanation(page, &explanation, &known_as))
}

/// A model_id is often a hash, so this looks up the columns that say which car it is.
async fn known_as(session: &Session, model_id: &str) -> Result<BTreeMap<String, String>> {
    let table = session.lake.table(&Asset::MODELS).await?;
    let fields = session
        .settings
        .syncs
        .iter()
        .flat_map(|sync| &sync.base_model_id_fields)
        .map(String::as_str)
        .chain(["base_model_id"]);
    let fields = fields.filter(|field| table.column_names().contains(field)).collect_vec();
    let models = session
        .lake
        .rows(Select::frame(Asset::MODELS).keys(["model_id"]).columns(&fields), session.day)
        .await?
        .frame()?;
    let row = frame::keys(&models, "model_id")?.iter().position(|id| id == model_id).unwrap_or_default();
    fields.into_iter().map(|field| Ok((field.to_owned(), frame::keys(&models, field)?.swap_remove(row)))).collect()
}

async fn rule(
    session: &Session,
    dealer: &str,
    model: &str,
    attribute_type: Option<&str>,
    code: &str,
) -> Result<Outcome> {
    let mut syncs = Vec::new();
    for sync in &session.settings.syncs {
        syncs.push((
            sync,
            Identities::read(sync, &mut session.lake.read(Identities::selects(sync), session.day).await?)?,
        ));
    }
    let inference = dealer_rules::infer(session).await?;

    let mut dealers = syncs.iter().flat_map(|(_, names)| names.dealers_called(dealer)).map(str::to_owned).collect_vec();
    if syncs.is_empty() {
        dealers.extend(dealers_by_code(session, dealer).await?);
    }
    let codes = syncs
        .first()
        .map(|(_, names)| format!("; the dealers are {}", words::some_of(names.dealers().map(|(_, id)| id).sorted())));
    let dealer_id = the_one(
        "--dealer",
        dealer,
        dealers,
        inference.vocabulary.dealers.find(dealer).map(|_| vec![dealer.to_owned()]),
        codes.unwrap_or_default(),
    )?;
    let bases = syncs.iter().flat_map(|(_, names)| names.bases_with_key(model)).map(str::to_owned).collect();
    let keys = syncs.first().map(|(_, names)| format!("; the model keys are {}", words::some_of(names.model_keys())));
    let base_model_id =
        the_one("--model", model, bases, Some(inference.bases_called(model)), keys.unwrap_or_default())?;

    let explanation = inference.explain(&dealer_id, &base_model_id, attribute_type, code)?;
    let documents = match explanation.attribute_type == OPTION_CODE && session.settings.mongo.uri.is_some() {
        true => documents(session, &syncs, &dealer_id, &base_model_id, code)
            .await
            .inspect_err(|error| session.warnings.add(format!("cannot look up the lock: {error}")))
            .ok(),
        false => None,
    };
    let result = merged([json!(explanation), json!({"documents": documents.as_deref().unwrap_or_default()})]);
    Outcome::of(session, "explain", result, |page| {
        terminal::rules::explanation(page, (dealer, model), &explanation, documents.as_deref())
    })
}

/// With no sync to say which column dealers know themselves by, it is the default one, if the table has it.
async fn dealers_by_code(session: &Session, code: &str) -> Result<Vec<String>> {
    const FIELD: &str = SyncSettings::DEFAULT_DEALER_ID_FIELD;
    if !session.lake.find(&Asset::DEALERS).await?.is_some_and(|table| table.column_names().contains(FIELD)) {
        return Ok(Vec::new());
    }
    let dealers = session
        .lake
        .rows(Select::frame(Asset::DEALERS).keys(["dealer_id"]).columns([FIELD]), session.day)
        .await?
        .frame()?;
    let rows = frame::keys(&dealers, "dealer_id")?.into_iter().zip(frame::keys(&dealers, FIELD)?);
    Ok(rows.filter(|(id, own)| own == code || id == code).map(|(id, _)| id).collect())
}

/// The names that dealers use come first, and our own ids second.
fn the_one(
    flag: &str,
    name: &str,
    by_their_name: Vec<String>,
    by_id: Option<Vec<String>>,
    known: String,
) -> Result<String> {
    let ids = if by_their_name.is_empty() { by_id.unwrap_or_default() } else { by_their_name };
    match &ids.into_iter().unique().collect_vec()[..] {
        [id] => Ok(id.clone()),
        [] => Err(Error::invalid(format!("{flag}: nothing in this partition is called `{name}`{known}"))),
        ids => {
            Err(Error::invalid(format!("{flag}: `{name}` stands for several ids; give one of {}", words::some_of(ids))))
        }
    }
}

async fn documents(
    session: &Session,
    syncs: &[(&SyncSettings, Identities)],
    dealer: &str,
    base: &str,
    code: &str,
) -> Result<Vec<Found>> {
    let mongo = Mongo::connect(&session.settings).await?;
    let mut found = Vec::new();
    for (sync, names) in syncs {
        let shape = Shape::new(sync, session.settings.name(), String::new())?;
        found.push(mongo.collection(sync).find(&shape, names.oem_id(dealer)?, &names.model_key(base)?, code).await?);
    }
    Ok(found)
}
