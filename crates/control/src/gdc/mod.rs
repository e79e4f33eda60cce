//! Dataproc on GDC.

use std::sync::Arc;

use hearth_aip::Result;
use hearth_gateway::Mount;
use hearth_store::Key;

use crate::Control;
use crate::methods::Table;
use crate::reconcile::Next;

/// The kinds that [`reconcile`] makes passes over.
pub(crate) const RECONCILED: &[&str] = &[];

pub(crate) fn add_methods(_table: &mut Table) {}

pub(crate) fn mounts(_control: &Control) -> Vec<Arc<dyn Mount>> {
    Vec::new()
}

pub(crate) async fn reconcile(_control: &Control, _key: &Key) -> Result<Next> {
    Ok(None)
}
