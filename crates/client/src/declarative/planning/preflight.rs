//! Finds what a Hearth server would refuse or warn of, so that no resource is deleted for one that cannot be made.

use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::{Result, json};
use hearth_api::dataproc::{AutoscalingPolicy, WorkflowTemplate};
use hearth_api::gdc::{ApplicationEnvironment, ServiceInstance, SparkApplication};
use hearth_api::multicloud::AzureNodePool;
use hearth_engines::{ToWorkload, accept_cluster, check_job};
use hearth_model::{autoscaling, azure, batch, fields, names, workflow};
use hearth_storage::Storage;
use serde_json::Value;

use crate::declarative::{Manifest, Remark};

impl Manifest {
    /// The server's warnings, or its refusal at the line that it seems to be about.
    pub(crate) fn preflight(&self) -> std::result::Result<Vec<String>, Remark> {
        self.accept(&self.creation().to_string()).map_err(|error| {
            self.position.remark(self.line_of(&error.message), format!("{}: {}", self.id.title(), error.message))
        })
    }

    fn accept(&self, body: &str) -> Result<Vec<String>> {
        let (scope, name, now) = (&self.id.scope, self.id.name(), SystemTime::now());
        let (location, uuid) = (Location::new(&scope.project, &scope.location)?, "0");
        let checked = |result: std::result::Result<(), String>| result.map_err(hearth_aip::Error::invalid);
        match self.id.kind.name {
            "Cluster" => Ok(accept_cluster(location, &json::from_str(body)?, uuid, now)?.1),
            "Job" => check_job(&json::from_str(body)?),
            "Batch" => {
                let (batch, warnings) = batch::accept(location, name, &json::from_str(body)?, uuid, now)?;
                batch.workload().map(|_| warnings)
            }
            "WorkflowTemplate" => {
                checked(names::TEMPLATE.check(name))?;
                workflow::check(&json::from_str::<WorkflowTemplate>(body)?).map(|_| Vec::new())
            }
            "AutoscalingPolicy" => {
                autoscaling::accept(&location, &json::from_str::<AutoscalingPolicy>(body)?).map(|_| Vec::new())
            }
            "AzureClient" => {
                azure::accept_client(&location, name, &json::from_str(body)?, uuid, now).map(|_| Vec::new())
            }
            "AzureCluster" => Ok(azure::accept(location, name, &json::from_str(body)?, uuid, "", now)?.1),
            "AzureNodePool" => fields::review(&json::from_str::<AzureNodePool>(body)?),
            "ServiceInstance" => fields::review(&json::from_str::<ServiceInstance>(body)?),
            "ApplicationEnvironment" => fields::review(&json::from_str::<ApplicationEnvironment>(body)?),
            "SparkApplication" => fields::review(&json::from_str::<SparkApplication>(body)?),
            _ => {
                let fields = serde_json::from_str(body).map_err(hearth_aip::Error::internal)?;
                let accepted = Storage::check_bucket_name(name).and_then(|()| Storage::check_bucket_fields(&fields));
                checked(accepted.map_err(|error| error.to_string())).map(|()| Vec::new())
            }
        }
    }

    /// Of the field whose value the message quotes, or else the one with the most of its path's end in the message.
    fn line_of(&self, message: &str) -> usize {
        let body = self.body();
        let score = |path: &str| {
            let path = path.splitn(3, '.').nth(2).unwrap_or_default();
            let value = body.pointer(&format!("/{}", path.replace('.', "/"))).and_then(Value::as_str);
            if value.is_some_and(|value| message.contains(&format!("'{value}'"))) {
                return usize::MAX;
            }
            let mut ends = std::iter::successors(Some(path), |end| Some(end.split_once('.')?.1));
            ends.find(|end| end.len() > 3 && message.contains(end)).map_or(0, str::len)
        };
        let scored = self.lines.iter().map(|(path, line)| (score(path), *line));
        scored.filter(|(score, _)| *score > 0).max().map_or(self.position.line, |(_, line)| line)
    }
}
