//! The inventory of the days before the partition. Most vehicles stay for weeks, so each distinct row is kept once.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::catalog::Place;
use super::stock::{Stock, Vehicle};
use crate::model::number::{Model, Number};

/// The counted rows of earlier days, by the index of their model.
#[derive(Default)]
pub struct Lookback(Vec<ModelRows>);

#[derive(Default)]
struct ModelRows {
    rows: Vec<Row>,
    /// The codes of all the rows, end to end.
    places: Vec<Place>,
    /// Each row's position, by a hash of all that it says. Within one model, 64 bits are as good as the row.
    positions: HashMap<u64, usize>,
}

struct Row {
    vehicle: Vehicle,
    places: Range<usize>,
    copies: u32,
}

impl Lookback {
    /// Adds one day. `models` is how many the vocabulary has.
    pub fn add(&mut self, stock: &Stock, models: usize) {
        self.0.resize_with(models, ModelRows::default);
        self.0.par_iter_mut().enumerate().for_each(|(index, known)| {
            stock.of_model(Model::at(index)).for_each(|(vehicle, places)| known.add(vehicle, places));
        });
    }

    /// Whether no day has been added.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A model's distinct rows, each with the places of its codes and the number of times that it was seen.
    pub fn of_model(&self, model: Model) -> impl Iterator<Item = (Vehicle, &[Place], u32)> {
        self.0
            .get(model.index())
            .into_iter()
            .flat_map(|known| known.rows.iter().map(|row| (row.vehicle, &known.places[row.places.clone()], row.copies)))
    }

    /// Every distinct row.
    pub fn all(&self) -> impl Iterator<Item = Vehicle> {
        self.0.iter().flat_map(|known| &known.rows).map(|row| row.vehicle)
    }
}

impl ModelRows {
    fn add(&mut self, vehicle: Vehicle, places: &[Place]) {
        match self.positions.entry(FixedState::default().hash_one((vehicle.dealer, vehicle.vin, places))) {
            Entry::Occupied(position) => self.rows[*position.get()].copies += 1,
            Entry::Vacant(slot) => {
                slot.insert(self.rows.len());
                let start = self.places.len();
                self.places.extend(places);
                self.rows.push(Row { vehicle, places: start..self.places.len(), copies: 1 });
            }
        }
    }
}
