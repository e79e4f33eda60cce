//! Listing objects, a page at a time.

use hearth_store::{Document, Query};
use serde_json::{Value, json};

use crate::api::call::{Call, Reply, json_reply};
use crate::api::json::glob::Glob;
use crate::api::json::objects;
use crate::error::Result;
use crate::model::kinds::OBJECTS;
use crate::model::names;
use crate::model::records::Stored;
use crate::model::resources::{Object, object_key};
use crate::mount::{Entry, ListRange, Mount, Row};
use crate::repository::Repository;

const MAX_PAGE_SIZE: u32 = 1000;
/// Small, because the rest of a read is wasted when it falls inside one prefix.
const ROWS_PER_READ: u32 = 128;
/// A glob that matches little ends its page early, with a token, so that one request's work is bounded.
const MAX_READS_PER_PAGE: u32 = 1024;
const MAX_MOUNT_READS_PER_PAGE: u32 = 32;
/// An object, a folder of the same name, and the next two.
const NEIGHBOURS: usize = 4;

/// What a request asks for.
struct ListFilter<'a> {
    prefix: &'a str,
    delimiter: Option<&'a str>,
    with_trailing_delimiter: bool,
    glob: Option<Glob>,
    start: &'a str,
    end: Option<String>,
    size: u32,
}

enum Listed {
    Document(Document),
    File(Option<Entry>),
}

#[derive(Default)]
struct Found {
    objects: Vec<Object>,
    files: Vec<(String, Entry)>,
    prefixes: Vec<Value>,
}

pub(crate) async fn list_objects(repository: &Repository, call: &Call, bucket: &str) -> Reply {
    call.bucket(repository, bucket).await?;
    let filter = ListFilter::of(call)?;
    let resume = names::page_start(call.parameters.text("pageToken"))?;
    let (mount, mut found) = (repository.mounts.get(bucket), Found::default());
    let next = match mount {
        Some(mount) if mount.is_remote() => remote_page(mount, &filter, &resume, &mut found).await?,
        _ => ordered_page(repository, bucket, &filter, &resume, &mut found).await?,
    };
    if let Some(mount) = mount {
        found.objects = mount.describe_all(&repository.catalog, found.files).await?;
    }
    let items = found.objects.iter().map(|object| objects::resource(call, object)).collect();
    json_reply(page("storage#objects", items, found.prefixes, next.as_deref()))
}

/// Returns the least name that has not been dealt with, or `None` when none is left.
async fn ordered_page(
    repository: &Repository,
    bucket: &str,
    filter: &ListFilter<'_>,
    resume: &str,
    found: &mut Found,
) -> Result<Option<String>> {
    let mount = repository.mounts.get(bucket);
    let mut next = Some(resume.max(filter.start).to_owned());
    for _ in 0..if mount.is_some() { MAX_MOUNT_READS_PER_PAGE } else { MAX_READS_PER_PAGE } {
        let Some(from) = &next else { break };
        let (rows, more) = match mount {
            Some(mount) => {
                // Each read costs a whole folder, so a glob makes them large.
                let limit = if filter.glob.is_some() { MAX_PAGE_SIZE } else { filter.size } + 1;
                let (rows, cursor) = mount.list(filter.span(from, limit), None).await?;
                (rows.into_iter().map(|(name, entry)| (name, Listed::File(entry))).collect(), cursor.is_some())
            }
            None => stored_rows(repository, bucket, from, filter).await?,
        };
        for (name, listed) in rows {
            if next.as_ref().is_none_or(|next| name < *next) {
                continue;
            }
            if filter.is_past_end(&name) {
                return Ok(None);
            }
            let is_selected = match (mount, &listed) {
                (Some(mount), Listed::File(None)) => is_within_offsets(mount, filter, &name).await?,
                _ => true,
            };
            if is_selected && filter.matches(&name) {
                if found.len() >= filter.size as usize {
                    return Ok(Some(name));
                }
                found.add(filter, &name, listed)?;
            }
            next = filter.folder(&name).map_or_else(|| Some(names::after(&name)), names::after_prefix);
        }
        next = next.filter(|_| more);
    }
    Ok(next)
}

/// The rows, and whether more may follow.
async fn stored_rows(
    repository: &Repository,
    bucket: &str,
    from: &str,
    filter: &ListFilter<'_>,
) -> Result<(Vec<(String, Listed)>, bool)> {
    let limit = ROWS_PER_READ.min(filter.size + 1);
    let query = Query {
        name_from: Some(object_key(bucket, from)),
        name_before: filter.end.as_ref().map(|end| object_key(bucket, end)),
        limit: Some(limit),
        ..Query::of(OBJECTS).under(bucket)
    };
    let documents = repository.catalog.store.list(query).await?;
    let more = documents.len() == limit as usize;
    let row = |document: Document| {
        (document.name.get(bucket.len() + 1..).unwrap_or_default().to_owned(), Listed::Document(document))
    };
    Ok((documents.into_iter().map(row).collect(), more))
}

/// Follows the object store's own pages. Some list a folder before a name that sorts ahead of it, so going on from a
/// name would skip objects. Returns the last prefix given and the store's cursor, a line each.
async fn remote_page(
    mount: &Mount,
    filter: &ListFilter<'_>,
    resume: &str,
    found: &mut Found,
) -> Result<Option<String>> {
    let (last_folder, cursor) = resume.split_once('\n').unzip();
    let (mut last_folder, mut cursor) = (last_folder.unwrap_or_default().to_owned(), cursor.map(str::to_owned));
    for _ in 0..MAX_MOUNT_READS_PER_PAGE {
        let (rows, next) = mount.list(filter.span(filter.start, filter.size), cursor).await?;
        if has_ended(mount, filter, &rows).await? {
            return Ok(None);
        }
        for (name, entry) in rows {
            let folder = filter.folder(&name);
            let is_new = !filter.is_past_end(&name) && filter.matches(&name) && folder != Some(&last_folder);
            if is_new && (entry.is_some() || is_within_offsets(mount, filter, folder.unwrap_or(&name)).await?) {
                found.add(filter, &name, Listed::File(entry))?;
                last_folder = folder.map_or(last_folder, str::to_owned);
            }
        }
        cursor = next;
        if cursor.is_none() || found.len() > 0 {
            break;
        }
    }
    Ok(cursor.map(|cursor| format!("{last_folder}\n{cursor}")))
}

/// Whether a folder holds a name between the offsets, one of which may fall inside it.
async fn is_within_offsets(mount: &Mount, filter: &ListFilter<'_>, folder: &str) -> Result<bool> {
    if !filter.start.starts_with(folder) && !filter.end.as_ref().is_some_and(|end| end.starts_with(folder)) {
        return Ok(true);
    }
    let (from, mut cursor) = (folder.max(filter.start).to_owned(), None);
    let span = ListRange { prefix: folder.into(), from, is_shallow: false, limit: MAX_PAGE_SIZE as usize };
    loop {
        let (rows, next) = mount.list(span.clone(), cursor).await?;
        if rows.iter().any(|(name, _)| !filter.is_past_end(name)) {
            return Ok(true);
        }
        if next.is_none() || has_ended(mount, filter, &rows).await? {
            return Ok(false);
        }
        cursor = next;
    }
}

/// Whether these rows and all later ones are past the end. A store that walks a tree lists `a/1` and then `a-1`.
async fn has_ended(mount: &Mount, filter: &ListFilter<'_>, rows: &[Row]) -> Result<bool> {
    let Some((listed, _)) = rows.first().filter(|(first, _)| filter.is_past_end(first)) else { return Ok(false) };
    for (at, _) in listed.match_indices('/').filter(|(at, _)| *at >= filter.prefix.len()) {
        let (stem, folder) = (&listed[..at], &listed[..=at]);
        if !filter.is_past_end(stem) {
            let span = ListRange { prefix: stem.into(), from: stem.into(), is_shallow: true, limit: NEIGHBOURS };
            let (rows, more) = mount.list(span, None).await?;
            let is_unsure = more.is_some() && rows.last().is_none_or(|(last, _)| last.as_str() <= folder);
            if is_unsure || rows.iter().any(|(name, _)| stem < name.as_str() && name.as_str() < folder) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

impl Found {
    fn len(&self) -> usize {
        self.objects.len() + self.files.len() + self.prefixes.len()
    }

    fn add(&mut self, filter: &ListFilter, name: &str, listed: Listed) -> Result<()> {
        let folder = filter.folder(name);
        self.prefixes.extend(folder.map(Value::from));
        if folder.is_none_or(|folder| filter.with_trailing_delimiter && folder == name) {
            match listed {
                Listed::Document(document) => self.objects.push(Stored::read(&document)?.record),
                Listed::File(entry) => self.files.extend(entry.map(|entry| (name.to_owned(), entry))),
            }
        }
        Ok(())
    }
}

impl<'a> ListFilter<'a> {
    fn of(call: &'a Call) -> Result<Self> {
        let parameters = &call.parameters;
        let prefix = parameters.text("prefix").unwrap_or_default();
        let ends = [names::after_prefix(prefix), parameters.text("endOffset").map(str::to_owned)];
        Ok(Self {
            prefix,
            delimiter: parameters.text("delimiter"),
            with_trailing_delimiter: parameters.flag("includeTrailingDelimiter")?,
            glob: parameters.text("matchGlob").map(Glob::parse).transpose()?,
            start: prefix.max(parameters.text("startOffset").unwrap_or_default()),
            end: ends.into_iter().flatten().min(),
            size: page_size(call)?,
        })
    }

    /// The name up to and including the first delimiter after the prefix.
    fn folder<'n>(&self, name: &'n str) -> Option<&'n str> {
        let delimiter = self.delimiter?;
        let position = name.strip_prefix(self.prefix)?.find(delimiter)?;
        name.get(..self.prefix.len() + position + delimiter.len())
    }

    fn matches(&self, name: &str) -> bool {
        self.glob.as_ref().is_none_or(|glob| glob.matches(self.folder(name).unwrap_or(name)))
    }

    fn is_past_end(&self, name: &str) -> bool {
        self.end.as_deref().is_some_and(|end| name >= end)
    }

    fn span(&self, from: &str, limit: u32) -> ListRange {
        ListRange {
            prefix: self.prefix.into(),
            from: from.into(),
            is_shallow: self.delimiter == Some("/"),
            limit: limit as usize,
        }
    }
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
