//! The names that the ordering app knows dealers and base models by.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::model::settings::SyncSettings;
use crate::model::{
    Asset, ColumnKind, Id, Inputs, Rows, Select, clean, float_digits, float_key, frame, refuse_float_code, words,
};

/// The values of the `base_model_id_fields`.
type Parts = Vec<Option<String>>;

/// The dealers table, as each `dealer_id` with the OEM ids that its rows give it.
pub struct Dealers {
    field: String,
    oem_ids: BTreeMap<String, BTreeSet<Id>>,
}

impl Dealers {
    /// `field` is the column that has the OEM id.
    pub fn select(field: &str) -> Select {
        Select::frame(Asset::DEALERS).ids(["dealer_id"]).column(field, ColumnKind::Code)
    }

    /// Reads what [`Self::select`] asked for.
    pub fn read(rows: Rows, field: &str) -> Result<Self> {
        let id_type = rows.id_type(field)?;
        let rows = rows.frame()?;
        let mut oem_ids = BTreeMap::<_, BTreeSet<_>>::new();
        for (dealer, oem_id) in frame::keys(&rows, "dealer_id")?.into_iter().zip(frame::texts(&rows, field)?) {
            oem_ids.entry(dealer).or_default().extend(oem_id.map(|text| id_type.id(&text)));
        }
        Ok(Self { field: field.to_owned(), oem_ids })
    }

    /// Every dealer with each of its OEM ids.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Id)> {
        self.oem_ids.iter().flat_map(|(dealer, ids)| ids.iter().map(move |id| (dealer.as_str(), id)))
    }

    /// Whatever OEM ids a dealer has.
    pub fn oem_ids(&self, dealer: &str) -> impl Iterator<Item = &Id> {
        self.oem_ids.get(dealer).into_iter().flatten()
    }

    /// The one OEM id that a dealer needs in order to have documents.
    pub fn oem_id(&self, dealer: &str) -> Result<&Id> {
        let field = &self.field;
        let problem = match self.oem_ids(dealer).collect_vec()[..] {
            [Id::Text(text)] if float_digits(text).is_some() || refuse_float_code(field, text).is_err() => {
                return Err(float_key(field, text).at(format!("{}: dealer {dealer}", Asset::DEALERS)));
            }
            [id] => return Ok(id),
            [] if self.oem_ids.contains_key(dealer) => format!("has no {field}, or a blank one"),
            [] => format!("has no row, and so no {field}"),
            ref ids => format!("has more than one {field}: {}", words::some_of(ids)),
        };
        Err(Error::invalid(format!(
            "{}: dealer {dealer} {problem}; give it exactly one, or set dealer_id_field",
            Asset::DEALERS
        )))
    }

    /// The `dealer_id`s that someone may mean by `name`: an OEM id first, or else the id itself.
    pub fn called(&self, name: &str) -> Vec<&str> {
        let by_oem_id = self.all().filter(|(_, id)| id.to_string() == name).map(|(dealer, _)| dealer).collect_vec();
        if by_oem_id.is_empty() {
            return self.oem_ids.keys().map(String::as_str).filter(|dealer| *dealer == name).collect();
        }
        by_oem_id
    }
}

/// The app's names for dealers and for base models, as one sync spells them.
pub struct Identities {
    pub dealers: Dealers,
    fields: Vec<String>,
    separator: String,
    /// By `base_model_id`.
    key_parts: BTreeMap<String, BTreeSet<Parts>>,
}

impl Identities {
    /// The tables and columns to read.
    pub fn selects(settings: &SyncSettings) -> Vec<Select> {
        vec![
            Dealers::select(&settings.dealer_id_field),
            Select::frame(Asset::MODELS).ids(["base_model_id"]).columns(&settings.base_model_id_fields),
        ]
    }

    /// Takes the dealers and the models out of `inputs`.
    pub fn read(settings: &SyncSettings, inputs: &mut Inputs) -> Result<Self> {
        let dealers = Dealers::read(inputs.take(&Asset::DEALERS)?, &settings.dealer_id_field)?;
        let models = inputs.take(&Asset::MODELS)?.frame()?;
        let column = |field: &String| {
            frame::texts(&models, field)
                .map_err(|_| Error::invalid(format!("base_model_id_fields: `{field}` cannot be written as text")))
        };
        let columns: Vec<_> = settings.base_model_id_fields.iter().map(column).try_collect()?;
        let mut key_parts = BTreeMap::<_, BTreeSet<_>>::new();
        for (row, base) in frame::keys(&models, "base_model_id")?.into_iter().enumerate() {
            let parts = columns.iter().map(|column| column[row].as_deref().map(clean).filter(|part| !part.is_empty()));
            key_parts.entry(base).or_default().insert(parts.map(|part| part.map(str::to_owned)).collect());
        }
        let (fields, separator) = (settings.base_model_id_fields.clone(), settings.model_key_separator.clone());
        Ok(Self { dealers, fields, separator, key_parts })
    }

    /// The one key that a base model needs in order to have documents.
    pub fn model_key(&self, base: &str) -> Result<String> {
        let place = format!("{}: base model {base}", Asset::MODELS);
        let invalid = |problem: String| Error::invalid(format!("{place} {problem}"));
        let Some(keys) = self.key_parts.get(base) else {
            return Err(invalid("has rules but no row, and so no model key; run dealer-rules again".into()));
        };
        for (field, part) in keys.iter().flat_map(|parts| self.fields.iter().zip(parts)) {
            let Some(part) = part else {
                return Err(invalid(format!(
                    "has a null {field}, or a blank one, which its model key needs; \
                     fill it in, or change base_model_id_fields"
                )));
            };
            refuse_float_code(field, part).map_err(|error| error.at(&place))?;
        }
        keys.iter().map(|parts| self.join(parts)).exactly_one().map_err(|keys| {
            let keys = words::some_of(keys);
            invalid(format!(
                "has an ambiguous model key: {keys}; base_model_id_fields must be the same for all its models"
            ))
        })
    }

    /// `A_B` and `C` join to the same key as `A` and `B_C`. Reports that for the keys in `used`.
    pub fn collisions(&self, used: &BTreeSet<&String>) -> Vec<Error> {
        let whole = self.key_parts.values().flatten().filter(|parts| parts.iter().all(Option::is_some));
        let by_key = whole.unique().into_group_map_by(|parts| self.join(parts));
        let colliding = by_key.into_iter().filter(|(key, spellings)| spellings.len() > 1 && used.contains(key));
        let error = |(key, spellings): (String, Vec<&Parts>)| {
            let spellings =
                spellings.iter().map(|parts| format!("({})", parts.iter().flatten().join(", "))).join(" and ");
            Error::invalid(format!(
                "{}: the model key {key} is ambiguous: it stands for {spellings}; choose another model_key_separator",
                Asset::MODELS
            ))
        };
        colliding.sorted().map(error).collect()
    }

    /// The `base_model_id`s that the app knows by `key`.
    pub fn bases_with_key(&self, key: &str) -> impl Iterator<Item = &str> {
        let has_key = move |keys: &BTreeSet<Parts>| keys.iter().any(|parts| self.join(parts) == key);
        self.key_parts.iter().filter(move |(_, keys)| has_key(keys)).map(|(base, _)| base.as_str())
    }

    /// Every model key, in order.
    pub fn model_keys(&self) -> impl Iterator<Item = String> {
        self.key_parts.values().flatten().map(|parts| self.join(parts)).sorted().dedup()
    }

    fn join(&self, parts: &Parts) -> String {
        parts.iter().flatten().join(&self.separator)
    }
}
