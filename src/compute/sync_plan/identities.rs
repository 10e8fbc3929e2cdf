//! The names that the ordering app knows dealers and base models by.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use polars::prelude::DataFrame;

use crate::error::{Error, Result};
use crate::model::settings::SyncSettings;
use crate::model::{Asset, ColumnKind, Id, Inputs, Select, frame, words};

type Parts = Vec<Option<String>>;

pub struct Identities {
    dealer_id_field: String,
    fields: Vec<String>,
    separator: String,
    /// By `dealer_id`.
    oem_ids: BTreeMap<String, BTreeSet<Id>>,
    /// By `base_model_id`.
    key_parts: BTreeMap<String, BTreeSet<Parts>>,
}

impl Identities {
    pub fn selects(settings: &SyncSettings) -> Vec<Select> {
        vec![
            Select::frame(Asset::DEALERS).keys(["dealer_id"]).column(&settings.dealer_id_field, ColumnKind::Id),
            Select::frame(Asset::MODELS).keys(["base_model_id"]).columns(&settings.base_model_id_fields),
        ]
    }

    pub fn read(settings: &SyncSettings, inputs: &mut Inputs) -> Result<Self> {
        let (dealers, models) = (inputs.take(&Asset::DEALERS)?, inputs.take(&Asset::MODELS)?.frame()?);
        let id_type = dealers.id_type(&settings.dealer_id_field)?;
        let dealers: DataFrame = dealers.frame()?;
        let mut oem_ids = BTreeMap::<_, BTreeSet<_>>::new();
        for (dealer, oem_id) in
            frame::keys(&dealers, "dealer_id")?.into_iter().zip(frame::texts(&dealers, &settings.dealer_id_field)?)
        {
            oem_ids.entry(dealer).or_default().extend(oem_id.map(|text| id_type.id(&text)));
        }
        let column = |field: &String| {
            frame::texts(&models, field)
                .map_err(|_| Error::invalid(format!("base_model_id_fields: `{field}` cannot be written as text")))
        };
        let columns: Vec<_> = settings.base_model_id_fields.iter().map(column).try_collect()?;
        let base_ids = frame::keys(&models, "base_model_id")?;
        let mut key_parts = BTreeMap::<_, BTreeSet<_>>::new();
        for (row, base) in base_ids.iter().enumerate() {
            key_parts
                .entry(base.clone())
                .or_default()
                .insert(columns.iter().map(|column| column[row].clone()).collect());
        }
        Ok(Self {
            dealer_id_field: settings.dealer_id_field.clone(),
            fields: settings.base_model_id_fields.clone(),
            separator: settings.model_key_separator.clone(),
            oem_ids,
            key_parts,
        })
    }

    /// Every dealer with each of its usable OEM ids.
    pub fn dealers(&self) -> impl Iterator<Item = (&str, &Id)> {
        self.oem_ids
            .iter()
            .flat_map(|(dealer, ids)| ids.iter().filter(|id| !is_blank(id)).map(move |id| (dealer.as_str(), id)))
    }

    pub fn oem_id(&self, dealer: &str) -> Result<&Id> {
        let field = &self.dealer_id_field;
        let problem = match self.oem_ids.get(dealer).map(|ids| ids.iter().collect_vec()).as_deref() {
            Some([id]) if !is_blank(id) => return Ok(id),
            None => format!("has no row, and so no {field}"),
            Some([]) => format!("has no {field}"),
            Some([_]) => format!("has a blank {field}"),
            Some(ids) => format!("has more than one {field}: {}", words::some_of(ids)),
        };
        Err(Error::invalid(format!(
            "{}: dealer {dealer} {problem}; give it exactly one, or set dealer_id_field",
            Asset::DEALERS
        )))
    }

    pub fn model_key(&self, base: &str) -> Result<String> {
        let invalid = |problem: String| Error::invalid(format!("{}: base model {base} {problem}", Asset::MODELS));
        let keys = self
            .key_parts
            .get(base)
            .ok_or_else(|| invalid("has rules but no row, and so no model key; run dealer-rules again".into()))?;
        if let Some(index) = keys.iter().find_map(|parts| parts.iter().position(Option::is_none)) {
            return Err(invalid(format!(
                "has a null {}, which its model key needs; fill it in, or change base_model_id_fields",
                self.fields[index]
            )));
        }
        match keys.iter().exactly_one() {
            Ok(parts) => Ok(self.join(parts)),
            Err(keys) => {
                let keys = words::some_of(keys.map(|parts| self.join(parts)));
                Err(invalid(format!(
                    "has an ambiguous model key: {keys}; base_model_id_fields must be the same for all its models"
                )))
            }
        }
    }

    /// `A_B` and `C` join to the same key as `A` and `B_C`. Reports that for the keys in `used`.
    pub fn collisions(&self, used: &BTreeSet<&String>) -> Vec<Error> {
        let by_key = self
            .key_parts
            .values()
            .flatten()
            .filter(|parts| parts.iter().all(Option::is_some))
            .unique()
            .into_group_map_by(|parts| self.join(parts));
        let colliding =
            by_key.into_iter().filter(|(key, spellings)| spellings.len() > 1 && used.contains(key)).sorted();
        let error = |(key, spellings): (String, Vec<&Parts>)| {
            let spellings =
                spellings.iter().map(|parts| format!("({})", parts.iter().flatten().join(", "))).join(" and ");
            Error::invalid(format!(
                "{}: the model key {key} is ambiguous: it stands for {spellings}; choose another model_key_separator",
                Asset::MODELS
            ))
        };
        colliding.map(error).collect()
    }

    /// The `dealer_id`s that someone may mean by `name`: an OEM id first, or else the id itself.
    pub fn dealers_called(&self, name: &str) -> Vec<&str> {
        let by_oem_id = self.dealers().filter(|(_, id)| id.to_string() == name).map(|(dealer, _)| dealer).collect_vec();
        if by_oem_id.is_empty() {
            self.oem_ids.get_key_value(name).map(|(dealer, _)| dealer.as_str()).into_iter().collect()
        } else {
            by_oem_id
        }
    }

    pub fn bases_with_key(&self, key: &str) -> impl Iterator<Item = &str> {
        self.key_parts
            .iter()
            .filter(move |(_, keys)| keys.iter().any(|parts| self.join(parts) == key))
            .map(|(base, _)| base.as_str())
    }

    pub fn model_keys(&self) -> impl Iterator<Item = String> {
        self.key_parts.values().flatten().map(|parts| self.join(parts)).sorted().dedup()
    }

    fn join(&self, parts: &Parts) -> String {
        parts.iter().flatten().join(&self.separator)
    }
}

fn is_blank(id: &Id) -> bool {
    matches!(id, Id::Text(text) if text.trim().is_empty())
}
