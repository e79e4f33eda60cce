//! Ties a database to the one place that has its blobs, by an id in each.
//!
//! Without that, a server with the wrong place would serve records whose bytes it lacks, and one with the wrong
//! database would sweep every blob away as an orphan.

use std::path::{Path, PathBuf};

use hearth_store::{Key, Query, Store};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::backend::blobs::MARKER;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::model::kinds::{BUCKETS, CLAIM, OBJECTS};
use crate::model::records::{Record, Stored};
use crate::model::resources::Object;

const NAME: &str = "blobs";
const SAMPLED_OBJECTS: u32 = 16;

#[derive(Serialize, Deserialize)]
struct Claim {
    id: String,
    /// For messages. A place may move, with its marker.
    place: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The marker may not be written yet, so nothing depends on the place.
    Proposed,
    Settled,
    Restoring,
}

impl Record for Claim {
    fn key(&self) -> Key {
        Key::new(CLAIM, NAME)
    }

    fn parent(&self) -> &str {
        ""
    }
}

pub(crate) async fn last_path_of(store: &Store, folder: &Path) -> Result<Option<PathBuf>> {
    let claim = store.get(CLAIM, NAME).await?.filter(|_| folder.join(MARKER).exists());
    let claim = claim.as_ref().map(Stored::<Claim>::read).transpose()?;
    Ok(claim.and_then(|claim| claim.place.strip_prefix("file://").map(PathBuf::from)))
}

/// Checks that the place is this database's, or makes it so if both are free.
pub(crate) async fn establish(catalog: &Catalog, place: &str, is_shared: bool) -> Result<()> {
    let mut has_marked = false;
    loop {
        let claim = catalog.find::<Claim>(CLAIM, NAME).await?;
        let marker = catalog.blobs.marker().await?;
        let version = claim.as_ref().map_or(0, |claim| claim.version);
        // Another server may be starting too.
        let is_current = async || {
            Ok::<_, Error>(catalog.store.get(CLAIM, NAME).await?.map_or(0, |document| document.version) == version)
        };
        let (id, stage) = match (claim.map(|claim| claim.record), marker) {
            (Some(Claim { stage: Stage::Restoring, .. }), _) => {
                return Err(Error::invalid(
                    "a restore into this database did not finish; restore again, into an empty database and place",
                ));
            }
            (Some(claim), Some(marker)) if claim.id == marker => {
                if claim.stage == Stage::Settled && (claim.place == place || is_shared) {
                    return Ok(());
                }
                (claim.id, Stage::Settled)
            }
            _ if !is_current().await? => continue,
            (Some(claim), _) if claim.stage == Stage::Settled => return Err(elsewhere(&claim.place, place)),
            (_, Some(_)) => return Err(taken(place)),
            (_, None) if has_marked => return Err(Error::internal(format!("{place} did not keep its marker"))),
            (Some(claim), None) if is_shared && claim.place == place => (claim.id, Stage::Proposed),
            (_, None) => match check_unmarked(catalog, place).await {
                Err(_) if !is_current().await? => continue,
                checked => checked.map(|()| (Uuid::new_v4().simple().to_string(), Stage::Proposed))?,
            },
        };
        let claim = Stored { record: Claim { id, place: place.into(), stage }, version };
        if catalog.try_commit(vec![claim.put()?]).await? && stage == Stage::Proposed {
            catalog.blobs.mark(&claim.id).await?;
            has_marked = true;
        }
    }
}

/// State from before there were markers has only its content to go by.
async fn check_unmarked(catalog: &Catalog, place: &str) -> Result<()> {
    let sample = |kind| catalog.store.list(Query { limit: Some(SAMPLED_OBJECTS), ..Query::of(kind) });
    let objects = sample(OBJECTS).await?;
    for document in &objects {
        if catalog.blobs.exists(&Stored::<Object>::read(document)?.blob).await? {
            return Ok(());
        }
    }
    if !objects.is_empty() {
        return Err(elsewhere("the state folder that it was used with", place));
    }
    if sample(BUCKETS).await?.is_empty() && !catalog.blobs.ids().await?.is_empty() {
        return Err(taken(place));
    }
    Ok(())
}

pub(crate) async fn set_stage(catalog: &Catalog, stage: Stage) -> Result<()> {
    let mut claim = catalog.find::<Claim>(CLAIM, NAME).await?.ok_or_else(|| Error::internal("no place is claimed"))?;
    claim.record.stage = stage;
    catalog.store.commit(vec![claim.put()?]).await?;
    Ok(())
}

fn elsewhere(own: &str, given: &str) -> Error {
    Error::invalid(format!(
        "this database's objects are in {own}, and {given} is not that place. Give every server of one database the \
         same --objects; to move the objects, back up and restore"
    ))
}

fn taken(place: &str) -> Error {
    Error::invalid(format!(
        "{place} has the objects of another database. Give the --database that it was used with, or an empty place \
         with --objects"
    ))
}
