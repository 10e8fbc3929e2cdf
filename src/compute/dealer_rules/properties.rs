//! Both paths and the classifier against a naive model that visits every cell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Float64Array, ListBuilder, StringArray, StringDictionaryBuilder};
use arrow::datatypes::UInt32Type;
use itertools::{Itertools, iproduct};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use super::Inference;
use crate::model::settings::{RulesSettings, StatsAssets, Thresholds};
use crate::model::testing::seeded;
use crate::model::{Asset, OPTION_CODE, Rows, Select, Verdict, Warnings};

type Name = &'static str;
/// Dealer, base model, attribute type and code.
type Cell = [Name; 4];
type Rules = BTreeMap<[String; 4], (Verdict, f64, f64)>;

const DEALERS: &[Name] = &["d1", "d2", "d3"];
const BASES: &[Name] = &["a", "b"];
/// A model's base is its first letter. The last one is missing from the models table.
const MODELS: &[Name] = &["a1", "a2", "b1", "b2"];
const FEATURES: &[Name] = &["f1", "f2", "f3", "f4"];
const TYPES: &[Name] = &["PAINT", "TRIM", OPTION_CODE];
const CODES: &[Name] = &["X", "Y", "NO_Z"];

#[derive(Clone, Debug)]
struct Vehicle {
    dealer: Name,
    model: Name,
    vin: Option<Name>,
    features: Option<Vec<Name>>,
}

#[derive(Clone, Debug)]
struct Market {
    options: Vec<[Name; 3]>,
    inventory: Vec<Vehicle>,
    offers: Vec<[Name; 3]>,
    stats: BTreeMap<Cell, [Option<f64>; 2]>,
    national: BTreeMap<[Name; 3], Option<f64>>,
}

fn markets() -> impl Strategy<Value = Market> {
    let some = |values: &'static [f64]| prop::option::weighted(0.9, select(values));
    let (rate, nobs) =
        (some(&[0.0, 0.25, 0.5, 0.75, 1.0, f64::NAN, f64::INFINITY]), some(&[1.0, 2.0, 3.0, f64::NAN, f64::INFINITY]));
    let vin = prop::option::of(select(&["v1", "v2", "v3", "v4"][..]));
    let vehicle = (select(DEALERS), select(MODELS), vin, prop::option::weighted(0.9, vec(select(FEATURES), 0..4)));
    (
        vec([MODELS, FEATURES, CODES].map(select), 0..14),
        vec(vehicle.prop_map(|(dealer, model, vin, features)| Vehicle { dealer, model, vin, features }), 0..40),
        vec([MODELS, TYPES, CODES].map(select), 0..25),
        btree_map([DEALERS, BASES, TYPES, CODES].map(select), [rate.clone(), nobs], 0..25),
        btree_map([BASES, TYPES, CODES].map(select), rate, 0..16),
    )
        .prop_map(|(options, inventory, offers, stats, national)| Market {
            options,
            inventory,
            offers,
            stats,
            national,
        })
}

fn settings() -> impl Strategy<Value = RulesSettings> {
    let thresholds = || {
        (select(&[0.5, 0.75, 1.0][..]), select(&[0.0, 0.25][..]))
            .prop_map(|(must_have, must_not_have)| Thresholds { must_have, must_not_have })
    };
    let allowed = prop::option::of(Just(vec!["PAINT".to_owned(), OPTION_CODE.to_owned()]));
    (thresholds(), thresholds(), allowed, 0..4_u32, 1..3_u32).prop_map(
        |(attribute, option_code, allowed, nobs_min, dealers)| RulesSettings {
            start_date: None,
            stats: Some(StatsAssets { dealer: Asset::own("stats/dealer"), national: Asset::own("stats/national") }),
            attribute_thresholds: attribute,
            option_code_thresholds: option_code,
            allowed_attribute_types: allowed,
            nobs_min,
            min_national_dealers: dealers,
            lookback_days: 1,
            overrides: Vec::new(),
        },
    )
}

fn belongs(model: &str, base: &str) -> bool {
    MODELS[..3].contains(&model) && model.starts_with(base)
}

impl Market {
    /// Each of a pair's counted vehicles, as the codes that it carries.
    fn vehicles(&self, dealer: &str, base: &str) -> Vec<BTreeSet<Name>> {
        let mut vehicles = BTreeMap::<_, BTreeSet<_>>::new();
        for (number, row) in
            self.inventory.iter().enumerate().filter(|(_, row)| row.dealer == dealer && belongs(row.model, base))
        {
            let options = self.options.iter().filter(|[model, ..]| *model == row.model).collect_vec();
            if let Some(features) = row.features.as_ref().filter(|_| !options.is_empty()) {
                let carried =
                    options.iter().filter(|[_, feature, _]| features.contains(feature)).map(|[.., code]| *code);
                vehicles.entry(row.vin.ok_or(number)).or_default().extend(carried);
            }
        }
        vehicles.into_values().collect()
    }

    /// A cell's rate and observation count, if it is in its path's universe.
    fn signal(&self, settings: &RulesSettings, cell @ [dealer, base, kind, code]: Cell) -> Option<(f64, f64)> {
        if kind == OPTION_CODE {
            let carrying =
                |dealer| self.vehicles(dealer, base).iter().filter(|codes| codes.contains(code)).count() as f64;
            let (carriers, vehicles) = (
                DEALERS.iter().filter(|dealer| carrying(dealer) > 0.0).count(),
                self.vehicles(dealer, base).len() as f64,
            );
            return (vehicles > 0.0 && carriers >= settings.min_national_dealers as usize)
                .then(|| (carrying(dealer) / vehicles, vehicles));
        }
        let offered = self.offers.iter().any(|offer| belongs(offer[0], base) && offer[1..] == [kind, code]);
        let sold = self
            .national
            .get(&[base, kind, code])
            .copied()
            .flatten()
            .is_some_and(|rate| rate.is_finite() && rate > 0.0);
        let rows = |prefix: &[Name]| {
            self.stats.iter().filter(|(key, _)| key.starts_with(prefix)).map(|(_, [_, nobs])| *nobs).collect_vec()
        };
        let counts = if rows(&cell[..3]).is_empty() { rows(&cell[..2]) } else { rows(&cell[..3]) };
        let nobs = counts.iter().flatten().copied().filter(|nobs| nobs.is_finite()).fold(-1.0, f64::max);
        let rate = self.stats.get(&cell).map_or(0.0, |[rate, _]| rate.unwrap_or(f64::NAN));
        (offered && sold && settings.allows(kind) && !counts.is_empty()).then_some((rate, nobs))
    }

    /// The rules, and the number of cells with no signal.
    fn naive(&self, settings: &RulesSettings) -> (Rules, u64) {
        let (mut rules, mut no_signal) = (Rules::new(), 0);
        for cell in iproduct!(DEALERS, BASES, TYPES, CODES).map(|(a, b, c, d)| [*a, *b, *c, *d]) {
            let Some((rate, nobs)) = self.signal(settings, cell) else { continue };
            let thresholds =
                if cell[2] == OPTION_CODE { settings.option_code_thresholds } else { settings.attribute_thresholds };
            if !rate.is_finite() || nobs < settings.nobs_min.into() {
                no_signal += 1;
            } else if rate >= thresholds.must_have && cell[3] != "NO_Z" {
                rules.insert(cell.map(String::from), (Verdict::MustHave, rate, nobs));
            } else if rate <= thresholds.must_not_have {
                rules.insert(cell.map(String::from), (Verdict::MustNotHave, rate, nobs));
            }
        }
        (rules, no_signal)
    }

    fn column(&self, asset: &Asset, name: &str) -> ArrayRef {
        fn ids(ids: impl Iterator<Item = impl Into<Option<Name>>>) -> ArrayRef {
            Arc::new(ids.map(Into::into).collect::<DictionaryArray<UInt32Type>>())
        }
        let position = |names: &[&str]| names.iter().position(|other| *other == name).unwrap();
        let key = ["dealer_id", "base_model_id", "attribute_type", "attribute_code"];
        match (asset.to_string().as_str(), name) {
            ("consolidated/models", "model_id") => Arc::new(StringArray::from(MODELS[..3].to_vec())),
            ("consolidated/models", _) => {
                Arc::new(StringArray::from_iter_values(MODELS[..3].iter().map(|model| &model[..1])))
            }
            ("consolidated/features", _) => {
                ids(self.options.iter().map(|row| row[position(&["model_id", "feature_id", "option_code"])]))
            }
            ("attributes/features", _) => {
                ids(self.offers.iter().map(|row| row[position(&["model_id", key[2], key[3]])]))
            }
            ("stats/national", "sales_hl90_take_rate") => Arc::new(Float64Array::from_iter(self.national.values())),
            ("stats/national", _) => ids(self.national.keys().map(|row| row[position(&key[1..])])),
            ("stats/dealer", "sales_hl90_take_rate" | "nobs") => {
                Arc::new(Float64Array::from_iter(self.stats.values().map(|row| row[usize::from(name == "nobs")])))
            }
            ("stats/dealer", _) => ids(self.stats.keys().map(|row| row[position(&key)])),
            (_, "dealer_id") => ids(self.inventory.iter().map(|row| row.dealer)),
            (_, "model_id") => ids(self.inventory.iter().map(|row| row.model)),
            (_, "vin") => ids(self.inventory.iter().map(|row| row.vin)),
            _ => {
                let mut lists = ListBuilder::new(StringDictionaryBuilder::<UInt32Type>::new());
                self.inventory
                    .iter()
                    .for_each(|row| lists.append_option(row.features.as_ref().map(|ids| ids.iter().map(Some))));
                Arc::new(lists.finish())
            }
        }
    }

    fn rows(&self, select: Select) -> Rows {
        let columns = select.columns.iter().map(|column| self.column(&select.asset, &column.name)).collect();
        Rows::in_memory(select, columns)
    }

    fn inferred(&self, settings: &RulesSettings, earlier_days: &[Self]) -> (Rules, u64) {
        let inputs = Inference::selects(settings).into_iter().map(|select| self.rows(select));
        let mut inference = Inference::read(settings, inputs.collect(), &Warnings::default()).unwrap();
        for day in earlier_days {
            inference.look_back(day.rows(Inference::lookback_select())).unwrap();
        }
        let (names, mut all, mut no_signal) = (&inference.vocabulary, Rules::new(), 0);
        for base in names.bases.numbers() {
            let (rules, summary) = inference.rules(base).unwrap();
            no_signal += summary.counts.attribute.no_signal + summary.counts.option_code.no_signal;
            for rule in rules {
                let cell = [
                    names.dealers.name(rule.dealer),
                    names.bases.name(base),
                    names.types.name(rule.attribute.kind),
                    names.codes.name(rule.attribute.code),
                ];
                let evidence = rule.evidence.unwrap();
                assert!(
                    all.insert(cell.map(|name| name.to_string()), (rule.verdict, evidence.demand_rate, evidence.nobs))
                        .is_none()
                );
            }
        }
        (all, no_signal)
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn inference_agrees_with_a_naive_model(market in markets(), settings in settings()) {
        prop_assert_eq!(market.inferred(&settings, &[]), market.naive(&settings));
    }

    #[test]
    fn a_look_back_equals_the_union_of_its_days(
        mut market in markets(),
        others in prop::collection::vec((markets(), 1..3_usize), 1..3),
        settings in settings(),
    ) {
        let earlier = others.into_iter().flat_map(|(day, times)| vec![day; times]).collect_vec();
        let looking_back = market.inferred(&settings, &earlier);
        market.inventory.extend(earlier.into_iter().flat_map(|day| day.inventory));
        prop_assert_eq!(looking_back, market.naive(&settings));
    }
}
