//! Logs on stderr and, only when an endpoint is configured, spans and metrics over OTLP.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt, TracerProvider};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{
    ExporterBuildError, MetricExporter, Protocol, SpanExporter, WithExportConfig, WithTonicConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::error::Error;
use crate::secrets;

const FLUSH_TIMEOUT: Duration = Duration::from_millis(1500);

/// How stderr is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The exporters, from the start of the process until they are flushed.
pub struct Telemetry {
    /// The span of the whole process.
    pub root: Span,
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

/// The two builders share no trait.
macro_rules! exporter {
    ($kind:ty, $route:expr) => {
        match $route.protocol {
            // Left to itself, tonic trusts no authority at all.
            Protocol::Grpc if $route.is_tls => {
                <$kind>::builder().with_tonic().with_tls_config(ClientTlsConfig::new().with_enabled_roots()).build()
            }
            Protocol::Grpc => <$kind>::builder().with_tonic().build(),
            protocol => <$kind>::builder().with_http().with_protocol(protocol).build(),
        }
    };
}

impl Telemetry {
    /// Telemetry that cannot start is logged, and never fails a step.
    pub fn start(format: LogFormat) -> Self {
        let traces = route("TRACES").map(|route| {
            Ok(SdkTracerProvider::builder()
                .with_resource(resource())
                .with_batch_exporter(exporter!(SpanExporter, route)?)
                .build())
        });
        let metrics = route("METRICS").map(|route| {
            Ok(SdkMeterProvider::builder()
                .with_resource(resource())
                .with_periodic_exporter(exporter!(MetricExporter, route)?)
                .build())
        });

        // Libraries stay silent by default: some log URIs and headers.
        let ours = |level| Targets::new().with_target("forecourt", level);
        let asked = variable("FORECOURT_LOG")
            .and_then(|filter| filter.parse::<Level>().map(ours).or_else(|_| filter.parse()).ok());
        let logs = tracing_subscriber::fmt::layer().with_writer(|| Redacted).with_target(false);
        let logs = match format {
            LogFormat::Json => logs
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .with_filter(asked.unwrap_or(ours(Level::INFO)))
                .boxed(),
            LogFormat::Text => logs
                .with_ansi(console::colors_enabled_stderr())
                .without_time()
                .with_filter(asked.unwrap_or(ours(Level::WARN)))
                .boxed(),
        };
        let tracer = traces.iter().flatten().next().map(|provider: &SdkTracerProvider| provider.tracer("forecourt"));
        let spans = tracer.map(|tracer| {
            tracing_opentelemetry::layer().with_tracer(tracer).with_location(false).with_filter(ours(Level::INFO))
        });
        tracing_subscriber::registry().with(logs).with(spans).init();

        let (traces, metrics) = (started(traces), started(metrics));
        metrics.iter().cloned().for_each(opentelemetry::global::set_meter_provider);
        let root = tracing::info_span!("forecourt");
        let parent: HashMap<_, _> = ["traceparent", "tracestate"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), variable(&key.to_uppercase())?)))
            .collect();
        let _ = root.set_parent(TraceContextPropagator::new().extract(&parent));
        Self { root, traces, metrics }
    }

    /// Flushes what it can in a moment. A dead collector is left behind, with the threads that wait for it.
    pub fn finish(self, failure: Option<&Error>) {
        // Ended by hand, as an interrupted step's own spans may still hold it open.
        let context = self.root.context();
        context.span().set_status(failure.map_or(Status::Ok, |error| Status::error(error.message.clone())));
        context.span().end();

        let (done, flushed) = mpsc::channel();
        if let Some((provider, done)) = self.traces.map(|provider| (provider, done.clone())) {
            std::thread::spawn(move || done.send(provider.shutdown()));
        }
        if let Some((provider, done)) = self.metrics.map(|provider| (provider, done.clone())) {
            std::thread::spawn(move || done.send(provider.shutdown()));
        }
        drop(done);
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        loop {
            match flushed.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Ok(())) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Ok(Err(_)) => tracing::warn!("the OTLP collector did not take all of this run's telemetry"),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    return tracing::warn!("the OTLP collector did not answer in time");
                }
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// stderr, without secrets. Each event comes in one write.
struct Redacted;

impl Write for Redacted {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(secrets::redact(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

struct Route {
    protocol: Protocol,
    is_tls: bool,
}

/// How to export a signal, if at all. Left to itself, the SDK would try localhost.
fn route(signal: &str) -> Option<Route> {
    let setting = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is = |name: &str, value: &str| variable(name).is_some_and(|found| found.trim().eq_ignore_ascii_case(value));
    let endpoint = setting("ENDPOINT")
        .filter(|_| !is("OTEL_SDK_DISABLED", "true") && !is(&format!("OTEL_{signal}_EXPORTER"), "none"))?;
    let protocol = match setting("PROTOCOL").as_deref() {
        Some("grpc") => Protocol::Grpc,
        Some("http/json") => Protocol::HttpJson,
        _ => Protocol::HttpBinary,
    };
    Some(Route { protocol, is_tls: !endpoint.trim().to_lowercase().starts_with("http://") })
}

fn resource() -> Resource {
    let builder = || {
        Resource::builder().with_attribute(opentelemetry::KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
    };
    let named =
        builder().build().get(&"service.name".into()).is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    if named { builder() } else { builder().with_service_name("forecourt") }.build()
}

/// The builder's message would quote the endpoint, and any credentials in it.
fn started<T>(provider: Option<Result<T, ExporterBuildError>>) -> Option<T> {
    provider?.inspect_err(|_| tracing::warn!("telemetry is off: the OTEL_EXPORTER_OTLP_* variables are not valid")).ok()
}
