//! Clients for S3 and Cloud Storage, from the variables that are named here and no others.
//!
//! Given no credential, `object_store` would ask a cloud's metadata address for one. So a builder is made only once a
//! credential is at hand, and never by `from_env`.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use object_store::aws::AmazonS3Builder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};

use crate::backend::uri::Provider;
use crate::error::{Error, Result};

const MAX_SILENCE: Duration = Duration::from_secs(60);

/// Looks up an environment variable.
pub(crate) type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub(crate) struct Client {
    pub objects: Arc<dyn ObjectStore>,
    pub pages: Arc<dyn PaginatedListStore>,
    /// What no message may hold.
    pub secrets: Vec<String>,
}

pub(crate) fn connect(provider: Provider, bucket: &str, variables: Variables) -> Result<Client> {
    let variables = |name: &str| variables(name).filter(|value| !value.is_empty());
    match provider {
        Provider::S3 => s3(bucket, &variables),
        Provider::CloudStorage => cloud_storage(bucket, &variables),
    }
}

fn s3(bucket: &str, variables: Variables) -> Result<Client> {
    let credential = |name| credential(variables, name);
    let (Some(key), Some(secret)) = (credential("AWS_ACCESS_KEY_ID")?, credential("AWS_SECRET_ACCESS_KEY")?) else {
        return Err(Error::invalid(format!(
            "s3://{bucket} needs a credential: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name their files \
             in AWS_ACCESS_KEY_ID_FILE and AWS_SECRET_ACCESS_KEY_FILE"
        )));
    };
    let token = credential("AWS_SESSION_TOKEN")?;
    let endpoint = endpoint(variables, &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_access_key_id(&key)
        .with_secret_access_key(&secret)
        .with_client_options(options(endpoint.as_deref()))
        .with_disable_bulk_delete(true)
        .with_retry(retries());
    if let Some(token) = &token {
        builder = builder.with_token(token);
    }
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some(region) = variables("AWS_REGION").or_else(|| variables("AWS_DEFAULT_REGION")) {
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::invalid("AWS_REGION must be a region's name, such as eu-west-1"));
        }
        builder = builder.with_region(region);
    }
    let client = Arc::new(builder.build().map_err(|error| Error::invalid(format!("s3://{bucket}: {error}")))?);
    Ok(Client { objects: client.clone(), pages: client, secrets: [key, secret].into_iter().chain(token).collect() })
}

fn cloud_storage(bucket: &str, variables: Variables) -> Result<Client> {
    let needed = "set GOOGLE_APPLICATION_CREDENTIALS to the JSON key file of a service account";
    let file = variables("GOOGLE_APPLICATION_CREDENTIALS")
        .ok_or_else(|| Error::invalid(format!("gs://{bucket} needs a credential: {needed}")))?;
    let endpoint = endpoint(variables, &["GOOGLE_BASE_URL"])?;
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_application_credentials(file)
        .with_client_options(options(endpoint.as_deref()))
        .with_disable_bulk_delete(true)
        .with_retry(retries());
    if let Some(endpoint) = &endpoint {
        builder = builder.with_base_url(endpoint);
    }
    // The library's own message can quote the file.
    let unusable = |_| Error::invalid(format!("the credential for gs://{bucket} cannot be read or used: {needed}"));
    let client = Arc::new(builder.build().map_err(unusable)?);
    Ok(Client { objects: client.clone(), pages: client, secrets: Vec::new() })
}

/// The variable's value, or the content of the file that `NAME_FILE` names.
fn credential(variables: Variables, name: &str) -> Result<Option<String>> {
    let read = |file| {
        std::fs::read_to_string(file).map_err(|error| Error::invalid(format!("could not read {name}_FILE: {error}")))
    };
    let value = variables(name).map(Ok).or_else(|| variables(&format!("{name}_FILE")).map(read)).transpose()?;
    match value.as_deref().map(str::trim) {
        Some(value) if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(Error::invalid(format!("{name} must be one word of printable ASCII")))
        }
        value => Ok(value.map(str::to_owned)),
    }
}

fn endpoint(variables: Variables, names: &[&str]) -> Result<Option<String>> {
    let Some((name, url)) = names.iter().find_map(|name| Some((name, variables(name)?))) else { return Ok(None) };
    let is_plain = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['@', '?', '#']);
    if !url.parse().is_ok_and(is_plain) {
        return Err(Error::invalid(format!("{name} must be an http or https URL with no user, password or query")));
    }
    Ok(Some(url.trim_end_matches('/').to_owned()))
}

/// A download may last for any time, so only silence is limited.
fn options(endpoint: Option<&str>) -> ClientOptions {
    let is_plain_http = endpoint.is_some_and(|url| url.starts_with("http://"));
    ClientOptions::new().with_timeout_disabled().with_read_timeout(MAX_SILENCE).with_allow_http(is_plain_http)
}

/// Few, since Hearth's own clients retry too, and should hear of an outage soon.
fn retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() }
}
