//! Scores a day's inferred option-code rules on the vehicles that dealers took in afterwards.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::catalog::{Lineup, OptionCatalog};
use super::option_codes::Counts;
use super::stock::{Stock, Vehicle};
use super::{Evidence, Inference};
use crate::error::Result;
use crate::model::{Asset, Inputs, Select, Verdict, Warnings};

const STRICTER_MUST_HAVE: [f64; 5] = [0.6, 0.7, 0.8, 0.9, 1.0];
const STRICTER_MUST_NOT_HAVE: [f64; 4] = [0.2, 0.1, 0.05, 0.0];
const NOBS_BANDS: [u32; 3] = [20, 50, 100];

/// A trial is one rule and one new vehicle of its pair. It is a hit when the vehicle agrees with the rule.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Score {
    pub rules: u64,
    pub trials: u64,
    pub hits: u64,
    pub hit_rate: Option<f64>,
    /// The hit rate that the code's national share alone predicts.
    pub national_rate: Option<f64>,
    #[serde(skip)]
    national_hits: f64,
}

impl Score {
    fn plus(self, other: Self) -> Self {
        let (trials, hits, national_hits) =
            (self.trials + other.trials, self.hits + other.hits, self.national_hits + other.national_hits);
        let rate = |hits: f64| (trials > 0).then(|| hits / trials as f64);
        Self {
            rules: self.rules + other.rules,
            trials,
            hits,
            hit_rate: rate(hits as f64),
            national_rate: rate(national_hits),
            national_hits,
        }
    }
}

#[derive(Serialize)]
pub struct Scores {
    pub overall: Score,
    /// Each row has the rules that would remain at that threshold.
    pub by_threshold: Vec<AtThreshold>,
    pub by_nobs: Vec<InBand>,
}

#[derive(Serialize)]
pub struct AtThreshold {
    pub threshold: f64,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Serialize)]
pub struct InBand {
    pub from: u32,
    /// Inclusive.
    pub to: Option<u32>,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Serialize)]
pub struct Outcome {
    pub vehicles: u64,
    pub must_have: Scores,
    pub must_not_have: Scores,
}

/// One base model's new vehicles.
#[derive(Default)]
struct Arrivals {
    by_dealer: HashMap<u32, u32>,
    by_dealer_and_code: HashMap<(u32, u32), u32>,
}

pub struct Backtest<'a> {
    inference: &'a Inference,
    seen: HashSet<u128>,
    /// By base model.
    arrivals: Vec<Arrivals>,
}

/// A vehicle at a dealer. Without a VIN, nothing can tell whether it is new.
fn identity(vehicle: Vehicle) -> Option<u128> {
    Some(vehicle.vin?.get() ^ u128::from(vehicle.dealer) << 1)
}

impl<'a> Backtest<'a> {
    pub fn new(inference: &'a Inference) -> Self {
        let arrivals = inference.bases().map(|_| Arrivals::default()).collect();
        Self { inference, seen: inference.stock.all().filter_map(identity).collect(), arrivals }
    }

    /// What to read of each later day.
    pub fn selects() -> Vec<Select> {
        vec![Lineup::select(), OptionCatalog::select(), Stock::select()]
    }

    /// Later days must come in order.
    pub fn observe(&mut self, mut inputs: Inputs, warnings: &Warnings) -> Result<()> {
        let names = &self.inference.vocabulary;
        let lineup = Lineup::of(&inputs.take(&Asset::MODELS)?.frame()?, names)?;
        let options = OptionCatalog::read(inputs.take(&Asset::FEATURES)?, names)?;
        let stock = Stock::read(inputs.take(&Asset::INVENTORY)?, &lineup, &options, names, warnings)?;
        let is_new = |vehicle| identity(vehicle).is_some_and(|identity| !self.seen.contains(&identity));
        self.arrivals.par_iter_mut().enumerate().for_each(|(base, arrivals)| {
            let counts = Counts::of(lineup.models(base as u32), &options, &stock, is_new);
            for pair in &counts.pairs {
                *arrivals.by_dealer.entry(pair.dealer).or_default() += pair.vehicles;
                for &(index, vehicles) in &pair.carried {
                    *arrivals.by_dealer_and_code.entry((pair.dealer, counts.codes[index as usize])).or_default() +=
                        vehicles;
                }
            }
        });
        let arrived = stock.all().filter_map(identity).filter(|identity| !self.seen.contains(identity)).collect_vec();
        self.seen.extend(arrived);
        Ok(())
    }

    pub fn outcome(&self) -> Result<Outcome> {
        let settings = &self.inference.settings;
        let (high, low) = (settings.option_code_thresholds.must_have, settings.option_code_thresholds.must_not_have);
        let ladder = |verdict| match verdict {
            Verdict::MustHave => {
                std::iter::once(high).chain(STRICTER_MUST_HAVE.into_iter().filter(|&other| other > high)).collect_vec()
            }
            Verdict::MustNotHave => std::iter::once(low)
                .chain(STRICTER_MUST_NOT_HAVE.into_iter().filter(|&other| other < low))
                .collect_vec(),
        };
        let ladders = Verdict::BOTH.map(ladder);
        let bands = std::iter::once(settings.nobs_min)
            .chain(NOBS_BANDS.into_iter().filter(|&from| from > settings.nobs_min))
            .collect_vec();

        // A rule is filed under its verdict, the strictest rung that it reaches, and its band.
        let cell = |verdict: Verdict, Evidence { demand_rate, nobs }| {
            let reaches = |&threshold: &f64| {
                if verdict == Verdict::MustHave { demand_rate >= threshold } else { demand_rate <= threshold }
            };
            (
                verdict,
                ladders[verdict as usize].iter().rposition(reaches).unwrap_or(0),
                bands.iter().rposition(|&from| nobs >= from.into()).unwrap_or(0),
            )
        };
        let by_base: Vec<_> = self
            .arrivals
            .par_iter()
            .enumerate()
            .map(|(base, arrivals)| self.score(base as u32, arrivals, cell))
            .collect::<Result<_>>()?;
        let scores = |verdict: Verdict| {
            let total = |within: &dyn Fn(usize, usize) -> bool| {
                let cells = by_base
                    .iter()
                    .flatten()
                    .filter(|&(&(other, rung, band), _)| other == verdict && within(rung, band));
                cells.fold(Score::default(), |total, (_, &score)| total.plus(score))
            };
            let at = |(index, &threshold)| AtThreshold { threshold, score: total(&|rung, _| rung >= index) };
            let within = |(index, &from)| InBand {
                from,
                to: bands.get(index + 1).map(|next: &u32| next - 1),
                score: total(&|_, band| band == index),
            };
            Scores {
                overall: total(&|_, _| true),
                by_threshold: ladders[verdict as usize].iter().enumerate().map(at).collect(),
                by_nobs: bands.iter().enumerate().map(within).collect(),
            }
        };
        let vehicles =
            self.arrivals.iter().flat_map(|arrivals| arrivals.by_dealer.values()).map(|&n| u64::from(n)).sum();
        Ok(Outcome { vehicles, must_have: scores(Verdict::MustHave), must_not_have: scores(Verdict::MustNotHave) })
    }

    fn score<K: Ord>(
        &self,
        base: u32,
        arrivals: &Arrivals,
        cell: impl Fn(Verdict, Evidence) -> K,
    ) -> Result<std::collections::BTreeMap<K, Score>> {
        let counts = self.inference.counts(base);
        let vehicles: f64 = counts.pairs.iter().map(|pair| f64::from(pair.vehicles)).sum();
        let mut carrying = HashMap::<u32, f64>::default();
        for &(index, n) in counts.pairs.iter().flat_map(|pair| &pair.carried) {
            *carrying.entry(counts.codes[index as usize]).or_default() += f64::from(n);
        }
        let mut scores = std::collections::BTreeMap::<K, Score>::new();
        for rule in self.inference.rules_from(base, &counts)?.0.iter().filter(|rule| rule.attribute.is_option()) {
            let Some((evidence, &trials)) = rule.evidence.zip(arrivals.by_dealer.get(&rule.dealer)) else { continue };
            let with_code = arrivals.by_dealer_and_code.get(&(rule.dealer, rule.attribute.code)).copied().unwrap_or(0);
            let share = carrying.get(&rule.attribute.code).unwrap_or(&0.0) / vehicles;
            let (hits, chance) =
                if rule.verdict == Verdict::MustHave { (with_code, share) } else { (trials - with_code, 1.0 - share) };
            let score = scores.entry(cell(rule.verdict, evidence)).or_default();
            *score = score.plus(Score {
                rules: 1,
                trials: trials.into(),
                hits: hits.into(),
                national_hits: chance * f64::from(trials),
                ..Score::default()
            });
        }
        Ok(scores)
    }
}
