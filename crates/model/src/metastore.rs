//! A metastore that clusters and batches share by name. Its data outlives them, and its process does not.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::MetastoreConfig;
use hearth_record::{Record, Tags, digest, tag};
use serde::{Deserialize, Serialize};

use crate::image::Spark;
use crate::names;
use crate::supervisor::{Daemon, Policy, Verdict};
use crate::unit::Unit;

const COLLECTION: &str = "services";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metastore {
    pub public: MetastoreConfig,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub uuid: String,
    /// Its token for its project's storage.
    pub credential: String,
    /// Its first user's. An older Derby cannot open a newer one's database.
    pub spark: Spark,
    /// Whether anything that names it is running.
    pub is_used: bool,
    pub port: Option<u16>,
    /// It is ready once it holds its port.
    #[serde(flatten)]
    daemon: Daemon,
    /// When and why a unit last failed.
    pub failure: Option<(SystemTime, String)>,
    /// Where the present unit was told to find storage.
    endpoint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// A unit to start once the record is committed, on this port or on any for 0.
    pub start: Option<(String, u16)>,
    pub remove: Vec<String>,
}

/// The one spelling of a service's name, with its parts.
pub fn parse(given: &str) -> Result<(String, Location, &str)> {
    let parsed = Location::parse_member(given, COLLECTION).ok().filter(|(_, id)| names::is_service_id(id));
    let (location, id) = parsed.ok_or_else(|| {
        let given = &given[..given.floor_char_boundary(200)];
        Error::invalid(format!(
            "Metastore service '{given}' must have the form projects/PROJECT/locations/REGION/services/ID"
        ))
    })?;
    Ok((location.located(COLLECTION, id), location, id))
}

impl Private {
    /// Whether the present unit has held its port.
    pub fn is_ready(&self) -> bool {
        self.daemon.ready
    }
}

impl Metastore {
    pub fn new(name: &str, uuid: String, credential: String, spark: Spark) -> Self {
        let public = MetastoreConfig { dataproc_metastore_service: name.to_owned() };
        Self { public, private: Private { uuid, credential, spark, ..Private::default() } }
    }

    pub fn unit_prefix(&self) -> String {
        format!("{}-metastore-", self.private.uuid)
    }

    /// `units` are all that have its prefix, and `endpoint` is the server's address.
    pub fn plan(&mut self, is_used: bool, units: &BTreeMap<String, Unit>, endpoint: &str, now: SystemTime) -> Plan {
        let (prefix, private) = (self.unit_prefix(), &mut self.private);
        let present = units.get(&format!("{prefix}{}", private.daemon.serial)).cloned().unwrap_or_default();
        if let Unit::Failed(cause) = &present {
            private.failure = Some((now, cause.clone()));
        }
        let daemon = &mut private.daemon;
        if !is_used {
            daemon.failures = 0;
        } else if daemon.review(&present, Policy::RESTART, now) != Verdict::Keep
            || !private.is_used
            || private.endpoint != endpoint
        {
            // Running jobs know the port, so a replacement takes the same one unless that has just failed.
            private.port = private.port.filter(|_| daemon.ready);
            // One that is given up gets a serial too, so that its last unit is removed.
            daemon.replace(daemon.serial + 1);
            endpoint.clone_into(&mut private.endpoint);
        }
        private.is_used = is_used;
        let id = format!("{prefix}{}", private.daemon.serial);
        let unit = units.get(&id).cloned().unwrap_or_default();
        if let Some(port) = unit.reported("port").and_then(|port| port.parse().ok()) {
            private.port = Some(port);
            private.daemon.mark_ready();
        }
        private.port = private.port.filter(|_| is_used);
        Plan {
            remove: units.keys().filter(|other| !is_used || **other != id).cloned().collect(),
            start: (is_used && unit == Unit::Absent && !private.daemon.has_failed(Policy::RESTART))
                .then(|| (id, private.port.unwrap_or(0))),
        }
    }

    /// Has it start anew, on a new port.
    pub fn forget_process(&mut self) {
        let private = &mut self.private;
        (private.daemon, private.port) = (Daemon { serial: private.daemon.serial + 1, ..Daemon::default() }, None);
    }

    /// The cause of its repeated failure. It is tried again once its present users have gone.
    pub fn given_up(&self) -> Option<String> {
        let (_, cause) = self.private.failure.as_ref().filter(|_| self.private.daemon.has_failed(Policy::RESTART))?;
        Some(format!("The shared metastore could not start. {cause}"))
    }
}

impl Record for Metastore {
    const KIND: &str = "metastore";
    const TITLE: &str = "Metastore";
    hearth_record::parts!(MetastoreConfig, Private);

    fn name(&self) -> String {
        self.public.dataproc_metastore_service.clone()
    }

    fn tags(&self) -> Tags {
        let others = [(tag::UUID, self.private.uuid.as_str()), (tag::CREDENTIAL, &digest(&self.private.credential))];
        hearth_record::tags(&Tags::new(), self.private.is_used, &others)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::supervisor::MAX_FAILURES;

    #[test]
    fn a_name_has_one_spelling_and_is_safe_as_a_folder() {
        assert_eq!(parse("projects/p/regions/r/services/s-1").unwrap().0, "projects/p/locations/r/services/s-1");
        for name in ["s", "projects/p/locations/r/services/..", "projects/p/locations/r/services/a/b"] {
            assert!(parse(name).unwrap_err().message.contains("must have the form"), "{name}");
        }
    }

    #[test]
    fn one_that_never_holds_a_port_is_given_up_until_its_users_have_gone() {
        let (mut metastore, mut units, mut starts) = (Metastore::default(), BTreeMap::new(), 0);
        while let Some((id, _)) = metastore.plan(true, &units, "", SystemTime::UNIX_EPOCH).start {
            (units, starts) = ([(id, Unit::Failed("No space left".into()))].into(), starts + 1);
        }
        assert!(starts == MAX_FAILURES && metastore.given_up().unwrap().ends_with("No space left"));
        metastore.plan(false, &units, "", SystemTime::UNIX_EPOCH);
        assert!(metastore.plan(true, &BTreeMap::new(), "", SystemTime::UNIX_EPOCH).start.is_some());
    }

    #[test]
    fn its_daemons_fields_are_stored_among_its_own() {
        let private: Private = serde_json::from_str(r#"{"serial": 4, "ready": true, "failures": 1}"#).unwrap();
        assert_eq!(private.daemon, Daemon { serial: 4, ready: true, failures: 1, restart_at: None });
        let stored = serde_json::to_value(private).unwrap();
        assert!(stored["serial"] == 4 && stored.get("restart_at").is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_unit_at_most_has_the_database(steps in prop::collection::vec((any::<bool>(), 0..5u8), 1..30)) {
            let (mut metastore, mut units, mut started) = (Metastore::default(), BTreeMap::new(), BTreeSet::new());
            for (is_used, event) in steps {
                let plan = metastore.plan(is_used, &units, if event == 0 { "moved" } else { "usual" }, SystemTime::UNIX_EPOCH);
                prop_assert!(is_used || metastore.private.port.is_none());
                // The server is killed between the commit and its effects.
                if event == 1 {
                    continue;
                }
                units.retain(|id, _| !plan.remove.contains(id));
                if let Some((id, _)) = plan.start {
                    prop_assert!(started.insert(id.clone()));
                    units.insert(id, Unit::Starting);
                }
                prop_assert_eq!(units.len(), usize::from(is_used && metastore.private.daemon.failures < MAX_FAILURES));
                let holding = Unit::Running([("port".to_owned(), "7".to_owned())].into());
                units.values_mut().for_each(|unit| *unit = if event == 2 { Unit::Succeeded } else { holding.clone() });
            }
        }
    }
}
