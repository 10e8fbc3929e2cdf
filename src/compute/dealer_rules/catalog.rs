//! What each base model offers: the union over its models.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::DataFrame;

use super::features::FeatureIds;
use super::vocabulary::{Attribute, Shelves, Vocabulary, filed, gathered, shelf};
use crate::error::{Error, Result};
use crate::model::{Asset, Labels, Rows, Select, frame, words};

/// Which models make up each base model.
pub struct Lineup {
    models: Shelves<Vec<u32>>,
}

impl Lineup {
    pub fn select() -> Select {
        Select::frame(Asset::MODELS).keys(["model_id", "base_model_id"])
    }

    pub fn of(models: &DataFrame, vocabulary: &Vocabulary) -> Result<Self> {
        let mut lineup = Self { models: Vec::new() };
        for (base, model) in izip!(frame::keys(models, "base_model_id")?, frame::keys(models, "model_id")?).unique() {
            shelf(&mut lineup.models, vocabulary.bases.number(&base)).push(vocabulary.models.number(&model));
        }
        Ok(lineup)
    }

    pub fn models(&self, base: u32) -> &[u32] {
        self.models.get(base as usize).map_or(&[], Vec::as_slice)
    }

    pub fn all_models(&self) -> impl Iterator<Item = u32> {
        self.models.iter().flatten().copied()
    }
}

/// The attributes of each model.
#[derive(Default)]
pub struct Offers(Vec<Shelves<Vec<Attribute>>>);

impl Offers {
    pub fn select() -> Select {
        Select::stream(Asset::ATTRIBUTES).keys(["model_id", "attribute_type", "attribute_code"])
    }

    pub fn read(rows: Rows, vocabulary: &Vocabulary) -> Result<Self> {
        let threads = rows.fold(|shelves: &mut Shelves<Vec<_>>, batch| {
            let rows = izip!(vocabulary.models.number_column(batch, "model_id")?, vocabulary.attributes(batch)?);
            rows.filter(|(_, attribute)| !attribute.is_option())
                .for_each(|(model, attribute)| shelf(shelves, model).push(attribute));
            Ok(())
        });
        threads.map(Self)
    }

    /// In order, and never an option code.
    pub fn of(&self, models: &[u32]) -> Vec<Attribute> {
        models.iter().flat_map(|&model| filed(&self.0, model)).flatten().copied().sorted_unstable().dedup().collect()
    }
}

/// The option codes behind each model's feature ids.
pub struct OptionCatalog {
    pub features: FeatureIds,
    models: Vec<ModelOptions>,
}

/// A code's place in its model's list. Half the size of a number, which matters at tens of millions.
pub type Place = u16;

#[derive(Default)]
pub struct ModelOptions {
    pub codes: Vec<u32>,
    first: HashMap<u32, Place>,
    /// For the rare feature that stands for several codes.
    further: HashMap<u32, Vec<Place>>,
}

impl OptionCatalog {
    pub fn select() -> Select {
        Select::stream(Asset::FEATURES).keys(["model_id", "feature_id", "option_code"])
    }

    pub fn read(rows: Rows, vocabulary: &Vocabulary) -> Result<Self> {
        let (table, features) = (rows.table.clone(), FeatureIds::default());
        let threads = rows.fold(|shelves: &mut Shelves<Vec<_>>, batch| {
            let options = izip!(
                vocabulary.codes.number_column(batch, "option_code")?,
                features.number_all(&Labels::of(batch, "feature_id")?)
            );
            izip!(vocabulary.models.number_column(batch, "model_id")?, options)
                .for_each(|(model, option)| shelf(shelves, model).push(option));
            Ok(())
        })?;
        let model = |model| {
            ModelOptions::new(gathered(&threads, model)).ok_or_else(|| {
                let (model, limit) = (vocabulary.models.name(model), words::number(Place::MAX));
                Error::invalid(format!(
                    "{table}: model {model} has more than the limit of {limit} option codes; check option_code"
                ))
            })
        };
        Ok(Self { features, models: (0..vocabulary.models.count()).map(model).try_collect()? })
    }

    /// `None` for a model with no features, whose vehicles' builds are unknown.
    pub fn model(&self, model: u32) -> Option<&ModelOptions> {
        self.models.get(model as usize).filter(|options| !options.codes.is_empty())
    }

    /// In order.
    pub fn codes_of(&self, models: &[u32]) -> Vec<u32> {
        models
            .iter()
            .filter_map(|&model| self.model(model))
            .flat_map(|options| &options.codes)
            .copied()
            .sorted_unstable()
            .dedup()
            .collect()
    }
}

impl ModelOptions {
    fn new(mut codes_and_features: Vec<(u32, u32)>) -> Option<Self> {
        codes_and_features.sort_unstable();
        codes_and_features.dedup();
        let mut options = Self::default();
        for (code, feature) in codes_and_features {
            if options.codes.last() != Some(&code) {
                options.codes.push(code);
            }
            let place = Place::try_from(options.codes.len()).ok()? - 1;
            if *options.first.entry(feature).or_insert(place) != place {
                options.further.entry(feature).or_default().push(place);
            }
        }
        Some(options)
    }

    /// Appends the codes that `features` stand for. Unknown features add nothing.
    pub fn decode(&self, features: &[u32], places: &mut Vec<Place>) {
        places.extend(features.iter().filter_map(|feature| self.first.get(feature)));
        if !self.further.is_empty() {
            places.extend(features.iter().filter_map(|feature| self.further.get(feature)).flatten());
        }
    }
}
