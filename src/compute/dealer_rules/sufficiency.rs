//! Were a day's candidates enough? Holds them against the builds that dealers took in afterwards.

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use rayon::prelude::*;
use serde::Serialize;

use super::build::Place;
use super::catalog::Lineup;
use super::features::OptionCatalog;
use super::stock::{Lookups, Stock};
use super::vin::Vin;
use super::vocabulary::Vocabulary;
use crate::compute::coverage::Population;
use crate::error::Result;
use crate::model::number::Model;
use crate::model::{Asset, ColumnKind, Gathered, Groups, Id, Inputs, Labels, Memo, Rows, Select, Warnings};

/// The most codes by which a build may differ from a candidate and still count as near.
const NEAR: Place = 2;
const BANDS: [u32; 4] = [0, 2, 5, 20];
const FACTORS: [u32; 6] = [1, 2, 3, 5, 10, 20];

/// A set of option codes, as places in order.
type Build = Box<[Place]>;

/// Arrivals, and how many of them were among the candidates or near one. Each count includes the one before.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Matches {
    pub models: usize,
    pub arrivals: u64,
    pub exact: u64,
    pub within_one: u64,
    pub within_two: u64,
}

/// One model that has a choice axis, and some arrivals.
#[derive(Serialize)]
pub struct OfModel {
    pub model_id: Id,
    pub candidates: u64,
    pub widest_axis: u32,
    #[serde(flatten)]
    pub matches: Matches,
}

/// The models with at least `from` candidates for each value of their widest axis, and fewer than `below`.
#[derive(Serialize)]
pub struct Band {
    pub from: u32,
    pub below: Option<u32>,
    #[serde(flatten)]
    pub matches: Matches,
}

/// What each number of candidates has bought.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub overall: Matches,
    pub bands: Vec<Band>,
    /// The models that would pass each factor.
    pub by_factor: Vec<Band>,
    pub by_model: Vec<OfModel>,
}

/// One day's catalog and candidates, and the vehicles that have arrived since.
pub struct Sufficiency {
    vocabulary: Vocabulary,
    lineup: Lineup,
    options: OptionCatalog,
    candidates: Gathered<Model, HashSet<Build>>,
    seen: HashSet<Vin>,
    arrivals: Groups<Model, HashMap<Build, u64>>,
}

impl Sufficiency {
    /// What to read of the day itself.
    pub fn selects() -> Vec<Select> {
        let candidates = Select::stream(Asset::CANDIDATES).ids(["model_id"]);
        let candidates = candidates.column("feature_ids", ColumnKind::ListOf("feature_id"));
        vec![Lineup::select(), OptionCatalog::select(), Stock::select(), candidates]
    }

    /// What to read of each later day.
    pub fn later_select() -> Select {
        Stock::select()
    }

    /// Nothing has arrived yet.
    pub fn read(mut inputs: Inputs, warnings: &Warnings) -> Result<Self> {
        let vocabulary = Vocabulary::default();
        let lineup = Lineup::of(&inputs.take(&Asset::MODELS)?.frame()?, &vocabulary)?;
        let options = OptionCatalog::read(inputs.take(&Asset::FEATURES)?, &vocabulary)?;
        let lookups = Lookups { lineup: &lineup, options: &options, vocabulary: &vocabulary };
        let stock = Stock::read(inputs.take(&Asset::INVENTORY)?, lookups, warnings)?;
        let candidates = candidates(inputs.take(&Asset::CANDIDATES)?, &options, &vocabulary)?;
        let seen = stock.all().filter_map(|vehicle| vehicle.vin()).collect();
        Ok(Self { vocabulary, lineup, options, candidates, seen, arrivals: Groups::default() })
    }

    /// Later days must come in order. A vehicle that moves to another dealer was not ordered anew.
    pub fn observe(&mut self, inventory: Rows) -> Result<()> {
        let lookups = Lookups { lineup: &self.lineup, options: &self.options, vocabulary: &self.vocabulary };
        let stock = Stock::read(inventory, lookups, &Warnings::default())?;
        for model in self.vocabulary.models.numbers() {
            for (vehicle, own) in stock.of_model(model) {
                if vehicle.vin().is_some_and(|vin| self.seen.insert(vin)) {
                    *self.arrivals.entry(model).entry(build(own.places())).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    /// `population` has the day's counts of candidates, and the axes.
    pub fn outcome(&self, population: &Population) -> Outcome {
        let of_model = population.models.par_iter().filter_map(|model| {
            let number = self.vocabulary.models.find(&model.model_id.to_string())?;
            let arrivals = self.arrivals.get(number).filter(|builds| !builds.is_empty())?;
            let (model_id, candidates, widest_axis) = (model.model_id.clone(), model.candidates, model.width()?);
            let matches = Matches::of(arrivals, self.candidates.parts(number).flatten());
            Some(OfModel { model_id, candidates, widest_axis, matches })
        });
        let by_model: Vec<_> = of_model.collect();
        let band = |from: u32, below: Option<u32>| {
            let reaches =
                |model: &OfModel, factor| model.candidates >= u64::from(factor) * u64::from(model.widest_axis);
            let within =
                by_model.iter().filter(|it| reaches(it, from) && !below.is_some_and(|below| reaches(it, below)));
            Band { from, below, matches: within.map(|model| model.matches).fold(Matches::default(), Matches::plus) }
        };
        let ends = chain(BANDS.into_iter().skip(1).map(Some), [None]);
        Outcome {
            overall: band(0, None).matches,
            bands: BANDS.into_iter().zip(ends).map(|(from, below)| band(from, below)).collect(),
            by_factor: FACTORS.into_iter().map(|factor| band(factor, None)).collect(),
            by_model,
        }
    }
}

impl Matches {
    /// Two builds that differ in at most two codes agree on one of any three parts, so only those are compared.
    fn of<'a>(arrivals: &HashMap<Build, u64>, candidates: impl Iterator<Item = &'a Build>) -> Self {
        let parts = |build: &Build| {
            let part = |part| (part, build.iter().copied().filter(|place| place % (NEAR + 1) == part).collect_vec());
            (0..=NEAR).map(part).collect_vec()
        };
        let mut alike: HashMap<_, Vec<&Build>> =
            arrivals.keys().flat_map(parts).map(|part| (part, Vec::new())).collect();
        for candidate in candidates {
            parts(candidate)
                .iter()
                .for_each(|part| alike.get_mut(part).into_iter().for_each(|all| all.push(candidate)));
        }
        let of_build = |(build, &count): (&Build, &u64)| {
            let others = parts(build).into_iter().flat_map(|part| &alike[&part]);
            let nearest = others.map(|other| distance(build, other)).min().unwrap_or(usize::MAX);
            let [exact, within_one, within_two] = [0, 1, 2].map(|codes| if nearest <= codes { count } else { 0 });
            Self { models: 0, arrivals: count, exact, within_one, within_two }
        };
        arrivals.iter().map(of_build).fold(Self { models: 1, ..Self::default() }, Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            models: self.models + other.models,
            arrivals: self.arrivals + other.arrivals,
            exact: self.exact + other.exact,
            within_one: self.within_one + other.within_one,
            within_two: self.within_two + other.within_two,
        }
    }
}

fn candidates(rows: Rows, options: &OptionCatalog, names: &Vocabulary) -> Result<Gathered<Model, HashSet<Build>>> {
    let threads = rows.fold(|(builds, memo): &mut (Groups<Model, HashSet<Build>>, Memo<_>), batch| {
        let (decoder, mut places) = (options.decoder(batch, memo)?, Vec::new());
        for (row, model) in names.models.find_all(&Labels::of(batch, "model_id")?).into_iter().enumerate() {
            let Some((model, ids)) = model.zip(decoder.lists.of_row(row)) else { continue };
            decoder.decode(model, ids, &mut places);
            builds.entry(model).insert(build(places.iter().copied()));
        }
        Ok(())
    })?;
    Ok(threads.into_iter().map(|(builds, _)| builds).collect_vec().into())
}

fn build(places: impl Iterator<Item = Place>) -> Build {
    places.sorted_unstable().dedup().collect()
}

/// The codes that only one of the two has.
fn distance(a: &Build, b: &Build) -> usize {
    a.iter().merge_join_by(b, |a, b| a.cmp(b)).filter(|code| !code.is_both()).count()
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn comparing_by_parts_misses_no_near_candidate(
            arrival in btree_set(0..8_u16, 0..8),
            candidates in vec(btree_set(0..8_u16, 0..8), 0..6),
        ) {
            let nearest = candidates.iter().map(|other| other.symmetric_difference(&arrival).count()).min();
            let builds: Vec<Build> = candidates.iter().map(|set| set.iter().copied().collect()).collect();
            let found = Matches::of(&[(arrival.iter().copied().collect(), 1)].into_iter().collect(), builds.iter());
            let expected = [0, 1, 2].map(|codes| u64::from(nearest.is_some_and(|nearest| nearest <= codes)));
            prop_assert_eq!([found.exact, found.within_one, found.within_two], expected);
        }
    }
}
