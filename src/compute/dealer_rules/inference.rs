//! Reads one day's inputs, and infers the rules of one base model at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use tracing::Span;

use super::Rule;
use super::attributes::Stats;
use super::catalog::{Lineup, Offers};
use super::classify::Classifier;
use super::demand::Demand;
use super::features::OptionCatalog;
use super::lookback::Lookback;
use super::option_codes::Counts;
use super::overrides::{Overrides, Pins};
use super::profile::{self, Observed};
use super::stock::{Lookups, Stock};
use super::summary::Summary;
use super::vocabulary::{Attribute, Vocabulary};
use crate::compute::audit::Profile;
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Code};
use crate::model::settings::RulesSettings;
use crate::model::{Asset, IdType, Inputs, OPTION_CODE, Rows, Select, Warnings, float_digits, is_sentinel, words};

/// Each holds all its cells and rules, so without a limit a large machine would hold most of the market's.
const BASES_AT_ONCE: usize = 8;

/// One day's inputs, read and ready to be classified.
pub struct Inference {
    pub vocabulary: Arc<Vocabulary>,
    pub dealer_type: IdType,
    pub base_type: IdType,
    pub(super) settings: RulesSettings,
    pub(super) lineup: Lineup,
    pub(super) stock: Stock,
    pub(super) earlier: Lookback,
    pub(super) stats: Option<Stats>,
    options: OptionCatalog,
    offers: Offers,
    overrides: Overrides,
    /// By the index of the code.
    sentinels: Vec<bool>,
    /// Each code such as `501.0`, with `501` if that is a code too.
    float_twins: BTreeMap<Code, Code>,
}

impl Inference {
    /// The tables and columns that these settings need.
    pub fn selects(settings: &RulesSettings) -> Vec<Select> {
        let overrides = &settings.overrides;
        let model_filters = overrides.iter().filter_map(|pin| pin.model_filter.as_ref());
        let models = Lineup::select().columns(model_filters.flat_map(|filter| filter.columns()));
        let mut selects = vec![models, OptionCatalog::select(), Stock::select()];
        selects.extend(settings.stats.iter().flat_map(Stats::selects));
        if settings.stats.is_some() || overrides.iter().any(|pin| pin.attribute_type != OPTION_CODE) {
            selects.push(Offers::select());
        }
        if !overrides.is_empty() {
            let columns = overrides.iter().flat_map(|pin| pin.dealer_filter.columns());
            selects.push(Select::frame(Asset::DEALERS).ids(["dealer_id"]).columns(columns));
        }
        selects
    }

    /// The catalog comes first, so that the inventory can be decoded as it streams in.
    pub fn read(settings: &RulesSettings, mut inputs: Inputs, warnings: &Warnings) -> Result<Self> {
        let vocabulary = Arc::new(Vocabulary::default());
        let models = inputs.take(&Asset::MODELS)?;
        let base_type = models.id_type("base_model_id")?;
        let models = models.frame()?;
        let lineup = Lineup::of(&models, &vocabulary)?;
        let overrides = match inputs.take_if_selected(&Asset::DEALERS) {
            Some(dealers) => Overrides::resolve(&settings.overrides, dealers, &models, &vocabulary)?,
            None => Overrides::default(),
        };
        let offers = match inputs.take_if_selected(&Asset::ATTRIBUTES) {
            Some(rows) => Offers::read(rows, &vocabulary)?,
            None => Offers::default(),
        };
        let options = OptionCatalog::read(inputs.take(&Asset::FEATURES)?, &vocabulary)?;
        let inventory = inputs.take(&Asset::INVENTORY)?;
        let dealer_type = inventory.id_type("dealer_id")?;
        // Side by side, so that neither leaves a core idle while its last row group is decoded.
        let (span, lookups) =
            (Span::current(), Lookups { lineup: &lineup, options: &options, vocabulary: &vocabulary });
        let stats = || settings.stats.as_ref().map(|assets| Stats::read(assets, &mut inputs, &vocabulary)).transpose();
        let (stock, stats) =
            rayon::join(|| span.in_scope(|| Stock::read(inventory, lookups, warnings)), || span.in_scope(stats));
        let (stats, stock) = (stats?, stock?);

        let codes = &vocabulary.codes;
        let twin = |code| Some((code, codes.find(float_digits(&codes.name(code))?)?));
        let inference = Self {
            float_twins: codes.numbers().filter_map(twin).collect(),
            sentinels: vocabulary.codes.all().iter().map(|code| is_sentinel(code)).collect(),
            settings: settings.clone(),
            vocabulary,
            dealer_type,
            base_type,
            lineup,
            stock,
            earlier: Lookback::default(),
            stats,
            options,
            offers,
            overrides,
        };
        inference.warn_of_idle_settings(warnings);
        Ok(inference)
    }

    /// What to read of the earlier days of a look-back. They may have nothing.
    pub fn lookback_select() -> Select {
        Stock::select().required(false)
    }

    /// Counts the inventory of earlier days too, by the catalog of the partition.
    pub fn look_back(&mut self, inventory: Rows) -> Result<()> {
        let Self { lineup, options, vocabulary, .. } = self;
        self.earlier.add(inventory, Lookups { lineup, options, vocabulary })
    }

    /// Every base model that has been read, shared out among the threads as they come free.
    pub fn bases(&self) -> impl ParallelIterator<Item = BaseModel> + use<> {
        let waiting = Mutex::new(self.vocabulary.bases.numbers());
        let next = Arc::new(move || waiting.lock().unwrap_or_else(PoisonError::into_inner).next());
        rayon::iter::repeat_n(next, BASES_AT_ONCE).flat_map_iter(|next| std::iter::from_fn(move || next()))
    }

    /// Every rule of one base model: two paths into one classifier, and overrides on top.
    pub fn rules(&self, base: BaseModel) -> Result<(Vec<Rule>, Summary)> {
        self.rules_from(base, &self.counts(base))
    }

    /// The inputs in figures. `summary` is the sum over every base model, since vehicles are counted there.
    pub fn profile(&self, summary: &Summary) -> Profile {
        let mut profile = profile::of_inventory(&self.stock, &summary.observed, self.overrides.known_dealers());
        if let Some(stats) = &self.stats {
            profile::add_statistics(&mut profile, stats, &summary.observed);
        }
        // The joins of the statistics count only these types.
        profile.basis = self.settings.allowed_attribute_types.iter().flatten().cloned().collect::<Vec<_>>().join(",");
        profile
    }

    /// The same, for a caller that has the counts already.
    pub(super) fn rules_from(&self, base: BaseModel, counts: &Counts) -> Result<(Vec<Rule>, Summary)> {
        let (mut rules, mut summary) = (Vec::new(), Summary::default());
        let (demand, classifier) = self.option_path(counts);
        summary.counts.option_code.no_signal = classifier.classify_all(&demand, &mut rules);
        // The audit judges the day's own input.
        let own = self.earlier.all().next().map(|_| self.counts_with(base, &Lookback::default()));
        summary.observed.add_vehicles(own.as_ref().unwrap_or(counts));
        if let Some((demand, classifier)) = self.attribute_path(base, &mut summary.observed)? {
            summary.counts.attribute.no_signal = classifier.classify_all(&demand, &mut rules);
        }
        self.pins(base)?.apply(&mut rules);
        summary.add_rules(&rules, counts);
        Ok((rules, summary))
    }

    /// A base model's vehicles and codes, by dealer.
    pub(super) fn counts(&self, base: BaseModel) -> Counts {
        self.counts_with(base, &self.earlier)
    }

    fn counts_with(&self, base: BaseModel, earlier: &Lookback) -> Counts {
        Counts::of(self.lineup.models(base), &self.options, &self.stock, earlier, |_| true)
    }

    /// The signal of the option codes, and their classifier.
    pub(super) fn option_path(&self, counts: &Counts) -> (Demand, Classifier<'_>) {
        let thresholds = self.settings.option_code_thresholds;
        let classifier = Classifier { thresholds, nobs_min: self.settings.nobs_min.into(), sentinels: &self.sentinels };
        (counts.demand(self.settings.min_national_dealers), classifier)
    }

    /// `None` when no attribute type is allowed.
    pub(super) fn attribute_path(
        &self,
        base: BaseModel,
        observed: &mut Observed,
    ) -> Result<Option<(Demand, Classifier<'_>)>> {
        let Some(stats) = &self.stats else { return Ok(None) };
        let is_allowed = |attribute: Attribute| {
            !attribute.is_option() && self.settings.allows(&self.vocabulary.types.name(attribute.kind))
        };
        let (offered, sold) = (self.offers.of(self.lineup.models(base)), stats.sold_nationally(base));
        let is_eligible = |attribute: &Attribute| is_allowed(*attribute) && sold.binary_search(attribute).is_ok();
        let eligible = offered.iter().copied().filter(is_eligible).collect();
        let demand = Demand { eligible, pairs: stats.pairs(base, &self.vocabulary)? };
        self.check_spelling(base, &demand, &offered, &sold)?;
        observed.add_statistics(&demand, is_allowed, &offered, &sold, |attribute| {
            self.vocabulary.describe_offer(base, attribute)
        });

        let thresholds = stats.at_own_precision(self.settings.attribute_thresholds);
        let classifier = Classifier { thresholds, nobs_min: self.settings.nobs_min.into(), sentinels: &self.sentinels };
        Ok(Some((demand, classifier)))
    }

    /// `501.0` in one table and `501` in another would not join, and the code would pass for one that nobody takes.
    fn check_spelling(
        &self,
        base: BaseModel,
        demand: &Demand,
        offered: &[Attribute],
        sold: &[Attribute],
    ) -> Result<()> {
        if self.float_twins.is_empty() {
            return Ok(());
        }
        let observed = demand.pairs.iter().flat_map(|pair| &pair.observed).map(|(attribute, _)| attribute);
        let all: BTreeSet<_> = observed.chain(offered).chain(sold).collect();
        for &&attribute in &all {
            if let Some(&code) = self.float_twins.get(&attribute.code)
                && all.contains(&Attribute { code, ..attribute })
            {
                let (float, plain) =
                    (self.vocabulary.describe_offer(base, attribute), self.vocabulary.codes.name(code));
                return Err(Error::invalid(format!(
                    "base_model_id {float} is also spelt {plain} in the attribute tables; one went through a \
                     floating-point column, so keep attribute_code as text upstream, or mend it with SQL under `tables`"
                )));
            }
        }
        Ok(())
    }

    /// Everything in a base model's catalog, in order.
    pub(super) fn offered(&self, base: BaseModel) -> Vec<Attribute> {
        let models = self.lineup.models(base);
        self.options.codes_of(models).into_iter().map(Attribute::option).chain(self.offers.of(models)).collect()
    }

    /// The cells of a base model that overrides decide.
    pub(super) fn pins(&self, base: BaseModel) -> Result<Pins> {
        if self.overrides.is_empty() {
            return Ok(Pins::default());
        }
        self.overrides.pins(base, &self.offered(base), &self.vocabulary)
    }

    fn warn_of_idle_settings(&self, warnings: &Warnings) {
        if !self.overrides.is_empty() {
            let catalog: Vec<_> = self.vocabulary.bases.numbers().map(|base| (base, self.offered(base))).collect();
            self.overrides.warn_of_idle(&catalog, warnings);
        }
        let allowed = self.settings.allowed_attribute_types.iter().flatten();
        for name in allowed.filter(|name| self.vocabulary.types.find(name).is_none()) {
            let known = self.vocabulary.types.all();
            let hint = words::suggestion(name, known.iter().map(AsRef::as_ref));
            // Markets share one list, so a type that is merely absent is no news.
            if !hint.is_empty() {
                warnings.add(format!("allowed_attribute_types: no table has the type {name}{hint}"));
            }
        }
    }
}
