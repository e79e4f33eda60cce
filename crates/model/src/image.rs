//! Dataproc's image versions, and what runs in their place.

use hearth_aip::{Error, Result};
use serde::{Deserialize, Serialize};

/// Google's newest release of each image that Hearth has, and its usual system. The first is the default.
const CURRENT: [(&str, u32, &str); 3] = [("2.2", 88, "debian12"), ("2.3", 37, "debian12"), ("3.0", 3, "debian13")];

const RUNTIMES: [(&str, &str); 4] = [("2.2", "89"), ("1.2", "89"), ("2.3", "42"), ("3.0", "14")];

/// A build of Spark. The names are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spark {
    #[default]
    V35Scala212,
    V35Scala213,
    V41,
}

/// `version` is one that [`resolve`] gave, or empty.
pub fn spark_of_image(version: &str) -> Spark {
    if version.starts_with("3.") { Spark::V41 } else { Spark::V35Scala212 }
}

/// `version` is one that [`resolve_runtime`] takes, or empty for a GDC application that names none.
pub fn spark_of_runtime(version: &str) -> Spark {
    match version.split('.').next() {
        Some("2") => Spark::V35Scala213,
        Some("3") => Spark::V41,
        _ => Spark::V35Scala212,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Resolved {
    /// In the full form that the service returns.
    pub version: String,
    pub warning: Option<String>,
}

pub fn resolve(requested: &str) -> Result<Resolved> {
    if requested.is_empty() {
        let warning = "No image specified. Using the default image version. It is recommended to select a specific \
                       image version in production, as the default image version may change at any time.";
        return Ok(Resolved { warning: Some(warning.to_owned()), ..resolve(CURRENT[0].0)? });
    }
    let (numbers, os) = requested.split_once('-').map_or((requested, None), |(numbers, os)| (numbers, Some(os)));
    let parts: Option<Vec<u32>> = numbers.split('.').map(|part| part.parse().ok()).collect();
    let (track, release) = match parts.as_deref() {
        Some(&[major, minor]) => ((major, minor), None),
        Some(&[major, minor, release]) => ((major, minor), Some(release)),
        _ if numbers == "preview" => ((u32::MAX, 0), None),
        _ => return Err(Error::invalid(format!("imageVersion '{requested}' is not a version such as 2.2-debian12"))),
    };
    let name = format!("{}.{}", track.0, track.1);
    match CURRENT.iter().find(|(current, ..)| *current == name) {
        Some(&(_, newest, usual_os)) => {
            let version = format!("{name}.{}-{}", release.unwrap_or(newest), os.unwrap_or(usual_os));
            Ok(Resolved { version, warning: None })
        }
        None if track < (2, 2) => Ok(Resolved {
            version: requested.to_owned(),
            warning: Some(format!("Image {requested} runs as image 2.2 does: on Spark 3.5, Java 17 and Python 3.11.")),
        }),
        None => Err(Error::invalid(format!("Hearth does not have imageVersion '{requested}'. Use 2.2, 2.3 or 3.0."))),
    }
}

/// The same for a serverless runtime version.
pub fn resolve_runtime(requested: &str) -> Result<Resolved> {
    resolve_runtime_in("runtimeConfig.version", requested)
}

/// A refusal names `field`.
pub(crate) fn resolve_runtime_in(field: &str, requested: &str) -> Result<Resolved> {
    let (track, release) = match requested.split('.').collect::<Vec<_>>()[..] {
        [""] => {
            let warning = "No runtime version specified. Using the default runtime version. It is recommended to \
                           select a specific major.minor runtime version in production, as the default runtime \
                           version may change at any time.";
            return Ok(Resolved { warning: Some(warning.to_owned()), ..resolve_runtime(RUNTIMES[0].0)? });
        }
        [major, minor] => (format!("{major}.{minor}"), None),
        [major, minor, release] if release.parse::<u32>().is_ok() => (format!("{major}.{minor}"), Some(release)),
        _ => return Err(Error::invalid(format!("{field} '{requested}' is not a version such as 2.2"))),
    };
    match RUNTIMES.iter().find(|(current, _)| *current == track) {
        Some((_, newest)) => Ok(Resolved { version: format!("{track}.{}", release.unwrap_or(newest)), warning: None }),
        None if ["1.0", "1.1", "2.0", "2.1"].contains(&track.as_str()) => Ok(Resolved {
            version: requested.to_owned(),
            warning: Some(format!("Runtime {requested} runs on Spark 3.5, Java 17 and Python 3.11.")),
        }),
        None => Err(Error::invalid(format!("Hearth does not have {field} '{requested}'. Use 1.2, 2.2, 2.3 or 3.0."))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn versions_resolve_warn_or_are_refused() {
        assert_eq!(resolve("2.3-ubuntu22").unwrap(), Resolved { version: "2.3.37-ubuntu22".into(), warning: None });
        assert!(resolve("1.3-deb9").unwrap().warning.unwrap().contains("Spark 3.5"));
        assert_eq!(resolve("3.0").unwrap().version, "3.0.3-debian13");
        assert_eq!(resolve("4.0").unwrap_err().code, hearth_aip::Code::InvalidArgument);
    }

    #[test]
    fn each_version_has_googles_spark_and_scala() {
        let of_image = |version| spark_of_image(&resolve(version).unwrap().version);
        assert_eq!(["", "2.3", "3.0"].map(of_image), [Spark::V35Scala212, Spark::V35Scala212, Spark::V41]);
        let of_runtime = |version| spark_of_runtime(&resolve_runtime(version).unwrap().version);
        assert_eq!(["1.2", "", "3.0"].map(of_runtime), [Spark::V35Scala212, Spark::V35Scala213, Spark::V41]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_resolved_version_resolves_to_itself(text in r"([0-3]\.?){0,4}(-[a-z0-9]{0,5})?") {
            if let Ok(first) = resolve(&text) {
                prop_assert_eq!(resolve(&first.version).unwrap().version, first.version);
            }
        }
    }
}
