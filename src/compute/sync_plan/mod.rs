//! Compares the documents that a collection should have with those that it has, before anything is written.

mod dealer;
mod document;
mod guards;
mod identities;
pub mod journal;
pub mod locks;
mod plan;
mod tally;
#[cfg(test)]
mod tests;
mod wanted;

pub use dealer::{Action, DealerPlan};
pub use document::{DocumentId, Live, Lock, Shape, id_from_bson, id_to_bson, to_json};
pub use guards::{Allowances, Guard, Situation};
pub use identities::{Dealers, Identities};
pub use plan::{Overview, Plan};
pub use tally::Tally;
pub use wanted::Wanted;
