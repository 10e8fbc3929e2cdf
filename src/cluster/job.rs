//! An ad-hoc Job, copied from the release's suspended CronJob so that it has the nightly pod's size.

use std::time::Duration;

use itertools::Itertools;
use k8s_openapi::api::batch::v1::{CronJob, Job, JobSpec};
use k8s_openapi::api::core::v1::Container;
use kube::api::{ListParams, PostParams};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, ResourceExt};

use super::at_most;
use crate::error::{Error, Result, with_causes};
use crate::model::deadline;
use crate::model::settings::Step;
use crate::model::words;

/// The chart's name for the container that runs the step.
pub(super) const CONTAINER: &str = "main";
const INSTANCE: &str = "app.kubernetes.io/instance";
const COMPONENT: &str = "app.kubernetes.io/component";
/// A Job's name becomes a label, and the server adds five characters to ours.
const MAX_NAME_PREFIX: usize = 57;

/// A Kubernetes client, bound to the namespace that holds the release.
pub struct Cluster {
    pub(super) client: Client,
    pub namespace: String,
}

/// Which CronJob to copy, and the arguments to add. `release` may be `None` if the namespace has only one.
pub struct JobRequest<'a> {
    pub release: Option<&'a str>,
    pub step: Step,
    pub sync_name: Option<&'a str>,
    pub arguments: Vec<String>,
}

impl Cluster {
    /// Finds the cluster as kubectl does, or from inside a pod. `None` takes the current context or its namespace.
    pub async fn connect(context: Option<String>, namespace: Option<String>) -> Result<Self> {
        let config = match context {
            Some(_) => {
                Config::from_kubeconfig(&KubeConfigOptions { context, ..KubeConfigOptions::default() }).await.ok()
            }
            None => Config::infer().await.ok(),
        };
        // The parser's message could quote a token.
        let mut config = config.ok_or_else(|| {
            Error::invalid("found no Kubernetes cluster; check KUBECONFIG and --context, as for kubectl")
        })?;
        config.connect_timeout = Some(Duration::from_secs(5));
        let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
        Ok(Self { client: Client::try_from(config).map_err(|error| classify(&error))?, namespace })
    }

    /// The API for one kind of resource, within our namespace.
    pub(super) fn api<K: kube::Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>>(
        &self,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Builds the Job without submitting it; [`Self::create`] does that.
    pub async fn job(&self, request: &JobRequest<'_>) -> Result<Job> {
        let cron_job = self.cron_job(request).await?;
        let name = cron_job.name_any();
        let template = cron_job.spec.unwrap_or_default().job_template;
        let mut job = Job { metadata: template.metadata.unwrap_or_default(), spec: template.spec, status: None };
        job.metadata.generate_name = Some(format!("{}-", at_most(MAX_NAME_PREFIX, &name).trim_end_matches('-')));
        job.metadata.namespace = Some(self.namespace.clone());
        let pod = job.spec.as_mut().and_then(|spec| spec.template.spec.as_mut());
        let main = pod.and_then(|pod| pod.containers.iter_mut().find(|container| container.name == CONTAINER));
        let main = main.ok_or_else(|| {
            Error::invalid(format!("the CronJob {name} has no container called {CONTAINER}; reinstall the chart"))
        })?;
        // Kubernetes turns `$(NAME)` into a variable's value, which could be a secret, and `$$` into `$`.
        main.args.get_or_insert_default().extend(request.arguments.iter().map(|argument| argument.replace('$', "$$")));
        Ok(job)
    }

    /// Returns the Job's name.
    pub async fn create(&self, job: &Job) -> Result<String> {
        Ok(ask(self.api::<Job>().create(&PostParams::default(), job)).await?.name_any())
    }

    async fn cron_job(&self, JobRequest { release, step, sync_name, .. }: &JobRequest<'_>) -> Result<CronJob> {
        let ours = ListParams::default().labels("app.kubernetes.io/name=forecourt");
        let all = ask(self.api::<CronJob>().list(&ours)).await?.items;
        let label = |cron_job: &CronJob, key: &str| cron_job.labels().get(key).cloned().unwrap_or_default();
        let releases = all.iter().map(|cron_job| label(cron_job, INSTANCE)).sorted().dedup().collect_vec();
        let release = match (release, &releases[..]) {
            (Some(release), _) if releases.iter().any(|known| known == release) => release,
            (None, [only]) => only.as_str(),
            _ => {
                let (namespace, releases) = (&self.namespace, words::some_of(&releases));
                let asked = release.map(|release| format!("there is no release {release}. ")).unwrap_or_default();
                return Err(Error::invalid(format!(
                    "{asked}Releases of forecourt in the namespace {namespace}: {releases}; \
                     choose one with --release and --namespace"
                )));
            }
        };
        let runs_step = |cron_job: &CronJob| match sync_name {
            Some(name) => containers(cron_job.spec.as_ref().and_then(|spec| spec.job_template.spec.as_ref()))
                .flat_map(|container| &container.args)
                .flatten()
                .contains(&format!("--name={name}")),
            None => label(cron_job, COMPONENT).starts_with(&step.to_string()),
        };
        let (found, others): (Vec<_>, Vec<_>) =
            all.into_iter().filter(|cron_job| label(cron_job, INSTANCE) == *release).partition(runs_step);
        if found.len() > 1 {
            return Err(Error::invalid(format!(
                "the release {release} has {} syncs, each with a pod of its own size; choose one with --name",
                found.len()
            )));
        }
        found.into_iter().next().ok_or_else(|| {
            let wanted = sync_name.map_or(step.to_string(), |name| format!("a sync called {name}"));
            let steps = words::some_of(others.iter().map(|cron_job| label(cron_job, COMPONENT)));
            Error::invalid(format!("the release {release} has no CronJob for {wanted}; it has {steps}"))
        })
    }
}

fn containers(spec: Option<&JobSpec>) -> impl Iterator<Item = &Container> {
    spec.into_iter().flat_map(|spec| &spec.template.spec).flat_map(|pod| &pod.containers)
}

/// One request to the API server, which cannot hang.
pub(super) async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    deadline::within("Kubernetes", request).await?.map_err(|error| classify(&error))
}

/// What an answer of the API server means for the exit code.
pub(super) fn classify(error: &kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code < 500 && status.code != 429 => {
            Error::invalid(format!("Kubernetes answered {}: {}", status.code, status.message))
        }
        kube::Error::Api(status) => {
            Error::transient(format!("Kubernetes answered {}: {}", status.code, status.message))
        }
        kube::Error::InferConfig(_) | kube::Error::Auth(_) => Error::invalid("found no usable Kubernetes credentials"),
        other => Error::transient(format!("cannot reach Kubernetes: {}", with_causes(other))),
    }
}
