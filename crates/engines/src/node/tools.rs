//! The commands that stand in for those of Dataproc's image. Their code is in `python/`.

use super::context::ClusterContext;
use super::home;
use crate::config::formats::shell_words;
use crate::config::{Properties, text};

const SOURCES: [(&str, &str); 7] = [
    ("__main__.py", include_str!("../../python/__main__.py")),
    ("cluster.py", include_str!("../../python/cluster.py")),
    ("metadata.py", include_str!("../../python/metadata.py")),
    ("packages.py", include_str!("../../python/packages.py")),
    ("settings.py", include_str!("../../python/settings.py")),
    ("steps.py", include_str!("../../python/steps.py")),
    ("storage.py", include_str!("../../python/storage.py")),
];
/// Every cluster has these, since the host's would call Google.
pub(crate) const GOOGLES: [&str; 3] = ["bq", "gcloud", "gsutil"];

/// This module's part of [`crate::cluster_files`], with the home.
pub(crate) fn cluster_files(cluster: &ClusterContext) -> Properties {
    let sources = SOURCES.map(|(name, source)| (format!("tools/lib/{name}"), source.to_owned()));
    let commands = GOOGLES.map(|name| (format!("{}/{name}", home::COMMANDS), launcher(cluster, name)));
    sources.into_iter().chain(commands).chain([(format!("{}/.keep", home::HOME), String::new())]).collect()
}

pub(crate) fn launcher(cluster: &ClusterContext, name: &str) -> String {
    format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words(&command(cluster, name)))
}

/// On the engine's Python and its standard library alone, which no action can break.
pub(crate) fn command(cluster: &ClusterContext, name: &str) -> [String; 4] {
    [text(&cluster.install.python), "-ESB".into(), text(cluster.folder.join("tools/lib")), name.into()]
}
