//! The classes of the fields of Dataproc on GDC.

use super::Class;

pub(super) const TABLE: &[(&str, &str, Class)] = &[];
