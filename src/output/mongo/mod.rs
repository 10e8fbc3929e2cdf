//! The collection that the ordering app reads while dealers edit it.

mod apply;
mod index;
mod lease;
mod live;
mod protocol;
mod uri;
mod writes;

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use mongodb::bson::{RawDocumentBuf, doc};
use mongodb::error::{ErrorKind, WriteFailure};
use mongodb::options::{ClientOptions, ReadConcern, ReadPreference, WriteConcern};
use mongodb::{Client, Database};

pub use lease::Claim;
pub use live::Found;
pub use protocol::{Ending, Prepared};

use crate::error::{Error, Result};
use crate::model::settings::{MongoSettings, Settings, SyncSettings};
use crate::model::{Warnings, deadline};

const SERVER_SELECTION_TIMEOUT: Duration = Duration::from_secs(5);
const WRITE_CONCERN_TIMEOUT: Duration = Duration::from_secs(30);
const PING_INTERVAL: Duration = Duration::from_secs(10);

const DUPLICATE_KEY: i32 = 11000;
const UNAUTHORIZED: i32 = 13;
/// The network, shutdowns, elections, timeouts, write conflicts, lost cursors, and shards that are down or moving.
const PASSING_CODES: [i32; 24] = [
    6, 7, 24, 43, 50, 64, 89, 91, 112, 133, 134, 150, 175, 189, 237, 262, 462, 9001, 10107, 11600, 11602, 13388, 13435,
    13436,
];

/// The ordering app's database.
pub struct Mongo {
    database: Database,
}

/// One sync's collection.
#[derive(Clone)]
pub struct Collection {
    database: Database,
    documents: mongodb::Collection<RawDocumentBuf>,
}

impl Mongo {
    /// Whatever the URI says, this talks to the primary, and trusts only what a majority has.
    pub async fn connect(settings: &Settings, warnings: &Warnings) -> Result<Self> {
        let (deployment, variable) = (settings.deployment, settings.deployment.mongo_uri_variable());
        let uri = settings.mongo.uri.as_ref().ok_or_else(|| {
            Error::invalid(format!(
                "{variable} is not set; the {deployment} deployment takes its MongoDB URI from it, \
                 as in mongodb://host/database"
            ))
        })?;
        let mut options = deadline::within("DNS", uri::options(uri.expose(), variable, warnings)).await??;
        let name = database_name(&settings.mongo, &options, variable)?;
        options.app_name.get_or_insert_with(|| "forecourt".into());
        options.server_selection_timeout.get_or_insert(SERVER_SELECTION_TIMEOUT);
        options.selection_criteria = Some(ReadPreference::Primary.into());
        options.read_concern = Some(ReadConcern::majority());
        let mut majority = WriteConcern::majority();
        majority.w_timeout = Some(WRITE_CONCERN_TIMEOUT);
        options.write_concern = Some(majority);

        let client = Client::with_options(options)
            .map_err(|error| Error::invalid(format!("{variable}: {}; check its TLS files and options", error.kind)))?;
        let database = client.database(&name);
        // Finding no server has taken its seconds already, so only a dropped connection is tried again.
        let ping = || database.run_command(doc! {"ping": 1}).into_future();
        let dropped = |error: &mongodb::error::Error| {
            matches!(*error.kind, ErrorKind::Io(_) | ErrorKind::ConnectionPoolCleared { .. })
        };
        request(ping.retry(backoff()).when(dropped)).await.map_err(|error| error.at(variable))?;
        Ok(Self { database })
    }

    /// It need not exist yet.
    pub fn collection(&self, settings: &SyncSettings) -> Collection {
        Collection { database: self.database.clone(), documents: self.database.collection(&settings.collection) }
    }
}

impl std::fmt::Display for Collection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "collection {}", self.documents.namespace())
    }
}

fn database_name(settings: &MongoSettings, options: &ClientOptions, variable: &str) -> Result<String> {
    match (&settings.database, &options.default_database) {
        (Some(name), _) => Ok(name.clone()),
        (None, Some(name)) if MongoSettings::SYSTEM_DATABASES.contains(&name.as_str()) => Err(Error::invalid(format!(
            "{variable} ends in /{name}, which is MongoDB's own database and not the ordering app's; set mongo.database"
        ))),
        (None, Some(name)) => Ok(name.clone()),
        (None, None) => {
            Err(Error::invalid(format!("no MongoDB database is named; set mongo.database, or put one in {variable}")))
        }
    }
}

/// One round trip, which cannot hang.
async fn request<T>(action: impl IntoFuture<Output = mongodb::error::Result<T>>) -> Result<T> {
    deadline::within("MongoDB", action.into_future()).await?.map_err(|error| classify(&error))
}

/// A request that takes as long as the collection is large. It may, for as long as the server answers pings.
async fn long_request<T>(
    database: &Database,
    action: impl IntoFuture<Output = mongodb::error::Result<T>>,
) -> Result<T> {
    let silence = async {
        loop {
            tokio::time::sleep(PING_INTERVAL).await;
            if let Err(error) = request(database.run_command(doc! {"ping": 1})).await {
                break error;
            }
        }
    };
    tokio::select! {
        answer = action.into_future() => answer.map_err(|error| classify(&error)),
        error = silence => Err(error),
    }
}

/// Enough tries to outlast an election, each of which also waits for a primary.
fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(5)
}

async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    attempt.retry(backoff()).when(Error::is_worth_retrying).await
}

fn code_of(error: &mongodb::error::Error) -> Option<i32> {
    match &*error.kind {
        ErrorKind::Command(error) => Some(error.code),
        ErrorKind::Write(WriteFailure::WriteError(error)) => Some(error.code),
        _ => None,
    }
}

fn classify(error: &mongodb::error::Error) -> Error {
    match &*error.kind {
        ErrorKind::Command(error) => server_error(error.code, &error.message),
        ErrorKind::Write(WriteFailure::WriteError(error)) => server_error(error.code, &error.message),
        ErrorKind::Write(WriteFailure::WriteConcernError(error)) => unacknowledged(&error.message),
        ErrorKind::Authentication { .. } => {
            Error::invalid("MongoDB authentication failed; check the user, password and authSource in the URI")
        }
        ErrorKind::ServerSelection { message, .. } => {
            let cause = message.split_once("Error: Kind: ").and_then(|(_, cause)| cause.split(", labels").next());
            let address = message.split_once("Address: ").and_then(|(_, address)| address.split(',').next());
            Error::transient(format!(
                "cannot reach MongoDB's primary at {}: {}",
                address.unwrap_or("any host"),
                cause.unwrap_or("no server answered as one")
            ))
        }
        kind @ (ErrorKind::Io(_) | ErrorKind::ConnectionPoolCleared { .. } | ErrorKind::DnsResolve { .. }) => {
            Error::transient(format!("lost the connection to MongoDB: {kind}"))
        }
        kind @ (ErrorKind::InvalidArgument { .. }
        | ErrorKind::InvalidTlsConfig { .. }
        | ErrorKind::IncompatibleServer { .. }) => Error::invalid(kind),
        kind => Error::fault(format!("MongoDB: {kind}")),
    }
}

fn server_error(code: i32, message: &str) -> Error {
    let message = format!("MongoDB error {code}: {}", message.chars().take(500).collect::<String>());
    match code {
        UNAUTHORIZED => Error::invalid(format!("{message}; the user needs readWrite on the database")),
        code if PASSING_CODES.contains(&code) => Error::transient(message),
        _ => Error::fault(message),
    }
}

fn unacknowledged(message: &str) -> Error {
    Error::transient(format!("MongoDB could not meet the write concern: {message}"))
}
