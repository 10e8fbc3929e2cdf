//! Scores a day's inferred option-code rules on the vehicles that dealers took in afterwards.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use rayon::prelude::*;
use serde::Serialize;

use super::Evidence;
use super::catalog::Lineup;
use super::features::OptionCatalog;
use super::inference::Inference;
use super::lookback::Lookback;
use super::option_codes::Counts;
use super::stock::{Lookups, Stock, Vehicle};
use crate::error::Result;
use crate::model::number::{BaseModel, Code, Dealer, Number};
use crate::model::settings::RulesSettings;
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

/// The scores of the rules with one verdict.
#[derive(Serialize)]
pub struct Scores {
    pub overall: Score,
    /// Each row has the rules that would remain at that threshold.
    pub by_threshold: Vec<AtThreshold>,
    pub by_nobs: Vec<InBand>,
}

/// The score of the rules that reach a threshold.
#[derive(Serialize)]
pub struct AtThreshold {
    pub threshold: f64,
    #[serde(flatten)]
    pub score: Score,
}

/// The score of the rules whose observation count is in a band.
#[derive(Serialize)]
pub struct InBand {
    pub from: u32,
    /// Inclusive.
    pub to: Option<u32>,
    #[serde(flatten)]
    pub score: Score,
}

/// How well the rules foretold what dealers took in.
#[derive(Serialize)]
pub struct Outcome {
    pub vehicles: u64,
    /// Those of `vehicles` whose dealer has an inferred option-code rule for their base model.
    pub covered: u64,
    pub must_have: Scores,
    pub must_not_have: Scores,
}

/// The thresholds and the bands of observations that scores are broken down by.
struct Breakdown {
    /// For each verdict: the configured threshold, and then stricter ones.
    thresholds: [Vec<f64>; 2],
    /// Each band's lowest count.
    bands: Vec<u32>,
}

/// Where a rule's score is kept: under the strictest threshold that it reaches, and in its band.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    verdict: Verdict,
    threshold: usize,
    band: usize,
}

impl Breakdown {
    fn of(settings: &RulesSettings) -> Self {
        let (high, low) = (settings.option_code_thresholds.must_have, settings.option_code_thresholds.must_not_have);
        let higher = STRICTER_MUST_HAVE.into_iter().filter(|&other| other > high);
        let lower = STRICTER_MUST_NOT_HAVE.into_iter().filter(|&other| other < low);
        let larger = NOBS_BANDS.into_iter().filter(|&from| from > settings.nobs_min);
        Self {
            thresholds: [chain([high], higher).collect(), chain([low], lower).collect()],
            bands: chain([settings.nobs_min], larger).collect(),
        }
    }

    fn slot(&self, verdict: Verdict, Evidence { demand_rate, nobs }: Evidence) -> Slot {
        let reaches = |&threshold: &f64| match verdict {
            Verdict::MustHave => demand_rate >= threshold,
            Verdict::MustNotHave => demand_rate <= threshold,
        };
        Slot {
            verdict,
            threshold: self.thresholds[verdict as usize].iter().rposition(reaches).unwrap_or(0),
            band: self.bands.iter().rposition(|&from| nobs >= from.into()).unwrap_or(0),
        }
    }

    fn scores(&self, verdict: Verdict, slots: &[(Slot, Score)]) -> Scores {
        let total = |within: &dyn Fn(Slot) -> bool| {
            let chosen = slots.iter().filter(|(slot, _)| slot.verdict == verdict && within(*slot));
            chosen.fold(Score::default(), |total, (_, score)| total.plus(*score))
        };
        let at = |(index, &threshold)| AtThreshold { threshold, score: total(&|slot| slot.threshold >= index) };
        let band = |(index, &from): (usize, &u32)| InBand {
            from,
            to: self.bands.get(index + 1).map(|next| next - 1),
            score: total(&|slot| slot.band == index),
        };
        Scores {
            overall: total(&|_| true),
            by_threshold: self.thresholds[verdict as usize].iter().enumerate().map(at).collect(),
            by_nobs: self.bands.iter().enumerate().map(band).collect(),
        }
    }
}

/// One base model's new vehicles.
#[derive(Default)]
struct Arrivals {
    by_dealer: HashMap<Dealer, u32>,
    by_dealer_and_code: HashMap<(Dealer, Code), u32>,
}

impl Arrivals {
    fn add(&mut self, counts: &Counts) {
        for pair in &counts.pairs {
            *self.by_dealer.entry(pair.dealer).or_default() += pair.vehicles;
            for carried in &pair.carried {
                *self.by_dealer_and_code.entry((pair.dealer, carried.code)).or_default() += carried.vehicles;
            }
        }
    }
}

/// One day's inference, and the vehicles that have arrived since.
pub struct Backtest<'a> {
    inference: &'a Inference,
    seen: HashSet<u64>,
    arrivals: Vec<(BaseModel, Arrivals)>,
}

/// A vehicle at a dealer. Without a VIN, nothing can tell whether it is new.
fn identity(vehicle: Vehicle) -> Option<u64> {
    Some(vehicle.vin()?.0.get().wrapping_add(vehicle.dealer.index() as u64))
}

impl<'a> Backtest<'a> {
    /// Nothing has arrived yet.
    pub fn new(inference: &'a Inference) -> Self {
        let arrivals = inference.vocabulary.bases.numbers().map(|base| (base, Arrivals::default())).collect();
        let seen = inference.stock.all().chain(inference.earlier.all()).filter_map(identity).collect();
        Self { inference, seen, arrivals }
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
        let lookups = Lookups { lineup: &lineup, options: &options, vocabulary: names };
        let stock = Stock::read(inputs.take(&Asset::INVENTORY)?, lookups, warnings)?;
        let is_new = |vehicle| identity(vehicle).is_some_and(|identity| !self.seen.contains(&identity));
        self.arrivals.par_iter_mut().for_each(|(base, arrivals)| {
            arrivals.add(&Counts::of(lineup.models(*base), &options, &stock, &Lookback::default(), is_new));
        });
        let arrived = stock.all().filter_map(identity).filter(|identity| !self.seen.contains(identity)).collect_vec();
        self.seen.extend(arrived);
        Ok(())
    }

    /// Scores the rules on everything that has been observed.
    pub fn outcome(&self) -> Result<Outcome> {
        let breakdown = Breakdown::of(&self.inference.settings);
        let by_base = self.arrivals.par_iter().map(|(base, arrivals)| self.score(*base, arrivals, &breakdown));
        let (slots, covered): (Vec<_>, Vec<_>) = by_base.collect::<Result<_>>()?;
        let slots = slots.into_iter().flatten().collect_vec();
        let by_pair = self.arrivals.iter().flat_map(|(_, arrivals)| arrivals.by_dealer.values());
        Ok(Outcome {
            vehicles: by_pair.map(|&vehicles| u64::from(vehicles)).sum(),
            covered: covered.into_iter().sum(),
            must_have: breakdown.scores(Verdict::MustHave, &slots),
            must_not_have: breakdown.scores(Verdict::MustNotHave, &slots),
        })
    }

    /// One base model's scores, and how many of its arrivals had a rule to be scored on.
    fn score(
        &self,
        base: BaseModel,
        arrivals: &Arrivals,
        breakdown: &Breakdown,
    ) -> Result<(BTreeMap<Slot, Score>, u64)> {
        let counts = self.inference.counts(base);
        let vehicles: f64 = counts.pairs.iter().map(|pair| f64::from(pair.vehicles)).sum();
        let mut carrying = HashMap::<Code, f64>::default();
        for carried in counts.pairs.iter().flat_map(|pair| &pair.carried) {
            *carrying.entry(carried.code).or_default() += f64::from(carried.vehicles);
        }

        let (rules, _) = self.inference.rules_from(base, &counts)?;
        let (mut scores, mut covered) = (BTreeMap::<Slot, Score>::new(), HashMap::default());
        for rule in rules.iter().filter(|rule| rule.attribute.is_option()) {
            let Some((evidence, &trials)) = rule.evidence.zip(arrivals.by_dealer.get(&rule.dealer)) else { continue };
            covered.insert(rule.dealer, u64::from(trials));
            let with_code = arrivals.by_dealer_and_code.get(&(rule.dealer, rule.attribute.code)).copied().unwrap_or(0);
            let share = carrying.get(&rule.attribute.code).unwrap_or(&0.0) / vehicles;
            let (hits, chance) = match rule.verdict {
                Verdict::MustHave => (with_code, share),
                Verdict::MustNotHave => (trials - with_code, 1.0 - share),
            };
            let national_hits = chance * f64::from(trials);
            let own = Score { rules: 1, trials: trials.into(), hits: hits.into(), national_hits, ..Score::default() };
            let score = scores.entry(breakdown.slot(rule.verdict, evidence)).or_default();
            *score = score.plus(own);
        }
        Ok((scores, covered.into_values().sum()))
    }
}
