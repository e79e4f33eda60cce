//! Which blobs the records name.

use hearth_store::Store;

use crate::error::Result;
use crate::model::kinds::{OBJECTS, SESSIONS};
use crate::model::records::Stored;
use crate::model::resources::Object;
use crate::model::session::Session;

/// Visits the blobs that records name at one instant. It reads the whole store.
pub(crate) async fn visit_named_blobs(store: &Store, mut visit: impl FnMut(&str)) -> Result<()> {
    let mut snapshot = store.snapshot();
    while let Some(document) = snapshot.recv().await.transpose()? {
        match document.kind.as_str() {
            OBJECTS => visit(&Stored::<Object>::read(&document)?.blob),
            SESSIONS => Stored::<Session>::read(&document)?.parts.iter().flatten().for_each(|id| visit(id)),
            _ => {}
        }
    }
    Ok(())
}
