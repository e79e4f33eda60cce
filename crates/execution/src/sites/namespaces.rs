//! Gives each Kubernetes namespace to one project. A driver can read every Secret of its namespace, and so the storage
//! credential of any other driver there.

use hearth_aip::{Code, Result};
use hearth_kernel::Context;
use hearth_store::{Document, Write};

use super::runtimes::Pods;
use super::targets::api_error;

/// Its name is the namespace's uid, and its body the project. A driver can leave pods behind, so the namespace is free
/// for another project only once it has been made again.
const KIND: &str = "namespace-owner";

/// Returns why the project's work may not run in the namespace of `pods`, if that is so.
pub(crate) async fn claim_namespace(ctx: &Context, pods: &Pods, project: &str) -> Result<Option<String>> {
    let uid = match pods.client.require_namespace(&pods.placement.namespace).await.map_err(api_error) {
        Err(error) if error.code == Code::FailedPrecondition => return Ok(Some(error.message)),
        uid => uid?,
    };
    let body = serde_json::json!(project).to_string();
    match ctx.document(KIND, &uid).await? {
        Some(owner) if owner.body == body => Ok(None),
        Some(_) => Ok(Some(format!(
            "The namespace {} has run the work of another project, which could read this work's credential. Give \
             each project a namespace of its own, or delete this one and make it again.",
            pods.placement.namespace
        ))),
        None => {
            let owner = Document { kind: KIND.to_owned(), name: uid, body, ..Document::default() };
            ctx.commit(vec![Write::Put(owner)]).await.map(|()| None)
        }
    }
}
