//! Must-have and must-not-have rules from take rates.
//!
//! Rows are filed by model as they stream in, as small integers. After that, base models share nothing: each is
//! counted, classified and handed on by one thread, so the rules of a whole market are never in memory at once.

mod attributes;
pub mod backtest;
mod catalog;
pub mod changes;
mod classify;
mod demand;
pub mod explain;
mod features;
mod option_codes;
mod overrides;
#[cfg(test)]
mod properties;
mod stock;
mod stored;
mod summary;
mod table;
mod vocabulary;

use std::sync::Arc;

use polars::prelude::DataFrame;

use attributes::Stats;
use catalog::{Lineup, Offers, OptionCatalog};
use classify::Classifier;
use demand::Demand;
use option_codes::Counts;
use overrides::Overrides;
use stock::Stock;
pub use stored::{Stored, StoredRule};
pub use summary::{Summary, Verdicts};
pub use table::RulesTable;
pub use vocabulary::{Attribute, Vocabulary};

use crate::error::Result;
use crate::model::settings::RulesSettings;
use crate::model::{Asset, IdType, Inputs, OPTION_CODE, Select, Verdict, Warnings};

/// One rule of some base model.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub dealer: u32,
    pub attribute: Attribute,
    pub verdict: Verdict,
    /// `None` for an override.
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub demand_rate: f64,
    pub nobs: f64,
}

/// One day's inputs, read and ready to be classified.
pub struct Inference {
    pub vocabulary: Arc<Vocabulary>,
    pub dealer_type: IdType,
    pub base_type: IdType,
    settings: RulesSettings,
    lineup: Lineup,
    options: OptionCatalog,
    offers: Offers,
    stock: Stock,
    stats: Option<Stats>,
    overrides: Overrides,
    /// By the number of the code.
    sentinels: Vec<bool>,
}

impl Inference {
    pub fn selects(settings: &RulesSettings) -> Vec<Select> {
        let pins = &settings.overrides;
        let model_columns = pins.iter().filter_map(|pin| pin.model_filter.as_ref()).flat_map(|filter| filter.columns());
        let mut selects = vec![Lineup::select().columns(model_columns), OptionCatalog::select(), Stock::select()];
        selects.extend(settings.stats.iter().flat_map(Stats::selects));
        if settings.stats.is_some() || pins.iter().any(|pin| pin.attribute_type != OPTION_CODE) {
            selects.push(Offers::select());
        }
        if !pins.is_empty() {
            selects.push(
                Select::frame(Asset::DEALERS)
                    .keys(["dealer_id"])
                    .columns(pins.iter().flat_map(|pin| pin.dealer_filter.columns())),
            );
        }
        selects
    }

    pub fn read(
        settings: &RulesSettings,
        mut inputs: Inputs,
        vocabulary: Arc<Vocabulary>,
        warnings: &Warnings,
    ) -> Result<Self> {
        let models = inputs.take(&Asset::MODELS)?;
        let base_type = models.id_type("base_model_id")?;
        let models = models.frame()?;
        let lineup = Lineup::of(&models, &vocabulary)?;
        let dealers = inputs
            .take_if_selected(&Asset::DEALERS)
            .map(|rows| rows.frame())
            .transpose()?
            .unwrap_or_else(DataFrame::empty);
        let offers = inputs
            .take_if_selected(&Asset::ATTRIBUTES)
            .map(|rows| Offers::read(rows, &vocabulary))
            .transpose()?
            .unwrap_or_default();
        let options = OptionCatalog::read(inputs.take(&Asset::FEATURES)?, &vocabulary)?;
        let overrides = Overrides::resolve(&settings.overrides, &dealers, &models, &vocabulary)?;
        let stats = settings.stats.as_ref().map(|assets| Stats::read(assets, &mut inputs, &vocabulary)).transpose()?;
        let inventory = inputs.take(&Asset::INVENTORY)?;
        let dealer_type = inventory.id_type("dealer_id")?;
        let stock = Stock::read(inventory, &lineup, &options, &vocabulary, warnings)?;
        let sentinels = vocabulary.codes.all().iter().map(|code| crate::model::is_sentinel(code)).collect();

        let settings = settings.clone();
        let inference = Self {
            vocabulary,
            dealer_type,
            base_type,
            settings,
            lineup,
            options,
            offers,
            stock,
            stats,
            overrides,
            sentinels,
        };
        inference.warn_of_idle_settings(warnings);
        Ok(inference)
    }

    pub fn bases(&self) -> std::ops::Range<u32> {
        0..self.vocabulary.bases.count()
    }

    /// Every rule of one base model: two paths into one classifier, and overrides on top.
    pub fn rules(&self, base: u32) -> Result<(Vec<Rule>, Summary)> {
        self.rules_from(base, &self.counts(base))
    }

    fn rules_from(&self, base: u32, counts: &Counts) -> Result<(Vec<Rule>, Summary)> {
        let (mut rules, mut summary) = (Vec::new(), Summary::default());
        summary.counts.option_code.no_signal =
            self.option_classifier().classify_all(&self.option_demand(counts), &mut rules);
        if let Some((demand, classifier)) = self.attribute_path(base)? {
            summary.counts.attribute.no_signal = classifier.classify_all(&demand, &mut rules);
        }
        self.pins(base)?.apply(&mut rules);
        summary.add_rules(&rules, counts);
        Ok((rules, summary))
    }

    fn counts(&self, base: u32) -> Counts {
        Counts::of(self.lineup.models(base), &self.options, &self.stock, |_| true)
    }

    fn option_demand(&self, counts: &Counts) -> Demand {
        counts.demand(self.settings.min_national_dealers)
    }

    fn option_classifier(&self) -> Classifier<'_> {
        Classifier {
            thresholds: self.settings.option_code_thresholds,
            nobs_min: self.settings.nobs_min.into(),
            sentinels: &self.sentinels,
        }
    }

    fn attribute_path(&self, base: u32) -> Result<Option<(Demand, Classifier<'_>)>> {
        let Some(stats) = &self.stats else { return Ok(None) };
        let mut offered = self.offers.of(self.lineup.models(base));
        offered.retain(|attribute| self.settings.allows(&self.vocabulary.types.name(attribute.kind)));
        let classifier = Classifier {
            thresholds: stats.at_own_precision(self.settings.attribute_thresholds),
            ..self.option_classifier()
        };
        Ok(Some((stats.demand(base, offered, &self.vocabulary)?, classifier)))
    }

    /// Everything in a base model's catalog, in order.
    fn offered(&self, base: u32) -> Vec<Attribute> {
        let models = self.lineup.models(base);
        self.options.codes_of(models).into_iter().map(Attribute::option).chain(self.offers.of(models)).collect()
    }

    fn pins(&self, base: u32) -> Result<overrides::Pins> {
        self.overrides.pins(base, || self.offered(base), &self.vocabulary)
    }

    fn warn_of_idle_settings(&self, warnings: &Warnings) {
        self.overrides.warn_of_idle(self.bases().map(|base| (base, self.offered(base))), warnings);
        let allowed = self.settings.allowed_attribute_types.iter().flatten();
        for name in allowed.filter(|name| self.vocabulary.types.find(name).is_none()) {
            let known = self.vocabulary.types.all();
            let hint = crate::model::words::suggestion(name, known.iter().map(AsRef::as_ref));
            // Markets share one list, so a type that is merely absent is no news.
            if !hint.is_empty() {
                warnings.add(format!("allowed_attribute_types: no table has the type {name}{hint}"));
            }
        }
    }
}
