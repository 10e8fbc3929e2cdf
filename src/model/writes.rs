//! The right to write, which keeps the promise of exit codes 2, 4 and 5: nothing was written.
//!
//! Every function that changes a table or a collection demands a [`Writes`], and only [`Writes::scope`] makes one. So
//! a `plan`, which is given none, cannot write, and whatever an `apply` ends with passes through the scope.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Kind, Result};

/// A report, and the reason for a non-zero exit if there is one in spite of it.
pub struct Outcome<R> {
    pub report: R,
    pub failure: Option<Error>,
}

impl<R> Outcome<R> {
    /// A report with exit 0.
    pub fn success(report: R) -> Self {
        Self { report, failure: None }
    }
}

/// Remembers whether anything has been written.
pub struct Writes(AtomicBool);

impl Writes {
    /// Runs `apply`. Once that has written, it cannot end in exit 2, 4 or 5.
    pub async fn scope<R>(apply: impl AsyncFnOnce(&Self) -> Result<Outcome<R>>) -> Result<Outcome<R>> {
        let writes = Self(AtomicBool::new(false));
        match apply(&writes).await {
            Ok(Outcome { report, failure }) => Ok(Outcome { report, failure: failure.map(|error| writes.own(error)) }),
            Err(error) => Err(writes.own(error)),
        }
    }

    /// Notes a write that has landed, or may have.
    pub fn record(&self) {
        self.0.store(true, Relaxed);
    }

    fn own(&self, error: Error) -> Error {
        let kind = match error.kind {
            _ if !self.0.load(Relaxed) => return error,
            Kind::Invalid => Kind::Fault,
            // The retry will stop before it writes.
            Kind::Refused | Kind::LateInput => Kind::Transient,
            _ => return error,
        };
        Error::new(kind, format!("{error}. This came after the first write, so the work may be half done; run again"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_codes(kind: Kind, wrote: bool) -> [u8; 2] {
        [false, true].map(|with_report| {
            let ending = futures::executor::block_on(Writes::scope(async |writes| {
                if wrote {
                    writes.record();
                }
                let error = Error::new(kind, "no");
                if with_report { Ok(Outcome { report: (), failure: Some(error) }) } else { Err(error) }
            }));
            ending.map_or_else(|error| error, |outcome| outcome.failure.unwrap()).kind.exit_code()
        })
    }

    #[test]
    fn only_a_run_that_wrote_nothing_exits_2_4_or_5() {
        for (kind, before, after) in [
            (Kind::Invalid, 2, 1),
            (Kind::Refused, 4, 75),
            (Kind::LateInput, 5, 75),
            (Kind::CheckFailed, 3, 3),
            (Kind::Transient, 75, 75),
        ] {
            assert_eq!(exit_codes(kind, false), [before; 2]);
            assert_eq!(exit_codes(kind, true), [after; 2]);
        }
    }
}
