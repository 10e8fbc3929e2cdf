//! From feature ids to option codes. The inventory holds tens of millions of ids, so this is the hottest lookup.

use std::ops::Range;

use arrow::array::{Array, AsArray, ListArray, RecordBatch};
use foldhash::HashMap;
use itertools::{Itertools, izip};
use xxhash_rust::xxh3::xxh3_128;

use super::build::Place;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::model::number::{Code, Feature, Model, Number};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Memo, Rows, Select, Translated};
use crate::model::{refuse_float_code, words};

/// Nothing ever needs an id's text back, so its 128-bit hash stands in, and a lookup follows no pointer.
type FeatureId = [u8; 16];

/// What a feature id stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Unknown,
    /// One code of one model, which needs no further lookup.
    Only(Model, Place),
    /// Ask the row's model.
    Shared(Feature),
}

/// The option codes behind each model's feature ids.
#[derive(Default)]
pub struct OptionCatalog {
    meanings: HashMap<FeatureId, Meaning>,
    shared_features: usize,
    models: Groups<Model, ModelOptions>,
}

#[derive(Default)]
struct ModelOptions {
    /// In order.
    codes: Vec<Code>,
    shared: HashMap<Feature, Place>,
    /// For the rare feature that stands for several codes.
    further: HashMap<Feature, Vec<Place>>,
}

impl OptionCatalog {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::FEATURES).ids(["model_id", "feature_id"]).key("option_code", ColumnKind::Code)
    }

    /// Refuses a code that went through a float, and a model with more codes than there are places.
    pub fn read(rows: Rows, vocabulary: &Vocabulary) -> Result<Self> {
        let table = rows.table.clone();
        let threads = rows.fold(|options: &mut Groups<_, Vec<_>>, batch| {
            Labels::of(batch, "option_code")?
                .counts()
                .try_for_each(|(code, _)| refuse_float_code("option_code", code))?;
            let models = vocabulary.models.number_column(batch, "model_id")?;
            let codes = vocabulary.codes.number_column(batch, "option_code")?;
            let features = Labels::of(batch, "feature_id")?.map(FeatureId::default(), feature_id);
            for (model, code, feature) in izip!(models, codes, features) {
                options.entry(model).push((code, feature));
            }
            Ok(())
        })?;
        let (options, mut catalog) = (Gathered::from(threads), Self::default());
        catalog.meanings.reserve(options.all_parts().map(Vec::len).sum());
        for model in options.numbers() {
            catalog.add(model, options.rows(model)).ok_or_else(|| {
                let (model, limit) = (vocabulary.models.name(model), words::number(Place::MAX));
                Error::invalid(format!(
                    "{table}: model {model} has more than the limit of {limit} option codes; check option_code"
                ))
            })?;
        }
        Ok(catalog)
    }

    /// A model's codes, by place. With none, its vehicles' builds are unknown.
    pub fn codes(&self, model: Model) -> &[Code] {
        self.models.get(model).map_or(&[], |options| &options.codes)
    }

    /// The codes that any of `models` has, in order.
    pub fn codes_of(&self, models: &[Model]) -> Vec<Code> {
        models.iter().flat_map(|&model| self.codes(model)).copied().sorted_unstable().dedup().collect()
    }

    /// A batch's `feature_ids`, ready to be decoded. `memo` is the thread's, and serves only this catalog.
    pub fn decoder<'a>(&'a self, batch: &'a RecordBatch, memo: &'a mut Memo<Meaning>) -> Result<Decoder<'a>> {
        let lists = FeatureLists::of(batch)?;
        let meanings = memo.translate(&lists.ids, Meaning::Unknown, |texts| {
            // Hashing first leaves the lookups a loop whose cache misses overlap.
            let ids = texts.map(feature_id).collect_vec();
            ids.iter().map(|id| self.meanings.get(id).copied().unwrap_or(Meaning::Unknown)).collect()
        });
        Ok(Decoder { catalog: self, lists, meanings })
    }

    /// `None` if there are more codes than places.
    fn add(&mut self, model: Model, mut features: Vec<(Code, FeatureId)>) -> Option<()> {
        features.sort_unstable();
        features.dedup();
        for (code, id) in features {
            let codes = &mut self.models.entry(model).codes;
            if codes.last() != Some(&code) {
                codes.push(code);
            }
            let place = Place::try_from(codes.len()).ok()? - 1;
            let meaning = self.meanings.entry(id).or_insert(Meaning::Unknown);
            if let Meaning::Only(first, its_place) = *meaning {
                let feature = Feature::at(self.shared_features);
                self.shared_features += 1;
                self.models.entry(first).share(feature, its_place);
                *meaning = Meaning::Shared(feature);
            }
            match *meaning {
                Meaning::Shared(feature) => self.models.entry(model).share(feature, place),
                _ => *meaning = Meaning::Only(model, place),
            }
        }
        Some(())
    }
}

impl ModelOptions {
    fn share(&mut self, feature: Feature, place: Place) {
        if *self.shared.entry(feature).or_insert(place) != place {
            self.further.entry(feature).or_default().push(place);
        }
    }

    /// The first code that an id stands for in `model`, whose options these are.
    #[inline]
    fn place(&self, model: Model, meaning: Meaning) -> Option<Place> {
        match meaning {
            Meaning::Only(owner, place) => (owner == model).then_some(place),
            Meaning::Shared(feature) => self.shared.get(&feature).copied(),
            Meaning::Unknown => None,
        }
    }
}

/// A batch's column `feature_ids`.
pub struct FeatureLists<'a> {
    lists: &'a ListArray,
    /// Those of all the rows, end to end.
    pub ids: Labels<'a>,
}

impl<'a> FeatureLists<'a> {
    /// The column must have been selected as a list of ids.
    pub fn of(batch: &'a RecordBatch) -> Result<Self> {
        let lists = batch["feature_ids"].as_list::<i32>();
        Ok(Self { lists, ids: Labels::new(lists.values())? })
    }

    /// Where a row's are among `ids`. `None` if its list is null.
    pub fn of_row(&self, row: usize) -> Option<Range<usize>> {
        let offsets = self.lists.value_offsets();
        self.lists.is_valid(row).then(|| offsets[row] as usize..offsets[row + 1] as usize)
    }
}

/// A batch's feature ids, with what each stands for.
pub struct Decoder<'a> {
    catalog: &'a OptionCatalog,
    pub lists: FeatureLists<'a>,
    meanings: Translated<'a, Meaning>,
}

impl<'a> Decoder<'a> {
    /// Sets `places` to the codes that some `ids` stand for in `model`, and returns how many of the ids it knows.
    pub fn decode(&self, model: Model, ids: Range<usize>, places: &mut Vec<Place>) -> usize {
        places.clear();
        let Some(options) = self.catalog.models.get(model) else { return 0 };
        places.resize(ids.len(), 0);
        let (mut known, room) = (0, &mut places[..]);
        for meaning in self.meanings.range(ids.clone()) {
            if let Some(place) = options.place(model, meaning) {
                room[known] = place;
                known += 1;
            }
        }
        places.truncate(known);
        if !options.further.is_empty() {
            let further = |meaning| if let Meaning::Shared(it) = meaning { options.further.get(&it) } else { None };
            places.extend(self.meanings.range(ids).filter_map(further).flatten());
        }
        known
    }

    /// The first of some `ids` that stands for no code of `model`.
    pub fn unknown(&self, model: Model, ids: Range<usize>) -> Option<&'a str> {
        let options = self.catalog.models.get(model)?;
        ids.filter(|&at| options.place(model, self.meanings.get(at)).is_none()).find_map(|at| self.lists.ids.get(at))
    }
}

fn feature_id(text: &str) -> FeatureId {
    xxh3_128(text.as_bytes()).to_ne_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_may_have_65535_codes_and_no_more() {
        let features = |count: usize| (0..count).map(|n| (Code::at(n), feature_id(&n.to_string()))).collect();
        let (model, mut catalog) = (Model::at(0), OptionCatalog::default());
        catalog.add(model, features(65_535)).unwrap();
        assert_eq!(catalog.meanings[&feature_id("65534")], Meaning::Only(model, 65_534));
        assert!(OptionCatalog::default().add(model, features(65_536)).is_none());
    }
}
