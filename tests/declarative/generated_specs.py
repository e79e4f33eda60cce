"""What `forProvider` may hold for each kind, as shapes that `draw` makes values of.

A tuple is a choice, and a list has up to two of its item. In a dict, a key that ends with `?` may be left out, and
the dict that a key starting with `+` gives is merged in.
"""

from datetime import UTC, datetime, timedelta


class Exact(str):
    """Text that the server must store as it is."""


def draw(shape, random):
    if callable(shape):
        return shape(random)
    if isinstance(shape, tuple):
        return draw(random.choice(shape), random)
    if isinstance(shape, list):
        return [draw(shape[0], random) for _ in range(random.randint(0, 2))]
    if not isinstance(shape, dict):
        return shape
    drawn = {}
    for key, inner in shape.items():
        if not key.endswith("?") or random.random() < 0.6:
            drawn |= draw(inner, random) if key.startswith("+") else {key.rstrip("?"): draw(inner, random)}
    return drawn


def each(*shapes):
    return lambda random: [draw(shape, random) for shape in shapes]


def keyed(keys, value):
    return lambda random: {key: draw(value, random) for key in random.sample(keys, random.randint(0, len(keys)))}


def optional(names, shape):
    return {f"{name}?": shape for name in names.split()}


def exact(*texts):
    return tuple(map(Exact, texts))


PARENT = "projects/local/locations/us-central1"
COMPUTE = "https://www.googleapis.com/compute/v1/projects/local"
FLAG = (True, False)
# Words that one version of YAML or another takes for something else.
WORD = exact("no", "null", "on", "y", "true", "010", "1e3", "0x1f", "1_000", "2030-01-31", "plain")
LINE = (
    *WORD,
    *exact("", "2.10", "~", " padded ", "a: b", "# c", "- d", "*e", "&f", "{g}", "'", '"', "\\n", "12:30", ".inf"),
    *exact("=", "<<", "---", "%", "@", "!tag", "é ☃ 🔥", "${x}", "a\tb", "long " * 40),
)
TEXT = (*LINE, *exact("two\nlines", "ends\n", "ends twice\n\n", "\n", " indented\nless\n", "a\r\nb", "a\n---\nb\n"))
TEXT += exact("space \nat the end", "\x1b[0m", "next\x85line\u2028", "\ufeffmark", "\ttab\n\tagain")
LABELS = keyed(["team", "no", "null", "on", "goog-own"], (*WORD, Exact("")))
ANNOTATIONS = keyed(["example.com/note", "no", "2.10", "null"], TEXT)
PROPERTIES = keyed(["spark.a", "spark.b.c"], LINE)
PREFIXED = keyed(["spark:spark.a", "core:b.c", "yarn:d"], LINE)
VARIABLES = keyed(["A", "no", "null"], TEXT)
LIFETIME = ("600s", "30m", "1h30m", "7200.5s")
TOMORROW = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
TIME = (f"{TOMORROW:%FT%T}Z", f"{TOMORROW:%FT%T}+02:00", f"{TOMORROW:%FT%T}.250Z")
KEY = "projects/local/locations/us/keyRings/r/cryptoKeys/k"
ZONE = ("", "us-central1-a", "projects/local/zones/us-central1-c", f"{COMPUTE}/zones/us-central1-f")
NETWORK = ("default", "projects/local/global/networks/own", f"{COMPUTE}/global/networks/own")
SUBNETWORK = ("inner", f"{COMPUTE}/regions/us-central1/subnetworks/inner")

BUCKET = {
    "location?": ("US", "eu", "us-central1"),
    "labels?": LABELS,
    "storageClass?": ("STANDARD", "NEARLINE"),
    "rpo?": ("DEFAULT", "ASYNC_TURBO"),
    "publicAccessPrevention?": ("inherited", "enforced"),
    **optional("forceDestroy uniformBucketLevelAccess", FLAG),
    **optional("requesterPays defaultEventBasedHold enableObjectRetention", False),
    **optional("versioning hierarchicalNamespace", {"enabled": False}),
    "autoclass?": {"enabled": FLAG, "terminalStorageClass?": ("NEARLINE", "ARCHIVE")},
    "cors?": [{"maxAgeSeconds?": (0, 60), "method?": [("GET", "PUT")], **optional("origin responseHeader", [LINE])}],
    "customPlacementConfig?": {"dataLocations": (each("US-EAST1", "US-WEST1"), each("us-west1", "us-east1"))},
    "softDeletePolicy?": {"retentionDurationSeconds": 0},
    "lifecycleRule?": each(),
    "website?": optional("mainPageSuffix notFoundPage", TEXT),
}

FACTORS = {
    "gracefulDecommissionTimeout": ("0s", "90s", "1h", "0.5s"),
    **optional("scaleUpFactor scaleDownFactor scaleUpMinWorkerFraction scaleDownMinWorkerFraction", (0, 0.05, 1, 1e-7)),
}
POLICY = {
    "labels?": LABELS,
    "basicAlgorithm": {
        "cooldownPeriod?": ("120s", "2m", "1h"),
        "+": ({"yarnConfig": FACTORS}, {"sparkStandaloneConfig": FACTORS}),
    },
    "workerConfig": {"minInstances?": (0, 2, 3), "maxInstances": (3, 100), "weight?": (0, 1, 3)},
    "secondaryWorkerConfig?": {"minInstances?": 0, "maxInstances?": (0, 5), "weight?": (0, 1, 2)},
}

MACHINES = {
    "machineType?": ("", "n2-standard-2", f"{COMPUTE}/zones/us-central1-a/machineTypes/e2-standard-2"),
    "minCpuPlatform?": ("", "AUTOMATIC", "Intel Skylake"),
    "accelerators?": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": (0, 1)}],
    "diskConfig?": {
        "bootDiskSizeGb?": (0, 50),
        "bootDiskType?": ("", "pd-ssd"),
        "numLocalSsds?": (0, 1),
        "localSsdInterface?": "nvme",
        **optional("bootDiskProvisionedIops bootDiskProvisionedThroughput", (0, 3000)),
    },
    "instanceFlexibilityPolicy?": {"instanceSelectionList": [{"machineTypes": each("n2-standard-2"), "rank?": (0, 1)}]},
}
GCE = {
    "zone?": ZONE,
    "+?": ({"network": NETWORK}, {"subnetwork": SUBNETWORK}),
    "internalIpOnly?": FLAG,
    "metadata?": VARIABLES,
    "tags?": [("b", "a", "no")],
    "serviceAccount?": "runner@example.com",
    "serviceAccountScopes?": [("cloud-platform", "storage-rw", "https://www.googleapis.com/auth/bigquery")],
    "resourceManagerTags?": keyed(["tagKeys/1"], "tagValues/2"),
    "privateIpv6GoogleAccess?": ("PRIVATE_IPV6_GOOGLE_ACCESS_UNSPECIFIED", "OUTBOUND"),
    "reservationAffinity?": {"consumeReservationType?": "SPECIFIC_RESERVATION", "key?": LINE, "values?": [LINE]},
    "shieldedInstanceConfig?": optional("enableSecureBoot enableVtpm enableIntegrityMonitoring", FLAG),
    "confidentialInstanceConfig?": {"enableConfidentialCompute": FLAG},
}
LIFECYCLE = {
    **optional("idleDeleteTtl idleStopTtl", LIFETIME),
    "+delete?": ({"autoDeleteTime": TIME}, {"autoDeleteTtl": LIFETIME}),
    "+stop?": ({"autoStopTime": TIME}, {"autoStopTtl": LIFETIME}),
}
IMAGE = ("", "2.2", "2.2-debian12", "2.2-ubuntu22", "2.2.10-debian12", "2.1", "2.0-rocky8")
CONFIG = {
    **optional("stagingBucket tempBucket", ("", "tests")),
    "clusterTier?": ("CLUSTER_TIER_STANDARD", "CLUSTER_TIER_PREMIUM"),
    "engine?": ("DEFAULT", "LIGHTNING"),
    "gceClusterConfig?": {**GCE, "nodeGroupAffinity?": {"nodeGroupUri": "sole"}},
    "masterConfig?": {**MACHINES, "numInstances?": (0, 1, 3), "imageUri?": "projects/local/global/images/own"},
    "encryptionConfig?": {"kmsKeyName": KEY},
    "endpointConfig?": {"enableHttpPortAccess?": False},
    "lifecycleConfig?": LIFECYCLE,
    "initializationAction?": [{"script": "gs://tests/nothing.sh", "timeoutSec?": (300, "5m")}],
    "securityConfig?": {"identityConfig": {"userServiceAccountMapping": {"a@example.com": "b@example.com"}}},
    "dataprocMetricConfig?": {"metrics": each({"metricSource": "SPARK"})},
}
ZERO_WORKERS = {"dataproc:dataproc.allow.zero.workers": "true"}
SINGLE_NODE = {
    **CONFIG,
    "+": (
        {"clusterType": "SINGLE_NODE", "softwareConfig?": {"imageVersion?": IMAGE, "overrideProperties?": PREFIXED}},
        {"softwareConfig": {"imageVersion?": IMAGE, "overrideProperties": {"+": PREFIXED, **ZERO_WORKERS}}},
    ),
    **optional("workerConfig preemptibleWorkerConfig", {"numInstances?": 0, "diskConfig?": {"bootDiskSizeGb": 50}}),
    "auxiliaryNodeGroups?": each(
        {"nodeGroupId?": "own-drivers", "nodeGroup": each({"roles": each("DRIVER"), "nodeGroupConfig": MACHINES})}
    ),
}
POOL_TARGET = {
    "nodePool": f"{PARENT}/clusters/gke/nodePools/small",
    "roles": (each("DEFAULT"), each("SPARK_DRIVER", "DEFAULT")),
    "nodePoolConfig?": {
        "locations": each("us-central1-a"),
        "autoscaling?": optional("minNodeCount maxNodeCount", (0, 2)),
        "config?": {"machineType?": "n2-standard-2", "localSsdCount?": (0, 1), **optional("spot preemptible", FLAG)},
    },
}
VIRTUAL = {
    "stagingBucket?": "tests",
    "kubernetesClusterConfig": {
        "kubernetesNamespace?": ("", "spark"),
        "gkeClusterConfig": {"gkeClusterTarget": f"{PARENT}/clusters/gke", "nodePoolTarget?": each(POOL_TARGET)},
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": ("3.5", "latest")}, "properties?": PREFIXED},
    },
}
CLUSTER_SETTINGS = {"labels?": LABELS, "gracefulDecommissionTimeout?": ("0s", "1m")}
CLUSTER = {**CLUSTER_SETTINGS, "clusterConfig": SINGLE_NODE}
VIRTUAL_CLUSTER = {**CLUSTER_SETTINGS, "virtualClusterConfig": VIRTUAL}
CLUSTER_WITH_WORKERS = {
    **CLUSTER_SETTINGS,
    "clusterConfig": {
        **CONFIG,
        "workerConfig": {**MACHINES, "numInstances?": (0, 2), "minNumInstances?": (0, 2)},
        "preemptibleWorkerConfig": {"numInstances": (0, 1), "preemptibility?": ("SPOT", "NON_PREEMPTIBLE")},
        "autoscalingConfig?": {"policyUri": ("steady", f"{PARENT}/autoscalingPolicies/steady")},
    },
}

# Java refuses so small a stack at once, so a driver that is given it costs nothing, and reads none of its files.
FAILS_AT_ONCE = {"spark.driver.extraJavaOptions": "-Xss1k"}
ABSENT = "gs://tests/absent"
FILES = {"args?": [TEXT], "fileUris?": [f"{ABSENT}.txt"], "archiveUris?": [f"{ABSENT}.zip"]}
JARS = {"jarFileUris": each(f"{ABSENT}.jar")}
JAVA = {**FILES, **JARS, "+main": ({"mainClass": "com.example.Main"}, {"mainJarFileUri": f"{ABSENT}-main.jar"})}
PYTHON = {**FILES, "+jars?": JARS, "mainPythonFileUri": f"{ABSENT}.py", "pythonFileUris?": [f"{ABSENT}-more.py"]}
R = {**FILES, "mainRFileUri": f"{ABSENT}.R"}
QUERIES = each(exact("SELECT 1;", "SELECT 'no'\n  FROM t;\n"))
QUERY_FILE = {"queryFileUri": f"{ABSENT}.sql"}
LOGGING = {"loggingConfig?": {"driverLogLevels": keyed(["root", "org.apache"], ("INFO", "OFF"))}}


def programs(names, query_list, properties):
    query = {"+query": (QUERY_FILE, {"queryList": query_list})}
    script = {**query, **JARS, "scriptVariables?": VARIABLES}
    trino = {**query, **LOGGING, "continueOnFailure?": FLAG, "clientTags?": [WORD], "outputFormat?": "CSV"}
    shapes = [
        *({**shape, **LOGGING} for shape in [JAVA, PYTHON, R, script, JAVA]),
        {**script, "continueOnFailure?": FLAG},
        {**script, **LOGGING, "continueOnFailure?": FLAG},
        trino,
        trino,
    ]
    return tuple({name: shape | properties} for name, shape in zip(names.split(), shapes, strict=False))


JOB = {
    "labels?": LABELS,
    "forceDelete?": FLAG,
    "waitForCompletion": True,
    "placement": {"clusterName": "shared"},
    "scheduling?": optional("maxFailuresPerHour maxFailuresTotal", 0),
    # The other types would start the cluster's services. Templates have them.
    "+": programs(
        "sparkConfig pysparkConfig sparkrConfig sparksqlConfig",
        QUERIES,
        {"properties": {"+": PROPERTIES, **FAILS_AT_ONCE}},
    ),
}

STEP = {
    "labels?": LABELS,
    "+": programs(
        "sparkJob pysparkJob sparkRJob sparkSqlJob hadoopJob hiveJob pigJob prestoJob trinoJob",
        {"queries": QUERIES},
        {"properties?": PROPERTIES},
    ),
}
GROUP = {**MACHINES, "numInstances?": (0, 2), "image?": "own", "preemptibility?": ("NON_PREEMPTIBLE", "SPOT")}
MANAGED_CONFIG = {
    **optional("stagingBucket tempBucket", ("", "tests")),
    **optional("masterConfig workerConfig secondaryWorkerConfig", GROUP),
    "gceClusterConfig?": {**GCE, "nodeGroupAffinity?": {"nodeGroup": "sole"}},
    "autoscalingConfig?": {"policy": ("steady", f"{PARENT}/autoscalingPolicies/steady")},
    "encryptionConfig?": {"gcePdKmsKeyName": KEY},
    "endpointConfig?": {"enableHttpPortAccess?": FLAG},
    "initializationActions?": [{"executableFile": "gs://tests/nothing.sh", "executionTimeout?": ("0s", "5m")}],
    "lifecycleConfig?": LIFECYCLE,
    "securityConfig?": {"kerberosConfig": {"enableKerberos?": FLAG, "kmsKey?": KEY, "tgtLifetimeHours?": (0, 5)}},
    "softwareConfig?": {"imageVersion?": IMAGE, "optionalComponents?": [("TRINO", "JUPYTER")], "properties?": PREFIXED},
}
PARAMETER = {
    "name": "WHO",
    "fields": each("jobs['first'].labels['who']"),
    "description?": TEXT,
    "validation?": ({"regex": {"regexes": each("[a-z]+\\d*")}}, {"values": {"values": each(WORD, WORD)}}),
}
FIRST_STEP = {**STEP, "stepId": "first", "labels": {"who": "me"}}
TEMPLATE = {
    "labels?": LABELS,
    "dagTimeout?": LIFETIME,
    "encryptionConfig?": {"kmsKey": KEY},
    "jobs": (each(FIRST_STEP), each(FIRST_STEP, {**STEP, "stepId": "null", "prerequisiteStepIds?": each("first")})),
    "parameters?": each(PARAMETER),
    "placement": (
        {"clusterSelector": {"clusterLabels": {"team": WORD}, "zone?": ZONE}},
        *[{"managedCluster": {"clusterName": "managed", "labels?": LABELS, "config": MANAGED_CONFIG}}] * 3,
    ),
}

RUNTIME = ("", "2.2", "1.2", "2.2.39", "2.1")
BATCH = {
    "labels?": LABELS,
    "+": (
        {"sparkBatch": JAVA},
        {"pysparkBatch": PYTHON},
        {"sparkRBatch": R},
        {"sparkSqlBatch": {**QUERY_FILE, **JARS, "queryVariables?": VARIABLES}},
    ),
    "runtimeConfig": {
        "version?": RUNTIME,
        "cohort?": LINE,
        "properties": {
            "+": keyed(["spark.a", "spark:spark.b", "dataproc.c", "spark.app.name"], ("no", "2.10", "")),
            **FAILS_AT_ONCE,
        },
        "autotuningConfig?": {"scenarios": [("SCALING", "MEMORY")]},
    },
    "environmentConfig?": {
        "executionConfig?": {
            "+?": ({"networkUri": NETWORK}, {"subnetworkUri": SUBNETWORK}),
            "ttl?": LIFETIME,
            "networkTags?": [WORD],
            "kmsKey?": KEY,
            "serviceAccount?": "runner@example.com",
            "stagingBucket?": "tests",
        },
        "peripheralsConfig?": {},
    },
}

DESCRIBED = {"displayName?": TEXT, "labels?": LABELS, "annotations?": ANNOTATIONS}
WINDOW = {"dayOfWeek?": "SUNDAY", "startTime?": optional("hours minutes", (0, 3)), "duration": LIFETIME}
INSTANCE = {
    **DESCRIBED,
    "gdceCluster?": {"gdceCluster": ("edge", f"{PARENT}/clusters/edge")},
    "serviceAccount?": LINE,
    "sparkServiceInstanceConfig?": {},
    "auxiliaryServicesConfig?": {"sparkHistoryServer": {"sparkHistoryServerConfig?": {"configurations": PROPERTIES}}},
    "maintenancePolicy?": {"maintenanceWindow": WINDOW},
}
IN_INSTANCE = {
    **DESCRIBED,
    "serviceInstance": ("parent", f"{PARENT}/serviceInstances/parent"),
    "namespace?": ("", "spark", "no"),
}
ENVIRONMENT = {
    **IN_INSTANCE,
    "sparkApplicationEnvironmentConfig?": {"defaultProperties?": PROPERTIES, "defaultVersion?": RUNTIME},
}
SQL = {"+": (QUERY_FILE, {"queryList": {"queries": QUERIES}}), "+jars?": JARS, "scriptVariables?": VARIABLES}
APPLICATION = {
    **IN_INSTANCE,
    # It never has a driver.
    "requestedState": "CANCELLED",
    "applicationEnvironment?": ("usual", f"{PARENT}/serviceInstances/parent/applicationEnvironments/usual"),
    "properties?": PROPERTIES,
    "version?": RUNTIME,
    "dependencyImages?": each(),
    "+": (
        {"sparkApplicationConfig": JAVA},
        {"pysparkApplicationConfig": PYTHON},
        {"sparkRApplicationConfig": R},
        {"sparkSqlApplicationConfig": SQL},
    ),
}

GROUP_ID = "/subscriptions/s/resourceGroups/g"
AZURE_CLIENT = {"applicationId": WORD, "tenantId": WORD, "annotations?": ANNOTATIONS}
VOLUME = {"sizeGib?": (0, 64)}
AZURE_MACHINES = {
    "vmSize?": ("", "Standard_D4s_v3"),
    "rootVolume?": VOLUME,
    "sshConfig": {"authorizedKey": exact("ssh-ed25519 AAAA", "ssh-rsa BBBB me@example.com\n")},
    "tags?": keyed(["owner", "no"], WORD),
    "proxyConfig?": {"resourceGroupId": GROUP_ID, "secretId": WORD},
}
AZURE_CLUSTER = {
    "annotations?": ANNOTATIONS,
    "description?": TEXT,
    "azureRegion": "westus2",
    "resourceGroupId": GROUP_ID,
    "+": (
        {"client": ("usual", f"{PARENT}/azureClients/usual")},
        {"azureServicesAuthentication": {"tenantId": WORD, "applicationId": WORD}},
    ),
    "authorization": {"adminUsers": each({"username": WORD}), "adminGroups?": [{"group": WORD}]},
    "controlPlane": {
        **AZURE_MACHINES,
        "version": "1.33.4-gke.100",
        "subnetId?": f"{GROUP_ID}/subnets/s",
        "mainVolume?": VOLUME,
        "databaseEncryption?": {"keyId": f"{GROUP_ID}/keys/k"},
        "replicaPlacements?": [{"subnetId": f"{GROUP_ID}/subnets/s", "azureAvailabilityZone": exact("1", "2")}],
    },
    "fleet": {"project": ("12", "projects/12")},
    "networking": {
        "virtualNetworkId": f"{GROUP_ID}/virtualNetworks/v",
        "podAddressCidrBlocks": each("10.200.0.0/16"),
        "serviceAddressCidrBlocks": each("10.32.0.0/24"),
    },
    "loggingConfig?": {"componentConfig": {"enableComponents": [("SYSTEM_COMPONENTS", "WORKLOADS")]}},
    "monitoringConfig?": {"managedPrometheusConfig": {"enabled": FLAG}},
}
NODE_POOL = {
    "cluster": ("azurecluster-0", f"{PARENT}/azureClusters/azurecluster-0"),
    "annotations?": ANNOTATIONS,
    "version": ("1.32.3-gke.100", "1.33.4-gke.100"),
    "subnetId": f"{GROUP_ID}/subnets/s",
    "azureAvailabilityZone?": ("", "2"),
    "autoscaling": {"minNodeCount": (1, 2), "maxNodeCount": (2, 5)},
    "maxPodsConstraint": {"maxPodsPerNode": (30, 110)},
    "management?": {"autoRepair?": FLAG},
    "config": {
        **AZURE_MACHINES,
        "labels?": keyed(["disk", "no"], WORD),
        "taints?": each({"key": "only", "value": WORD, "effect": ("NO_SCHEDULE", "NO_EXECUTE")}),
    },
}
