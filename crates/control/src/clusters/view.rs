//! The tree that a customized cluster's processes see as `/`.
//!
//! Its folders are real ones of the cluster, filled with links to the host's entries, which are mounted read-only. So
//! an action can add and replace entries, as any user and with no overlay, and cannot change the host's.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hearth_engines::{ClusterContext, HOST_MOUNT, ROOT, View};

/// The folders of Dataproc's image that scripts write in.
const IMAGE: &str = "opt/conda usr/lib/spark/external usr/lib/spark/jars usr/lib/spark/bin var/log";
/// These show the host's entries.
const MIRRORED: &str = "/etc/default /etc/profile.d /home /mnt /opt /root /srv /usr/bin /usr/lib /usr/sbin /usr/share \
                        /usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/sbin \
                        /usr/local/share /usr/local/src /var/cache /var/lib";
/// These do not. Through the sockets in `/run`, a script could have the host's services change the host.
const EMPTY: &str = "/dev /proc /run /sys /tmp /var/log /var/tmp ~/.ivy2";
/// Files that scripts append to.
const COPIED: &str = "/etc/bash.bashrc /etc/environment /etc/hosts /etc/profile ~/.bashrc ~/.profile";

/// Makes the paths of Dataproc's image, and if the cluster has a view, the rest of that.
pub(super) fn build(cluster: &ClusterContext) -> io::Result<()> {
    let root = cluster.folder.join(ROOT);
    IMAGE.split_whitespace().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
    let spark = root.join("usr/lib/spark");
    link(Path::new("../../../etc/spark/conf"), &spark.join("conf"))?;
    for folder in ["jars", "bin", ""] {
        for entry in fs::read_dir(cluster.install.spark_home.join(folder))? {
            let entry = entry?;
            link(&entry.path(), &spark.join(folder).join(entry.file_name()))?;
        }
    }
    for name in ["default", "miniconda3"] {
        link(&cluster.folder.join("python"), &root.join("opt/conda").join(name))?;
    }
    match cluster.customization.as_ref().and_then(|own| own.view.as_ref()) {
        Some(view) => mirror_host(cluster, view, &root),
        None => Ok(()),
    }
}

fn mirror_host(cluster: &ClusterContext, view: &View, root: &Path) -> io::Result<()> {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let home = real(cluster.inherited_env.get("HOME").map_or("/root", String::as_str).into());
    let listed = |list: &'static str| {
        list.split_whitespace().map(|path| path.strip_prefix("~/").map_or_else(|| path.into(), |path| home.join(path)))
    };
    let empty: Vec<PathBuf> = listed(EMPTY).chain(view.writable.clone()).chain([view.cache.clone()]).collect();
    // A link on the way to the cluster's folder or the engine has to lead into the view, so its folder is mirrored.
    let on_the_way = cluster.folder.ancestors().skip(1).chain(cluster.install.prefix.ancestors().skip(1));
    let ends = listed(MIRRORED).chain(on_the_way.map(Path::to_owned)).map(real).chain([home.clone()]);
    let mut folders = BTreeSet::new();
    ends.chain(empty.clone()).for_each(|end| folders.extend(end.ancestors().map(Path::to_owned)));

    let host = Path::new("/").join(HOST_MOUNT);
    folders.iter().chain([&host]).try_for_each(|folder| fs::create_dir_all(under(root, folder)))?;
    for file in listed(COPIED) {
        let mut content = unless_short(fs::read(&file))?.unwrap_or_default();
        if file == Path::new("/etc/hosts") {
            content.extend(format!("\n127.0.0.1 {}-m metadata.google.internal metadata\n", cluster.name).bytes());
        }
        fs::write(under(root, &file), content)?;
    }
    // It is often a link into `/run`.
    link(&under(&host, &real("/etc/resolv.conf".into())), &root.join("etc/resolv.conf"))?;
    for folder in folders.iter().filter(|folder| !empty.contains(folder)) {
        // A folder that the server's user cannot list looks empty.
        for path in unless_short(fs::read_dir(folder))?.into_iter().flatten().flatten().map(|entry| entry.path()) {
            link(&fs::read_link(&path).unwrap_or_else(|_| under(&host, &path)), &under(root, &path))?;
        }
    }
    Ok(())
}

/// What the host does not have or show is left out. What could not be read for lack of descriptors or memory is not.
fn unless_short<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if hearth_runtime::fault::is_shortage(&error) => Err(error),
        read => Ok(read.ok()),
    }
}

fn under(folder: &Path, absolute: &Path) -> PathBuf {
    folder.join(absolute.strip_prefix("/").unwrap_or(absolute))
}

/// Whatever has the name already keeps it.
fn link(target: &Path, name: &Path) -> io::Result<()> {
    match symlink(target, name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
