//! Listing objects, a page at a time.

use hearth_store::Query;
use serde_json::{Value, json};

use crate::call::{Call, Reply, json_reply};
use crate::catalog::{OBJECTS, Object, Stored, object_key};
use crate::glob::Glob;
use crate::{Result, Storage, names, objects};

const MAX_PAGE_SIZE: u32 = 1000;
/// Small, because the rest of a read is wasted when it falls inside one prefix.
const ROWS_PER_READ: u32 = 128;
/// A glob that matches little ends its page early, with a token, so that one request's work is bounded.
const MAX_READS_PER_PAGE: u32 = 1024;

impl Storage {
    pub(crate) async fn list_objects(&self, call: &Call, bucket: &str) -> Reply {
        self.bucket(call, bucket).await?;
        let parameters = &call.parameters;
        let prefix = parameters.text("prefix").unwrap_or_default();
        let delimiter = parameters.text("delimiter");
        let with_trailing_delimiter = parameters.flag("includeTrailingDelimiter")?;
        let glob = parameters.text("matchGlob").map(Glob::parse).transpose()?;
        let size = page_size(call)?;
        let resume = names::page_start(parameters.text("pageToken"))?;
        let start = resume.as_str().max(prefix).max(parameters.text("startOffset").unwrap_or_default());
        let ends = [names::after_prefix(prefix), parameters.text("endOffset").map(str::to_owned)];
        let end = ends.into_iter().flatten().min();

        let (mut items, mut prefixes) = (Vec::new(), Vec::new());
        // The least name that has not been dealt with, or `None` when none is left.
        let mut next = Some(start.to_owned());
        let limit = ROWS_PER_READ.min(size + 1);
        'page: for _ in 0..MAX_READS_PER_PAGE {
            let Some(from) = &next else { break };
            let query = Query {
                name_from: Some(object_key(bucket, from)),
                name_before: end.as_ref().map(|end| object_key(bucket, end)),
                limit: Some(limit),
                ..Query::of(OBJECTS).under(bucket)
            };
            let documents = self.catalog.store.list(query).await?;
            for document in &documents {
                let name = document.name.get(bucket.len() + 1..).unwrap_or_default();
                if next.as_deref().is_none_or(|next| name < next) {
                    continue;
                }
                let folder = delimiter.and_then(|delimiter| folder(name, prefix, delimiter));
                if glob.as_ref().is_none_or(|glob| glob.matches(folder.unwrap_or(name))) {
                    if items.len() + prefixes.len() >= size as usize {
                        next = Some(name.to_owned());
                        break 'page;
                    }
                    prefixes.extend(folder.map(Value::from));
                    if folder.is_none_or(|folder| with_trailing_delimiter && folder == name) {
                        items.push(objects::resource(call, &Stored::<Object>::read(document)?.record));
                    }
                }
                // No name holds a NUL, so this is the least name after this one.
                next = folder.map_or_else(|| Some(format!("{name}\u{1}")), names::after_prefix);
            }
            if documents.len() < limit as usize {
                next = None;
            }
        }
        json_reply(page("storage#objects", items, prefixes, next.as_deref()))
    }
}

/// The name up to and including the first delimiter after the prefix.
fn folder<'a>(name: &'a str, prefix: &str, delimiter: &str) -> Option<&'a str> {
    let position = name.strip_prefix(prefix)?.find(delimiter)?;
    name.get(..prefix.len() + position + delimiter.len())
}

pub(crate) fn page_size(call: &Call) -> Result<u32> {
    let asked = call.parameters.number::<u32>("maxResults")?.filter(|size| *size != 0);
    Ok(asked.map_or(MAX_PAGE_SIZE, |size| size.min(MAX_PAGE_SIZE)))
}

pub(crate) fn page(kind: &str, items: Vec<Value>, prefixes: Vec<Value>, next: Option<&str>) -> Value {
    let mut page = json!({"kind": kind});
    for (field, entries) in [("items", items), ("prefixes", prefixes)] {
        if !entries.is_empty() {
            page[field] = entries.into();
        }
    }
    if let Some(next) = next {
        page["nextPageToken"] = names::page_token(next).into();
    }
    page
}
