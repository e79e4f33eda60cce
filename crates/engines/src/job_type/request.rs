//! Reads the parts that the requests of several types of job have alike.

use hearth_aip::{Error, Result};
use hearth_api::dataproc::LoggingConfig;
use hearth_api::dataproc::logging_config::Level;

use crate::config::Properties;

/// The `Program` of a job's `queries`, for which each type has an enum of its own in `$module`.
macro_rules! script {
    ($field:literal, $module:ident, $queries:expr, $variables:expr) => {{
        use hearth_api::dataproc::$module::Queries;
        use $crate::job_type::workload::{Program, Script};
        let script = match $queries {
            Some(Queries::QueryFileUri(uri)) if !uri.is_empty() => Ok(Script::File { uri }),
            Some(Queries::QueryList(list)) if !list.queries.is_empty() => Ok(Script::Queries(list.queries)),
            _ => Err($crate::job_type::request::missing($field, "queryFileUri or queryList.queries")),
        };
        script.map(|script| Program::Sql { script, variables: $variables })
    }};
}
pub(crate) use script;

/// The same for the `driver` of a job that runs a jar.
macro_rules! main_class_or_jar {
    ($field:literal, $module:ident, $driver:expr) => {{
        use hearth_api::dataproc::$module::Driver;
        use $crate::job_type::workload::Program;
        match $driver {
            Some(Driver::MainJarFileUri(uri)) if !uri.is_empty() => Ok(Program::Jar { uri }),
            Some(Driver::MainClass(name)) if !name.is_empty() => Ok(Program::Class { name }),
            _ => Err($crate::job_type::request::missing($field, "mainClass or mainJarFileUri")),
        }
    }};
}
pub(crate) use main_class_or_jar;

pub(crate) fn missing(subject: &str, what: &str) -> Error {
    Error::invalid(format!("{subject} must have {what}"))
}

pub(crate) fn log_levels(config: Option<LoggingConfig>) -> Result<Properties> {
    let levels = config.unwrap_or_default().driver_log_levels.into_iter();
    levels
        .filter(|(_, level)| *level != i32::from(Level::Unspecified))
        .map(|(logger, level)| match Level::try_from(level) {
            Ok(level) => Ok((logger, level.as_str_name().to_owned())),
            Err(_) => Err(Error::invalid(format!("loggingConfig.driverLogLevels['{logger}'] is not a level"))),
        })
        .collect()
}
