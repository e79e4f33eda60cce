//! The class of every request field, as (messages, fields, class).

use super::Class::{self, Refused, Warned};

const NOT_BUILT: &str = "Hearth does not have this feature.";

pub(super) const TABLE: &[(&str, &str, Class)] = &[
    ("Cluster", "virtualClusterConfig", Refused("it does not run clusters on Kubernetes.")),
    ("ClusterConfig", "initializationActions", Refused("it does not run initialization actions.")),
    ("ClusterConfig", "autoscalingConfig lifecycleConfig metastoreConfig auxiliaryNodeGroups", Warned(NOT_BUILT)),
    ("ClusterConfig", "encryptionConfig securityConfig endpointConfig dataprocMetricConfig", Warned(NOT_BUILT)),
    ("GceClusterConfig", "internalIpOnly serviceAccount", Warned("jobs run as the server's user.")),
    ("InstanceGroupConfig", "imageUri accelerators", Warned("instances are processes on this host.")),
    ("SoftwareConfig", "optionalComponents", Warned(NOT_BUILT)),
    ("Job", "scheduling driverSchedulingConfig", Refused(NOT_BUILT)),
];
