//! The classes of the Dataproc API's fields.

use hearth_aip::fields::Class::{self, Honoured, Recorded, Refused, Warned};
use hearth_aip::fields::Row;

pub(super) const NO_KMS: Class = Warned("data is not encrypted with the key.");
const NO_IDENTITY: Class = Warned("jobs run as the server's user, with a token for their project's storage.");

pub(super) const TABLE: &[Row] = &[
    // Clusters
    ("Cluster", "projectId clusterName config virtualClusterConfig labels", Honoured),
    ("VirtualClusterConfig", "stagingBucket kubernetesClusterConfig", Honoured),
    ("VirtualClusterConfig", "auxiliaryServicesConfig", Honoured),
    ("AuxiliaryServicesConfig", "metastoreConfig sparkHistoryServerConfig", Honoured),
    ("SparkHistoryServerConfig", "dataprocCluster", Honoured),
    ("KubernetesClusterConfig", "kubernetesNamespace gkeClusterConfig kubernetesSoftwareConfig", Honoured),
    ("KubernetesSoftwareConfig", "componentVersion properties", Honoured),
    ("GkeClusterConfig", "gkeClusterTarget nodePoolTarget", Honoured),
    ("GkeClusterConfig", "namespacedGkeDeploymentTarget", Refused("use gkeClusterTarget and kubernetesNamespace.")),
    ("GkeNodePoolTarget", "nodePool roles", Honoured),
    ("GkeNodePoolTarget", "nodePoolConfig", Warned("no node pool is made or changed.")),
    (
        "ClusterConfig",
        "clusterType configBucket tempBucket diagnosticBucket gceClusterConfig masterConfig workerConfig \
         secondaryWorkerConfig softwareConfig initializationActions autoscalingConfig securityConfig lifecycleConfig \
         endpointConfig auxiliaryNodeGroups",
        Honoured,
    ),
    ("ClusterConfig", "clusterTier schedulingConfig", Recorded),
    ("ClusterConfig", "engine", Warned("jobs run on Apache Spark's own engine.")),
    ("ClusterConfig WorkflowTemplate", "encryptionConfig", NO_KMS),
    ("ClusterConfig", "metastoreConfig dataprocMetricConfig", Honoured),
    ("MetastoreConfig", "dataprocMetastoreService", Honoured),
    ("DataprocMetricConfig", "metrics", Honoured),
    ("Metric", "metricSource metricOverrides", Honoured),
    ("ClusterConfig", "gkeClusterConfig", Refused("use virtualClusterConfig.")),
    (
        "ClusterConfig",
        "masterFlexibleConfig workerFlexibleConfig secondaryWorkerFlexibleConfig",
        Refused("give sizes in masterConfig, workerConfig and secondaryWorkerConfig."),
    ),
    ("GceClusterConfig", "metadata", Honoured),
    (
        "GceClusterConfig",
        "zoneUri networkUri subnetworkUri privateIpv6GoogleAccess serviceAccountScopes tags reservationAffinity \
         nodeGroupAffinity shieldedInstanceConfig resourceManagerTags autoZoneExcludeZoneUris multiZoneConfig",
        Recorded,
    ),
    ("GceClusterConfig", "internalIpOnly", Warned("jobs can reach whatever the host can.")),
    ("GceClusterConfig", "confidentialInstanceConfig", Warned("memory is not encrypted.")),
    ("GceClusterConfig ExecutionConfig", "serviceAccount", NO_IDENTITY),
    ("InstanceGroupConfig", "numInstances minNumInstances machineTypeUri", Honoured),
    (
        "InstanceGroupConfig",
        "diskConfig preemptibility minCpuPlatform instanceFlexibilityPolicy startupConfig",
        Recorded,
    ),
    ("InstanceGroupConfig", "imageUri", Warned("instances run Hearth's image, not a custom one.")),
    ("InstanceGroupConfig", "accelerators", Warned("instances are given no accelerators.")),
    ("SoftwareConfig", "imageVersion properties optionalComponents", Honoured),
    ("NodeInitializationAction", "executableFile executionTimeout", Honoured),
    ("AutoscalingConfig", "policyUri", Honoured),
    (
        "SecurityConfig",
        "kerberosConfig",
        Refused("clusters have no Kerberos, so enableKerberos would secure nothing. Remove kerberosConfig."),
    ),
    ("SecurityConfig", "identityConfig", NO_IDENTITY),
    ("LifecycleConfig", "idleDeleteTtl autoDeleteTime autoDeleteTtl idleStopTtl autoStopTime autoStopTtl", Honoured),
    ("EndpointConfig", "enableHttpPortAccess", Honoured),
    // Node groups
    ("AuxiliaryNodeGroup", "nodeGroup nodeGroupId", Honoured),
    ("NodeGroup", "name roles nodeGroupConfig labels", Honoured),
    // Jobs
    ("Job", "reference placement scheduling driverSchedulingConfig", Honoured),
    // Each type of job adds its own rows, in `hearth_engines`.
    ("Job OrderedJob", "labels", Honoured),
    ("JobReference", "projectId jobId", Honoured),
    ("JobPlacement", "clusterName clusterLabels", Honoured),
    ("JobScheduling", "maxFailuresPerHour maxFailuresTotal", Honoured),
    ("DriverSchedulingConfig", "memoryMb", Honoured),
    ("DriverSchedulingConfig", "vcores", Recorded),
    ("QueryList", "queries", Honoured),
    ("LoggingConfig", "driverLogLevels", Honoured),
    // Workflow templates
    ("WorkflowTemplate", "id version labels placement jobs parameters dagTimeout", Honoured),
    ("WorkflowTemplatePlacement", "managedCluster clusterSelector", Honoured),
    ("ManagedCluster", "clusterName config labels", Honoured),
    ("ClusterSelector", "clusterLabels", Honoured),
    ("ClusterSelector", "zone", Recorded),
    ("OrderedJob", "stepId prerequisiteStepIds", Honoured),
    ("OrderedJob", "scheduling", Refused("Dataproc does not restart the jobs of a workflow.")),
    ("TemplateParameter", "name fields description validation", Honoured),
    ("ParameterValidation", "regex values", Honoured),
    ("RegexValidation", "regexes", Honoured),
    ("ValueValidation", "values", Honoured),
    // Batches
    ("Batch", "pysparkBatch sparkBatch sparkRBatch sparkSqlBatch labels runtimeConfig environmentConfig", Honoured),
    ("Batch", "pysparkNotebookBatch", Refused("it runs no notebooks. Use pysparkBatch.")),
    ("SparkBatch", "mainJarFileUri mainClass args jarFileUris fileUris archiveUris", Honoured),
    ("PySparkBatch", "mainPythonFileUri args pythonFileUris jarFileUris fileUris archiveUris", Honoured),
    ("SparkRBatch", "mainRFileUri args fileUris archiveUris", Honoured),
    ("SparkSqlBatch", "queryFileUri queryVariables jarFileUris", Honoured),
    ("RuntimeConfig", "version properties containerImage", Honoured),
    ("RuntimeConfig", "cohort", Recorded),
    ("RuntimeConfig", "repositoryConfig", Warned("packages come from the server's own package index.")),
    ("RuntimeConfig", "autotuningConfig", Warned("properties are not tuned.")),
    ("EnvironmentConfig", "executionConfig peripheralsConfig", Honoured),
    ("ExecutionConfig", "ttl stagingBucket", Honoured),
    ("ExecutionConfig", "networkUri subnetworkUri networkTags resourceManagerTags", Recorded),
    ("ExecutionConfig", "kmsKey", NO_KMS),
    ("ExecutionConfig", "authenticationConfig", NO_IDENTITY),
    ("ExecutionConfig", "idleTtl", Refused("it is for sessions, not batches.")),
    ("PeripheralsConfig", "metastoreService sparkHistoryServerConfig", Honoured),
    // Autoscaling policies
    ("AutoscalingPolicy", "id basicAlgorithm workerConfig secondaryWorkerConfig labels", Honoured),
    ("AutoscalingPolicy", "clusterType", Recorded),
    ("BasicAutoscalingAlgorithm", "yarnConfig sparkStandaloneConfig cooldownPeriod", Honoured),
    (
        "BasicYarnAutoscalingConfig SparkStandaloneAutoscalingConfig",
        "gracefulDecommissionTimeout scaleUpFactor scaleDownFactor scaleUpMinWorkerFraction scaleDownMinWorkerFraction",
        Honoured,
    ),
    ("SparkStandaloneAutoscalingConfig", "removeOnlyIdleWorkers", Refused("use gracefulDecommissionTimeout.")),
    ("InstanceGroupAutoscalingPolicyConfig", "minInstances maxInstances weight", Honoured),
];
