//! The documents that a collection should have.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use arrow::array::Array;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Identities, Shape};
use crate::compute::dealer_rules::{Attribute, Stored, Vocabulary};
use crate::error::{Error, Result};
use crate::model::settings::SyncSettings;
use crate::model::{Asset, Id, Inputs, Names, Rows, Select, Verdict, Warnings, words};

const PROBLEMS_SHOWN: usize = 20;

/// A document's key within its dealer. Wanted keys are numbered in the order of their text, which is the index's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub model_key: u32,
    pub code: u32,
}

pub struct Wanted {
    pub settings: SyncSettings,
    pub shape: Shape,
    pub model_keys: Names,
    pub codes: Names,
    /// Every dealer in scope, by OEM id, with its documents in order.
    pub dealers: BTreeMap<Id, Vec<(Key, Verdict)>>,
}

impl Wanted {
    pub fn selects(settings: &SyncSettings) -> Vec<Select> {
        let active = settings
            .active_dealers_column
            .iter()
            .map(|column| Select::stream(Asset::INVENTORY).keys(["dealer_id"]).columns([column]));
        Identities::selects(settings).into_iter().chain(active).chain([Stored::select()]).collect()
    }

    pub fn read(settings: &SyncSettings, shape: Shape, mut inputs: Inputs, warnings: &Warnings) -> Result<Self> {
        let names = Vocabulary::default();
        let stored = Stored::read(inputs.take(&Asset::RULES)?, &names, Attribute::is_option)?;
        let identities = Identities::read(settings, &mut inputs)?;
        let active = settings
            .active_dealers_column
            .as_ref()
            .map(|column| active_dealers(inputs.take(&Asset::INVENTORY)?, column, &names, warnings))
            .transpose()?;
        let is_synced = |dealer: u32| active.as_ref().is_none_or(|active| active.contains(&dealer));
        let rules_of = |base| stored.of_base(base).into_iter().filter(|rule| is_synced(rule.dealer));

        // Sized first, as growing thousands of lists by doubling would waste half the memory.
        let mut sizes = vec![0; names.dealers.count() as usize];
        let bases = (0..names.bases.count())
            .filter(|&base| rules_of(base).inspect(|rule| sizes[rule.dealer as usize] += 1).count() > 0)
            .collect_vec();
        let (keys, mut problems): (BTreeMap<_, _>, Vec<_>) =
            bases.iter().map(|&base| Ok((base, identities.model_key(&names.bases.name(base))?))).partition_result();
        problems.extend(identities.collisions(&keys.values().collect::<BTreeSet<_>>()));
        let with_rules = (0..).zip(&sizes).filter(|&(_, &size)| size > 0);
        let (oem_ids, unresolved): (Vec<_>, Vec<_>) = with_rules
            .map(|(dealer, _)| Ok((dealer, identities.oem_id(&names.dealers.name(dealer))?)))
            .partition_result();
        Error::all(problems.into_iter().take(PROBLEMS_SHOWN).chain(unresolved.into_iter().take(PROBLEMS_SHOWN)))?;

        let (model_keys, codes) =
            (in_order(keys.values().map(String::as_str)), in_order(names.codes.all().iter().map(AsRef::as_ref)));
        let renumbered = names.codes.all().iter().map(|code| codes.number(code)).collect_vec();
        let mut documents = sizes.iter().map(|&size| Vec::with_capacity(size)).collect_vec();
        for (&base, key) in &keys {
            let model_key = model_keys.number(key);
            rules_of(base).for_each(|rule| {
                documents[rule.dealer as usize]
                    .push((Key { model_key, code: renumbered[rule.attribute.code as usize] }, rule.verdict))
            });
        }

        let in_scope = match &active {
            Some(active) => active.iter().map(|&dealer| names.dealers.name(dealer).to_string()).sorted().collect_vec(),
            None => identities.dealers().map(|(dealer, _)| dealer.to_owned()).dedup().collect(),
        };
        let mut dealers = without_documents(in_scope, &identities, settings, warnings);
        for (dealer, id) in oem_ids {
            let (own, all) = (std::mem::take(&mut documents[dealer as usize]), dealers.entry(id.clone()).or_default());
            if all.is_empty() { *all = own } else { all.extend(own) }
        }
        dealers.par_iter_mut().for_each(|(_, documents)| {
            documents.sort_unstable();
            documents.dedup();
        });
        let wanted = Self { settings: settings.clone(), shape, model_keys, codes, dealers };
        wanted.check_one_verdict_each().map(|()| wanted)
    }

    pub fn document(&self, dealer: &Id, key: Key, verdict: Verdict) -> mongodb::bson::RawDocumentBuf {
        self.shape.document(dealer, &self.model_keys.name(key.model_key), &self.codes.name(key.code), verdict)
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

/// A dealer that has no rules and no single OEM id is left out: nothing says which documents are its own.
fn without_documents(
    dealers: Vec<String>,
    identities: &Identities,
    settings: &SyncSettings,
    warnings: &Warnings,
) -> BTreeMap<Id, Vec<(Key, Verdict)>> {
    let entry = |dealer: String| identities.oem_id(&dealer).map(|id| (id.clone(), Vec::new())).map_err(|_| dealer);
    let (named, nameless): (_, Vec<_>) = dealers.into_iter().map(entry).partition_result();
    if !nameless.is_empty() {
        warnings.add(format!(
            "left out dealers that have no rules and lack a single {}: {}",
            settings.dealer_id_field,
            words::some_of(nameless)
        ));
    }
    named
}

fn in_order<'a>(texts: impl Iterator<Item = &'a str>) -> Names {
    let names = Names::default();
    texts.sorted().for_each(|text| _ = names.number(text));
    names
}

fn active_dealers(
    inventory: Rows,
    column: &str,
    names: &Vocabulary,
    warnings: &Warnings,
) -> Result<HashSet<u32, foldhash::fast::RandomState>> {
    let table = inventory.table.clone();
    let threads = inventory.fold(|active: &mut foldhash::HashSet<u32>, batch| {
        let (dealers, nulls) = (names.dealers.number_column(batch, "dealer_id")?, batch[column].logical_nulls());
        active.extend(
            dealers
                .into_iter()
                .enumerate()
                .filter(|(row, _)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
                .map(|(_, dealer)| dealer),
        );
        Ok(())
    })?;
    if threads.iter().all(HashSet::is_empty) {
        warnings.add(format!("{table}: {column} is null on every row, so no dealer is active and nothing is synced"));
    }
    Ok(threads.into_iter().flatten().collect())
}
