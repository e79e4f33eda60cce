//! What a process finds on a node whatever the host is like: a home, a time zone, a locale and a `PATH`.

use std::path::PathBuf;

use super::context::ClusterContext;
use crate::config::{Properties, properties_of, text};

/// Dataproc's, as its Debian spells it.
pub const TIME_ZONE: &str = "Etc/UTC";
/// Java takes the encoding of file names from the locale, and this one is always installed.
pub const LOCALE: &str = "C.UTF-8";
/// In the cluster's folder.
pub(crate) const HOME: &str = "home";
/// In the cluster's folder: the commands that stand in for the host's.
pub(crate) const COMMANDS: &str = "tools/bin";
/// The [`variables`] that lead to that folder, which a pod does not have.
pub(crate) const IN_THE_HOME: [&str; 2] = ["BOTO_CONFIG", "HOME"];
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(crate) fn variables(cluster: &ClusterContext) -> Properties {
    let mut env = properties_of([
        // The host's Python libraries would otherwise read /etc/boto.cfg too.
        ("BOTO_CONFIG", &text(cluster.home().join(".boto"))),
        ("HOME", &text(cluster.home())),
        ("LANG", LOCALE),
        ("PATH", &format!("{}:{SYSTEM_PATH}", cluster.program_folders().join(":"))),
        // On a host without these files, the C library would take any zone's name for UTC.
        ("TZDIR", &text(cluster.time_zones())),
    ]);
    // A view has an /etc/localtime of its own, which an action may replace.
    if cluster.view().is_none() {
        env.insert("TZ".into(), TIME_ZONE.into());
    }
    env
}

/// Whether a cluster's property gives Spark another time zone or locale.
pub(crate) fn is_sparks_region(key: &str) -> bool {
    key.strip_prefix("spark-env:").is_some_and(is_regional)
}

/// Whether a variable sets the time zone or the locale.
pub(crate) fn is_regional(name: &str) -> bool {
    matches!(name, "TZ" | "LANG") || name.starts_with("LC_")
}

impl ClusterContext {
    pub(crate) fn home(&self) -> PathBuf {
        self.folder.join(HOME)
    }

    /// Java finds the home in the password database, whatever `HOME` is.
    pub(crate) fn home_option(&self) -> String {
        format!("-Duser.home={}", text(self.home()))
    }

    pub fn time_zones(&self) -> PathBuf {
        self.install.prefix.join("share/zoneinfo")
    }

    /// A user's `PATH`, which cannot put the host's `gsutil` before the cluster's.
    pub(crate) fn guarded_path(&self, path: &str) -> String {
        let commands = text(self.folder.join(COMMANDS));
        if path.split(':').next() == Some(&commands) { path.to_owned() } else { format!("{commands}:{path}") }
    }

    /// For the other engines, and for actions: on Dataproc, only Spark reads `spark-env.sh`.
    pub(crate) fn without_sparks_region(&self) -> Self {
        let mut cluster = self.clone();
        cluster.properties.retain(|key, _| !is_sparks_region(key));
        cluster
    }
}
