//! The `components` list: Dagster components, inline or in their own `defs.yaml`.

use std::path::Path;

use serde_json::{Map, Value};

use super::layers::{Overlay, same_target};
use super::section::{Reader, Section};
use super::{coverage, dealer_rules, mongo_sync, op_tags, value, yaml};
use crate::error::Error;
use crate::model::settings::{CoverageSettings, RulesSettings, Step, SyncSettings};
use crate::model::words;

/// Dagster's own keys beside `type` and `attributes`.
const DAGSTER_KEYS: [&str; 3] = ["template_vars_module", "requirements", "post_processing"];

/// The settings of each step that the market configures.
#[derive(Default)]
pub struct Components {
    pub coverage: Option<CoverageSettings>,
    pub rules: Option<RulesSettings>,
    pub syncs: Vec<SyncSettings>,
    /// What `--set` can address.
    targets: Vec<String>,
}

/// Reads every component that is ours. Those in other files are found relative to `path`, the market's file.
pub fn read(root: &mut Section, path: &Path, market: &str, overlay: &Overlay) -> Components {
    let reader = root.reader;
    let mut components = Components::default();
    for (place, document) in documents(root, path) {
        let Value::Object(document) = document else {
            reader.report(Error::invalid(format!(
                "{}: expected a component, with `type` and `attributes`",
                place.trim_end_matches(['.', ':', ' '])
            )));
            continue;
        };
        if let Some((step, attributes)) = reader.section(place.clone(), document, identify) {
            components.add(reader, format!("{place}attributes."), step, attributes, market, overlay);
        }
    }
    for target in overlay.targets().filter(|target| !components.targets.iter().any(|known| same_target(known, target)))
    {
        let known = words::some_of(itertools::Itertools::unique(components.targets.iter()));
        reader.report(Error::invalid(format!(
            "--set or FORECOURT_*: `{target}` has no component; the configuration has {known}"
        )));
    }
    components
}

/// Each component's YAML, with the place to name in messages.
fn documents(root: &mut Section, path: &Path) -> Vec<(String, Value)> {
    let entries = root.raw("components").map_or(Ok(Vec::new()), |list| value::list(|entry| Ok(entry.clone()))(&list));
    let mut documents = Vec::new();
    for (index, entry) in
        entries.map_err(|problem| root.problem("components", problem)).unwrap_or_default().into_iter().enumerate()
    {
        let Value::String(file) = entry else {
            documents.push((format!("{}: components[{index}].", path.display()), entry));
            continue;
        };
        let file = path.parent().unwrap_or(path).join(file.trim());
        match yaml::documents(&file) {
            Ok(found) if found.is_empty() => {
                root.problem(&format!("components[{index}]"), format!("{} is empty", file.display()))
            }
            Ok(found) => {
                documents.extend(found.into_iter().map(|document| (format!("{}: ", file.display()), document)))
            }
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
    let Some(step) = Step::ALL.into_iter().find(|step| step.component() == class) else {
        if let Some(known) = words::near_miss(class, Step::ALL.map(Step::component)) {
            component.problem("type", format!("unknown component `{class}`; did you mean `{known}`?"));
        }
        component.allow_foreign_keys();
        return None;
    };
    let attributes = attributes.map_or(Ok(Map::new()), |attributes| value::mapping(&attributes));
    Some((step, attributes.map_err(|problem| component.problem("attributes", problem)).ok()?))
}

impl Components {
    fn add(
        &mut self,
        reader: &Reader,
        place: String,
        step: Step,
        attributes: Map<String, Value>,
        market: &str,
        overlay: &Overlay,
    ) {
        let own_name = attributes.get("name").and_then(Value::as_str).filter(|_| step == Step::MongoSync);
        let targets: Vec<_> =
            std::iter::once(step.to_string()).chain(own_name.map(|name| format!("{step}-{name}"))).collect();
        let attributes = overlay.over_component(step, &targets, attributes).map_err(|error| reader.report(error));
        self.targets.extend(targets);
        reader.section(place, attributes.unwrap_or_default(), |section| {
            let start_date = section.optional("start_date", value::date);
            section.optional("op_tags", op_tags::check);
            let repeated = match step {
                Step::CoverageCheck => self.coverage.replace(coverage::read(section, start_date)?).is_some(),
                Step::DealerRules => self.rules.replace(dealer_rules::read(section, start_date, market)?).is_some(),
                Step::MongoSync => {
                    self.syncs.push(mongo_sync::read(section, start_date, &self.syncs)?);
                    false
                }
            };
            if repeated {
                let class = step.component();
                reader.report(Error::invalid(format!(
                    "components: a market has one {class}, but there is more than one; remove the others"
                )));
            }
            Some(())
        });
    }
}
