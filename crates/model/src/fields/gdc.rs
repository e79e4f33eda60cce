//! The classes of the fields of Dataproc on GDC.

use hearth_aip::fields::Class::{Honoured, Recorded, Warned};
use hearth_aip::fields::Row;

pub(super) const TABLE: &[Row] = &[
    ("ServiceInstance ApplicationEnvironment SparkApplication", "name displayName labels annotations", Honoured),
    // Service instances
    ("ServiceInstance", "gdceCluster auxiliaryServicesConfig", Honoured),
    ("ServiceInstance", "sparkServiceInstanceConfig", Recorded),
    ("ServiceInstance", "serviceAccount", Warned("applications get a token for their project's storage instead.")),
    ("ServiceInstance", "maintenancePolicy", Warned("instances get no maintenance.")),
    ("GdceCluster", "gdceCluster", Honoured),
    ("GdcAuxiliaryServicesConfig", "sparkHistoryServer", Warned("there is no history server.")),
    // Application environments
    ("ApplicationEnvironment", "namespace sparkApplicationEnvironmentConfig", Honoured),
    ("SparkApplicationEnvironmentConfig", "defaultProperties defaultVersion", Honoured),
    // Spark applications. Their `QueryList` has the name, and so the class, of Dataproc's.
    (
        "SparkApplication",
        "sparkApplicationConfig pysparkApplicationConfig sparkSqlApplicationConfig properties version \
         applicationEnvironment namespace dependencyImages requestedState",
        Honoured,
    ),
    ("SparkApplication", "sparkRApplicationConfig", Honoured),
    ("SparkRApplicationConfig", "mainRFileUri args fileUris archiveUris", Honoured),
    ("SparkApplicationConfig", "mainJarFileUri mainClass args jarFileUris fileUris archiveUris", Honoured),
    ("PySparkApplicationConfig", "mainPythonFileUri args pythonFileUris jarFileUris fileUris archiveUris", Honoured),
    ("SparkSqlApplicationConfig", "queryFileUri queryList scriptVariables jarFileUris", Honoured),
];
