//! The tree that a customized cluster's processes see as `/`.
//!
//! Its folders are real ones of the cluster, filled with links to the host's entries, which are mounted read-only. So
//! an action can add and replace entries, as any user and with no overlay, and cannot change the host's.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hearth_engines::{ClusterContext, HOST_MOUNT, LOCALE, ROOT, TIME_ZONE, View};

/// The folders of Dataproc's image that scripts write in.
const IMAGE: &str = "opt/conda usr/lib/spark/external usr/lib/spark/jars usr/lib/spark/bin var/log";
/// These show the host's entries.
const MIRRORED: &str = "/etc/default /home /mnt /opt /root /srv /usr/bin /usr/lib /usr/sbin /usr/share \
                        /usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/sbin \
                        /usr/local/share /usr/local/src /var/cache /var/lib";
/// These do not. Through the sockets in `/run`, a script could have the host's services change the host.
const EMPTY: &str = "/dev /etc/profile.d /proc /run /sys /tmp /var/log /var/tmp";
/// Nor do these, in the home of the server's user and in root's, which an action takes for its own.
const CREDENTIAL_FOLDERS: [&str; 6] = [".aws", ".azure", ".config/gcloud", ".gsutil", ".kube", ".ssh"];
/// Files in those homes that start empty.
const HOME_FILES: [&str; 3] = [".bashrc", ".boto", ".profile"];
const PROFILE: &str = "for file in /etc/profile.d/*.sh; do if [ -r \"$file\" ]; then . \"$file\"; fi; done\n";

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
    let homes =
        [cluster.inherited_env.get("HOME").map_or("/root", String::as_str), "/root"].map(|home| real(home.into()));
    let in_homes = |names: &'static [&str]| homes.iter().flat_map(move |home| names.iter().map(|name| home.join(name)));
    let listed = |list: &'static str| list.split_whitespace().map(PathBuf::from);
    let own = view.writable.iter().chain([&view.cache]).cloned();
    let empty: Vec<PathBuf> = listed(EMPTY).chain(in_homes(&CREDENTIAL_FOLDERS)).chain(own).collect();
    // A link on the way to the cluster's folder or the engine has to lead into the view, so its folder is mirrored.
    let on_the_way = cluster.folder.ancestors().skip(1).chain(cluster.install.prefix.ancestors().skip(1));
    let ends = listed(MIRRORED).chain(on_the_way.map(Path::to_owned)).map(real);
    let mut folders = BTreeSet::new();
    ends.chain(empty.clone()).for_each(|end| folders.extend(end.ancestors().map(Path::to_owned)));

    let host = Path::new("/").join(HOST_MOUNT);
    folders.iter().chain([&host]).try_for_each(|folder| fs::create_dir_all(under(root, folder)))?;
    let hosts = unless_short(fs::read_to_string("/etc/hosts"))?.unwrap_or_default();
    // Scripts read these and append to them. The host's would bring back its `PATH`, time zone and locale.
    let files = [
        ("/etc/bash.bashrc", String::new()),
        ("/etc/boto.cfg", String::new()),
        ("/etc/default/locale", format!("LANG={LOCALE}\n")),
        ("/etc/environment", String::new()),
        ("/etc/hosts", format!("{hosts}\n127.0.0.1 {}-m metadata.google.internal metadata\n", cluster.name)),
        ("/etc/profile", PROFILE.to_owned()),
        ("/etc/timezone", format!("{TIME_ZONE}\n")),
    ];
    files.iter().try_for_each(|(file, content)| fs::write(under(root, Path::new(file)), content))?;
    in_homes(&HOME_FILES).try_for_each(|file| fs::write(under(root, &file), ""))?;
    link(&cluster.time_zones().join(TIME_ZONE), &root.join("etc/localtime"))?;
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
