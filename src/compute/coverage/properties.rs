//! The floors and verdicts against a naive model in whole numbers.

use proptest::prelude::*;

use super::grade::Shortfall;
use super::*;
use crate::model::settings::{CoverageSettings, Factor};
use crate::model::testing::seeded;
use crate::model::{Day, Id};

const YEAR: i64 = 2027;

fn settings(hundredths: Option<u64>, minimum: u32, years: u32) -> CoverageSettings {
    CoverageSettings {
        start_date: None,
        orderable_models_filter: None,
        active_model_years: years,
        candidate_coverage_factor: hundredths.map(|n| format!("{}.{:02}", n / 100, n % 100).parse().unwrap()),
        mutually_inclusive_attribute_types: Vec::new(),
        min_candidates_per_model: minimum,
        blocking: Vec::new(),
        max_breakdown_rows: 5,
    }
}

fn models() -> impl Strategy<Value = Vec<Model>> {
    let axes = prop::collection::vec((1..40_u32, any::<bool>()), 0..4);
    let model = (YEAR - 2..YEAR + 3, any::<bool>(), prop_oneof![Just(0), 0..120_u64], 0..3_u64, axes);
    prop::collection::vec(model, 0..25).prop_map(|models| {
        let model =
            |(id, (model_year, orderable, candidates, inventory_rows, mut axes)): (i64, (_, _, _, _, Vec<_>))| {
                axes.sort_by(|a: &(u32, bool), b| b.cmp(a));
                let axes =
                    axes.into_iter().map(|(width, menu)| Axis { attribute_type: String::new(), width, menu }).collect();
                let (model_id, window_year) = (Id::Integer(id), bool::then_some(orderable, model_year));
                Model { model_id, model_year, orderable, window_year, candidates, inventory_rows, axes }
            };
        (0..).zip(models).map(model).collect()
    })
}

fn naive_shortfalls(models: &[Model], hundredths: Option<u64>, minimum: u64, years: i64) -> Vec<Shortfall> {
    let newest = models.iter().filter(|model| model.orderable).map(|model| model.model_year).max().unwrap_or(0);
    let mut shortfalls = Vec::new();
    for model in models {
        let mut floor = minimum;
        for axis in model.axes.iter().filter(|axis| !axis.menu) {
            while floor * 100 < hundredths.unwrap_or(0) * u64::from(axis.width) {
                floor += 1;
            }
        }
        if model.orderable && model.model_year >= YEAR && newest - model.model_year < years && model.candidates < floor
        {
            let reason = match (model.inventory_rows, model.candidates) {
                (0, _) => Reason::NeverStocked,
                (_, 0) => Reason::StockedZero,
                _ => Reason::Thin,
            };
            let Model { model_id, model_year, candidates, .. } = model.clone();
            shortfalls.push(Shortfall { model_id, model_year, candidates, floor, reason });
        }
    }
    shortfalls.sort_by_key(|short| (short.candidates as i64 - short.floor as i64, short.model_id.clone()));
    shortfalls
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn both_checks_agree_with_a_naive_model(
        models in models(), hundredths in prop::option::of(1..700_u64), minimum in 1..30_u32, years in 1..5_u32
    ) {
        let day = Day::from_ymd_opt(YEAR as i32, 3, 1).unwrap();
        let population = Population { day, models: models.clone(), with_attributes: Vec::new() };
        let checks = checks(&population, &settings(hundredths, minimum, years));
        for (check, (hundredths, minimum)) in checks.iter().zip([(None, 1), (hundredths, minimum.into())]) {
            let expected = naive_shortfalls(&models, hundredths, minimum, years.into());
            prop_assert_eq!(check.passed, expected.is_empty());
            prop_assert_eq!(check.metadata.models_below_floor, expected.len());
            prop_assert_eq!(check.metadata.shortfall_reasons.values().sum::<usize>(), expected.len());
            prop_assert_eq!(&check.metadata.below_floor_breakdown[..], &expected[..expected.len().min(5)]);
        }
    }

    #[test]
    fn the_largest_passing_factor_passes_and_the_next_one_does_not(candidates in 1..5000_u64, width in 1..200_u32) {
        let largest = Factor::met_by(candidates, width);
        let next: Factor = format!("{:.4}", largest.to_string().parse::<f64>().unwrap() + 1e-4).parse().unwrap();
        prop_assert!(largest.times(width) <= candidates);
        prop_assert!(next.times(width) > candidates);
    }
}
