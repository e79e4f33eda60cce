//! From a request for a cluster to the cluster: validation, and the defaults that are safe to return.

use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::cluster_config::ClusterType;
use hearth_api::dataproc::instance_group_config::Preemptibility;
use hearth_api::dataproc::lifecycle_config::{StopTtl, Ttl};
use hearth_api::dataproc::{
    self, ClusterConfig, Component, GceClusterConfig, InstanceGroupConfig, LifecycleConfig, ShieldedInstanceConfig,
    node_group,
};

use super::{Cluster, PACKAGE_PROPERTIES, Private, Role, State, virtual_config, web};
use crate::machine::MAX_INSTANCES;
use crate::time::{DAY, MINUTE};
use crate::{fields, image, machine, names, properties, time};

const ALLOW_ZERO_WORKERS: &str = "dataproc:dataproc.allow.zero.workers";
const COMPUTE: &str = "https://www.googleapis.com/compute/v1/";
pub const CONCURRENCY_PROPERTY: &str = "dataproc:dataproc.scheduler.max-concurrent-jobs";
const MAX_ACTIONS: usize = 100;
/// The prefixes of the properties that every cluster acts on, a virtual one too.
const SPARK_PREFIXES: &str = "spark spark-env spark-log4j core hive";

/// What the engines add to a cluster that has nodes of its own.
#[derive(Clone, Debug, Default)]
pub struct Software {
    /// The `optionalComponents` that can be had.
    pub components: Vec<Component>,
    /// The further prefixes whose properties have an effect.
    pub property_prefixes: Vec<&'static str>,
}

/// The new cluster, in CREATING, and the warnings for its operation.
pub fn accept(
    location: Location,
    requested: &dataproc::Cluster,
    available: &Software,
    uuid: &str,
    now: SystemTime,
) -> Result<(Cluster, Vec<String>)> {
    let mut public = without_output_only(requested)?;
    let mut problems = Problems::default();
    names::CLUSTER.require(&public.cluster_name, &mut problems);
    names::check_labels(&public.labels, &mut problems);
    problems.require(public.project_id.is_empty() || public.project_id == location.project, || {
        format!("cluster.projectId '{}' does not match the request's project '{}'", public.project_id, location.project)
    });
    if public.virtual_cluster_config.is_some() {
        // The service describes a virtual cluster with an empty `config.softwareConfig`.
        problems.require(hearth_aip::fields::is_blank(&public.config.take().unwrap_or_default())?, || {
            "A cluster must have config or virtualClusterConfig, not both".to_owned()
        });
    } else {
        check_config(public.config.get_or_insert_default(), &mut problems);
        check_new_times(public.config.get_or_insert_default(), None, now, &mut problems);
    }
    problems.into_result()?;
    let mut warnings = fields::review(&public)?;

    let automatic_zone = public
        .config
        .as_ref()
        .is_some_and(|config| config.gce_cluster_config.as_ref().is_none_or(|gce| gce.zone_uri.is_empty()));
    if let Some(config) = &mut public.config {
        warnings.extend(resolve_config(config, available, &public.cluster_name, &location, now)?);
    }
    if let Some(config) = &mut public.virtual_cluster_config {
        warnings.extend(virtual_config::accept(config, &public.cluster_name, &location)?);
    }

    let resource = format!("cluster-{uuid}");
    let labels = [
        ("cluster-name", public.cluster_name.as_str()),
        ("cluster-uuid", uuid),
        ("location", &location.region),
        ("drz-resource-uuid", &resource),
    ];
    names::add_automatic_labels(&mut public.labels, &labels);
    if automatic_zone {
        names::add_automatic_labels(&mut public.labels, &[("autozone", "enabled")]);
    }
    public.project_id.clone_from(&location.project);
    uuid.clone_into(&mut public.cluster_uuid);

    let mut cluster = Cluster { public, private: Private { location, ..Private::default() } };
    if cluster.requested(Role::SecondaryWorker) > 0
        && cluster.machine(Role::SecondaryWorker) != cluster.worker_machine()
    {
        let warning = "secondaryWorkerConfig.machineTypeUri is recorded but has no effect: all workers have one size.";
        warnings.push(warning.to_owned());
    }
    cluster.enter(State::Creating, "", now);
    Ok((cluster, warnings))
}

/// Fills in the defaults, and returns the warnings.
fn resolve_config(
    config: &mut ClusterConfig,
    available: &Software,
    name: &str,
    location: &Location,
    now: SystemTime,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let software = config.software_config.get_or_insert_default();
    let image = image::resolve(&software.image_version)?;
    software.image_version = image.version;
    warnings.extend(image.warning);
    warnings.extend(properties::review(&software.properties, |key| is_honoured(key, available))?);
    config.gce_cluster_config.iter().try_for_each(|compute| properties::review_metadata(&compute.metadata))?;
    warnings.extend(missing_components(config, available));
    warnings.extend(web::review(config)?);
    if count(config.master_config.as_ref()) > 1 {
        warnings.push("masterConfig.numInstances is recorded but has no effect: one master runs.".to_owned());
    }
    if config.cluster_type() == ClusterType::ZeroScale {
        return Err(Error::invalid("Hearth refuses config.clusterType ZERO_SCALE: use STANDARD or SINGLE_NODE."));
    }
    fill_defaults(config, location)?;
    fill_node_groups(config, &location.member("clusters", name));
    fix_lifetimes(config, now);
    Ok(warnings)
}

/// The warning for the optional components that are not installed.
fn missing_components(config: &ClusterConfig, available: &Software) -> Option<String> {
    let asked = config.software_config.iter().flat_map(|software| software.optional_components());
    let missing = asked.filter(|it| !available.components.contains(it));
    let names: Vec<&str> = missing.map(|component| component.as_str_name()).collect();
    let is_library = |name: &&str| ["DELTA", "HUDI", "ICEBERG"].contains(name);
    let hint = if names.iter().any(is_library) { " Load table formats with spark.jars.packages." } else { "" };
    (!names.is_empty()).then(|| {
        format!(
            "These optionalComponents are recorded but not installed, since Hearth lacks them: {}.{hint}",
            names.join(", ")
        )
    })
}

pub(super) fn count(group: Option<&InstanceGroupConfig>) -> i32 {
    group.map_or(0, |group| group.num_instances)
}

pub(super) fn reaches_engine(property: &str) -> bool {
    has_prefix(property, SPARK_PREFIXES) || property == CONCURRENCY_PROPERTY
}

fn has_prefix(property: &str, prefixes: &str) -> bool {
    property.split_once(':').is_some_and(|(given, _)| prefixes.split(' ').any(|prefix| prefix == given))
}

fn is_honoured(property: &str, available: &Software) -> bool {
    reaches_engine(property)
        || available.property_prefixes.iter().any(|prefix| has_prefix(property, prefix))
        || [ALLOW_ZERO_WORKERS].iter().chain(&PACKAGE_PROPERTIES).any(|known| *known == property)
}

pub(super) fn check_config(config: &ClusterConfig, problems: &mut Problems) {
    check_lifetimes(config, problems);
    check_node_groups(config, problems);
    problems.require(config.initialization_actions.len() <= MAX_ACTIONS, || {
        format!("A cluster may have up to {MAX_ACTIONS} initializationActions")
    });
    for action in &config.initialization_actions {
        problems.require(action.executable_file.starts_with("gs://"), || {
            format!("Initialization action '{}' must be a gs:// URI", action.executable_file)
        });
        time::check("initializationActions.executionTimeout", action.execution_timeout, 0..=DAY, problems);
    }
    let limit = config.software_config.as_ref().and_then(|software| software.properties.get(CONCURRENCY_PROPERTY));
    problems.require(limit.is_none_or(|limit| limit.parse::<u32>().is_ok_and(|limit| limit > 0)), || {
        format!("{CONCURRENCY_PROPERTY} must be a whole number above 0")
    });
    let masters = count(config.master_config.as_ref());
    problems
        .require([0, 1, 3].contains(&masters), || format!("masterConfig.numInstances must be 1 or 3, not {masters}"));
    check_group("masterConfig", config.master_config.as_ref(), problems);
    check_group("workerConfig", config.worker_config.as_ref(), problems);
    check_group("secondaryWorkerConfig", config.secondary_worker_config.as_ref(), problems);
    problems.require(count(config.worker_config.as_ref()) != 1, || {
        "workerConfig.numInstances must be at least 2. For one machine, create a single-node cluster".to_owned()
    });
    for bucket in [&config.config_bucket, &config.temp_bucket, &config.diagnostic_bucket]
        .into_iter()
        .filter(|bucket| !bucket.is_empty())
    {
        names::BUCKET.require(bucket, problems);
    }
    if let Some(gce) = &config.gce_cluster_config {
        problems.require(gce.network_uri.is_empty() || gce.subnetwork_uri.is_empty(), || {
            "gceClusterConfig cannot have both networkUri and subnetworkUri".to_owned()
        });
    }
    for key in config.software_config.iter().flat_map(|software| software.properties.keys()) {
        let prefixed = key.split_once(':').is_some_and(|(prefix, name)| !prefix.is_empty() && !name.is_empty());
        problems.require(prefixed, || format!("Cluster property '{key}' must have the form prefix:property"));
    }
}

fn check_group(field: &str, group: Option<&InstanceGroupConfig>, problems: &mut Problems) {
    let Some(group) = group else { return };
    problems.require((0..=MAX_INSTANCES).contains(&group.num_instances), || {
        format!("{field}.numInstances must be between 0 and {MAX_INSTANCES}")
    });
    problems.require((0..=group.num_instances.max(2)).contains(&group.min_num_instances), || {
        format!("{field}.minNumInstances must be between 0 and numInstances")
    });
    let Some(disk) = &group.disk_config else { return };
    let is_disk_type = ["pd-", "hyperdisk-"].iter().any(|family| disk.boot_disk_type.starts_with(family));
    problems.require(is_disk_type || disk.boot_disk_type.is_empty(), || {
        format!("{field}.diskConfig.bootDiskType '{}' is not a disk type such as pd-standard", disk.boot_disk_type)
    });
    problems.require(disk.boot_disk_size_gb >= 0 && disk.num_local_ssds >= 0, || {
        format!("{field}.diskConfig must not have a negative bootDiskSizeGb or numLocalSsds")
    });
}

fn check_lifetimes(config: &ClusterConfig, problems: &mut Problems) {
    let lifecycle = config.lifecycle_config.unwrap_or_default();
    let delete = if let Some(Ttl::AutoDeleteTtl(ttl)) = lifecycle.ttl { Some(ttl) } else { None };
    let stop = if let Some(StopTtl::AutoStopTtl(ttl)) = lifecycle.stop_ttl { Some(ttl) } else { None };
    for (field, ttl, minutes) in [
        ("idleDeleteTtl", lifecycle.idle_delete_ttl, 5),
        ("idleStopTtl", lifecycle.idle_stop_ttl, 5),
        ("autoDeleteTtl", delete, 10),
        ("autoStopTtl", stop, 10),
    ] {
        time::check(&format!("lifecycleConfig.{field}"), ttl, minutes * MINUTE..=14 * DAY, problems);
    }
}

/// A time in the past would end the cluster at once. One that it had already may have passed since.
pub(super) fn check_new_times(
    config: &ClusterConfig,
    before: Option<LifecycleConfig>,
    now: SystemTime,
    problems: &mut Problems,
) {
    let (given, before) = (config.lifecycle_config.unwrap_or_default(), before.unwrap_or_default());
    let is_ahead = |at| time::instant(Some(at)).is_some_and(|at| at > now);
    if let Some(Ttl::AutoDeleteTime(at)) = given.ttl.filter(|_| given.ttl != before.ttl) {
        problems.require(is_ahead(at), || "lifecycleConfig.autoDeleteTime must be in the future".to_owned());
    }
    if let Some(StopTtl::AutoStopTime(at)) = given.stop_ttl.filter(|_| given.stop_ttl != before.stop_ttl) {
        problems.require(is_ahead(at), || "lifecycleConfig.autoStopTime must be in the future".to_owned());
    }
}

fn check_node_groups(config: &ClusterConfig, problems: &mut Problems) {
    problems.require(config.auxiliary_node_groups.len() <= 1, || {
        "A cluster can have only one auxiliary node group".to_owned()
    });
    for auxiliary in &config.auxiliary_node_groups {
        if !auxiliary.node_group_id.is_empty() {
            names::NODE_GROUP.require(&auxiliary.node_group_id, problems);
        }
        let group = auxiliary.node_group.clone().unwrap_or_default();
        problems.require(group.roles().eq([node_group::Role::Driver]), || {
            "A node group's roles must be [DRIVER]".to_owned()
        });
        names::check_labels(&group.labels, problems);
        check_group("nodeGroupConfig", group.node_group_config.as_ref(), problems);
    }
}

/// The service returns the time at which a lifetime ends, not its length.
pub(super) fn fix_lifetimes(config: &mut ClusterConfig, now: SystemTime) {
    let Some(lifecycle) = &mut config.lifecycle_config else { return };
    let after = |ttl| time::stamp(now + time::span(Some(ttl))?);
    if let Some(Ttl::AutoDeleteTtl(ttl)) = lifecycle.ttl {
        lifecycle.ttl = after(ttl).map(Ttl::AutoDeleteTime);
    }
    if let Some(StopTtl::AutoStopTtl(ttl)) = lifecycle.stop_ttl {
        lifecycle.stop_ttl = after(ttl).map(StopTtl::AutoStopTime);
    }
}

pub(super) fn fill_node_groups(config: &mut ClusterConfig, cluster: &str) {
    let zone = config.gce_cluster_config.as_ref().map_or("", |gce| &gce.zone_uri);
    for auxiliary in &mut config.auxiliary_node_groups {
        or_default(&mut auxiliary.node_group_id, "drivers");
        let group = auxiliary.node_group.get_or_insert_default();
        group.name = format!("{cluster}/nodeGroups/{}", auxiliary.node_group_id);
        fill_group(group.node_group_config.get_or_insert_default(), 0, machine::DEFAULT_TYPE, zone);
    }
}

fn fill_defaults(config: &mut ClusterConfig, location: &Location) -> Result<()> {
    for (bucket, purpose) in [(&mut config.config_bucket, "staging"), (&mut config.temp_bucket, "temp")] {
        or_default(bucket, &crate::names::default_bucket(location, purpose));
    }
    config.endpoint_config.get_or_insert_default();
    let gce = config.gce_cluster_config.get_or_insert_default();
    fill_gce(gce, location);
    let zone = gce.zone_uri.clone();

    let properties = config.software_config.iter().flat_map(|software| software.properties.get(ALLOW_ZERO_WORKERS));
    let allows_zero = properties.into_iter().any(|value| value.eq_ignore_ascii_case("true"));
    let workers = count(config.worker_config.as_ref());
    let single_node = config.cluster_type() == ClusterType::SingleNode || (allows_zero && workers == 0);
    if single_node && workers + count(config.secondary_worker_config.as_ref()) > 0 {
        return Err(Error::invalid("A single-node cluster cannot have workers or secondary workers"));
    }
    if single_node && config.autoscaling_config.as_ref().is_some_and(|autoscaling| !autoscaling.policy_uri.is_empty()) {
        return Err(Error::invalid("A single-node cluster cannot have autoscalingConfig"));
    }

    fill_group(config.master_config.get_or_insert_default(), 1, machine::DEFAULT_TYPE, &zone);
    if !single_node {
        fill_group(config.worker_config.get_or_insert_default(), 2, machine::DEFAULT_TYPE, &zone);
    }
    if count(config.secondary_worker_config.as_ref()) > 0 {
        fill_secondary_group(config);
    }
    Ok(())
}

/// Secondary workers are preemptible copies of the primary ones, unless the request says otherwise.
pub(super) fn fill_secondary_group(config: &mut ClusterConfig) {
    let zone = config.gce_cluster_config.as_ref().map_or("", |gce| &gce.zone_uri);
    let machine_type = config.worker_config.as_ref().map_or(machine::DEFAULT_TYPE, |group| &group.machine_type_uri);
    let group = config.secondary_worker_config.get_or_insert_default();
    if group.preemptibility() == Preemptibility::Unspecified {
        group.set_preemptibility(Preemptibility::Preemptible);
    }
    group.is_preemptible = group.preemptibility() != Preemptibility::NonPreemptible;
    fill_group(group, 0, machine_type, zone);
}

fn fill_gce(gce: &mut GceClusterConfig, location: &Location) {
    let project = format!("{COMPUTE}projects/{}", location.project);
    let region = if location.region == "global" { "us-central1" } else { &location.region };
    or_default(&mut gce.zone_uri, &format!("{region}-b"));
    gce.zone_uri = link(&gce.zone_uri, &format!("{project}/zones"));
    if gce.subnetwork_uri.is_empty() {
        or_default(&mut gce.network_uri, "default");
        gce.network_uri = link(&gce.network_uri, &format!("{project}/global/networks"));
    }
    if gce.service_account_scopes.is_empty() {
        gce.service_account_scopes.push("https://www.googleapis.com/auth/cloud-platform".to_owned());
    }
    gce.shielded_instance_config.get_or_insert(ShieldedInstanceConfig {
        enable_secure_boot: Some(true),
        enable_vtpm: Some(true),
        enable_integrity_monitoring: Some(true),
    });
}

fn fill_group(group: &mut InstanceGroupConfig, instances: i32, machine_type: &str, zone: &str) {
    if group.num_instances == 0 {
        group.num_instances = instances;
    }
    or_default(&mut group.machine_type_uri, machine_type);
    group.machine_type_uri = link(&group.machine_type_uri, &format!("{zone}/machineTypes"));
    or_default(&mut group.min_cpu_platform, "AUTOMATIC");
    if group.preemptibility() == Preemptibility::Unspecified {
        group.set_preemptibility(Preemptibility::NonPreemptible);
    }
    let disk = group.disk_config.get_or_insert_default();
    or_default(&mut disk.boot_disk_type, "pd-standard");
    if disk.boot_disk_size_gb == 0 {
        disk.boot_disk_size_gb = 1000;
    }
}

fn or_default(field: &mut String, default: &str) {
    if field.is_empty() {
        default.clone_into(field);
    }
}

/// The full link for a short name, a partial link or a full one.
fn link(given: &str, collection: &str) -> String {
    match (given.starts_with("projects/"), given.contains('/')) {
        (true, _) => format!("{COMPUTE}{given}"),
        (false, true) => given.to_owned(),
        (false, false) => format!("{collection}/{given}"),
    }
}
