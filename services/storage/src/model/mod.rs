//! What storage keeps and what a request can say of it, apart from where the bytes are.

pub(crate) mod checksum;
pub(crate) mod conditions;
pub(crate) mod fields;
pub(crate) mod kinds;
pub(crate) mod names;
pub(crate) mod records;
pub(crate) mod requests;
pub(crate) mod resources;
pub(crate) mod session;
