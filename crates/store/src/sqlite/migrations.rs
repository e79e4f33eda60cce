//! The schema, as the steps that lead to it. A released step never changes: add another.

use rusqlite::{Connection, TransactionBehavior};

use crate::Error;

const STEPS: &[&str] = &[SCHEMA, SAME_SCHEMA];

/// Format 2 has the tables of format 1, whose binary must still refuse it: that would remove bytes that several objects
/// share, and would not keep the state folder's record of where it is.
pub(crate) const SAME_SCHEMA: &str = "";

const SCHEMA: &str = "
    CREATE TABLE revision (value INTEGER NOT NULL);
    INSERT INTO revision VALUES (0);
    CREATE TABLE documents (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        parent TEXT NOT NULL,
        version INTEGER NOT NULL,
        created INTEGER NOT NULL,
        tags TEXT NOT NULL,
        body TEXT NOT NULL,
        private TEXT NOT NULL,
        PRIMARY KEY (kind, name)
    );
    CREATE INDEX documents_by_name ON documents (kind, parent, name);
    CREATE INDEX documents_by_age ON documents (kind, parent, created, name);
    CREATE TABLE tags (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        tag TEXT NOT NULL,
        value TEXT NOT NULL,
        parent TEXT NOT NULL,
        created INTEGER NOT NULL,
        PRIMARY KEY (kind, name, tag)
    ) WITHOUT ROWID;
    CREATE INDEX tags_by_value ON tags (kind, tag, value, parent, created, name);
";

/// The format that this build writes. It opens every earlier one.
pub const FORMAT_VERSION: u32 = STEPS.len() as u32;

pub(crate) fn migrate(connection: &mut Connection) -> Result<(), Error> {
    apply(connection, STEPS)
}

pub(crate) fn apply(connection: &mut Connection, steps: &[&str]) -> Result<(), Error> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let missing = steps.get(found as usize..).ok_or(Error::NewerFormat { found })?;
    if missing.is_empty() {
        return Ok(());
    }
    for step in missing {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", steps.len() as u32)?;
    Ok(transaction.commit()?)
}
