//! What each base model offers: the union over its models.

use itertools::{Itertools, izip};
use polars::prelude::DataFrame;

use super::vocabulary::{Attribute, Vocabulary};
use crate::error::Result;
use crate::model::number::{BaseModel, Model};
use crate::model::{Asset, Gathered, Groups, Labels, Memo, Rows, Select, Translated, frame};

/// Which models make up each base model.
#[derive(Default)]
pub struct Lineup {
    by_base: Groups<BaseModel, Vec<Model>>,
    is_listed: Groups<Model, bool>,
}

impl Lineup {
    /// The columns to read.
    pub fn select() -> Select {
        Select::frame(Asset::MODELS).ids(["model_id", "base_model_id"])
    }

    /// Repeated rows count once.
    pub fn of(models: &DataFrame, vocabulary: &Vocabulary) -> Result<Self> {
        let mut lineup = Self::default();
        for (base, model) in izip!(frame::keys(models, "base_model_id")?, frame::keys(models, "model_id")?).unique() {
            let model = vocabulary.models.number(&model);
            lineup.by_base.entry(vocabulary.bases.number(&base)).push(model);
            *lineup.is_listed.entry(model) = true;
        }
        Ok(lineup)
    }

    /// None for a base model that only other tables know.
    pub fn models(&self, base: BaseModel) -> &[Model] {
        self.by_base.get(base).map_or(&[], Vec::as_slice)
    }

    /// Each row's model, if the models table has it.
    pub fn find_all<'a>(
        &self,
        ids: &Labels<'a>,
        vocabulary: &Vocabulary,
        memo: &'a mut Memo<Option<Model>>,
    ) -> Translated<'a, Option<Model>> {
        let listed = |id: &str| vocabulary.models.find(id).filter(|&model| self.is_listed.get(model) == Some(&true));
        memo.translate(ids, None, |ids| ids.map(listed).collect())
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
