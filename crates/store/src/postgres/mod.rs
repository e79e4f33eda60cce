//! The PostgreSQL back end, which several servers can share.

mod address;
mod commit;
mod migrations;
mod notices;

use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool};
use futures::TryStreamExt;
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinSet;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

pub use self::address::PostgresAddress;
use self::commit::Arguments;
use self::notices::{Listener, notice};
use crate::select::{self, Bound};
use crate::{Backend, Document, Error, Key, Query, TagRange, Write};

const CONNECTIONS: usize = 12;
/// For a connection, and then for the answer to one statement.
const TIMEOUT: Duration = Duration::from_secs(20);
const DOCUMENTS: &str = "SELECT kind, name, parent, version, created, tags, body, private FROM hearth_documents";

pub(crate) struct Postgres {
    pool: Pool,
    _listener: JoinSet<()>,
}

impl Postgres {
    pub async fn connect(address: &PostgresAddress, changes: broadcast::Sender<Key>) -> Result<Self, Error> {
        let (config, tls) = (address.0.clone(), address.tls()?);
        let pool = Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(CONNECTIONS).build();
        let pool = pool.map_err(|error| Error::Postgres(error.to_string()))?;
        let mut client = connection(&pool).await?;
        migrations::migrate(&mut client).await?;
        let (listener, mut task) = (Listener { config, tls, changes }, JoinSet::new());
        let line = listener.open().await?;
        task.spawn(listener.keep_open(line));
        Ok(Self { pool, _listener: task })
    }

    async fn call(&self, arguments: Arguments<'_>) -> Result<i64, Error> {
        let error = match self.rows(commit::CALL, &arguments.values()).await? {
            Ok(rows) => return number(&rows),
            Err(error) => error,
        };
        let refusal = error.as_db_error().filter(|error| error.code().code() == commit::CONFLICT);
        let key = refusal.and_then(|refusal| arguments.keys.get(refusal.message().parse::<usize>().ok()?));
        Err(key.map_or_else(|| error.into(), |key| Error::Conflict(key.clone())))
    }

    /// The outer error is the lack of an answer.
    async fn rows(
        &self,
        sql: &str,
        values: &[&(dyn ToSql + Sync)],
    ) -> Result<Result<Vec<Row>, tokio_postgres::Error>, Error> {
        let client = connection(&self.pool).await?;
        let answer = async { client.query(&client.prepare_cached(sql).await?, values).await };
        let answer = timely(async { Ok(answer.await) }).await;
        if answer.is_err() {
            // Whoever had it next would wait behind this statement.
            drop(Object::take(client));
        }
        answer
    }
}

#[async_trait::async_trait]
impl Backend for Postgres {
    async fn get(&self, kind: &str, name: &str) -> Result<Option<Document>, Error> {
        let sql = format!("{DOCUMENTS} WHERE kind = $1 AND name = $2");
        self.rows(&sql, &[&kind.as_bytes(), &name.as_bytes()]).await??.first().map(document).transpose()
    }

    async fn list(&self, query: Query, range: Option<TagRange>) -> Result<Vec<Document>, Error> {
        let (clauses, bounds) = select::clauses(&query, range.as_ref(), "hearth_tags");
        let sql = match select::is_by_tags(&query, range.as_ref()) {
            true => format!(
                "{DOCUMENTS} JOIN (SELECT kind, name FROM hearth_tags t {clauses} LIMIT ?) AS found USING (kind, name)
                 ORDER BY {}",
                select::ordering(query.order)
            ),
            false => format!("{DOCUMENTS} {clauses} LIMIT ?"),
        };
        let numbered = |(index, part): (usize, &str)| part.replace('?', &format!("${}", index + 1));
        let sql: String = sql.split_inclusive('?').enumerate().map(numbered).collect();
        let bounds = bounds.into_iter().map(|bound| -> Box<dyn ToSql + Send + Sync> {
            match bound {
                Bound::Text(text) => Box::new(text.as_bytes()),
                Bound::Number(number) => Box::new(number),
            }
        });
        let (bounds, limit): (Vec<_>, _) = (bounds.collect(), query.limit.map(i64::from));
        let mut values: Vec<&(dyn ToSql + Sync)> = bounds.iter().map(|bound| &**bound as _).collect();
        values.push(&limit);
        self.rows(&sql, &values).await??.iter().map(document).collect()
    }

    async fn count_by(&self, kind: &str, tag: &str) -> Result<Vec<(String, u32)>, Error> {
        let sql = select::count_by(["hearth_documents", "hearth_tags"], ["$1", "$2"]);
        let rows = self.rows(&sql, &[&kind.as_bytes(), &tag.as_bytes()]).await??;
        rows.iter().map(|row| Ok((text(row, 0)?, row.try_get::<_, i64>(1)?.try_into().unwrap_or(u32::MAX)))).collect()
    }

    async fn count(&self, collection: Key, tag: &'static str, value: &'static str) -> Result<u64, Error> {
        let sql = "SELECT count(*) FROM hearth_tags WHERE kind = $1 AND tag = $2 AND value = $3 AND parent = $4";
        let [kind, tag, value, parent] = [&collection.kind, tag, value, &collection.name].map(str::as_bytes);
        number(&self.rows(sql, &[&kind, &tag, &value, &parent]).await??).map(i64::unsigned_abs)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<i64, Error> {
        self.call(Arguments::writing(&writes)).await
    }

    async fn load(&self, documents: Vec<Document>) -> Result<(), Error> {
        self.call(Arguments::loading(&documents)).await.map(drop)
    }

    async fn announce(&self, key: Key) -> Result<(), Error> {
        Ok(self.rows("SELECT pg_notify('hearth', $1)", &[&notice(&key)]).await?.map(drop)?)
    }

    async fn identity(&self) -> Result<String, Error> {
        let sql = "SELECT convert_to(system_identifier || '-' || oid, 'UTF8')
                   FROM pg_control_system(), pg_database WHERE datname = current_database()";
        self.rows(sql, &[]).await??.iter().map(|row| text(row, 0)).collect()
    }

    /// One statement reads one instant.
    async fn snapshot(&self, reader: mpsc::Sender<Result<Document, Error>>) -> Result<(), Error> {
        // Out of the pool, since the reader may be slow, or leave rows unread.
        let client = Object::take(connection(&self.pool).await?);
        let rows = client.query_raw(&format!("{DOCUMENTS} ORDER BY kind, name"), [0; 0]).await?;
        let mut rows = std::pin::pin!(rows);
        while let Some(row) = rows.try_next().await? {
            if reader.send(Ok(document(&row)?)).await.is_err() {
                break;
            }
        }
        Ok(())
    }
}

pub(crate) async fn examine(address: &PostgresAddress) -> Result<u32, Error> {
    timely(async {
        let (client, connection) = address.0.connect(address.tls()?).await?;
        tokio::spawn(connection);
        migrations::format(&client).await
    })
    .await
}

async fn connection(pool: &Pool) -> Result<Object, Error> {
    timely(async {
        pool.get().await.map_err(|error| match error {
            deadpool_postgres::PoolError::Backend(error) => error.into(),
            other => Error::Postgres(other.to_string()),
        })
    })
    .await
}

async fn timely<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::Postgres(format!("it did not answer in {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

fn number(rows: &[Row]) -> Result<i64, Error> {
    Ok(rows.first().ok_or_else(|| Error::Postgres("its answer has no row".into()))?.try_get(0)?)
}

fn text(row: &Row, column: usize) -> Result<String, Error> {
    String::from_utf8(row.try_get(column)?).map_err(|error| Error::Postgres(error.to_string()))
}

fn document(row: &Row) -> Result<Document, Error> {
    Ok(Document {
        kind: text(row, 0)?,
        name: text(row, 1)?,
        parent: text(row, 2)?,
        version: row.try_get(3)?,
        created: row.try_get(4)?,
        tags: serde_json::from_str(row.try_get(5)?).map_err(|error| Error::Postgres(error.to_string()))?,
        body: row.try_get(6)?,
        private: row.try_get(7)?,
    })
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) if *refusal.code() == SqlState::DISK_FULL => Self::Full,
            (Some(refusal), _) if *refusal.code() == SqlState::PROGRAM_LIMIT_EXCEEDED => Self::TooLong,
            // Not its detail, which may quote a row.
            (Some(refusal), _) => Self::Postgres(refusal.message().to_owned()),
            (None, Some(cause)) => Self::Postgres(format!("{error}: {cause}")),
            (None, None) => Self::Postgres(error.to_string()),
        }
    }
}
