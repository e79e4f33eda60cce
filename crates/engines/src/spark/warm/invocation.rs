//! What a JVM is started with, and whether a JVM that is already running can stand in for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::Properties;
use crate::jvm::Jvm;
use crate::spark::driver::{Driver, MAIN_CLASS};

pub(super) const EXECUTOR_CLASS: &str = "org.apache.spark.executor.CoarseGrainedExecutorBackend";
pub(super) const WARM_CLASS: &str = "hearth.Resident";
/// The end of the path of a warm JVM's folder of links to its job's settings.
const LINKED_SETTINGS: &str = "work/conf";
pub(super) const TEMPORARY: &str = "java.io.tmpdir";
/// Starts of the system properties that Java does not read at its start, or that `hearth.Resident` has it read again.
const LATE_PROPERTIES: [&str; 5] =
    ["derby.stream.error.file", TEMPORARY, "java.util.logging.config.file", "log4j2.configurationFile", "spark."];
/// Starts of the names of the variables that each job or executor has its own of, and that Spark reads for each.
const LATE_VARIABLES: [&str; 12] = [
    "API_ENDPOINT_OVERRIDE",
    "GOOGLE_",
    "HADOOP_CONF_DIR",
    "HEARTH_",
    "OLDPWD",
    "OMP_NUM_THREADS",
    "PWD",
    "PYTHON",
    "SHLVL",
    "SPARK_",
    "TMPDIR",
    "_",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub(super) java: String,
    pub(super) options: Vec<String>,
    pub(super) jars: Vec<String>,
    /// Hearth's folders of settings, which are on the class path.
    pub(super) folders: Vec<String>,
    pub(super) main: String,
    pub(super) arguments: Vec<String>,
    pub(super) env: Properties,
}

/// The JSON form of `hearth.Command`.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    work_dir: PathBuf,
    environment: Properties,
    properties: Properties,
    folders: Vec<String>,
    main: String,
    arguments: Vec<String>,
}

impl Invocation {
    pub(super) fn new(jvm: &Jvm, main: String, arguments: Vec<String>, env: &Properties) -> Self {
        let (java, options, env) = (jvm.java.clone(), jvm.options.clone(), env.clone());
        let mut invocation = Self { java, options, jars: Vec::new(), folders: Vec::new(), main, arguments, env };
        jvm.class_path.iter().flat_map(|list| list.split(':')).for_each(|entry| invocation.add_to_class_path(entry));
        invocation
    }

    pub(super) fn of_driver(driver: &Driver) -> Self {
        Self::new(&driver.jvm, MAIN_CLASS.into(), vec![driver.plan.clone()], &driver.env)
    }

    fn add_to_class_path(&mut self, entry: &str) {
        let path = Path::new(entry);
        let is_settings =
            path.ends_with(".hearth/conf") || self.env.get("SPARK_CONF_DIR").is_some_and(|own| path == own);
        // Spark 4 names some of its jars ahead of the rest, though no other jar of its own has their classes.
        let is_sparks = |home: &String| path.parent() == Some(&Path::new(home).join("jars")) && !path.ends_with("*");
        let list = if is_settings { &mut self.folders } else { &mut self.jars };
        if !self.env.get("SPARK_HOME").is_some_and(is_sparks) && !list.iter().any(|listed| path == listed) {
            list.push(entry.to_owned());
        }
    }

    /// With the folders last, since a class-data archive allows none before the jars.
    pub fn argv(&self) -> Vec<String> {
        let rest = ["-cp".to_owned(), [&self.jars[..], &self.folders].concat().join(":"), self.main.clone()];
        [std::slice::from_ref(&self.java), &self.options, &rest, &self.arguments].concat()
    }

    /// Otherwise the user has put something ahead of Spark, and [`Self::argv`] would put it ahead of the job's settings.
    pub fn starts_with_spark(&self) -> bool {
        let sparks = self.env.get("SPARK_HOME").map(|home| Path::new(home).join("jars/*"));
        self.jars.first().map(PathBuf::from) == sparks
    }

    pub fn is_executor(&self) -> bool {
        self.main == EXECUTOR_CLASS
    }

    /// A job that may use warm JVMs has this file, through which its driver tells its executors how it ended.
    pub fn verdict_file(&self) -> Option<PathBuf> {
        Some(Path::new(self.late_properties().get(TEMPORARY)?).with_file_name("verdict"))
    }

    /// Whether a warm JVM differs from this only in what it can change.
    pub(super) fn can_run_in(&self, warm: &Self) -> bool {
        let has = |option: &String| {
            let is_heap = option.starts_with("-Xmx");
            warm.options.iter().any(|own| own == option || is_heap && own.eq_ignore_ascii_case(option))
        };
        let late: BTreeSet<_> = self.options.iter().filter_map(|option| late_property(option)).collect();
        self.java == warm.java
            && self.jars.iter().eq(warm.jars.iter().filter(|entry| !entry.ends_with(LINKED_SETTINGS)))
            && self.options.iter().all(|option| has(option) || late_property(option).is_some())
            // A second value is the user's own, such as another temporary folder.
            && late.len() == self.late_properties().len()
            && self.early_variables().eq(warm.early_variables())
    }

    /// What a warm JVM needs to become this JVM.
    pub fn command(&self, work_dir: &Path) -> Command {
        let mut properties = self.late_properties();
        properties.insert("sun.java.command".into(), format!("{} {}", self.main, self.arguments.join(" ")));
        Command {
            work_dir: work_dir.to_owned(),
            environment: self.env.clone(),
            properties,
            folders: self.folders.clone(),
            main: self.main.clone(),
            arguments: self.arguments.clone(),
        }
    }

    fn late_properties(&self) -> Properties {
        let pairs = self.options.iter().filter_map(|option| late_property(option));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    fn early_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        let is_late = |name: &str| LATE_VARIABLES.iter().any(|start| name.starts_with(start));
        self.env.iter().filter(move |(name, _)| !is_late(name) || name.starts_with("_JAVA"))
    }
}

pub(super) fn late_property(option: &str) -> Option<(&str, &str)> {
    let (name, value) = option.strip_prefix("-D")?.split_once('=')?;
    LATE_PROPERTIES.iter().any(|start| name.starts_with(start)).then_some((name, value))
}
