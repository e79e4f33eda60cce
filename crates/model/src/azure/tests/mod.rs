mod pools;

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use hearth_aip::Result;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::unit::Unit;

fn parse(cluster: &Value) -> AzureCluster {
    hearth_aip::json::from_str(&cluster.to_string()).unwrap()
}

/// A valid cluster, with the value at `pointer` replaced.
fn request(pointer: &str, value: Value) -> Result<(ControlPlane, Vec<String>)> {
    let mut cluster = json!({
        "azureRegion": "westus2", "resourceGroupId": "g", "description": "", "annotations": {}, "fleet": {"project": "projects/1"},
        "azureClient": "projects/p/locations/r/azureClients/c", "azureServicesAuthentication": null,
        "authorization": {"adminUsers": [{"username": "a"}]},
        "controlPlane": {"version": "1.32.3-gke.100", "sshConfig": {"authorizedKey": "k"}, "databaseEncryption": null},
        "networking": {"virtualNetworkId": "v", "podAddressCidrBlocks": ["10.200.0.0/16"], "serviceAddressCidrBlocks": ["10.32.0.0/24"]},
    });
    *cluster.pointer_mut(pointer).unwrap() = value;
    accept(Location::new("p", "r")?, "c", &parse(&cluster), "u", "http://server", UNIX_EPOCH)
}

/// A control plane whose daemons do as they are told.
struct World {
    cluster: ControlPlane,
    seen: Seen,
    now: SystemTime,
    releases: BTreeMap<String, String>,
    admins: Vec<Subject>,
    started: BTreeSet<String>,
}

impl World {
    fn running() -> Self {
        let cluster = request("/description", json!("")).unwrap().0;
        let (seen, releases, admins, started) = Default::default();
        let mut world = Self { cluster, seen, now: UNIX_EPOCH, releases, admins, started };
        world.settle();
        world
    }

    fn pass(&mut self, crash: bool) {
        let live = |name: &str| self.seen.units.iter().find(|(id, unit)| id.contains(name) && !unit.has_ended());
        self.seen.health = live("etcd").and(live("apiserver")).map(|(id, _)| Health {
            release: self.releases[id].clone(),
            admins: self.admins.clone(),
            has_service_account: true,
        });
        self.now += Duration::from_secs(1);
        let plan = self.cluster.plan(&self.seen, self.now);
        if crash {
            return;
        }
        self.seen.units.retain(|id, _| !plan.remove.contains(id));
        for (id, component) in plan.start {
            assert!(
                self.started.insert(id.clone()) && !self.seen.units.keys().any(|id| id.contains(component.program()))
            );
            self.releases.insert(id.clone(), self.cluster.release().to_owned());
            self.seen.units.insert(id, Unit::Running(BTreeMap::new()));
        }
        if plan.bind_admins {
            self.admins = self.cluster.admins();
        }
    }

    fn settle(&mut self) {
        (0..12).for_each(|_| self.pass(false));
        assert_eq!((self.cluster.public.state(), self.seen.units.len()), (State::Running, 4));
    }

    fn upgrade(&mut self, release: &str) -> Result<Vec<String>> {
        let patch = parse(&json!({"controlPlane": {"version": version_of(release)}, "description": "not in the mask"}));
        self.cluster.update(&patch, &["control_plane.version".to_owned()], self.now)
    }
}

#[test]
fn the_definitions_rules_are_enforced_by_name() {
    for (pointer, value, complaint) in [
        ("/controlPlane/sshConfig", json!({}), "azure_cluster.control_plane.ssh_config.authorized_key is required"),
        ("/fleet", Value::Null, "azure_cluster.fleet is required"),
        ("/azureServicesAuthentication", json!({"tenantId": "t", "applicationId": "a"}), "exactly one of"),
        ("/azureClient", json!("projects/p/locations/elsewhere/azureClients/c"), "project and region"),
        ("/description", json!("é".repeat(128)), "255 bytes"),
        ("/annotations", json!({"a b": ""}), "Annotation key 'a b'"),
        ("/controlPlane/version", json!("1.34.3"), "1.34.3-gke.100"),
        ("/networking/podAddressCidrBlocks", json!(["10.0.0.0/8"]), "overlap"),
        ("/networking/podAddressCidrBlocks", json!(["10.1.0.0/16", "10.2.0.0/16"]), "one IPv4 range"),
    ] {
        let error = request(pointer, value).unwrap_err();
        assert!(error.message.contains(complaint), "{error}");
    }
    assert!(
        request("/controlPlane/databaseEncryption", json!({"keyId": "k"})).unwrap().1[0].contains("cluster's folder")
    );
}

#[test]
fn an_upgrade_goes_one_minor_version_forward_and_keeps_etcd() {
    let mut world = World::running();
    let etag = world.cluster.public.etag.clone();
    assert!(world.upgrade("1.34.3").unwrap_err().message.contains("one minor version"));
    world.upgrade("1.33.4").unwrap();
    world.settle();
    let releases: Vec<&str> = world.seen.units.keys().map(|id| world.releases[id].as_str()).collect();
    assert_eq!(releases, ["1.32.3", "1.33.4", "1.33.4", "1.33.4"]);
    assert!(world.upgrade("1.32.3").is_err() && world.cluster.check_etag(&etag).is_err());
    assert_eq!(world.cluster.public.description, "");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_dead_daemon_shows_as_degraded_and_is_replaced_once(steps in prop::collection::vec((0..3u8, 0..4usize), 0..20)) {
        let mut world = World::running();
        for (step, pick) in steps {
            if step == 0 {
                world.seen.units.values_mut().skip(pick).take(1).for_each(|unit| *unit = Unit::Failed("killed".into()));
            }
            let damaged = world.seen.units.values().any(Unit::has_ended);
            world.pass(step == 1);
            prop_assert!(!damaged || world.cluster.public.state() == State::Degraded);
        }
        world.settle();
    }

    #[test]
    fn a_range_that_is_read_has_its_size(block in r"[0-9]{1,3}\.(0|128)\.0\.0/[0-9]{1,2}") {
        if let Some(range) = spec::addresses(&block, &(8..=24)) {
            let length: u32 = block.rsplit('/').next().unwrap().parse().unwrap();
            prop_assert_eq!(range.end() - range.start() + 1, 1 << (32 - length));
        }
    }
}
