//! The settings that initialization actions leave under `/etc`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::config::Properties;
use crate::config::formats::read_properties;
use crate::registry::check_cluster_properties;

/// In the cluster's folder: what the last action left under `/etc`.
pub const SETTINGS_FILE: &str = "settings.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    spark_defaults: String,
    properties: Properties,
}

/// Lays the content of [`SETTINGS_FILE`] over a cluster's properties, with a warning for each one that is refused.
pub fn apply_settings(properties: &mut BTreeMap<String, String>, settings: &[u8]) -> Vec<String> {
    let settings: Settings = match serde_json::from_slice(settings) {
        Ok(settings) => settings,
        Err(error) => return vec![format!("The settings of initialization actions could not be read: {error}.")],
    };
    let spark =
        read_properties(&settings.spark_defaults).into_iter().map(|(key, value)| (format!("spark:{key}"), value));
    let mut warnings = Vec::new();
    for setting in spark.chain(settings.properties) {
        let setting = Properties::from([setting]);
        match check_cluster_properties(&setting) {
            Ok(()) => properties.extend(setting),
            Err(refusal) => {
                warnings.push(format!("An initialization action's setting is ignored. {}.", refusal.message))
            }
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::properties_of;

    #[test]
    fn an_actions_settings_win_unless_they_are_refused() {
        let mut properties = properties_of([("spark:spark.a", "1"), ("spark:spark.b", "1")]);
        let settings = br#"{"sparkDefaults": "spark.b 2\nspark.authenticate=false", "properties": {"core:c": "3"}}"#;
        let warnings = apply_settings(&mut properties, settings);
        assert_eq!(properties, properties_of([("spark:spark.a", "1"), ("spark:spark.b", "2"), ("core:c", "3")]));
        assert!(matches!(&warnings[..], [only] if only.contains("spark.authenticate")), "{warnings:?}");
    }
}
