//! Spark applications. The public part is what was sent, and the settings in effect are private.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::{Error, Result, mask};
use hearth_api::Message;
use hearth_api::gdc::SparkApplication;
pub use hearth_api::gdc::spark_application::State;
use prost_types::FieldMask;
use serde::{Deserialize, Serialize};

use super::{APPLICATIONS, Environment, Instance, InstanceName, checks, first_set};
use crate::run::{Driver, Phase, Run, phases};
use crate::{fields, time};

const UPDATABLE: [&str; 4] = ["display_name", "labels", "annotations", "requested_state"];
const MAX_DEPENDENCY_IMAGES: usize = 32;
const MAX_IMAGE_LENGTH: usize = 512;
const LOCAL: &str = "This application runs locally, on the server's host, not on Kubernetes.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Application {
    pub public: SparkApplication,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub driver: Driver,
    /// The application's own, or else its environment's.
    pub namespace: String,
    /// The environment's properties, as they were when the application was created.
    inherited: BTreeMap<String, String>,
    /// The state's message, without the note on where the application runs.
    message: String,
    /// Whether the application is to be deleted once it has ended.
    pub deleting: bool,
    /// The operation that ends then. There is none when the whole instance is being deleted.
    pub deletion: Option<String>,
}

/// The new application, and the warnings for its operation. One that names no environment has an empty one.
/// Its program is checked as its workload is read.
pub fn accept(
    name: &str,
    requested: &SparkApplication,
    (instance, environment): (&Instance, &Environment),
    uid: &str,
    now: SystemTime,
) -> Result<(Application, Vec<String>)> {
    let mut public = checks::sent(requested)?;
    let mut warnings = fields::review(&public)?;
    check(&public)?;
    let version = first_set([public.version.as_str(), environment.version()]);
    warnings.extend(checks::version("version", version)?.warning);
    let spark = crate::image::spark_of_runtime(version);

    let location = InstanceName::parse_child(name, APPLICATIONS)?.0.location;
    let bucket = crate::names::default_bucket(&location, "staging");
    public.output_uri = format!("gs://{bucket}/google-cloud-dataproc-metainfo/{uid}/jobs/gdc-{uid}/driveroutput");
    (public.name, public.uid, public.create_time) = (name.to_owned(), uid.to_owned(), time::stamp(now));

    let namespace = first_set([public.namespace.as_str(), environment.namespace()]).to_owned();
    let driver = Driver { location, spark, placement: instance.placement(&namespace), ..Driver::default() };
    if driver.placement.is_some() {
        check_pod_labels(&public.labels)?;
    }
    let private = Private { driver, namespace, inherited: environment.properties(), ..Private::default() };
    let mut application = Application { public, private };
    application.enter(if application.asks_to_stop() { Phase::Cancelled } else { Phase::Pending }, "", now);
    Ok((application, warnings))
}

fn check(application: &SparkApplication) -> Result<()> {
    let mut problems = checks::description(&application.display_name, &application.labels, &application.annotations);
    problems.check(checks::namespace(&application.namespace));
    problems.check(checks::count("properties", application.properties.len()));
    problems.require(application.requested_state() != State::Failed, || "requestedState cannot be FAILED".to_owned());
    problems.require(application.dependency_images.len() <= MAX_DEPENDENCY_IMAGES, || {
        format!("dependencyImages has more than {MAX_DEPENDENCY_IMAGES} entries")
    });
    for (index, image) in application.dependency_images.iter().enumerate() {
        let is_reference =
            (1..=MAX_IMAGE_LENGTH).contains(&image.len()) && image.bytes().all(|byte| byte.is_ascii_graphic());
        problems.require(is_reference, || {
            format!("dependencyImages[{index}] must be an image reference of at most {MAX_IMAGE_LENGTH} characters")
        });
    }
    problems.into_result()
}

/// Kubernetes takes fewer labels than Google does.
fn check_pod_labels(labels: &BTreeMap<String, String>) -> Result<()> {
    let fits = |text: &str| text.is_ascii() && text.trim_matches(['-', '_']) == text;
    labels.iter().find(|(key, value)| !fits(key) || !fits(value)).map_or(Ok(()), |(key, _)| {
        Err(Error::invalid(format!(
            "Label '{key}' goes on pods, so its key and value must be ASCII, and not start or end with '-' or '_'"
        )))
    })
}

impl Application {
    /// Its own, over its environment's.
    pub fn properties(&self) -> BTreeMap<String, String> {
        self.private.inherited.clone().into_iter().chain(self.public.properties.clone()).collect()
    }

    pub fn patch(&mut self, patch: &SparkApplication, mask: Option<&FieldMask>, now: SystemTime) -> Result<()> {
        let paths = mask::paths(mask, &SparkApplication::descriptor(), &UPDATABLE)?;
        let mut patched = Self { public: mask::apply(&self.public, patch, &paths)?, private: self.private.clone() };
        check(&checks::sent(&patched.public)?)?;
        if patched.public.requested_state != self.public.requested_state {
            let (id, state) = (self.id(), self.public.state().as_str_name());
            match (self.phase(), patched.asks_to_stop()) {
                (Phase::Pending | Phase::Running, true) => patched.cancel("Cancelled by request.", now),
                (Phase::Pending | Phase::Running, false) | (Phase::Cancelling | Phase::Cancelled, true) => {}
                _ => {
                    let why = format!("Cannot change the requestedState of application '{id}', which is {state}");
                    return Err(Error::precondition(why));
                }
            }
        }
        patched.public.update_time = time::stamp(now);
        *self = patched;
        Ok(())
    }

    /// Cancels the application if it is active, and marks it to be deleted when it has ended.
    pub fn delete(&mut self, operation: Option<String>, now: SystemTime) {
        (self.private.deleting, self.private.deletion) = (true, operation);
        if !self.has_ended() {
            self.public.set_requested_state(State::Cancelled);
            self.cancel("Cancelled, to be deleted.", now);
        }
    }

    fn asks_to_stop(&self) -> bool {
        matches!(self.public.requested_state(), State::Cancelled | State::Cancelling)
    }
}

phases!(State);

impl Run for Application {
    fn driver(&self) -> &Driver {
        &self.private.driver
    }

    fn driver_mut(&mut self) -> &mut Driver {
        &mut self.private.driver
    }

    fn id(&self) -> &str {
        self.public.name.rsplit('/').next().unwrap_or_default()
    }

    fn uuid(&self) -> &str {
        &self.public.uid
    }

    fn output_uri(&self) -> &str {
        &self.public.output_uri
    }

    fn phase(&self) -> Phase {
        self.public.state().into()
    }

    fn message(&self) -> &str {
        &self.private.message
    }

    fn enter(&mut self, phase: Phase, message: &str, now: SystemTime) {
        self.public.set_state(phase.into());
        let note = if self.private.driver.placement.is_none() { LOCAL } else { "" };
        self.public.state_message = format!("{message}\n{note}").trim().to_owned();
        self.public.reconciling = matches!(phase, Phase::Pending | Phase::Cancelling);
        self.public.update_time = time::stamp(now);
        message.clone_into(&mut self.private.message);
    }
}
