//! The one form that every kind of submitted work takes below the API.

use std::collections::BTreeMap;

use serde_json::Value;

use super::JobType;

/// A program with everything that it needs. URIs are as the user wrote them, less gcloud's `#generation` suffix.
#[derive(Clone, Debug)]
pub struct Workload {
    pub(crate) job_type: &'static dyn JobType,
    pub program: Program,
    pub args: Vec<String>,
    pub jars: Vec<String>,
    pub python_files: Vec<String>,
    pub files: Vec<String>,
    /// Each may end in `#folder`, the name to unpack it under.
    pub archives: Vec<String>,
    pub properties: BTreeMap<String, String>,
    /// From a logger's name, or `root`, to a level such as `WARN`.
    pub log_levels: BTreeMap<String, String>,
    /// The image of its pods, before any that its properties name.
    pub container_image: Option<String>,
    /// Images whose files are copied into its working folder, in order.
    pub dependency_images: Vec<String>,
    pub pod_labels: BTreeMap<String, String>,
    pub pod_annotations: BTreeMap<String, String>,
    /// Whether a script goes on after a statement that fails.
    pub continue_on_failure: bool,
    /// What only its type has, as entries of its driver's plan.
    pub(crate) plan_entries: Vec<(&'static str, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// A jar whose manifest names the main class.
    Jar {
        uri: String,
    },
    /// A class in one of the workload's jars, or in the image.
    Class {
        name: String,
    },
    Python {
        uri: String,
    },
    R {
        uri: String,
    },
    /// Pig Latin too.
    Sql {
        script: Script,
        variables: BTreeMap<String, String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Script {
    File {
        uri: String,
    },
    /// Each entry holds one or more statements, with or without a final semicolon.
    Queries(Vec<String>),
}

impl Workload {
    /// A program alone, with no arguments, files or properties.
    pub(crate) fn new(job_type: &'static dyn JobType, program: Program) -> Self {
        Self {
            job_type,
            program,
            args: Vec::new(),
            jars: Vec::new(),
            python_files: Vec::new(),
            files: Vec::new(),
            archives: Vec::new(),
            properties: BTreeMap::new(),
            log_levels: BTreeMap::new(),
            container_image: None,
            dependency_images: Vec::new(),
            pod_labels: BTreeMap::new(),
            pod_annotations: BTreeMap::new(),
            continue_on_failure: false,
            plan_entries: Vec::new(),
        }
    }

    /// gcloud ends the URI of each file that it stages with `#generation`, which Spark would read as a new name.
    #[must_use]
    pub(crate) fn without_generations(mut self) -> Self {
        // Generations are microseconds since 1970. A shorter number is a folder's name.
        const GENERATION_DIGITS: usize = 13;
        let main = match &mut self.program {
            Program::Jar { uri }
            | Program::Python { uri }
            | Program::R { uri }
            | Program::Sql { script: Script::File { uri }, .. } => Some(uri),
            Program::Class { .. } | Program::Sql { .. } => None,
        };
        let lists = [&mut self.jars, &mut self.python_files, &mut self.files, &mut self.archives];
        for uri in lists.into_iter().flatten().chain(main) {
            if let Some((object, suffix)) = uri.rsplit_once('#')
                && suffix.len() >= GENERATION_DIGITS
                && suffix.bytes().all(|byte| byte.is_ascii_digit())
            {
                uri.truncate(object.len());
            }
        }
        self
    }
}
