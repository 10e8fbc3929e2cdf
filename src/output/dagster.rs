//! Dagster Pipes: when Dagster launches a step, the step tells it of its checks and its materialisation.
//!
//! Two variables carry Dagster's context, and say where messages go. A message is one line of JSON.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use base64::Engine;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::compute::coverage::Check;
use crate::error::{Context, Error, Result};
use crate::model::checks::Severity;
use crate::model::{Asset, Day, parse_day};

const CONTEXT: &str = "DAGSTER_PIPES_CONTEXT";
const MESSAGES: &str = "DAGSTER_PIPES_MESSAGES";

/// Something that Dagster shows on an asset.
#[derive(Clone)]
pub struct Event {
    asset: Asset,
    metadata: Value,
    /// `None` for a materialisation.
    check: Option<Verdict>,
}

#[derive(Clone)]
struct Verdict {
    name: &'static str,
    passed: bool,
    severity: Severity,
}

impl Event {
    /// A check of the candidates.
    pub fn check(check: &Check) -> Self {
        let verdict = Verdict { name: check.definition.name, passed: check.passed, severity: check.severity };
        Self { asset: Asset::CANDIDATES, metadata: json!(check.metadata), check: Some(verdict) }
    }

    /// An asset that was written. Each field of `metadata` becomes an entry.
    pub fn materialisation(asset: Asset, metadata: &impl Serialize) -> Self {
        Self { asset, metadata: json!(metadata), check: None }
    }
}

/// The line to the Dagster run that launched this process.
pub struct Pipes {
    context: RunContext,
    channel: Channel,
}

#[derive(Deserialize)]
struct RunContext {
    asset_keys: Option<Vec<String>>,
    partition_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ContextSource {
    Inline { data: RunContext },
    File { path: PathBuf },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Channel {
    File {
        path: PathBuf,
    },
    Stream {
        #[serde(alias = "buffered_stdio")]
        stdio: String,
    },
}

impl Pipes {
    /// `None` unless Dagster launched this process.
    pub fn open() -> Result<Option<Self>> {
        let Ok(context) = std::env::var(CONTEXT) else { return Ok(None) };
        let context = match decode(CONTEXT, &context)? {
            ContextSource::Inline { data } => data,
            ContextSource::File { path } => {
                serde_json::from_slice(&std::fs::read(&path).or_invalid(path.display())?).or_invalid(path.display())?
            }
        };
        let pipes = Self { context, channel: decode(MESSAGES, &std::env::var(MESSAGES).or_invalid(MESSAGES)?)? };
        pipes.send("opened", json!({"extras": {}})).or_invalid(MESSAGES)?;
        Ok(Some(pipes))
    }

    /// The partition that Dagster is running, if it is a day.
    pub fn partition(&self) -> Option<Day> {
        parse_day(self.context.partition_key.as_deref()?).ok()
    }

    /// Reports the events of `market`, and then says that no more will come.
    pub fn close(self, market: &str, events: &[Event]) -> Result<()> {
        let send_all = || {
            events.iter().try_for_each(|event| self.report(market, event))?;
            self.send("closed", json!({}))
        };
        send_all().map_err(|error| Error::fault(format!("cannot report to Dagster: {error}")))
    }

    fn report(&self, market: &str, Event { asset, metadata, check }: &Event) -> io::Result<()> {
        let by_design = format!("{market}/{asset}");
        // An op that has just one asset may call it what it likes.
        let asset_key = match self.context.asset_keys.as_deref().unwrap_or_default() {
            [only] => only,
            keys if check.is_some() || keys.contains(&by_design) => &by_design,
            _ => return Ok(()),
        };
        let entry = |(key, value): (&String, &Value)| (key.clone(), json!({"raw_value": value, "type": "__infer__"}));
        let metadata: Map<_, _> = metadata.as_object().into_iter().flatten().map(entry).collect();
        match check {
            Some(Verdict { name, passed, severity }) => self.send(
                "report_asset_check",
                json!({
                    "asset_key": asset_key,
                    "check_name": name,
                    "passed": passed,
                    "severity": severity,
                    "metadata": metadata,
                }),
            ),
            None => self.send(
                "report_asset_materialization",
                json!({"asset_key": asset_key, "data_version": null, "metadata": metadata}),
            ),
        }
    }

    fn send(&self, method: &str, params: Value) -> io::Result<()> {
        let line = format!("{}\n", json!({"__dagster_pipes_version": "0.1", "method": method, "params": params}));
        match &self.channel {
            Channel::File { path } => File::options().append(true).create(true).open(path)?.write_all(line.as_bytes()),
            Channel::Stream { stdio } if stdio == "stderr" => io::stderr().write_all(line.as_bytes()),
            Channel::Stream { .. } => io::stdout().write_all(line.as_bytes()),
        }
    }
}

/// Dagster passes JSON, compressed and then in Base64.
fn decode<T: DeserializeOwned>(variable: &str, text: &str) -> Result<T> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(text.trim()).or_invalid(variable)?;
    serde_json::from_reader(flate2::read::ZlibDecoder::new(&bytes[..])).map_err(|_| {
        Error::invalid(format!(
            "{variable} is in a form that is not supported; use Dagster's default context injector and message reader, \
             which go through the environment, a file or the log"
        ))
    })
}
