//! Answers a [`Query`] from the indexes. Only the documents that it returns are read.

use rusqlite::types::{Type, Value};
use rusqlite::{Connection, OptionalExtension, Result, Row, params, params_from_iter};

use crate::select::{Bound, clauses, is_by_tags, ordering};
use crate::{Document, Order, Query, TagRange};

const DOCUMENTS: &str = "SELECT kind, name, parent, version, created, tags, body, private FROM documents t";
const SORT_KEYS: &str = "SELECT created, name FROM tags t INDEXED BY tags_by_value";

/// A document's `created` and `name`, by which a tag's index is ordered within a collection.
pub(crate) type SortKey = (i64, String);

pub(crate) fn get(connection: &Connection, kind: &str, name: &str) -> Result<Option<Document>> {
    let mut statement = connection.prepare_cached(&format!("{DOCUMENTS} WHERE kind = ? AND name = ?"))?;
    statement.query_row([kind, name], document).optional()
}

pub(crate) fn list(connection: &Connection, query: &Query, range: Option<&TagRange>) -> Result<Vec<Document>> {
    let (sql, values) = select(query, range);
    if !is_by_tags(query, range) {
        return connection.prepare_cached(&sql)?.query_map(params_from_iter(values), document)?.collect();
    }
    let snapshot = connection.unchecked_transaction()?;
    let keys: Vec<SortKey> = match query {
        Query { parent: Some(parent), name_from: None, name_before: None, .. }
            if range.is_none() && query.tags.len() > 1 && query.order != Order::Name =>
        {
            having_all_tags(&snapshot, query, parent)?
        }
        _ => {
            let mut statement = snapshot.prepare_cached(&sql)?;
            statement.query_map(params_from_iter(values), |row| row.try_into())?.collect::<Result<_>>()?
        }
    };
    keys.iter().filter_map(|(_, name)| get(&snapshot, &query.kind, name).transpose()).collect()
}

fn having_all_tags(connection: &Connection, query: &Query, parent: &str) -> Result<Vec<SortKey>> {
    let mut beyond = connection.prepare_cached(&seek(query.order, false))?;
    let mut from = connection.prepare_cached(&seek(query.order, true))?;
    let start = (if query.order == Order::NewestFirst { i64::MAX } else { 0 }, String::new());
    let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
    intersect(&query.tags, query.after.clone().unwrap_or(start), limit, |(tag, value), (created, name), inclusive| {
        let statement = if inclusive { &mut from } else { &mut beyond };
        statement.query_row(params![query.kind, tag, value, parent, created, name], |row| row.try_into()).optional()
    })
}

/// The keys after `start` that are in all the lists. Each list in turn leaps to where the last one stopped, so the
/// work is bounded by the shortest, whichever that is. `seek` gives a list's first key from, or after, a key.
pub(crate) fn intersect<L>(
    lists: &[L],
    start: SortKey,
    limit: usize,
    mut seek: impl FnMut(&L, &SortKey, bool) -> Result<Option<SortKey>>,
) -> Result<Vec<SortKey>> {
    let (mut found, mut candidate, mut agreeing) = (Vec::new(), start, 0);
    for list in lists.iter().cycle() {
        if found.len() == limit {
            break;
        }
        let Some(key) = seek(list, &candidate, agreeing > 0)? else { break };
        agreeing = if key == candidate { agreeing + 1 } else { 1 };
        candidate = key;
        if agreeing == lists.len() {
            found.push(candidate.clone());
            agreeing = 0;
        }
    }
    Ok(found)
}

pub(crate) fn seek(order: Order, inclusive: bool) -> String {
    let (beyond, or_at) = (if order == Order::NewestFirst { "<" } else { ">" }, if inclusive { "=" } else { "" });
    format!(
        "{SORT_KEYS} WHERE kind = ? AND tag = ? AND value = ? AND parent = ? AND (created, name) {beyond}{or_at} (?, ?)
         ORDER BY {} LIMIT 1",
        ordering(order)
    )
}

/// Selects keys if the query asks about tags, and otherwise documents.
pub(crate) fn select(query: &Query, range: Option<&TagRange>) -> (String, Vec<Value>) {
    let source = if is_by_tags(query, range) { SORT_KEYS } else { DOCUMENTS };
    let (clauses, bounds) = clauses(query, range, "tags");
    let values = bounds.into_iter().map(|bound| match bound {
        Bound::Text(text) => Value::from(text.to_owned()),
        Bound::Number(number) => number.into(),
    });
    // With a bare parameter as the limit, SQLite would plan the statement again at each use.
    (format!("{source} {clauses} LIMIT ? + 0"), values.chain([query.limit.map_or(-1, i64::from).into()]).collect())
}

/// Until `visit` returns false. One statement reads one instant.
pub(crate) fn each(connection: &Connection, mut visit: impl FnMut(Document) -> bool) -> Result<()> {
    let mut statement = connection.prepare(&format!("{DOCUMENTS} ORDER BY kind, name"))?;
    for document in statement.query_map([], document)? {
        if !visit(document?) {
            break;
        }
    }
    Ok(())
}

fn document(row: &Row) -> rusqlite::Result<Document> {
    let tags = serde_json::from_str(row.get_ref(5)?.as_str()?)
        .map_err(|e| rusqlite::Error::FromSqlConversionFailure(5, Type::Text, e.into()))?;
    Ok(Document {
        kind: row.get(0)?,
        name: row.get(1)?,
        parent: row.get(2)?,
        version: row.get(3)?,
        created: row.get(4)?,
        tags,
        body: row.get(6)?,
        private: row.get(7)?,
    })
}
