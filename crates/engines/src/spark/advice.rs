//! What to do about failures of Spark's that come from Hearth not being Google Cloud.

const BIGQUERY: &str = "Hearth has no BigQuery and does not install its connector. Read and write files on gs:// \
    instead, or add the connector with spark.jars.packages and give it a Google credential in its credentialsFile \
    option; the job then calls the real BigQuery.";

const BARE_PATH: &str = "A path without a scheme is in the cluster's HDFS. For a file on this machine, give \
    Spark file:// and its absolute path. The files of a job's fileUris are in its working folder.";

pub(super) fn advice(cause: &str) -> Option<&'static str> {
    let lower = cause.to_lowercase();
    if lower.contains("data source: bigquery") || lower.contains("data source: com.google.cloud.spark.bigquery") {
        return Some(BIGQUERY);
    }
    let (_, path) = cause.split_once("Path does not exist: hdfs://")?;
    // Where HDFS looks for a relative path.
    path.split_once('/')?.1.starts_with("user/").then_some(BARE_PATH)
}
