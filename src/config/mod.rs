//! From a market's file, the environment and `--set` to validated [`Settings`], with every problem found at once.

mod catalog;
mod components;
mod coverage;
mod dealer_rules;
mod layers;
mod mongo_sync;
mod op_tags;
mod section;
mod tables;
mod template;
mod value;
mod yaml;

use std::path::Path;

pub use layers::Overlay;
use section::{Reader, Section};
use template::Templates;

use crate::error::{Error, Result};
use crate::model::Secret;
use crate::model::settings::{Deployment, MongoSettings, Settings};

/// The settings of the market whose file is at `path`, or one error that lists every problem.
pub fn load(path: &Path, overlay: &Overlay) -> Result<Settings> {
    read(path, overlay).or_else(|problems| Error::all(problems).and(Err(Error::fault("no settings and no problem"))))
}

/// Like [`load`], with the problems kept apart.
pub fn read(path: &Path, overlay: &Overlay) -> Result<Settings, Vec<Error>> {
    let values = yaml::single_mapping(path).and_then(|file| overlay.over_market(file)).map_err(|error| vec![error])?;
    let templates = Templates::new(values.get("vars")).map_err(|error| vec![error.at(path.display())])?;
    let reader = Reader::new(templates, overlay.keys());
    let settings = reader.section(format!("{}: ", path.display()), values, |root| market(root, path, overlay));
    let problems = reader.into_problems();
    settings.filter(|_| problems.is_empty()).ok_or(problems)
}

fn market(root: &mut Section, path: &Path, overlay: &Overlay) -> Option<Settings> {
    root.raw("vars");
    let [oem, market] = ["oem", "market"].map(|key| root.required(key, value::name));
    let name = format!("{}/{}", oem.as_deref().unwrap_or_default(), market.as_deref().unwrap_or_default());
    let deployment = root.optional("deployment", value::choice).unwrap_or(Deployment::Branch);
    let timezone = root.optional("timezone", value::timezone).unwrap_or(chrono_tz::UTC);
    let partition_lag_days = root.optional("partition_lag_days", value::integer(0..=3660)).unwrap_or(1);
    let history = root.optional("history", value::boolean).unwrap_or(true);
    let catalog = catalog::read(root);
    let mongo = root.section("mongo", |section| Some(mongo(section, deployment)));
    let components = components::read(root, path, &name, overlay);
    let tables = root.section("tables", |section| Some(tables::read(section, &name, components.rules.as_ref())));
    Some(Settings {
        oem: oem?,
        market: market?,
        timezone,
        partition_lag_days,
        deployment,
        catalog: catalog?,
        history,
        mongo: mongo?,
        tables: tables?,
        coverage: components.coverage,
        rules: components.rules,
        syncs: components.syncs,
    })
}

fn mongo(section: &mut Section, deployment: Deployment) -> MongoSettings {
    // A secret made from a file often ends in a newline.
    let uri = std::env::var(deployment.mongo_uri_variable()).ok().map(|uri| uri.trim().to_owned());
    MongoSettings {
        uri: uri.filter(|uri| !uri.is_empty()).map(Secret::new),
        database: section.optional("database", value::name),
        lease_seconds: section.optional("lease_seconds", value::integer(1..=3600)).unwrap_or(20),
        lease_wait_seconds: section.optional("lease_wait_seconds", value::integer(0..=3600)).unwrap_or(60),
    }
}
