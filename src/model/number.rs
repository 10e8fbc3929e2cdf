//! Small integers that stand for names, so that hot loops never hash or compare text.
//!
//! Each kind of name has a type of its own, and a dealer cannot be passed for a model. [`Names`](super::Names) hands
//! the numbers out.

use std::hash::Hash;
use std::num::NonZeroU32;

/// A position in a list of names.
pub trait Number: Copy + Ord + Hash + Send + Sync {
    /// The number of the name at `index`.
    fn at(index: usize) -> Self;

    /// The position, from zero.
    fn index(self) -> usize;
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        // Counting from one leaves zero to `None`, so an `Option` of it takes no more room.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(NonZeroU32);

        impl Number for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

numbers! {
    /// A `dealer_id`.
    Dealer,
    /// A `base_model_id`: a model across its years.
    BaseModel,
    /// A `model_id`.
    Model,
    /// A base model, as the ordering app spells it.
    ModelKey,
    /// An `attribute_type`.
    AttributeType,
    /// An `attribute_code` or an `option_code`.
    Code,
    /// A `feature_id` that several models have, or that stands for several codes.
    Feature,
}
