//! How every engine's JVMs are started.

mod command;
mod daemon;
pub(crate) mod log4j2;
mod options;

pub(crate) use self::command::{Jvm, before_image_jars, class_data, java, on_image_jars};
pub(crate) use self::daemon::daemon;
pub(crate) use self::options::{
    ARCHIVE_OPTIONS, COORDINATING, archive, common_options, computing, join_options, selects_collector, split_options,
};
