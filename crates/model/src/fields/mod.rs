//! The classes of the fields of the resources that `hearth plan` checks without a server. A request's own fields have
//! their classes beside its handler.

mod azure;
mod dataproc;
mod gdc;

use hearth_aip::Result;
use hearth_aip::fields::Table;
use hearth_api::Message;

pub fn table() -> Table {
    let mut table = Table::default();
    [dataproc::TABLE, azure::TABLE, gdc::TABLE].into_iter().for_each(|rows| table.add(rows));
    table
}

/// [`Table::review`], for a resource that holds no job.
pub fn review<M: Message>(resource: &M) -> Result<Vec<String>> {
    table().review(resource)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::cluster::tests::request;

    #[test]
    fn what_a_user_could_count_on_is_warned_of_or_refused() {
        let quiet = json!({"softwareConfig": {"imageVersion": "2.2"}, "gceClusterConfig": {"internalIpOnly": false, "tags": ["a"]},
                           "securityConfig": {"kerberosConfig": {}}, "encryptionConfig": {}});
        assert_eq!(request(quiet).unwrap().1, Vec::<String>::new());

        let loud = json!({"gceClusterConfig": {"internalIpOnly": true}, "masterConfig": {"numInstances": 3},
                          "softwareConfig": {"imageVersion": "2.2", "properties": {"flink:a": "1", "spark:a": "1"}}});
        let warnings = request(loud).unwrap().1;
        for subject in ["config.gceClusterConfig.internalIpOnly", "masterConfig.numInstances", "flink:a"] {
            assert_eq!(warnings.iter().filter(|warning| warning.contains(subject)).count(), 1, "{warnings:?}");
        }
        let refusal = request(json!({"securityConfig": {"kerberosConfig": {"enableKerberos": true}}})).unwrap_err();
        assert!(refusal.message.contains("config.securityConfig.kerberosConfig"));
    }
}
