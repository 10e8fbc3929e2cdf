//! The names that people know models and dealers by, for ids that nobody can read.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

/// Each JSON key that holds an id, with the key that its name is added under.
const KEYS: [(&str, &str); 3] =
    [("model_id", "model_name"), ("base_model_id", "model_key"), ("dealer_id", "dealer_name")];
const SHORTEST_HASH: usize = 16;

/// Names by id. An id that is no hash has none: it reads well as it is, and could be mistaken for any other word.
#[derive(Clone, Default)]
pub struct Directory(HashMap<String, String>);

impl Directory {
    /// Adds ids of one kind. A name that several share gets the start of each id, so that it can be typed back.
    pub fn add(&mut self, names: impl IntoIterator<Item = (String, String)>) {
        let names = names.into_iter().filter(|(id, name)| is_hash(id) && !name.is_empty());
        let names = names.sorted().unique_by(|(id, _)| id.clone()).collect_vec();
        let uses = names.iter().counts_by(|(_, name)| name.clone());
        for (id, name) in names {
            let name = if uses[&name] > 1 { format!("{name}.{}", &id[..6]) } else { name };
            self.0.entry(id).or_insert(name);
        }
    }

    /// The name of an id, or else the id.
    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        self.0.get(id).map_or(id, String::as_str)
    }

    /// The id that has a name, or else the name, which may be an id already.
    pub fn id<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|(_, own)| *own == name).map_or(name, |(id, _)| id)
    }

    /// Text with a name in place of every id that has one.
    pub fn spell(&self, text: &str) -> String {
        let words = text.split_inclusive(|c| !is_in_id(c)).map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|c| !is_in_id(c)).len());
            [self.name(word), rest]
        });
        words.flatten().collect()
    }

    /// Puts a name beside every id that has one.
    pub fn annotate(&self, json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(|item| self.annotate(item)),
            Value::Object(object) => {
                object.values_mut().for_each(|value| self.annotate(value));
                for (id_key, name_key) in KEYS {
                    if let Some(name) = object.get(id_key).and_then(|id| self.0.get(id.as_str()?)) {
                        object.entry(name_key).or_insert(name.as_str().into());
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether a report has a hash under one of `keys`. One that has none is spared the reading of the names.
    pub fn is_needed(json: &Value, keys: &[&str]) -> bool {
        match json {
            Value::Array(items) => items.iter().any(|item| Self::is_needed(item, keys)),
            Value::Object(object) => object.iter().any(|(key, value)| match value.as_str() {
                Some(id) => keys.contains(&key.as_str()) && is_hash(id),
                None => Self::is_needed(value, keys),
            }),
            _ => false,
        }
    }
}

fn is_hash(id: &str) -> bool {
    id.len() >= SHORTEST_HASH && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn is_in_id(c: char) -> bool {
    c.is_alphanumeric() || "-_".contains(c)
}

#[cfg(test)]
mod tests {
    use super::Directory;

    #[test]
    fn only_a_whole_hash_is_renamed_and_every_name_leads_back() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(32));
        let mut directory = Directory::default();
        directory.add([(&*a, "X"), (&b, "Y"), (&c, "Y"), ("7", "seven")].map(|(id, name)| (id.into(), name.into())));
        assert_eq!(directory.spell(&format!("{a}, ({b}) é{c} 7")), format!("X, (Y.bbbbbb) é{c} 7"));
        assert_eq!(["X", "Y.cccccc", "7"].map(|name| directory.id(name)), [&*a, &c, "7"]);
    }
}
