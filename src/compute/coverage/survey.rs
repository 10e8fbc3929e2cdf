//! The population, with each model's candidates and inventory counted.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::population::Population;
use crate::compute::audit::{Join, Profile};
use crate::error::Result;
use crate::model::dictionary::Tally;
use crate::model::settings::CoverageSettings;
use crate::model::{Asset, Inputs, Labels, Rows, Select};

/// Everything that a check is graded on.
pub struct Survey {
    pub population: Population,
    /// Of the population, with any weak join of the other tables to it. Candidates are graded, never audited.
    pub profile: Profile,
}

impl Survey {
    /// With `require_inputs`, empty candidates or inventory are late input. See also [`Population::selects`].
    pub fn selects(settings: &CoverageSettings, with_axes: bool, require_inputs: bool) -> Vec<Select> {
        let counted = [Asset::CANDIDATES, Asset::INVENTORY];
        let counted = counted.map(|asset| Select::stream(asset).ids(["model_id"]).required(require_inputs));
        Population::selects(settings, with_axes).into_iter().chain(counted).collect()
    }

    /// Reads what [`Self::selects`] asked for.
    pub fn read(settings: &CoverageSettings, mut inputs: Inputs) -> Result<Self> {
        let (candidates, inventory) = (inputs.take(&Asset::CANDIDATES)?, inputs.take(&Asset::INVENTORY)?);
        // The small tables keep only one core busy, so the large ones are counted beside them.
        let span = tracing::Span::current();
        let count = |rows| span.in_scope(|| rows_by_model(rows));
        let (population, (candidates, inventory)) = rayon::join(
            || span.in_scope(|| Population::read(settings, &mut inputs)),
            || rayon::join(|| count(candidates), || count(inventory)),
        );
        let (mut population, candidates, inventory) = (population?, candidates?, inventory?);
        let mut known = HashSet::default();
        for model in &mut population.models {
            let id = model.model_id.to_string();
            model.candidates = candidates.get(&id).copied().unwrap_or(0);
            model.inventory_rows = inventory.get(&id).copied().unwrap_or(0);
            known.insert(id);
        }

        let mut profile = population.profile(settings);
        let attributes = population.with_attributes.iter().map(|id| (id.clone(), 1)).collect();
        for (asset, rows) in
            [(Asset::CANDIDATES, candidates), (Asset::INVENTORY, inventory), (Asset::ATTRIBUTES, attributes)]
        {
            let mut join = Join::default();
            rows.iter().sorted().for_each(|(id, &rows)| join.add(rows, known.contains(id), || id));
            profile.note_if_weak(&join, &asset, "model_id", &Asset::MODELS);
        }
        Ok(Self { population, profile })
    }
}

fn rows_by_model(rows: Rows) -> Result<HashMap<String, u64>> {
    let threads = rows.fold(|tally: &mut Tally, batch| Labels::of(batch, "model_id").map(|ids| tally.add(&ids)))?;
    Ok(threads.into_iter().flat_map(Tally::totals).into_grouping_map().sum().into_iter().collect())
}
