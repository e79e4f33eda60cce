//! The store's rules, over a map.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hearth_store::{Document, Key, Order, Query, TagRange, Write};

#[derive(Default)]
pub struct Documents {
    by_kind: BTreeMap<String, BTreeMap<String, Document>>,
    revision: i64,
    /// Kept for the test that holds these rules to SQLite's.
    pub history: Option<Vec<Call>>,
}

pub enum Call {
    List(Query, Option<TagRange>, Vec<Document>),
    Commit(Vec<Write>, Result<i64, Key>),
}

impl Documents {
    pub fn get(&self, kind: &str, name: &str) -> Option<&Document> {
        self.by_kind.get(kind)?.get(name)
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = &Document> + use<'_> {
        self.by_kind.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn list(&mut self, query: Query, range: Option<TagRange>) -> Vec<Document> {
        let place = |created: i64, name| (if query.order == Order::Name { 0 } else { created }, name);
        let newest_first = query.order == Order::NewestFirst;
        let mut found: Vec<&Document> = self.of(&query.kind).filter(|it| matches(it, &query, range.as_ref())).collect();
        found.sort_by_key(|document| place(document.created, &document.name));
        if newest_first {
            found.reverse();
        }
        if let Some((created, name)) = &query.after {
            let beyond = if newest_first { Ordering::Less } else { Ordering::Greater };
            found.retain(|document| place(document.created, &document.name).cmp(&place(*created, name)) == beyond);
        }
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
        let found: Vec<Document> = found.into_iter().take(limit).cloned().collect();
        if let Some(history) = &mut self.history {
            history.push(Call::List(query, range, found.clone()));
        }
        found
    }

    /// Fails with the key of the first expectation that does not hold.
    pub fn commit(&mut self, writes: &[Write]) -> Result<i64, Key> {
        let mut replaced = Vec::new();
        let outcome = writes.iter().try_for_each(|write| self.apply(write, &mut replaced));
        match outcome {
            Ok(()) => self.revision += 1,
            Err(_) => replaced.into_iter().rev().for_each(|(key, document)| drop(self.set(key, document))),
        }
        let outcome = outcome.map(|()| self.revision);
        if let Some(history) = &mut self.history {
            history.push(Call::Commit(writes.to_vec(), outcome.clone()));
        }
        outcome
    }

    fn apply(&mut self, write: &Write, replaced: &mut Vec<(Key, Option<Document>)>) -> Result<(), Key> {
        let version = |key: &Key| self.get(&key.kind, &key.name).map_or(0, |document| document.version);
        let (key, holds) = match write {
            Write::Put(document) => (document.key(), version(&document.key()) == document.version),
            Write::Delete(key, expected) | Write::Expect(key, expected) => (key.clone(), version(key) == *expected),
            Write::ExpectPresent(key) => (key.clone(), version(key) != 0),
            Write::ExpectNoChildren(key) => (key.clone(), self.of(&key.kind).all(|child| child.parent != key.name)),
        };
        let document = match write {
            _ if !holds => return Err(key),
            Write::Put(document) => {
                let version = self.revision + 1;
                let created = self.get(&key.kind, &key.name).map_or(version, |earlier| earlier.created);
                Some(Document { version, created, ..document.clone() })
            }
            Write::Delete(..) => None,
            _ => return Ok(()),
        };
        replaced.push((key.clone(), self.set(key, document)));
        Ok(())
    }

    fn set(&mut self, key: Key, document: Option<Document>) -> Option<Document> {
        let documents = self.by_kind.entry(key.kind).or_default();
        match document {
            Some(document) => documents.insert(key.name, document),
            None => documents.remove(&key.name),
        }
    }
}

fn matches(document: &Document, query: &Query, range: Option<&TagRange>) -> bool {
    let within = |value: &String, from: Option<&String>, before: Option<&String>| {
        from.is_none_or(|from| value >= from) && before.is_none_or(|before| value < before)
    };
    query.tags.iter().all(|(tag, value)| document.tags.get(tag) == Some(value))
        && query.parent.as_ref().is_none_or(|parent| *parent == document.parent)
        && within(&document.name, query.name_from.as_ref(), query.name_before.as_ref())
        && range.is_none_or(|range| {
            document.tags.get(&range.tag).is_some_and(|value| within(value, Some(&range.from), range.before.as_ref()))
        })
}

/// Empty if the document does not have it.
pub fn tag_of<'a>(document: &'a Document, tag: &str) -> &'a str {
    document.tags.get(tag).map_or("", String::as_str)
}
