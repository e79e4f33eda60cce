//! Virtual clusters, whose jobs run as pods in a Kubernetes namespace.

use std::collections::BTreeMap;

use hearth_aip::Result;
use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_api::dataproc::gke_node_pool_target::Role;
use hearth_api::dataproc::kubernetes_cluster_config::Config;
use hearth_api::dataproc::virtual_cluster_config::InfrastructureConfig;
use hearth_api::dataproc::{GkeClusterConfig, KubernetesClusterConfig, KubernetesSoftwareConfig, VirtualClusterConfig};

use super::Cluster;
use crate::azure::POOL_LABEL;
use crate::{names, properties};

const MAX_POOLS: usize = 4;

/// Validates the configuration, fills in its defaults, and returns its warnings.
pub(super) fn accept(
    config: &mut VirtualClusterConfig,
    cluster_name: &str,
    location: &Location,
) -> Result<Vec<String>> {
    let (mut problems, mut warnings) = (Problems::default(), Vec::new());
    if config.staging_bucket.is_empty() {
        config.staging_bucket = crate::names::default_bucket(location, "staging");
    }
    names::BUCKET.require(&config.staging_bucket, &mut problems);
    let InfrastructureConfig::KubernetesClusterConfig(kubernetes) = config
        .infrastructure_config
        .get_or_insert(InfrastructureConfig::KubernetesClusterConfig(KubernetesClusterConfig::default()));
    if kubernetes.kubernetes_namespace.is_empty() {
        cluster_name.clone_into(&mut kubernetes.kubernetes_namespace);
    }
    hearth_aip::names::NAMESPACE.require(&kubernetes.kubernetes_namespace, &mut problems);
    match &kubernetes.config {
        Some(Config::GkeClusterConfig(gke)) => check_pools(gke, &mut problems),
        None => problems.check(Err("virtualClusterConfig must have kubernetesClusterConfig.gkeClusterConfig".into())),
    }
    let software = kubernetes.kubernetes_software_config.clone().unwrap_or_default();
    check_version(&software, &mut problems, &mut warnings);
    warnings.extend(properties::review(&software.properties, super::spec::reaches_engine)?);
    problems.into_result().map(|()| warnings)
}

fn check_pools(gke: &GkeClusterConfig, problems: &mut Problems) {
    problems.require(!gke.gke_cluster_target.is_empty(), || "gkeClusterConfig must have gkeClusterTarget".to_owned());
    if gke.node_pool_target.len() > MAX_POOLS {
        return problems.check(Err(format!("A virtual cluster may have up to {MAX_POOLS} nodePoolTargets")));
    }
    for target in &gke.node_pool_target {
        let parts: Vec<&str> = target.node_pool.split('/').collect();
        let is_name =
            matches!(parts[..], ["projects", _, "locations" | "regions" | "zones", _, "clusters", _, "nodePools", _]);
        problems.require(is_name && !parts.contains(&""), || {
            format!(
                "GKE Node Pool name '{}', must conform to pattern \
                 'projects/([^/]+)/(?:locations|zones)/([^/]+)/clusters/([^/]+)/nodePools/([^/]+)'",
                target.node_pool
            )
        });
        problems.require(target.roles().any(|role| role != Role::Unspecified), || {
            format!("nodePoolTarget '{}' must have roles", target.node_pool)
        });
    }
    let holders = |role| gke.node_pool_target.iter().flat_map(|target| target.roles()).filter(|it| *it == role).count();
    problems.require(gke.node_pool_target.is_empty() || holders(Role::Default) == 1, || {
        "Exactly one GkeNodePoolTarget within the virtual cluster must have 'DEFAULT' role.".to_owned()
    });
    for role in [Role::Default, Role::Controller, Role::SparkDriver, Role::SparkExecutor] {
        problems.require(holders(role) <= 1, || format!("Duplicate role '{}' detected.", role.as_str_name()));
    }
}

fn check_version(software: &KubernetesSoftwareConfig, problems: &mut Problems, warnings: &mut Vec<String>) {
    let Some(version) = software.component_version.get("SPARK") else {
        return problems.check(Err("kubernetesSoftwareConfig.componentVersion must have SPARK, such as 3.5".into()));
    };
    match version.split_once("-dataproc-").map_or(version.as_str(), |(spark, _)| spark) {
        "3" | "3.5" | "latest" | "dataproc-2.2" => {}
        "2" | "2.4" | "3.1" | "dataproc-1.5" | "dataproc-2.0" => {
            warnings.push(format!("Spark version {version} runs on Spark 3.5, Java 17 and Python 3.11."));
        }
        _ => problems.check(Err(format!("'{version}' is not a valid spark version for Virtual clusters."))),
    }
    for component in software.component_version.keys().filter(|component| *component != "SPARK") {
        problems.check(Err(format!("componentVersion has {component}, and virtual clusters run SPARK alone")));
    }
}

/// A virtual cluster's properties, over the node selectors that its pools' roles stand for.
pub(super) fn properties(cluster: &Cluster) -> Option<BTreeMap<String, String>> {
    let kubernetes = kubernetes(cluster)?;
    let Config::GkeClusterConfig(gke) = kubernetes.config.as_ref()?;
    let pool = |role| gke.node_pool_target.iter().find(|target| target.roles().any(|it| it == role));
    let selectors = [("driver", Role::SparkDriver), ("executor", Role::SparkExecutor)].into_iter();
    let selectors = selectors.filter_map(|(part, role)| {
        let id = pool(role).or(pool(Role::Default))?.node_pool.rsplit('/').next()?;
        Some((format!("spark:spark.kubernetes.{part}.node.selector.{POOL_LABEL}"), id.to_owned()))
    });
    let own = kubernetes.kubernetes_software_config.clone().unwrap_or_default().properties;
    Some(selectors.chain(own.into_iter().filter(|(key, _)| super::spec::reaches_engine(key))).collect())
}

/// What there is to say of a virtual cluster that has no target.
pub fn whereabouts(cluster: &Cluster) -> Option<String> {
    let (reference, _) = cluster.kubernetes_target().filter(|_| cluster.private.placement.is_none())?;
    Some(format!("Jobs run locally, on the server's host, since it has no Kubernetes target for {reference}."))
}

pub(super) fn kubernetes(cluster: &Cluster) -> Option<&KubernetesClusterConfig> {
    let InfrastructureConfig::KubernetesClusterConfig(kubernetes) =
        cluster.public.virtual_cluster_config.as_ref()?.infrastructure_config.as_ref()?;
    Some(kubernetes)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::{Seen, State};
    use crate::run::Placement;

    fn request(pools: &[(&str, &[&str])], version: &str) -> Result<Cluster> {
        let pool = |(id, roles): &(&str, &[&str])| json!({"nodePool": format!("projects/p/zones/z/clusters/k/nodePools/{id}"), "roles": roles});
        let gke = json!({"gkeClusterTarget": "k", "nodePoolTarget": pools.iter().map(pool).collect::<Value>()});
        let kubernetes =
            json!({"gkeClusterConfig": gke, "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": version}}});
        let cluster = json!({"clusterName": "v", "config": {"softwareConfig": {}}, "virtualClusterConfig": {"kubernetesClusterConfig": kubernetes}});
        let cluster = hearth_aip::json::from_str(&cluster.to_string()).unwrap();
        Ok(crate::cluster::accept(Location::new("p", "r").unwrap(), &cluster, &Default::default(), "u", UNIX_EPOCH)?.0)
    }

    #[test]
    fn roles_become_node_selectors() {
        let cluster = request(&[("all", &["DEFAULT"]), ("big", &["SPARK_EXECUTOR"])], "3.5-dataproc-17").unwrap();
        assert_eq!(cluster.properties().into_values().collect::<Vec<_>>(), ["all", "big"]);
        assert_eq!((cluster.kubernetes_target(), &cluster.public.config), (Some(("k", "v")), &None));
    }

    #[test]
    fn refusals_are_the_services() {
        let refusal = |pools, version| request(pools, version).unwrap_err().message;
        assert!(refusal(&[("a", &["SPARK_DRIVER"])], "3.5").starts_with("Exactly one GkeNodePoolTarget"));
        assert!(refusal(&[("a", &["DEFAULT"]), ("b", &["DEFAULT"])], "3.5").contains("Duplicate role 'DEFAULT'"));
        assert!(refusal(&[("a/b", &["DEFAULT"])], "3.5").contains("must conform to pattern"));
        assert_eq!(refusal(&[], "dataproc-2.3"), "'dataproc-2.3' is not a valid spark version for Virtual clusters.");
    }

    #[test]
    fn on_a_target_it_has_no_daemons_and_only_its_labels_change() {
        let mut cluster = request(&[], "latest").unwrap();
        cluster.private.placement = Some(Placement { target: "k".into(), namespace: "v".into() });
        assert_eq!(crate::cluster::plan(&mut cluster, &Seen::default(), UNIX_EPOCH).start, []);
        assert_eq!(cluster.state(), State::Running);
        assert!(cluster.stop(UNIX_EPOCH).is_err());
        let mut update = |path: &str| cluster.update(&Default::default(), &[path.into()], Duration::ZERO, UNIX_EPOCH);
        assert!(update("config.lifecycle_config.idle_delete_ttl").is_err() && update("labels").is_ok());
        assert_eq!(cluster.public.config, None);
    }
}
