//! From a market's file, the environment and `--set` to validated [`Settings`], with every problem found at once.

mod catalog;
mod components;
mod layers;
mod market_file;
mod section;
mod tables;
mod template;
mod value;
mod yaml;

use std::path::Path;

pub use layers::Overlay;
pub use market_file::standalone;
use section::{Reader, Section};
use template::Templates;

use crate::error::{Error, Result};
use crate::model::settings::{AuditLimits, Deployment, MaintainSettings, MongoSettings, Settings};
use crate::secrets::Secret;

/// The settings of the market whose file is at `path`, or one error that lists every problem.
pub fn load(path: &Path, overlay: &Overlay) -> Result<Settings> {
    read(path, overlay).or_else(|problems| Error::all(problems).and(Err(Error::fault("no settings and no problem"))))
}

/// Like [`load`], with the problems kept apart.
pub fn read(path: &Path, overlay: &Overlay) -> Result<Settings, Vec<Error>> {
    let file = market_file::read(path).map_err(|error| vec![error])?;
    let values = overlay.over_market(file.values).map_err(|error| vec![error])?;
    let templates = Templates::new(values.get("vars")).map_err(|error| vec![error.at(path.display())])?;
    let reader = Reader::new(templates, overlay.keys());
    let settings = reader.section(file.place, values, |root| market(root, path, overlay));
    let problems = reader.into_problems();
    settings.filter(|_| problems.is_empty()).ok_or(problems)
}

fn market(root: &mut Section, path: &Path, overlay: &Overlay) -> Option<Settings> {
    // These two have been dealt with, and are no unknown keys.
    root.raw("vars");
    root.raw("extends");
    let [oem, market] = ["oem", "market"].map(|key| root.required(key, value::name));
    let name = format!("{}/{}", oem.as_deref().unwrap_or_default(), market.as_deref().unwrap_or_default());
    let deployment = root.optional("deployment", value::choice).unwrap_or(Deployment::Branch);
    let timezone = root.optional("timezone", value::timezone).unwrap_or(chrono_tz::UTC);
    let partition_lag_days = root.optional("partition_lag_days", value::integer(0..=3660)).unwrap_or(1);
    let history = root.optional("history", value::boolean).unwrap_or(true);
    let journal = root.optional("journal", value::boolean).unwrap_or(history);
    let catalog = catalog::read(root);
    let audit = root.section("audit", |section| Some(audit(section)));
    let maintain = root.section("maintain", |section| Some(maintain(section)));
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
        journal,
        audit: audit?,
        maintain: maintain?,
        mongo: mongo?,
        tables: tables?,
        components,
    })
}

fn maintain(section: &mut Section) -> MaintainSettings {
    MaintainSettings {
        snapshot_days: section.optional("snapshot_days", value::integer(0..=36_600)).unwrap_or(7),
        orphan_hours: section.optional("orphan_hours", value::integer(1..=87_840)).unwrap_or(72),
        keep_days: section.optional("keep_days", value::integer(1..=36_600)),
        journal_days: section.optional("journal_days", value::integer(1..=36_600)).unwrap_or(90),
    }
}

fn mongo(section: &mut Section, deployment: Deployment) -> MongoSettings {
    // A secret made from a file often ends in a newline.
    let uri = std::env::var(deployment.mongo_uri_variable()).ok().map(|uri| uri.trim().to_owned());
    MongoSettings {
        uri: uri.filter(|uri| !uri.is_empty()).map(Secret::uri),
        database: section.optional("database", database),
        lease_seconds: section.optional("lease_seconds", value::integer(1..=3600)).unwrap_or(20),
        lease_wait_seconds: section.optional("lease_wait_seconds", value::integer(0..=3600)).unwrap_or(60),
    }
}

fn database(value: &serde_json::Value) -> value::Parsed<String> {
    let name = value::name(value)?;
    if MongoSettings::SYSTEM_DATABASES.contains(&name.as_str()) {
        return Err(format!("`{name}` is MongoDB's own database; name the ordering app's"));
    }
    Ok(name)
}

fn audit(section: &mut Section) -> AuditLimits {
    let mut limit = |key, default| section.optional(key, value::fraction).unwrap_or(default);
    let usual = AuditLimits::default();
    AuditLimits {
        max_fall: limit("max_fall", usual.max_fall),
        max_rise: limit("max_rise", usual.max_rise),
        max_dealer_change: limit("max_dealer_change", usual.max_dealer_change),
        max_share_fall: limit("max_share_fall", usual.max_share_fall),
        max_filled_fall: limit("max_filled_fall", usual.max_filled_fall),
        max_codes_change: limit("max_codes_change", usual.max_codes_change),
        max_catalog_fall: limit("max_catalog_fall", usual.max_catalog_fall),
        max_orderable_fall: limit("max_orderable_fall", usual.max_orderable_fall),
        max_flip_fraction: limit("max_flip_fraction", usual.max_flip_fraction),
    }
}
