//! A cluster with initialization actions or packages, which has a Python, a Spark home and commands of its own.

use std::path::{Path, PathBuf};

use hearth_runtime::UnitSpec;

use super::context::ClusterContext;
use super::home;
use crate::config::text;

/// In the cluster's folder: what its processes see as `/`.
pub const ROOT: &str = "root";
/// In [`ROOT`]: where the host's files are, read-only.
pub const HOST_MOUNT: &str = ".host";
/// Arguments with which bubblewrap succeeds only if the host lets this user make a view.
pub const VIEW_PROBE: &[&str] = &["--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "/bin/sh", "-c", ":"];

/// A request to stop would end bubblewrap at once, and the unit with it. So bubblewrap ignores it, and the program
/// under it does not.
const IGNORE_STOP: &str = r#"trap "" TERM; exec "$@""#;
const HEED_STOP: &str = "import os, signal as s, sys\n\
    for number in s.SIGTERM, s.SIGPIPE, s.SIGXFSZ: s.signal(number, s.SIG_DFL)\n\
    os.execv(sys.argv[1], sys.argv[1:])";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Customization {
    /// `None` runs the cluster's processes straight on the host.
    pub view: Option<View>,
    pub micromamba: PathBuf,
    /// One for each setting of an action that is not used. Every driver's output starts with them.
    pub warnings: Vec<String>,
}

/// The host's folders that keep their place in a cluster's view. No path has a link in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub bubblewrap: PathBuf,
    pub cache: PathBuf,
    pub writable: Vec<PathBuf>,
    /// The server has the id under which a namespace shows every other user, so its daemons need another to know them.
    pub is_overflow_user: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum User {
    Server,
    Root,
}

impl ClusterContext {
    pub(crate) fn view(&self) -> Option<&View> {
        self.customization.as_ref()?.view.as_ref()
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.own("python/bin/python").unwrap_or_else(|| self.install.python.clone())
    }

    pub(crate) fn spark_home(&self) -> PathBuf {
        self.own("root/usr/lib/spark").unwrap_or_else(|| self.install.spark_home.clone())
    }

    /// What comes before the system's folders on the `PATH`.
    pub(crate) fn program_folders(&self) -> Vec<String> {
        let own = ["python/bin", "conda/bin"].into_iter().filter_map(|path| self.own(path));
        let first = [self.folder.join(home::COMMANDS)].into_iter().chain(own);
        first.chain([self.folder.join("bin"), self.install.prefix.join("bin")]).map(text).collect()
    }

    fn own(&self, path: &str) -> Option<PathBuf> {
        self.customization.as_ref().map(|_| self.folder.join(path))
    }

    /// Has the unit run in the cluster's view, if there is one.
    pub(crate) fn confine(&self, spec: UnitSpec, work_dir: &Path, user: User) -> UnitSpec {
        let Some(view) = self.view() else { return spec };
        let mut argv = Vec::new();
        let mut add = |words: &[&str]| argv.extend(words.iter().map(ToString::to_string));
        add(&["/bin/sh", "-c", IGNORE_STOP, "sh", &text(&view.bubblewrap), "--unshare-user", "--cap-drop", "ALL"]);
        if user == User::Root || view.is_overflow_user {
            add(&["--uid", "0", "--gid", "0"]);
        }
        if user == User::Root {
            // Root's rights over files, and not over mounts.
            ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"].iter().for_each(|right| add(&["--cap-add", right]));
        }
        add(&["--bind", &text(self.folder.join(ROOT)), "/", "--ro-bind", "/", &format!("/{HOST_MOUNT}")]);
        add(&["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind", "/sys", "/sys"]);
        add(&["--ro-bind", &text(&view.cache), &text(&view.cache)]);
        view.writable.iter().map(text).for_each(|folder| add(&["--bind", &folder, &folder]));
        add(&["--chdir", &text(work_dir), "--", &text(&self.install.python), "-I", "-S", "-c", HEED_STOP]);
        argv.extend(spec.argv);
        UnitSpec { argv, ..spec }
    }
}
