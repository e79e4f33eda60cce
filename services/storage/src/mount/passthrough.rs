//! The objects under a prefix of a remote bucket, by their own names.

use std::io;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::{ObjectMeta, PutResult};

use super::entry::{Entry, ListRange, Row, is_file_name};
use crate::backend::remote::{Client, Remote};

const MICROSECONDS: u64 = 1_000_000;
const LOOKS_AT_ONCE: usize = 8;

pub(super) struct Passthrough {
    pub files: Remote,
    pages: Arc<dyn PaginatedListStore>,
}

impl Passthrough {
    /// Lists once, so that a wrong bucket or credential shows at the start.
    pub async fn open(client: Client, prefix: &str, label: &str) -> io::Result<Self> {
        let opened = Self { files: Remote::new(client.objects, prefix, label, client.secrets), pages: client.pages };
        opened
            .list(&ListRange { prefix: String::new(), from: String::new(), is_shallow: true, limit: 1 }, None)
            .await?;
        Ok(opened)
    }

    pub async fn entry(&self, name: &str) -> io::Result<Option<Entry>> {
        Ok(self.files.head(name).await?.as_ref().map(describe))
    }

    /// The entry of what was just written. If it has been replaced already, one that matches nothing.
    pub async fn entry_of(&self, name: &str, written: PutResult, size: u64) -> io::Result<Entry> {
        let is_own = |entry: &Entry| written.e_tag.is_none() || bare(&entry.identity) == bare(&written.e_tag);
        let found = self.entry(name).await?.filter(is_own);
        let modified = Timestamp::now();
        Ok(found.unwrap_or(Entry {
            generation: modified.as_microsecond().unsigned_abs(),
            size,
            modified,
            identity: None,
        }))
    }

    pub async fn list(&self, span: &ListRange, cursor: Option<String>) -> io::Result<(Vec<Row>, Option<String>)> {
        let root = &*self.files.prefix;
        if !span.from.starts_with(&span.prefix) {
            return Ok((Vec::new(), None));
        }
        let page = self.page(span, cursor).await?;
        let objects = futures::stream::iter(page.result.objects).map(|object| self.row(object, span));
        let mut rows: Vec<Row> = objects.buffered(LOOKS_AT_ONCE).try_collect().await?;
        let folders = futures::stream::iter(page.result.common_prefixes).map(|it| self.unless_empty(format!("{it}/")));
        let folders: Vec<_> = folders.buffered(LOOKS_AT_ONCE).try_collect().await?;
        for folder in folders.iter().flatten() {
            let folder = folder.strip_prefix(root).unwrap_or_default().to_owned();
            // The listing may start inside the folder.
            rows.push((if span.from.starts_with(&folder) { span.from.clone() } else { folder }, None));
        }
        rows.retain(|(name, _)| *name >= span.from && name.starts_with(&span.prefix) && is_file_name(name));
        rows.sort_by(|one, other| one.0.cmp(&other.0));
        rows.dedup_by(|one, other| one.0 == other.0);
        Ok((rows, page.page_token))
    }

    /// SeaweedFS loses its place between the pages of a prefix that ends inside a name. So unless one page holds all of
    /// such a prefix, this lists its folder, from just before the prefix to just after it.
    async fn page(&self, span: &ListRange, cursor: Option<String>) -> io::Result<PaginatedListResult> {
        let (root, wanted) = (&*self.files.prefix, format!("{}{}", self.files.prefix, span.prefix));
        let folder = wanted.trim_end_matches(|c| c != '/');
        let options = PaginatedListOptions {
            delimiter: span.is_shallow.then_some("/".into()),
            max_keys: Some(span.limit),
            ..PaginatedListOptions::default()
        };
        if cursor.is_none() && wanted != folder && span.from == span.prefix {
            let page = self.ask(&wanted, options.clone()).await?;
            if page.page_token.is_none() {
                return Ok(page);
            }
        }
        let offset = match cursor {
            None => Some(just_before(&format!("{root}{}", self.start(span).await?))).filter(|it| it.as_str() > folder),
            Some(_) => None,
        };
        let mut page = self.ask(folder, PaginatedListOptions { offset, page_token: cursor, ..options }).await?;
        if wanted != folder {
            let mut is_past = false;
            let mut is_wanted = |name: &str| {
                is_past |= name > wanted.as_str() && !name.starts_with(&wanted);
                name.starts_with(&wanted)
            };
            page.result.objects.retain(|object| is_wanted(object.location.as_ref()));
            page.result.common_prefixes.retain(|folder| is_wanted(folder.as_ref()));
            page.page_token = page.page_token.filter(|_| !is_past);
        }
        Ok(page)
    }

    /// A store that walks a tree lists `a/1` before `a-1`, which sorts ahead of it. So a listing from `a-1` has to start
    /// at `a`, if there is such a folder. So does one from `a/`, and a shallow one from `a/1`.
    async fn start<'a>(&self, span: &'a ListRange) -> io::Result<&'a str> {
        for (at, mark) in span.from.match_indices(|c| c <= '/').filter(|(at, _)| *at >= span.prefix.len()) {
            let stem = &span.from[..at];
            let is_start = match mark {
                "/" => span.is_shallow || at + 1 == span.from.len(),
                _ if !is_file_name(stem) || stem.ends_with('/') => false,
                _ => self.unless_empty(format!("{}{stem}/", self.files.prefix)).await?.is_some(),
            };
            if is_start {
                return Ok(stem);
            }
        }
        Ok(&span.from)
    }

    async fn ask(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let page = self.pages.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options).await;
        page.map_err(|error| self.files.failure(error))
    }

    /// SeaweedFS goes on listing a folder for a while after its last object is deleted, and Spark then fails on it.
    async fn unless_empty(&self, folder: String) -> io::Result<Option<String>> {
        let one = PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() };
        let page = self.ask(&folder, one).await?;
        Ok((!page.result.objects.is_empty() || page.page_token.is_some()).then_some(folder))
    }

    /// The library drops the last slash of a placeholder's name, so an empty object may be either.
    async fn row(&self, object: ObjectMeta, span: &ListRange) -> io::Result<Row> {
        let name = object.location.as_ref().strip_prefix(&*self.files.prefix).unwrap_or_default();
        let is_placeholder = !name.starts_with(&span.prefix)
            || (object.size == 0 && !span.is_shallow && !name.is_empty() && self.files.head(name).await?.is_none());
        Ok((if is_placeholder { format!("{name}/") } else { name.into() }, Some(describe(&object))))
    }
}

/// An object store starts a listing after a name, never at one. This is a name that is barely less.
fn just_before(name: &str) -> String {
    let mut before = name.to_owned();
    let lower = before.pop().and_then(|last| ('\0'..last).next_back()).filter(|lower| !lower.is_control());
    // SeaweedFS is confused by a name with an empty part.
    let lower = lower.map(|it| if it == '/' && (before.is_empty() || before.ends_with('/')) { '.' } else { it });
    before.extend(lower.into_iter().flat_map(|lower| [lower, char::MAX]));
    before
}

fn bare(tag: &Option<String>) -> &str {
    tag.as_deref().unwrap_or_default().trim_matches('"')
}

/// Only whole seconds are the same in a listing and in a header, so the entity tag tells apart writes within one.
fn describe(object: &ObjectMeta) -> Entry {
    let second = object.last_modified.timestamp().max(1);
    let fraction = u64::from(crc32c::crc32c(bare(&object.e_tag).as_bytes())) % MICROSECONDS;
    Entry {
        generation: second.unsigned_abs() * MICROSECONDS + if object.size == 0 { 0 } else { fraction },
        size: object.size,
        modified: Timestamp::from_second(second).unwrap_or_default(),
        identity: object.e_tag.clone(),
    }
}
