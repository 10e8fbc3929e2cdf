//! The shape of `op_tags`. The chart alone turns them into a pod's size.

use serde_json::Value;

use crate::config::value::{self, Parsed};
use crate::model::words;

const K8S_CONFIG: &str = "dagster-k8s/config";
const K8S_RESOURCES: &str = "dagster-k8s/resource_requirements";
const ECS: [&str; 3] = ["ecs/cpu", "ecs/memory", "ecs/ephemeral_storage"];

/// Rejects malformed sizes and misspelt size tags. Other tags pass unchecked.
pub fn check(tags: &Value) -> Parsed<()> {
    for (tag, value) in &value::mapping(tags)? {
        let checked = match tag.as_str() {
            K8S_CONFIG => json(value).and_then(|config| {
                let container = config.get("container_config").or(config.get("containerConfig"));
                container.and_then(|container| container.get("resources")).map_or(Ok(()), resources)
            }),
            K8S_RESOURCES => json(value).and_then(|value| resources(&value)),
            tag if ECS.contains(&tag) => match value::digits(value).parse::<f64>() {
                Ok(size) if size > 0.0 && size.is_finite() => Ok(()),
                _ => Err(value::expected("a number above 0, with no unit", value)),
            },
            // Any other tag is someone else's, unless it is a slip that would leave the pod at the default size.
            tag => match words::near_miss(tag, ECS.into_iter().chain([K8S_CONFIG, K8S_RESOURCES])) {
                Some(known) => Err(format!("unknown tag; did you mean `{known}`?")),
                None => Ok(()),
            },
        };
        checked.map_err(|problem| format!("{tag}: {problem}"))?;
    }
    Ok(())
}

/// A mapping, or the same as a JSON string.
fn json(value: &Value) -> Parsed<Value> {
    let parsed =
        value.as_str().map_or(Ok(value.clone()), serde_json::from_str).map_err(|error| format!("not JSON: {error}"))?;
    value::mapping(&parsed).map(Value::Object)
}

fn resources(resources: &Value) -> Parsed<()> {
    const SUFFIXES: [&str; 14] = ["", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    for (side, quantities) in value::mapping(resources)?.iter().filter(|(side, _)| *side != "claims") {
        if side != "requests" && side != "limits" {
            return Err(format!("{side}: unknown key; resources have `requests` and `limits`"));
        }
        for (name, quantity) in &value::mapping(quantities)? {
            let text = value::digits(quantity);
            let number = text.trim_end_matches(char::is_alphabetic);
            if !number.parse::<f64>().is_ok_and(|size| size >= 0.0) || !SUFFIXES.contains(&&text[number.len()..]) {
                return Err(format!("{side}.{name}: {}", value::expected("a quantity, such as 500m or 2Gi", quantity)));
            }
        }
    }
    Ok(())
}
