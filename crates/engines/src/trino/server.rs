//! A cluster's one Trino server.

use std::path::Path;

use hearth_images::Addon;
use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::UnitSpec;

use super::catalogs::{Catalogs, SiteFiles};
use super::settings::Settings;
use crate::config::formats::{properties_file, site_file};
use crate::config::{Properties, connector, properties_of, text};
use crate::hadoop::site_files;
use crate::jvm;
use crate::node::context::{ClusterContext, StorageAccess};
use crate::node::environment;
use crate::node::on_demand::on_first_connection;
use crate::node::private_folder::PrivateFolder;
use crate::node::view::User;

/// In the add-on's prefix.
const HOME: &str = "opt/trino-server";
/// Runs Java (`$1`). If that refuses its options, a plain one with the class path `$0` tells the waiting clients why.
const CHECK_OPTIONS: &str = r#"java=$1; shift
problem=$("$java" --dry-run "$@" 2>&1 < /dev/null) && exec "$java" "$@"
exec "$java" -XX:-UsePerfData -cp "$0" hearth.TrinoStartFailure "$problem""#;
const JAVA_OPTIONS: [&str; 9] = [
    "-XX:-IgnoreUnrecognizedVMOptions",
    "-XX:+ExitOnOutOfMemoryError",
    // Java collects the whole heap each time that loaded classes outgrow this.
    "-XX:MetaspaceSize=512m",
    "-XX:ReservedCodeCacheSize=512m",
    // Trino loads tens of thousands of classes, all from its pinned package or its own compiler.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    // To measure objects, Trino's library would otherwise start debuggers against its own process.
    "-Djol.skipDynamicAttach=true",
    "-Djol.skipHotspotSAAttach=true",
    "-Djdk.nio.maxCachedBufferSize=2000000",
];

pub(crate) fn server(cluster: &ClusterContext, port: u16, storage: &StorageAccess, work_dir: &Path) -> UnitSpec {
    let mut folder = PrivateFolder::new(work_dir);
    let Settings { heap_mb, java_options, mut config, .. } =
        Settings::new(&cluster.properties, &cluster.sizing, &cluster.host);
    config.extend(fixed_config(cluster, &mut folder));
    let config = folder.add("config.properties", properties_file(&config));

    site_files::add_files(&mut folder, cluster, storage, None);
    folder.add("conf/storage-site.xml", site_file(&storage_site(storage)));
    let mut catalogs = Catalogs::new(&cluster.properties);
    let site = SiteFiles {
        cluster: &relative_paths(&folder, &["core-site.xml", "hdfs-site.xml"]),
        storage: &relative_paths(&folder, &["storage-site.xml"]),
    };
    catalogs.connect(&format!("thrift://127.0.0.1:{}", port_of(cluster, OnDemandDaemon::Metastore)), &site);
    for (name, catalog) in &catalogs.by_name {
        folder.add(&format!("catalog/{name}.properties"), properties_file(catalog));
    }

    let mut options = jvm::common_options(&folder.temporary(), &folder.conf());
    // Trino sets up its own logging.
    options.retain(|option| !option.starts_with("-Djava.util.logging.") && !option.starts_with("-Dlog4j2."));
    options.extend(jvm::computing(cluster).iter().chain(&JAVA_OPTIONS).map(ToString::to_string));
    let addon = cluster.install.addon(Addon::Trino);
    options.extend(jvm::archive(&addon.prefix_class_data).into_iter().chain(java_options));
    options.push(format!("-Dconfig={}", text(config)));
    let home = addon.prefix.join(HOME);
    let class_path = [&home.join("lib/*"), &addon.hearth_jar, &cluster.install.hearth_jar].map(text);
    let mut argv = vec!["/bin/sh".into(), "-c".into(), CHECK_OPTIONS.into(), class_path.join(":")];
    argv.extend(jvm::java(cluster, heap_mb, class_path.into(), options).argv());
    argv.push("hearth.TrinoService".into());
    argv.extend([cluster.catalog_folder.join("warehouse"), folder.path.join("plugin")].map(text));
    argv.extend(catalogs.plugins().iter().map(|name| text(home.join("plugin").join(name))));

    let env = environment::variables(&cluster.without_sparks_region(), &folder.conf(), &folder.temporary());
    let spec = UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() };
    on_first_connection(cluster, cluster.confine(spec, work_dir, User::Server), Some(Addon::Trino), port)
}

/// Trino splits a list of files at commas, which the working folder's own path may have.
fn relative_paths(folder: &PrivateFolder, names: &[&str]) -> String {
    let paths = folder.files.keys().filter(|path| names.iter().any(|name| Path::new(path).ends_with(name)));
    paths.cloned().collect::<Vec<_>>().join(",")
}

/// Port 1 refuses.
pub(super) fn port_of(cluster: &ClusterContext, daemon: OnDemandDaemon) -> u16 {
    cluster.ports.get(&daemon).copied().unwrap_or(1)
}

fn fixed_config(cluster: &ClusterContext, folder: &mut PrivateFolder) -> Properties {
    let levels = properties_of([
        // It would list every property, some catalogs' passwords among them.
        ("Bootstrap", "WARN"),
        ("io.airlift", "WARN"),
        // A node knows itself without a discovery server, but keeps complaining that there is none.
        ("io.airlift.discovery", "OFF"),
        ("io.trino.server.PluginManager", "WARN"),
        ("org", "WARN"),
        ("org.glassfish.jersey", "ERROR"),
    ]);
    properties_of([
        ("log.levels-file", &text(folder.add("log.properties", properties_file(&levels)))),
        ("catalog.config-dir", &text(folder.path.join("catalog"))),
        ("discovery-server.enabled", "false"),
        ("failure-detector.enabled", "false"),
        ("http-server.admin.enabled", "false"),
        ("http-server.http.port", "0"),
        ("internal-communication.shared-secret", &cluster.secret),
        ("node.bind-ip", "127.0.0.1"),
        ("node.environment", "hearth"),
        ("node.id", &format!("{}-m", cluster.name)),
        ("node.internal-address", "127.0.0.1"),
        ("plugin.dir", &text(folder.path.join("plugin"))),
        // `hearth.TrinoGuard` has checked the secret by then.
        ("web-ui.authentication.type", "fixed"),
        ("web-ui.user", "hearth"),
    ])
}

/// Trino has an older connector than Spark, with other names for its settings, and a token provider of its own.
fn storage_site(storage: &StorageAccess) -> Properties {
    let mut site = connector::fixed_settings();
    site.extend(properties_of([
        ("fs.gs.auth.access.token.provider.impl", "io.trino.hdfs.gcs.GcsAccessTokenProvider"),
        ("fs.gs.auth.service.account.enable", "false"),
        ("fs.gs.storage.root.url", &format!("{}/", storage.endpoint)),
        ("trino.gcs.oauth-access-token", &storage.token),
    ]));
    site
}
