//! What each engine says about itself, as numbers by `GROUP.METRIC`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_aip::{Error, Result};
use http::Method;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::fs;

use crate::clusters::component_gateway::forward::to_engine;

const MAX_BYTES: usize = 2 << 20;
/// JVMs write their file every two seconds, and one that was killed leaves it behind.
const STALE_AFTER: Duration = Duration::from_secs(20);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Readings {
    /// Spark's id for the process, which is `driver` in local mode.
    pub executor: String,
    pub values: HashMap<String, f64>,
}

/// The daemons of HDFS share a JVM, as do those of YARN, so the service in the name of a bean says nothing.
pub(super) async fn of_hadoop(port: u16, secret: &str) -> Result<Readings> {
    let request = to_engine(Method::GET, port, "/jmx?qry=Hadoop:*", secret)?;
    let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(Error::internal)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Error::internal)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BYTES {
            return Err(Error::internal("the daemon's metrics are too long"));
        }
    }
    parse_beans(&body).map_err(Error::internal)
}

/// The files that the JVMs of one unit keep in `folder`.
pub(super) async fn in_files(folder: &Path) -> Result<Vec<Readings>> {
    let mut all = Vec::new();
    for file in fresh_files(folder).await {
        // A file goes when its executor ends.
        if let Ok(content) = fs::read(file).await {
            all.push(parse_snapshot(&content).map_err(Error::internal)?);
        }
    }
    Ok(all)
}

async fn fresh_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let Ok(mut entries) = fs::read_dir(folder).await else { return files };
    while let Ok(Some(entry)) = entries.next_entry().await {
        if let Ok(file) = entry.metadata().await
            && file.is_file()
            && file.len() <= MAX_BYTES as u64
            && file.modified().is_ok_and(|time| time.elapsed().unwrap_or_default() < STALE_AFTER)
            && entry.path().extension().is_some_and(|extension| extension == "json")
        {
            files.push(entry.path());
        }
    }
    files
}

/// What `hearth.Readings` writes.
fn parse_snapshot(content: &[u8]) -> serde_json::Result<Readings> {
    #[derive(Deserialize)]
    struct Snapshot {
        executor: String,
        values: Map<String, Value>,
    }
    let Snapshot { executor, values } = serde_json::from_slice(content)?;
    let values = values.into_iter().filter_map(|(name, value)| Some((name, value.as_f64()?))).collect();
    Ok(Readings { executor, values })
}

fn parse_beans(content: &[u8]) -> serde_json::Result<Readings> {
    #[derive(Deserialize)]
    struct Beans {
        beans: Vec<Map<String, Value>>,
    }
    let mut readings = Readings::default();
    for bean in serde_json::from_slice::<Beans>(content)?.beans {
        let name = bean.get("name").and_then(Value::as_str).and_then(|name| name.split_once(",name="));
        // Each queue and each user has a bean of this name too, and the root queue's has the totals.
        let Some(group) = name.map(|(_, group)| group.trim_end_matches(",q0=root")) else { continue };
        let numbers = bean.iter().filter_map(|(name, value)| Some((format!("{group}.{name}"), value.as_f64()?)));
        readings.values.extend(numbers);
    }
    Ok(readings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_queue_stands_for_the_cluster() {
        let beans = br#"{"beans": [
            {"name": "Hadoop:service=ResourceManager,name=QueueMetrics,q0=root", "AppsKilled": 3, "tag.Queue": "root"},
            {"name": "Hadoop:service=ResourceManager,name=QueueMetrics,q0=root,q1=default", "AppsKilled": 1}]}"#;
        assert_eq!(parse_beans(beans).unwrap().values["QueueMetrics.AppsKilled"], 3.0);
    }
}
