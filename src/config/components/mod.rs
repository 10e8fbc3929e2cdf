//! The `components` list: Dagster components, inline or in their own `defs.yaml`.

mod coverage_check;
mod dealer_rules;
mod mongo_sync;
mod op_tags;

use std::path::Path;

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::config::layers::{Overlay, same_target};
use crate::config::section::Section;
use crate::config::{market_file, value};
use crate::error::Error;
use crate::model::settings::{Components, Step};
use crate::model::words;

/// Dagster's own keys beside `type` and `attributes`.
const DAGSTER_KEYS: [&str; 3] = ["template_vars_module", "requirements", "post_processing"];

/// Reads every component that configures a step, each under what `overlay` addresses to it.
pub fn read(root: &mut Section, path: &Path, market: &str, overlay: &Overlay) -> Components {
    let reader = root.reader;
    let (mut components, mut targets) = (Components::default(), Vec::new());
    for (place, document) in documents(root, path) {
        let Value::Object(document) = document else {
            let place = place.trim_end_matches(['.', ':', ' ']);
            reader.report(Error::invalid(format!("{place}: expected a component, with `type` and `attributes`")));
            continue;
        };
        let Some((step, attributes)) = reader.section(place.clone(), document, identify) else { continue };
        let own_targets = targets_of(step, &attributes);
        let attributes = overlay.over_component(step, &own_targets, attributes).map_err(|error| reader.report(error));
        reader.section(format!("{place}attributes."), attributes.unwrap_or_default(), |section| {
            add(&mut components, step, section, market)
        });
        targets.extend(own_targets);
    }
    for target in overlay.targets().filter(|target| !targets.iter().any(|known| same_target(known, target))) {
        let known = words::some_of(targets.iter().unique());
        reader.report(Error::invalid(format!(
            "--set or FORECOURT_*: `{target}` has no component; the configuration has {known}"
        )));
    }
    components
}

fn add(components: &mut Components, step: Step, section: &mut Section, market: &str) -> Option<()> {
    let start_date = section.optional("start_date", value::date);
    section.optional("op_tags", op_tags::check);
    let repeated = match step {
        Step::CoverageCheck => components.coverage.replace(coverage_check::read(section, start_date)?).is_some(),
        Step::DealerRules => components.rules.replace(dealer_rules::read(section, start_date, market)?).is_some(),
        Step::MongoSync => {
            components.syncs.push(mongo_sync::read(section, start_date, &components.syncs)?);
            false
        }
    };
    if repeated {
        let class = step.component();
        section.reader.report(Error::invalid(format!(
            "components: a market has one {class}, but there is more than one; remove the others"
        )));
    }
    Some(())
}

/// The names by which `--set` can address a component.
fn targets_of(step: Step, attributes: &Map<String, Value>) -> Vec<String> {
    let own_name = attributes.get("name").and_then(Value::as_str).filter(|_| step == Step::MongoSync);
    std::iter::once(step.to_string()).chain(own_name.map(|name| format!("{step}-{name}"))).collect()
}

/// Each component's YAML, with the place to name in messages.
fn documents(root: &mut Section, path: &Path) -> Vec<(String, Value)> {
    let entries = root.raw("components").map_or(Ok(Vec::new()), |list| value::list(|entry| Ok(entry.clone()))(&list));
    let entries = entries.map_err(|problem| root.problem("components", problem)).unwrap_or_default();
    let mut documents = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        let Value::String(file) = entry else {
            documents.push((format!("{}components[{index}].", root.place()), entry));
            continue;
        };
        match market_file::definitions(path, &file) {
            Ok((file, found)) => documents.extend(found.into_iter().map(|one| (format!("{}: ", file.display()), one))),
            Err(error) => root.problem(&format!("components[{index}]"), error),
        }
    }
    documents
}

/// The step that a component configures, and its attributes. Components of other types are Dagster's business.
fn identify(component: &mut Section) -> Option<(Step, Map<String, Value>)> {
    DAGSTER_KEYS.iter().for_each(|key| drop(component.raw(key)));
    let attributes = component.raw("attributes");
    let name = component.required("type", value::name)?;
    let class = name.rsplit('.').next()?;
    let Some(step) = Step::all().find(|step| step.component() == class) else {
        if let Some(known) = words::near_miss(class, Step::all().map(Step::component)) {
            component.problem("type", format!("unknown component `{class}`; did you mean `{known}`?"));
        }
        component.allow_foreign_keys();
        return None;
    };
    let attributes = attributes.map_or(Ok(Map::new()), |attributes| value::mapping(&attributes));
    Some((step, attributes.map_err(|problem| component.problem("attributes", problem)).ok()?))
}
