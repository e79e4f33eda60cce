//! The audit log. A change and its entry are one commit, so neither is ever without the other.

use std::time::SystemTime;

use hearth_aip::paging::Page;
use hearth_aip::{Error, Result};
use hearth_gateway::Caller;
use hearth_store::{Document, Key, Order, Query, Store, Write};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::records::{request_ids, store_error};
use crate::{Context, OWNER};

pub(crate) const KIND: &str = "audit";
/// The caller of a request whose credential is its URL.
pub(crate) const UPLOAD_URL: &str = "upload-url";
const CALLER: &str = "caller";
/// An upload's name is its secret, and a request id is no resource.
const UNLISTED: [&str; 2] = ["storage.upload", request_ids::KIND];
const MAX_CHANGES: usize = 100;
const MAX_NAME_CHARACTERS: usize = 1300;
const DEFAULT_PAGE_SIZE: usize = 100;

/// What a caller has asked for.
#[derive(Clone, Serialize)]
pub(crate) struct AuditEvent {
    caller: String,
    method: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    resource: String,
}

impl AuditEvent {
    pub fn new(caller: &Caller, method: &str, resource: &str) -> Self {
        let resource = resource.chars().take(MAX_NAME_CHARACTERS).collect();
        Self { caller: name_of(caller).to_owned(), method: method.to_owned(), resource }
    }

    fn entry(&self, outcome: &str, changes: &[Value], ctx: &Context) -> Write {
        let (time, mut body) = (sortable(ctx.now()), json!(self));
        (body["time"], body["outcome"]) = (json!(time), json!(outcome));
        body["changes"] = json!(changes[..changes.len().min(MAX_CHANGES)]);
        if changes.len() > MAX_CHANGES {
            body["moreChanges"] = json!(changes.len() - MAX_CHANGES);
        }
        Write::Put(Document {
            kind: KIND.to_owned(),
            name: format!("{time} {}", ctx.new_uuid()),
            tags: [(CALLER.to_owned(), self.caller.clone())].into(),
            body: body.to_string(),
            ..Document::default()
        })
    }
}

pub(crate) fn name_of(caller: &Caller) -> &str {
    match caller {
        Caller::Admin => OWNER,
        Caller::User(user) => &user.name,
        Caller::Workload { resource, .. } => resource,
        Caller::Anonymous => UPLOAD_URL,
    }
}

/// A handle on the store whose commits are put down to `event`.
pub(crate) fn audited_store(ctx: &Context, event: AuditEvent) -> Store {
    let own = Context::unattributed(ctx.kernel.clone());
    ctx.kernel.config.store.with_commit_hook(move |writes| {
        let changes: Vec<Value> = writes.iter().filter_map(change).collect();
        Vec::from_iter((!changes.is_empty()).then(|| event.entry("OK", &changes, &own)))
    })
}

pub(crate) async fn note(ctx: &Context, event: &AuditEvent, outcome: &str) -> Result<()> {
    ctx.kernel.config.store.commit(vec![event.entry(outcome, &[], ctx)]).await.map(drop).map_err(store_error)
}

/// How entries' names start.
pub(crate) fn sortable(time: SystemTime) -> String {
    format!("{:.6}", Timestamp::try_from(time).unwrap_or_default())
}

fn change(write: &Write) -> Option<Value> {
    let (verb, Key { kind, name }) = match write {
        Write::Put(document) => (if document.version == 0 { "create" } else { "update" }, document.key()),
        Write::Delete(key, _) => ("delete", key.clone()),
        _ => return None,
    };
    (!UNLISTED.contains(&kind.as_str())).then(|| json!({"verb": verb, "kind": kind, "name": name}))
}

/// A page of the log, newest first. An empty argument selects everything.
pub(crate) async fn page(ctx: &Context, caller: &str, since: &str, (size, token): (i32, &str)) -> Result<Value> {
    let page = Page::new(size, DEFAULT_PAGE_SIZE, token, &[KIND, caller, since])?;
    let bad_time = |_| Error::invalid("since must be an RFC 3339 time, such as 2030-01-31T00:00:00Z");
    let since = (!since.is_empty()).then(|| since.parse::<Timestamp>().map_err(bad_time)).transpose()?;
    let all = Query::of(KIND).under("").ordered(Order::NewestFirst);
    let query = Query {
        name_from: since.map(|time| format!("{time:.6}")),
        after: page.after.clone(),
        limit: u32::try_from(page.size).ok(),
        ..if caller.is_empty() { all } else { all.tagged(CALLER, caller) }
    };
    let documents = ctx.documents(query).await?;
    let last = documents.last().filter(|_| documents.len() == page.size);
    let token = last.map(|last| page.token_after(&(last.created, last.name.clone())));
    let entries = documents.iter().map(|entry| serde_json::from_str(&entry.body).map_err(Error::internal));
    Ok(json!({"entries": entries.collect::<Result<Vec<Value>>>()?, "nextPageToken": token}))
}
