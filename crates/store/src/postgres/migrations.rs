//! The schema, as the steps that lead to it. A released step never changes: add another, here and for SQLite.

use tokio_postgres::{Client, GenericClient};

use crate::sqlite::migrations::SAME_SCHEMA;
use crate::{Error, FORMAT_VERSION};

const STEPS: [&str; FORMAT_VERSION as usize] = [include_str!("schema.sql"), SAME_SCHEMA];

/// Servers that start together take turns. A newer format is refused before anything is written.
pub(super) async fn migrate(client: &mut Client) -> Result<(), Error> {
    let transaction = client.transaction().await?;
    transaction
        .batch_execute(
            "SET LOCAL idle_in_transaction_session_timeout = '1min';
             SELECT pg_advisory_xact_lock(hashtext('hearth_format'))",
        )
        .await?;
    let found = format(&transaction).await?;
    if found == 0 {
        transaction.batch_execute("CREATE TABLE hearth_format AS SELECT 0 AS version").await?;
    }
    for step in STEPS.get(found as usize..).ok_or(Error::NewerFormat { found })? {
        transaction.batch_execute(step).await?;
        transaction.batch_execute("UPDATE hearth_format SET version = version + 1").await?;
    }
    Ok(transaction.commit().await?)
}

pub(super) async fn format(client: &impl GenericClient) -> Result<u32, Error> {
    if !client.query_one("SELECT to_regclass('hearth_format') IS NOT NULL", &[]).await?.try_get(0)? {
        return Ok(0);
    }
    Ok(client.query_one("SELECT version FROM hearth_format", &[]).await?.try_get::<_, i32>(0)?.unsigned_abs())
}
