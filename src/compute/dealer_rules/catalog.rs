//! What each base model offers: the union over its models.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::DataFrame;

use super::features::FeatureIds;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Code, Feature, Model};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Rows, Select, frame, refuse_float_code, words};

/// Which models make up each base model.
pub struct Lineup(Groups<BaseModel, Vec<Model>>);

impl Lineup {
    /// The columns to read.
    pub fn select() -> Select {
        Select::frame(Asset::MODELS).ids(["model_id", "base_model_id"])
    }

    /// Repeated rows count once.
    pub fn of(models: &DataFrame, vocabulary: &Vocabulary) -> Result<Self> {
        let mut lineup = Groups::<_, Vec<_>>::default();
        for (base, model) in izip!(frame::keys(models, "base_model_id")?, frame::keys(models, "model_id")?).unique() {
            lineup.entry(vocabulary.bases.number(&base)).push(vocabulary.models.number(&model));
        }
        Ok(Self(lineup))
    }

    /// None for a base model that only other tables know.
    pub fn models(&self, base: BaseModel) -> &[Model] {
        self.0.get(base).map_or(&[], Vec::as_slice)
    }

    /// Every model of the models table.
    pub fn all_models(&self) -> impl Iterator<Item = Model> {
        self.0.iter().flat_map(|(_, models)| models).copied()
    }
}

/// The attributes of each model.
#[derive(Default)]
pub struct Offers(Gathered<Model, Vec<Attribute>>);

impl Offers {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::ATTRIBUTES).ids(["model_id"]).attribute()
    }

    /// Rows of the type `OPTION_CODE` are passed over: those codes come from the features table.
    pub fn read(rows: Rows, vocabulary: &Vocabulary) -> Result<Self> {
        let threads = rows.fold(|offers: &mut Groups<_, Vec<_>>, batch| {
            let rows = izip!(vocabulary.models.number_column(batch, "model_id")?, vocabulary.attributes(batch)?);
            for (model, attribute) in rows.filter(|(_, attribute)| !attribute.is_option()) {
                offers.entry(model).push(attribute);
            }
            Ok(())
        })?;
        Ok(Self(threads.into()))
    }

    /// What any of `models` offers, in order.
    pub fn of(&self, models: &[Model]) -> Vec<Attribute> {
        models.iter().flat_map(|&model| self.0.parts(model)).flatten().copied().sorted_unstable().dedup().collect()
    }
}

/// The option codes behind each model's feature ids.
pub struct OptionCatalog {
    pub features: FeatureIds,
    models: Groups<Model, ModelOptions>,
}

/// A code's place in its model's list. Half the size of a number, which matters at tens of millions.
pub type Place = u16;

/// One model's part of the [`OptionCatalog`].
#[derive(Default)]
pub struct ModelOptions {
    /// In order.
    pub codes: Vec<Code>,
    /// The key is an `Option` so that an unknown feature needs no test of its own.
    first: HashMap<Option<Feature>, Place>,
    /// For the rare feature that stands for several codes.
    further: HashMap<Option<Feature>, Vec<Place>>,
}

impl OptionCatalog {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::FEATURES).ids(["model_id", "feature_id"]).key("option_code", ColumnKind::Code)
    }

    /// Numbers every feature id, and sorts each model's codes.
    pub fn read(rows: Rows, vocabulary: &Vocabulary) -> Result<Self> {
        let (table, features) = (rows.table.clone(), FeatureIds::default());
        let threads = rows.fold(|options: &mut Groups<_, Vec<_>>, batch| {
            Labels::of(batch, "option_code")?
                .counts()
                .try_for_each(|(code, _)| refuse_float_code("option_code", code))?;
            let models = vocabulary.models.number_column(batch, "model_id")?;
            let codes = vocabulary.codes.number_column(batch, "option_code")?;
            let features = features.number_all(&Labels::of(batch, "feature_id")?);
            for (model, code, feature) in izip!(models, codes, features) {
                options.entry(model).push((code, feature));
            }
            Ok(())
        })?;
        let options = Gathered::from(threads);
        let of_model = |model| {
            ModelOptions::new(options.rows(model)).ok_or_else(|| {
                let (model, limit) = (vocabulary.models.name(model), words::number(Place::MAX));
                Error::invalid(format!(
                    "{table}: model {model} has more than the limit of {limit} option codes; check option_code"
                ))
            })
        };
        Ok(Self { features, models: vocabulary.models.numbers().map(of_model).try_collect()? })
    }

    /// `None` for a model with no features, whose vehicles' builds are unknown.
    pub fn model(&self, model: Model) -> Option<&ModelOptions> {
        self.models.get(model).filter(|options| !options.codes.is_empty())
    }

    /// The codes that any of `models` has, in order.
    pub fn codes_of(&self, models: &[Model]) -> Vec<Code> {
        let options = models.iter().filter_map(|&model| self.model(model));
        options.flat_map(|options| &options.codes).copied().sorted_unstable().dedup().collect()
    }
}

impl ModelOptions {
    /// `None` if there are more codes than places.
    fn new(mut codes_and_features: Vec<(Code, Feature)>) -> Option<Self> {
        codes_and_features.sort_unstable();
        codes_and_features.dedup();
        let mut options = Self::default();
        for (code, feature) in codes_and_features {
            if options.codes.last() != Some(&code) {
                options.codes.push(code);
            }
            let place = Place::try_from(options.codes.len()).ok()? - 1;
            let first = *options.first.entry(Some(feature)).or_insert(place);
            if first != place {
                options.further.entry(Some(feature)).or_default().push(place);
            }
        }
        Some(options)
    }

    /// Appends the codes that `features` stand for, and returns how many of the features it knows.
    pub fn decode(&self, features: &[Option<Feature>], places: &mut Vec<Place>) -> usize {
        let before = places.len();
        places.extend(features.iter().filter_map(|feature| self.first.get(feature)));
        let known = places.len() - before;
        if !self.further.is_empty() {
            places.extend(features.iter().filter_map(|feature| self.further.get(feature)).flatten());
        }
        known
    }

    /// Whether the feature stands for any code of this model.
    pub fn knows(&self, feature: Option<Feature>) -> bool {
        self.first.contains_key(&feature)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::number::Number;

    #[test]
    fn a_model_may_have_65535_codes_and_no_more() {
        let options = |count| ModelOptions::new((0..count).map(|n| (Code::at(n), Feature::at(n))).collect());
        let mut places = Vec::new();
        options(65_535).unwrap().decode(&[Some(Feature::at(65_534)), None], &mut places);
        assert_eq!(places, [65_534]);
        assert!(options(65_536).is_none());
    }
}
