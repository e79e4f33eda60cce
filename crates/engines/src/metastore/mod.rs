//! The Hive metastore, which is the catalog of Spark, Hive, Pig and Trino alike.

mod daemon;
mod settings;

pub use self::daemon::metastore;
pub(crate) use self::settings::{Catalog, WAREHOUSE, settings};
