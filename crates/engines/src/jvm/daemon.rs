//! A small daemon on the image's own jars.

use std::path::Path;

use hearth_runtime::{Start, UnitSpec};

use super::command::on_image_jars;
use super::options::{COORDINATING, common_options};
use crate::node::context::ClusterContext;
use crate::node::environment;
use crate::node::private_folder::PrivateFolder;
use crate::node::view::User;

const DAEMON_MEMORY_MB: u64 = 512;

pub(crate) fn daemon(cluster: &ClusterContext, folder: PrivateFolder, conf: &Path, main: &[&str]) -> UnitSpec {
    let mut options = common_options(&folder.temporary(), &cluster.folder.join("conf"));
    let light = ["-XX:+UseSerialGC", "-Xms32m", "-XX:+ExitOnOutOfMemoryError"];
    options.extend(COORDINATING.iter().chain(&light).map(ToString::to_string));
    let mut argv = on_image_jars(cluster, DAEMON_MEMORY_MB, conf, None, options).argv();
    argv.extend(main.iter().map(ToString::to_string));
    let env = environment::variables(cluster, conf, &folder.temporary());
    cluster.confine(
        UnitSpec { argv, env, files: folder.files, start: Start::Now, pod: None },
        &folder.work_dir,
        User::Server,
    )
}
