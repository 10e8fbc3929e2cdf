//! The documents that a collection should have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::Array;
use foldhash::HashSet;
use itertools::Itertools;
use mongodb::bson::RawDocumentBuf;
use rayon::prelude::*;

use super::document::{Live, Shape};
use super::identities::Identities;
use crate::compute::audit::{Join, Measure, Profile};
use crate::compute::dealer_rules::{Stored, StoredRule, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Code, Dealer, ModelKey, Number};
use crate::model::settings::SyncSettings;
use crate::model::{Asset, Groups, Id, Inputs, Names, Rows, Select, Verdict, Warnings, refuse_float_code, words};

const PROBLEMS_SHOWN: usize = 20;

/// A document's key within its dealer. Wanted keys are numbered in the order of their text, which is the index's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub model_key: ModelKey,
    pub code: Code,
}

/// One dealer's documents, in order of key.
pub type Documents = Arc<Vec<(Key, Verdict)>>;

/// What one sync should publish.
pub struct Wanted {
    pub settings: SyncSettings,
    pub shape: Shape,
    pub model_keys: Names<ModelKey>,
    pub codes: Names<Code>,
    /// Every dealer in scope, by OEM id.
    pub dealers: BTreeMap<Id, Documents>,
    /// The OEM ids of dealers that have no single one. They have not departed, so their documents stay.
    pub left_out: BTreeSet<Id>,
    pub profile: Profile,
}

/// The option-code rules of the dealers that are synced.
struct Rules<'a> {
    stored: &'a Stored,
    names: &'a Vocabulary,
    /// `None` when every dealer is.
    active: Option<HashSet<Dealer>>,
}

impl Wanted {
    /// The tables and columns to read, besides the rules.
    pub fn selects(settings: &SyncSettings) -> Vec<Select> {
        let inventory = |column| Select::stream(Asset::INVENTORY).ids(["dealer_id"]).columns([column]);
        Identities::selects(settings).into_iter().chain(settings.active_dealers_column.iter().map(inventory)).collect()
    }

    /// Translates a day's option-code rules, `stored` with `names`, into the app's dealer ids and model keys.
    pub fn read(
        settings: &SyncSettings,
        shape: Shape,
        (stored, names): (&Stored, &Vocabulary),
        mut inputs: Inputs,
        warnings: &Warnings,
    ) -> Result<Self> {
        let identities = Identities::read(settings, &mut inputs)?;
        let active = match &settings.active_dealers_column {
            Some(column) => Some(active_dealers(inputs.take(&Asset::INVENTORY)?, column, names, warnings)?),
            None => None,
        };
        let rules = Rules { stored, names, active };
        let mut wanted = Self {
            settings: settings.clone(),
            shape,
            model_keys: Names::default(),
            codes: Names::default(),
            dealers: BTreeMap::new(),
            left_out: BTreeSet::new(),
            profile: rules.profile(settings, &identities),
        };
        wanted.add_rules(&rules, &identities)?;
        wanted.add_dealers_without_rules(rules.dealers_in_scope(&identities), &identities, warnings);
        wanted.check_one_verdict_each()?;
        Ok(wanted)
    }

    /// A document to insert.
    pub fn document(&self, dealer: &Id, key: Key, verdict: Verdict) -> RawDocumentBuf {
        self.shape.document(dealer, &self.model_keys.name(key.model_key), &self.codes.name(key.code), verdict)
    }

    /// `None` for a document whose model or code has not been met, which is therefore not wanted.
    pub(super) fn key(&self, live: &Live) -> Option<Key> {
        let model_key = self.model_keys.find(live.model_key.as_str()?)?;
        Some(Key { model_key, code: self.codes.find(live.code.as_str()?)? })
    }

    fn add_rules(&mut self, rules: &Rules, identities: &Identities) -> Result<()> {
        let names = rules.names;
        // Sized first, as growing thousands of lists by doubling would waste half the memory.
        let (mut sizes, mut is_used) = (Groups::<Dealer, usize>::default(), Groups::<Code, bool>::default());
        let mut bases = BTreeSet::new();
        for base in names.bases.numbers() {
            for rule in rules.of_base(base) {
                *sizes.entry(rule.dealer) += 1;
                *is_used.entry(rule.attribute.code) = true;
            }
            bases.extend(rules.of_base(base).next().map(|_| base));
        }

        let key_of = |base| Ok((base, identities.model_key(&names.bases.name(base))?));
        let (keys, mut bad_keys): (BTreeMap<_, _>, Vec<Error>) = bases.into_iter().map(key_of).partition_result();
        bad_keys.extend(identities.collisions(&keys.values().collect()));
        let oem_id_of = |(dealer, _)| Ok((dealer, identities.dealers.oem_id(&names.dealers.name(dealer))?));
        let (oem_ids, bad_ids): (Vec<_>, Vec<Error>) =
            sizes.iter().filter(|&(_, &size)| size > 0).map(oem_id_of).partition_result();
        let used = is_used.iter().filter(|&(_, &used)| used).map(|(code, _)| names.codes.name(code));
        let bad_codes = used.filter_map(|code| refuse_float_code("attribute_code", &code).err());
        let bad_codes = bad_codes.map(|error| error.at(Asset::RULES)).collect();
        Error::all([bad_keys, bad_ids, bad_codes].into_iter().flat_map(|list| list.into_iter().take(PROBLEMS_SHOWN)))?;

        keys.values().sorted().for_each(|key| _ = self.model_keys.number(key));
        names.codes.all().iter().sorted().for_each(|code| _ = self.codes.number(code));
        let codes = names.codes.all().iter().map(|code| self.codes.number(code)).collect_vec();
        let mut documents: Groups<Dealer, _> = sizes.iter().map(|(_, &size)| Vec::with_capacity(size)).collect();
        for (&base, key) in &keys {
            let model_key = self.model_keys.number(key);
            for rule in rules.of_base(base) {
                let key = Key { model_key, code: codes[rule.attribute.code.index()] };
                documents.entry(rule.dealer).push((key, rule.verdict));
            }
        }

        // Two dealers may share an OEM id.
        let mut by_oem_id = BTreeMap::<Id, Vec<_>>::new();
        for (dealer, id) in oem_ids {
            let own = std::mem::take(documents.entry(dealer));
            by_oem_id.entry(id.clone()).and_modify(|shared| shared.extend(&own)).or_insert(own);
        }
        let in_order = |(id, mut documents): (Id, Vec<_>)| {
            documents.sort_unstable();
            documents.dedup();
            (id, Arc::new(documents))
        };
        self.dealers = by_oem_id.into_par_iter().map(in_order).collect();
        Ok(())
    }

    /// A dealer that has no single OEM id is left out: nothing says which documents are its own.
    fn add_dealers_without_rules(&mut self, in_scope: Vec<String>, identities: &Identities, warnings: &Warnings) {
        let mut left_out = Vec::new();
        for dealer in in_scope {
            if let Ok(id) = identities.dealers.oem_id(&dealer) {
                self.dealers.entry(id.clone()).or_default();
            } else {
                self.left_out.extend(identities.dealers.oem_ids(&dealer).cloned());
                left_out.push(dealer);
            }
        }
        if !left_out.is_empty() {
            let (field, dealers) = (&self.settings.dealer_id_field, words::some_of(left_out));
            warnings.add(format!("left out dealers that have no rules and lack a single {field}: {dealers}"));
        }
    }

    fn check_one_verdict_each(&self) -> Result<()> {
        let conflicts = self.dealers.iter().flat_map(|(dealer, documents)| {
            documents.iter().tuple_windows().filter(|(a, b)| a.0 == b.0).map(move |((key, _), _)| {
                let (model_key, code) = (self.model_keys.name(key.model_key), self.codes.name(key.code));
                Error::invalid(format!(
                    "{}: two verdicts differ for dealer {dealer}, model {model_key}, code {code}; \
                     two dealers share an OEM id, two base models share a model key, or the rule is there twice",
                    Asset::RULES
                ))
            })
        });
        Error::all(conflicts.take(PROBLEMS_SHOWN))
    }
}

impl Rules<'_> {
    fn of_base(&self, base: BaseModel) -> impl Iterator<Item = StoredRule> {
        self.stored.of_base(base).filter(|rule| self.active.as_ref().is_none_or(|active| active.contains(&rule.dealer)))
    }

    /// By `dealer_id`, in order.
    fn dealers_in_scope(&self, identities: &Identities) -> Vec<String> {
        match &self.active {
            Some(active) => active.iter().map(|&dealer| self.names.dealers.name(dealer).to_string()).sorted().collect(),
            None => identities.dealers.all().map(|(dealer, _)| dealer.to_owned()).dedup().collect(),
        }
    }

    /// The rules themselves churn, and are judged by the guards instead.
    fn profile(&self, settings: &SyncSettings, identities: &Identities) -> Profile {
        let mut profile = Profile::default();
        profile.basis = settings.active_dealers_column.clone().unwrap_or_default();
        let in_scope = self.dealers_in_scope(identities);
        profile.count("option_rules", self.stored.verdicts().total(), Measure::Context);
        profile.count("dealers_in_scope", in_scope.len(), Measure::ActiveDealers);
        if self.active.is_some() {
            let mut join = Join::default();
            in_scope.iter().for_each(|id| join.add(1, identities.dealers.oem_ids(id).next().is_some(), || id));
            profile.join("active_dealers_in_dealers", &join, &Asset::INVENTORY, "dealer_id", &Asset::DEALERS);
        }
        profile
    }
}

fn active_dealers(inventory: Rows, column: &str, names: &Vocabulary, warnings: &Warnings) -> Result<HashSet<Dealer>> {
    let table = inventory.table.clone();
    let threads = inventory.fold(|active: &mut HashSet<Dealer>, batch| {
        let nulls = batch[column].logical_nulls();
        for (row, dealer) in names.dealers.number_column(batch, "dealer_id")?.into_iter().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                active.insert(dealer);
            }
        }
        Ok(())
    })?;
    if threads.iter().all(HashSet::is_empty) {
        warnings.add(format!("{table}: {column} is null on every row, so no dealer is active and nothing is synced"));
    }
    Ok(threads.into_iter().flatten().collect())
}
