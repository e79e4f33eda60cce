//! Serverless batches: one driver, with no cluster.

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
pub use hearth_api::dataproc::batch::State;
use hearth_api::dataproc::batch::StateHistory;
use hearth_api::dataproc::{self, RuntimeInfo};
use hearth_record::{Record, Tags, tag};

use crate::run::{Driver, Phase, Run, phases};
use crate::tags;
use crate::time::{DAY, MINUTE};
use crate::{fields, image, names, properties, time};

const DEFAULT_TTL_SECONDS: i64 = 4 * 3600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub public: dataproc::Batch,
    pub private: Driver,
}

/// The new batch, in PENDING, and the warnings for its operation. Its program is checked as its workload is read.
pub fn accept(
    location: Location,
    id: &str,
    requested: &dataproc::Batch,
    uuid: &str,
    now: SystemTime,
) -> Result<(Batch, Vec<String>)> {
    let mut public = without_output_only(requested)?;
    let mut warnings = fields::review(&public)?;
    let id = if id.is_empty() { uuid } else { id };
    let environment = public.environment_config.get_or_insert_default();
    environment.peripherals_config.get_or_insert_default().spark_history_server_config.get_or_insert_default();
    let execution = environment.execution_config.get_or_insert_default();
    execution.authentication_config.get_or_insert_default();
    execution.ttl = execution.ttl.or(time::seconds(DEFAULT_TTL_SECONDS));
    let bucket = Some(execution.staging_bucket.clone())
        .filter(|bucket| !bucket.is_empty())
        .unwrap_or_else(|| crate::names::default_bucket(&location, "staging"));

    let mut problems = Problems::default();
    names::BATCH.require(id, &mut problems);
    names::BUCKET.require(&bucket, &mut problems);
    time::check("environmentConfig.executionConfig.ttl", execution.ttl, 10 * MINUTE..=14 * DAY, &mut problems);
    problems.require(execution.idle_ttl.is_none(), || "idleTtl cannot be set on a batch".to_owned());
    names::check_labels(&public.labels, &mut problems);
    problems.into_result()?;

    public.name = name(&location, id);
    let runtime = public.runtime_config.get_or_insert_default();
    let resolved = image::resolve_runtime(&runtime.version)?;
    let spark = image::spark_of_runtime(&resolved.version);
    runtime.version = resolved.version;
    warnings.extend(resolved.warning);
    runtime.properties =
        std::mem::take(&mut runtime.properties).into_iter().map(|(key, value)| (prefixed(key), value)).collect();
    runtime.properties.entry("spark:spark.app.name".to_owned()).or_insert_with(|| public.name.clone());
    warnings.extend(properties::review_batch(&runtime.properties)?);

    let resource = format!("batch-{uuid}");
    let labels =
        [("batch-id", id), ("batch-uuid", uuid), ("location", &location.region), ("drz-resource-uuid", &resource)];
    names::add_automatic_labels(&mut public.labels, &labels);
    let output_uri =
        format!("gs://{bucket}/google-cloud-dataproc-metainfo/{uuid}/jobs/srvls-batch-{uuid}/driveroutput");
    public.runtime_info = Some(RuntimeInfo { output_uri, ..RuntimeInfo::default() });
    uuid.clone_into(&mut public.uuid);
    (public.create_time, public.state_time) = (time::stamp(now), time::stamp(now));
    public.set_state(State::Pending);

    Ok((Batch { public, private: Driver { location, spark, ..Driver::default() } }, warnings))
}

/// Unlike the rest of Dataproc, batches are named under `locations/`.
pub fn name(location: &Location, id: &str) -> String {
    location.located("batches", id)
}

/// The service returns a batch's properties with the prefix that a cluster's have.
pub fn prefixed(key: String) -> String {
    match (key.contains(':'), key.starts_with("dataproc.")) {
        (true, _) => key,
        (_, true) => format!("dataproc:{key}"),
        _ => format!("spark:{key}"),
    }
}

phases!(State);

impl Run for Batch {
    fn driver(&self) -> &Driver {
        &self.private
    }

    fn driver_mut(&mut self) -> &mut Driver {
        &mut self.private
    }

    fn id(&self) -> &str {
        self.public.name.rsplit('/').next().unwrap_or_default()
    }

    fn uuid(&self) -> &str {
        &self.public.uuid
    }

    fn output_uri(&self) -> &str {
        self.public.runtime_info.as_ref().map_or("", |info| &info.output_uri)
    }

    fn deadline(&self) -> Option<SystemTime> {
        let execution = self.public.environment_config.as_ref()?.execution_config.as_ref()?;
        let running = matches!(self.public.state(), State::Pending | State::Running);
        Some(time::instant(self.public.create_time)? + time::span(execution.ttl)?).filter(|_| running)
    }

    fn phase(&self) -> Phase {
        self.public.state().into()
    }

    fn message(&self) -> &str {
        &self.public.state_message
    }

    fn enter(&mut self, phase: Phase, message: &str, now: SystemTime) {
        let state = State::from(phase);
        let public = &mut self.public;
        let state_message = std::mem::replace(&mut public.state_message, message.to_owned());
        if state != public.state() {
            let earlier = StateHistory { state: public.state, state_message, state_start_time: public.state_time };
            public.state_history.push(earlier);
            (public.state, public.state_time) = (state.into(), time::stamp(now));
        }
    }
}

/// The tag that batches are filtered by for their cohort.
pub const COHORT: &str = "runtime_info.cohort_info.cohort";

impl Record for Batch {
    const KIND: &str = "batch";
    const TITLE: &str = "Batch";
    hearth_record::parts!(dataproc::Batch, Driver);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let others = [
            (tag::STATE, self.public.state().as_str_name()),
            ("batch_id", self.id()),
            ("batch_uuid", &self.public.uuid),
            ("create_time", &self.public.create_time.unwrap_or_default().to_string()),
            (COHORT, self.public.runtime_config.as_ref().map_or("", |runtime| &runtime.cohort)),
        ];
        let mut tags = hearth_record::tags(&self.public.labels, !self.has_ended(), &others);
        tags.extend(tags::of_run(self));
        tags
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use proptest::prelude::*;

    use super::*;
    use crate::unit::{Action, Unit};

    fn batch() -> Batch {
        let requested = r#"{"sparkBatch": {"mainClass": "A"}, "runtimeConfig": {"properties": {"spark.a": "1"}}}"#;
        accept(
            Location::new("p", "r").unwrap(),
            "name",
            &hearth_aip::json::from_str(requested).unwrap(),
            "u",
            UNIX_EPOCH,
        )
        .unwrap()
        .0
    }

    #[test]
    fn properties_are_returned_with_a_prefix() {
        assert_eq!(batch().public.runtime_config.unwrap().properties["spark:spark.a"], "1");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_batch_always_ends_and_succeeds_only_by_its_own_work(events in prop::collection::vec(0..8u8, 0..30)) {
            let (mut batch, mut now) = (batch(), UNIX_EPOCH);
            let (mut driver, mut starts, mut succeeded, mut stopped) = (Unit::Absent, 0, false, false);
            for event in events.into_iter().chain([3, 7, 0, 7]) {
                match event {
                    0 if driver == Unit::Starting => (driver, succeeded) = (Unit::Succeeded, !stopped),
                    1 if driver == Unit::Starting => driver = Unit::Failed("boom".into()),
                    4 if matches!(driver, Unit::Held(_)) => driver = Unit::Starting,
                    2 => batch.cancel("", now),
                    3 => now += Duration::from_secs(5 * 3600),
                    _ => match batch.plan(&driver, (event > 5).then_some(1), now) {
                        Action::Start => (driver, starts) = (Unit::Held("pulling".into()), starts + 1),
                        Action::Stop if driver != Unit::Starting => driver = Unit::Failed("stopped".into()),
                        Action::Stop => stopped = true,
                        Action::Remove(_) => driver = Unit::Absent,
                        Action::Wait => {}
                    },
                }
            }
            prop_assert!(batch.has_ended() && starts <= 1);
            prop_assert!(batch.public.state() != State::Succeeded || succeeded);
        }
    }
}
