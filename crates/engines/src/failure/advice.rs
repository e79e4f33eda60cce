//! What to do about a bucket or an object that is missing.

/// Google's public buckets that tutorials name. A name that ends in `-` is followed by a region.
const PUBLIC_BUCKETS: [&str; 6] = [
    "dataproc-examples",
    "dataproc-initialization-actions",
    "goog-dataproc-initialization-actions-",
    "hadoop-lib",
    "pub",
    "spark-lib",
];
const ABSENCE: [&str; 4] = ["not found", "notfound", "not_found", "not exist"];
const MAX_BUCKET_BYTES: usize = 63;

pub(super) fn about_storage(cause: &str) -> Option<String> {
    about_public_bucket(cause).or_else(|| about_missing_bucket(cause))
}

fn about_missing_bucket(cause: &str) -> Option<String> {
    let bucket = bucket_of(cause.split_once("The bucket ")?.1);
    (bucket.len() <= MAX_BUCKET_BYTES && cause.contains(&format!("The bucket {bucket} does not exist"))).then(|| {
        format!("Create it (gcloud storage buckets create gs://{bucket}), or name it as the cluster's configBucket.")
    })
}

fn about_public_bucket(cause: &str) -> Option<String> {
    let lower = cause.to_lowercase();
    let bucket = cause.split("gs://").skip(1).map(bucket_of).find(|bucket| is_public(bucket))?;
    let package = match bucket {
        "spark-lib" | "hadoop-lib" => {
            " For a connector, you can name its Maven package in spark.jars.packages instead."
        }
        _ => "",
    };
    ABSENCE.iter().any(|words| lower.contains(words)).then(|| {
        format!(
            "gs://{bucket} is a public bucket of Google's, which Hearth does not read. Create it in Hearth \
             (gcloud storage buckets create gs://{bucket}) and upload the file under the same name.{package}"
        )
    })
}

fn bucket_of(path: &str) -> &str {
    path.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default()
}

fn is_public(bucket: &str) -> bool {
    let matches = |name: &&str| if name.ends_with('-') { bucket.starts_with(name) } else { bucket == *name };
    bucket.len() <= MAX_BUCKET_BYTES && PUBLIC_BUCKETS.iter().any(matches)
}
