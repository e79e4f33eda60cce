//! Application environments: defaults that an application takes when it is created.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::{Result, mask};
use hearth_api::Message;
use hearth_api::gdc::ApplicationEnvironment;
use prost_types::FieldMask;

use super::{DEFAULT_NAMESPACE, checks, first_set};
use crate::time;

const UPDATABLE: [&str; 7] = [
    "display_name",
    "labels",
    "annotations",
    "namespace",
    "spark_application_environment_config",
    "spark_application_environment_config.default_properties",
    "spark_application_environment_config.default_version",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment(pub ApplicationEnvironment);

pub fn accept(name: String, requested: &ApplicationEnvironment, uid: &str, now: SystemTime) -> Result<Environment> {
    let (create_time, update_time) = (time::stamp(now), time::stamp(now));
    let sent = checks::sent(requested)?;
    Environment(ApplicationEnvironment { name, uid: uid.to_owned(), create_time, update_time, ..sent }).checked()
}

impl Environment {
    pub fn patched(&self, patch: &ApplicationEnvironment, mask: Option<&FieldMask>, now: SystemTime) -> Result<Self> {
        let paths = mask::paths(mask, &ApplicationEnvironment::descriptor(), &UPDATABLE)?;
        let patched = mask::apply(&self.0, patch, &paths)?;
        checks::sent(&patched)?;
        Self(ApplicationEnvironment { update_time: time::stamp(now), ..patched }).checked()
    }

    pub fn namespace(&self) -> &str {
        first_set([self.0.namespace.as_str(), DEFAULT_NAMESPACE])
    }

    pub fn version(&self) -> &str {
        self.0.spark_application_environment_config.as_ref().map_or("", |config| &config.default_version)
    }

    pub fn properties(&self) -> BTreeMap<String, String> {
        self.0
            .spark_application_environment_config
            .iter()
            .flat_map(|config| config.default_properties.clone())
            .collect()
    }

    fn checked(self) -> Result<Self> {
        let mut problems = checks::description(&self.0.display_name, &self.0.labels, &self.0.annotations);
        problems.check(checks::namespace(&self.0.namespace));
        problems.check(checks::count("sparkApplicationEnvironmentConfig.defaultProperties", self.properties().len()));
        problems.into_result()?;
        checks::version("sparkApplicationEnvironmentConfig.defaultVersion", self.version())?;
        Ok(self)
    }
}
