//! Uploads the files that a template names by a relative path, as `gcloud dataproc jobs submit` does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hearth_aip::location::Location;
use hearth_aip::message::{reflect, typed};
use hearth_api::dataproc::WorkflowTemplate;
use hearth_client::Client;
use prost_reflect::{DynamicMessage, Value};

use super::outage::until_answered;

pub struct Staging {
    project: String,
    pub bucket: String,
    prefix: String,
    /// Each local file with its object's name.
    files: Vec<(PathBuf, String)>,
}

impl Staging {
    /// Points the template at the objects that its local files, which are relative to `base`, will become.
    pub fn plan(template: &mut WorkflowTemplate, base: &Path, location: &Location, run: &str) -> Result<Self> {
        let prefix = prefix(run);
        let mut staging = Self {
            project: location.project.clone(),
            bucket: hearth_model::names::default_bucket(location, "staging"),
            prefix,
            files: Vec::new(),
        };
        let mut reflected = reflect(template)?;
        staging.rewrite(&mut reflected, base)?;
        *template = typed(&reflected)?;
        Ok(staging)
    }

    fn rewrite(&mut self, message: &mut DynamicMessage, base: &Path) -> Result<()> {
        for (field, value) in message.fields_mut() {
            let name = field.name();
            let names_files =
                ["file_uri", "file_uris", "archive_uris", "executable_file"].iter().any(|end| name.ends_with(end));
            let items = match value {
                Value::List(items) => items.as_mut_slice(),
                one => std::slice::from_mut(one),
            };
            for item in items {
                match item {
                    Value::Message(child) => self.rewrite(child, base)?,
                    Value::String(uri) if names_files && is_relative(uri) => {
                        *uri = self.stage(uri, base).with_context(|| format!("{} '{uri}'", field.json_name()))?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn stage(&mut self, uri: &str, base: &Path) -> Result<String> {
        let (path, alias) = uri.split_at(uri.rfind('#').unwrap_or(uri.len()));
        let file = base.join(path);
        ensure!(!file.is_dir(), "it is a folder; pack it, and name the archive in archiveUris");
        ensure!(file.is_file(), "there is no file at {}", std::path::absolute(&file)?.display());
        // A folder for each file, because a job finds its files by their own names and two may share one.
        let index = self.files.iter().position(|(known, _)| *known == file).unwrap_or(self.files.len());
        let object = format!("{}{index}/{}", self.prefix, file.file_name().unwrap_or_default().display());
        if index == self.files.len() {
            self.files.push((file, object.clone()));
        }
        Ok(format!("gs://{}/{object}{alias}", self.bucket))
    }

    pub async fn upload(&self, client: &Client) -> Result<()> {
        until_answered(|| async { Ok(client.ensure_bucket(&self.project, &self.bucket).await?) }).await?;
        for (file, object) in &self.files {
            let upload = || async move {
                let content =
                    tokio::fs::File::open(file).await.with_context(|| format!("could not read {}", file.display()))?;
                Ok(client.upload(&self.bucket, object, content).await?)
            };
            until_answered(upload).await?;
        }
        Ok(())
    }

    /// A copy that stays behind does no harm, and must not hide how the run ended.
    pub async fn remove(&self, client: &Client) {
        for (_, object) in &self.files {
            let _ = client.delete_object(&self.bucket, object).await;
        }
    }
}

/// What the names of a run's objects start with.
pub fn prefix(run: &str) -> String {
    format!("hearth-run/{run}/")
}

fn is_relative(uri: &str) -> bool {
    !uri.is_empty() && !uri.starts_with('/') && !uri.contains(":/")
}
