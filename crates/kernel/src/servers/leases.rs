//! Joining, heartbeats, and the choice of the leader.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use hearth_aip::{Error, Result};
use hearth_record::{digest, tag};
use hearth_store::{Document, Key, Query, Store, Write};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Membership, SERVER, TAKEOVER};
use crate::records::{past_conflicts, store_error};
use crate::{Context, active, lock};

pub(super) const HEARTBEAT: &str = "heartbeat";
pub(super) const LEASE: &str = "lease";
pub(super) const DATABASE: &str = "database";
/// An earlier heartbeat of the same server may still be on its way, and land between a read and its commit.
const ATTEMPTS: usize = 10;
const BEATS_PER_LEASE: u32 = 5;

pub(super) fn leader_key() -> Key {
    Key::new(LEASE, "leader")
}

#[derive(Serialize, Deserialize)]
struct Beat {
    time: Timestamp,
    lease: Duration,
}

/// The body of the leader's lease: a server's id, and when in the store's revisions it joined.
type Holder = (String, i64);

/// The leader's last heartbeat, and since when this server has seen no other.
type Silence = Option<(i64, Instant)>;

fn put(Key { kind, name }: Key, version: i64, body: &impl Serialize) -> Document {
    Document { kind, name, version, body: json!(body).to_string(), ..Document::default() }
}

fn read<T: for<'a> Deserialize<'a>>(document: &Document) -> Result<T> {
    serde_json::from_str(&document.body).map_err(Error::internal)
}

pub(crate) async fn join(ctx: &Context) -> Result<()> {
    let Some(membership) = &ctx.kernel.membership else { return Ok(()) };
    let key = Key::new(SERVER, &membership.member.id);
    let join = || async {
        let tags = [(tag::CREDENTIAL.to_owned(), digest(&ctx.kernel.config.admin_token))].into();
        let body = json!({"url": membership.member.url, "flags": membership.member.flags});
        let record = Document { tags, ..put(key.clone(), version(ctx, &key).await?, &body) };
        let writes = vec![Write::Put(record), beat(ctx, membership, membership.member.lease).await?];
        ctx.store().commit(writes).await.map_err(store_error)
    };
    let joined = past_conflicts(ATTEMPTS, join).await?;
    lock(&membership.standing).joined = joined;
    for other in ctx.documents(Query::of(SERVER)).await? {
        let (id, theirs, own) = (&other.name, read::<Value>(&other)?["flags"].take(), &membership.member.flags);
        // No refusal, or the flags could not be changed one server at a time.
        if theirs != **own && last_heard(ctx, id).await?.is_some_and(|(_, is_recent)| is_recent) {
            tracing::warn!("server {id} has {theirs}, and this one has {own:?}; they will answer differently");
        }
    }
    Ok(())
}

/// Until the server closes, when it lets another lead at once.
pub(crate) async fn keep_leases(ctx: &Context) -> Result<()> {
    let Some(membership) = &ctx.kernel.membership else { return Ok(()) };
    ctx.kernel.closing.run_until_cancelled(renew(ctx, membership)).await.transpose()?;
    let term = lock(&membership.standing).term.take();
    ctx.kernel.registered.lifecycles.iter().for_each(|lifecycle| lifecycle.confirm_term(None, false));
    let leave = || async {
        let resignation = term.map(|term| Write::Delete(leader_key(), term));
        ctx.commit(resignation.into_iter().chain([beat(ctx, membership, Duration::ZERO).await?]).collect()).await
    };
    if let Err(error) = past_conflicts(ATTEMPTS, leave).await {
        tracing::warn!("the other servers must wait for this one's lease to end: {error}");
    }
    Ok(())
}

/// Returns only if this server is no longer a member.
async fn renew(ctx: &Context, membership: &Membership) -> Result<Infallible> {
    let (own, mut silence, mut is_failing) = (Key::new(SERVER, &membership.member.id), None, false);
    loop {
        for count in 0..BEATS_PER_LEASE {
            let round = async {
                if version(ctx, &own).await? != membership.standing().joined {
                    return Ok(false);
                }
                ctx.commit(vec![
                    Write::Expect(own.clone(), membership.standing().joined),
                    beat(ctx, membership, membership.member.lease).await?,
                ])
                .await?;
                let term = contend(ctx, membership, &mut silence).await?;
                enter_term(ctx, membership, term);
                if count == 0 && term.is_some() {
                    wake_waiters(ctx).await?;
                }
                Ok::<_, Error>(true)
            };
            match round.await {
                Ok(true) => is_failing = false,
                Ok(false) => {
                    let why = "this server was forgotten, or another one was started on a copy of its state folder";
                    return Err(Error::precondition(why));
                }
                Err(error) => {
                    // While the database is away, the leader's silence is no sign of its death.
                    silence = None;
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("could not renew this server's lease: {error}");
                    }
                }
            }
            tokio::time::sleep(membership.member.lease / BEATS_PER_LEASE).await;
        }
    }
}

/// The version of the leader's lease, if this server has it or can take it.
async fn contend(ctx: &Context, membership: &Membership, silence: &mut Silence) -> Result<Option<i64>> {
    let own: Holder = (membership.member.id.clone(), membership.standing().joined);
    let (mut writes, lease) = (Vec::new(), ctx.document(LEASE, &leader_key().name).await?);
    if let Some(lease) = &lease {
        let holder: Holder = read(lease)?;
        if holder == own {
            return Ok(Some(lease.version));
        }
        let heartbeat = Key::new(HEARTBEAT, &holder.0);
        let last = version(ctx, &heartbeat).await?;
        let (_, since) = *silence.insert(silence.filter(|(seen, _)| *seen == last).unwrap_or((last, Instant::now())));
        if holder.0 != own.0 && since.elapsed() < membership.member.lease {
            return Ok(None);
        }
        writes.push(Write::Expect(heartbeat, last));
    }
    writes.push(Write::Put(put(leader_key(), lease.map_or(0, |lease| lease.version), &own)));
    match ctx.store().commit(writes).await {
        Err(hearth_store::Error::Conflict(_)) => Ok(None),
        other => other.map(Some).map_err(store_error),
    }
}

fn enter_term(ctx: &Context, membership: &Membership, term: Option<i64>) {
    let before = std::mem::replace(&mut lock(&membership.standing).term, term);
    ctx.kernel.registered.lifecycles.iter().for_each(|lifecycle| lifecycle.confirm_term(term, term != before));
    if term != before {
        ctx.wake(Key::new(TAKEOVER, ""));
    }
    if before.is_some() && term.is_none() {
        tracing::warn!("another server has taken over workflows and the work on Kubernetes");
    }
}

/// These are woken by other servers' passes, which may die between their commit and that.
async fn wake_waiters(ctx: &Context) -> Result<()> {
    for kind in ctx.kernel.registered.kinds.iter().filter(|kind| kind.profile.is_polled) {
        ctx.wake_all(active(kind.name)).await?;
    }
    Ok(())
}

/// `lease` is how long it vouches for this server.
async fn beat(ctx: &Context, membership: &Membership, lease: Duration) -> Result<Write> {
    let (key, beat) = (Key::new(HEARTBEAT, &membership.member.id), Beat { time: Timestamp::now(), lease });
    Ok(Write::Put(put(key.clone(), version(ctx, &key).await?, &beat)))
}

async fn version(ctx: &Context, key: &Key) -> Result<i64> {
    Ok(ctx.document(&key.kind, &key.name).await?.map_or(0, |document| document.version))
}

/// When the server last wrote, and whether by this host's clock that is within its lease.
pub(super) async fn last_heard(ctx: &Context, id: &str) -> Result<Option<(Timestamp, bool)>> {
    let beat = ctx.document(HEARTBEAT, id).await?.as_ref().map(read::<Beat>).transpose()?;
    Ok(beat.map(|Beat { time, lease }| (time, time.checked_add(lease).is_ok_and(|end| Timestamp::now() < end))))
}

pub(crate) async fn url_of(ctx: &Context, id: &str) -> Result<String> {
    let record = ctx.document(SERVER, id).await?.as_ref().map(read::<Value>).transpose()?.unwrap_or_default();
    Ok(record["url"].as_str().unwrap_or_default().to_owned())
}

/// What tells this database from any other, and from a restored copy of it. With `may_make`, one is made if need be.
pub async fn database_id(store: &Store, may_make: bool) -> Result<Option<String>> {
    if may_make {
        match store.commit(vec![Write::Put(put(Key::new(DATABASE, ""), 0, &uuid::Uuid::new_v4().to_string()))]).await {
            Ok(_) | Err(hearth_store::Error::Conflict(_)) => {}
            Err(error) => return Err(store_error(error)),
        }
    }
    store.get(DATABASE, "").await.map_err(store_error)?.as_ref().map(read).transpose()
}

pub(crate) async fn list(ctx: &Context) -> Result<Value> {
    let leader = ctx.document(LEASE, &leader_key().name).await?.as_ref().map(read::<Holder>).transpose()?;
    let mut servers = Vec::new();
    for Document { name: id, version, .. } in ctx.documents(Query::of(SERVER)).await? {
        let heard = last_heard(ctx, &id).await?;
        servers.push(json!({
            "url": url_of(ctx, &id).await?,
            "leader": leader == Some((id.clone(), version)),
            "alive": heard.is_some_and(|(_, is_recent)| is_recent),
            "heardTime": heard.map(|(time, _)| time),
            "id": id,
        }));
    }
    Ok(json!({"servers": servers}))
}
