//! What both paths hand to the classifier: a `demand_rate` with no sign of where it came from.

use super::Evidence;
use super::vocabulary::Attribute;
use crate::model::number::{AttributeType, Dealer};

/// One base model's signal on one path.
pub struct Demand {
    /// The eligible universe, in order.
    pub eligible: Vec<Attribute>,
    /// Only these dealers get cells: a pair with no observations is not zero-filled.
    pub pairs: Vec<Pair>,
}

/// One dealer of the base model.
pub struct Pair {
    pub dealer: Dealer,
    /// The largest observation count, which also stands in for a type that has none of its own.
    pub nobs: f64,
    pub nobs_by_type: Vec<(AttributeType, f64)>,
    /// In order. It may have attributes that are not eligible.
    pub observed: Vec<(Attribute, f64)>,
}

impl Demand {
    /// One cell for each eligible attribute. An absent one is zero-filled.
    pub fn cells<'a>(&'a self, pair: &'a Pair) -> impl Iterator<Item = (Attribute, Evidence)> {
        let mut observed = pair.observed.iter().peekable();
        self.eligible.iter().map(move |&attribute| {
            while observed.next_if(|(other, _)| *other < attribute).is_some() {}
            let demand_rate = observed.next_if(|(other, _)| *other == attribute).map_or(0.0, |&(_, rate)| rate);
            let nobs =
                pair.nobs_by_type.iter().find(|(kind, _)| *kind == attribute.kind).map_or(pair.nobs, |&(_, nobs)| nobs);
            (attribute, Evidence { demand_rate, nobs })
        })
    }
}
