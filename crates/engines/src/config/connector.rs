//! The settings of the Cloud Storage connector that no user may change.

use super::{Properties, properties_of};

/// Keeps the connector on Hearth's endpoint and token. Each other choice would reach Google.
pub(crate) fn fixed_settings() -> Properties {
    properties_of([
        ("fs.gs.auth.type", "ACCESS_TOKEN_PROVIDER"),
        ("fs.gs.auth.access.token.provider", "hearth.TokenProvider"),
        ("fs.gs.client.type", "HTTP_API_CLIENT"),
        ("fs.gs.cloud.logging.enable", "false"),
        ("fs.gs.grpc.enable", "false"),
        ("fs.gs.hierarchical.namespace.folders.enable", "false"),
        ("fs.gs.metrics.sink", "NONE"),
    ])
}

/// Settings that would trade the token at Google for another account's.
pub(crate) fn is_impersonation(key: &str) -> bool {
    key.starts_with("fs.gs.auth.impersonation.") || key.starts_with("google.cloud.auth.")
}
