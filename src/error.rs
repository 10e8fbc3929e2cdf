//! One error type, whose kind decides the exit code and so what the DAG does next.

use std::fmt::{self, Display};
use std::panic::PanicHookInfo;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use serde::Serialize;

use crate::secrets;

/// With our error, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as it decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Nobody expected this.
    Fault,
    /// Bad usage, configuration or input data. Nothing was written.
    Invalid,
    /// A blocking check failed.
    CheckFailed,
    /// A safety guard refused. Nothing was written.
    Refused,
    /// A required input has no rows for the partition yet.
    LateInput,
    /// Trying again may work.
    Transient,
    /// The work ended elsewhere, by a signal or in a pod, with this code.
    #[serde(untagged)]
    Exited(u8),
}

impl Kind {
    /// The codes are part of the command line, and never change.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Fault => 1,
            Self::Invalid => 2,
            Self::CheckFailed => 3,
            Self::Refused => 4,
            Self::LateInput => 5,
            Self::Transient => 75,
            Self::Exited(code) => code,
        }
    }
}

/// The message names the file or table, the key, and the cure.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    /// Each problem apart, if the message lists several.
    parts: Vec<String>,
    /// A server has missed its deadline, so only a later run may fare better.
    is_given_up: bool,
}

impl Error {
    /// Every error is made here, so none can quote a secret.
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: secrets::redact(&message.to_string()), parts: Vec::new(), is_given_up: false }
    }

    /// Exit 1.
    pub fn fault(message: impl Display) -> Self {
        Self::new(Kind::Fault, message)
    }

    /// Exit 2.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(Kind::Invalid, message)
    }

    /// Exit 4.
    pub fn refused(message: impl Display) -> Self {
        Self::new(Kind::Refused, message)
    }

    /// Exit 75.
    pub fn transient(message: impl Display) -> Self {
        Self::new(Kind::Transient, message)
    }

    /// Exit 75, with no further try in this run.
    pub fn silence(message: impl Display) -> Self {
        Self { is_given_up: true, ..Self::transient(message) }
    }

    /// Exit 5.
    pub fn late(message: impl Display) -> Self {
        Self::new(Kind::LateInput, message)
    }

    /// Exit 1, for the panic that has just been caught.
    pub fn bug() -> Self {
        let panic = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
        Self::fault(format!("this is a bug in forecourt: {panic}"))
    }

    /// Whether trying again may work.
    pub fn is_transient(&self) -> bool {
        self.kind == Kind::Transient
    }

    /// Whether it may work within the next few seconds.
    pub fn is_worth_retrying(&self) -> bool {
        self.is_transient() && !self.is_given_up
    }

    /// Says where it happened, and keeps the kind.
    pub fn at(self, place: impl Display) -> Self {
        Self { is_given_up: self.is_given_up, ..Self::new(self.kind, format!("{place}: {}", self.message)) }
    }

    /// Fails with all of `errors` at once, under the kind that a retry is least likely to mend.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let errors = errors.into_iter().unique_by(|error| error.message.clone()).collect_vec();
        let Some(worst) = errors.iter().min_by_key(|error| error.kind.exit_code()) else {
            return Ok(());
        };
        Err(match errors.len() {
            1 => worst.clone(),
            _ => {
                let parts = errors.iter().flat_map(Self::problems).unique().collect_vec();
                let message = format!("{} problems:\n  - {}", parts.len(), parts.join("\n  - "));
                Self { parts, ..Self::new(worst.kind, message) }
            }
        })
    }

    /// What [`Self::all`] put together, one by one.
    pub fn problems(&self) -> Vec<String> {
        if self.parts.is_empty() { vec![self.message.clone()] } else { self.parts.clone() }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"kind": self.kind, "exit_code": self.kind.exit_code(), "message": self.message})
            .serialize(serializer)
    }
}

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// The panic hook. A panic does not carry its place up the stack, so this keeps it for [`Error::bug`].
pub fn note_panic(panic: &PanicHookInfo) {
    let (cause, place) = (panic.payload_as_str().unwrap_or("a panic"), panic.location().map(ToString::to_string));
    *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = format!("{cause}, at {}", place.unwrap_or_default());
}

/// Gives a library's error a kind and a place.
pub trait Context<T> {
    /// Exit 2, at `place`.
    fn or_invalid(self, place: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_invalid(self, place: impl Display) -> Result<T> {
        self.map_err(|error| Error::invalid(error).at(place))
    }
}

/// An error with its causes, since network libraries keep the useful part last.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

/// Where a bare `?` meets one of these, the input has been checked and the fault is ours.
macro_rules! faults {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::fault(error)
            }
        }
    )*};
}

faults!(
    arrow::error::ArrowError,
    iceberg::Error,
    minijinja::Error,
    mongodb::bson::error::Error,
    parquet::errors::ParquetError,
    polars::error::PolarsError,
    serde_json::Error
);

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        if error.is_panic() { Self::bug() } else { Self::fault(error) }
    }
}
