//! The flags that say where work runs as pods.

use std::collections::BTreeMap;
use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hearth_execution::Kubernetes;

use super::advertise::is_label;

const MAX_REFERENCE_BYTES: usize = 512;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Kubernetes")]
pub struct Options {
    /// A cluster to run pods in, for resources whose cluster reference ends in NAME; may be repeated
    #[arg(long, value_name = "NAME=KUBECONFIG", value_parser = target)]
    kubernetes: Vec<(String, PathBuf)>,
    /// Run batches as pods in this --kubernetes or Azure cluster [default namespace: the project's id]
    #[arg(long, value_name = "NAME[/NAMESPACE]", value_parser = batch_target)]
    batch_target: Option<(String, Option<String>)>,
    /// The image of pods that name none [default: the one that `hearth engines image` writes]
    #[arg(long, value_name = "REFERENCE", value_parser = image)]
    spark_image: Option<String>,
}

impl Options {
    pub fn resolve(self) -> Result<Kubernetes> {
        let mut targets = BTreeMap::new();
        for (name, file) in self.kubernetes {
            ensure!(targets.insert(name.clone(), file).is_none(), "--kubernetes names '{name}' twice");
        }
        Ok(Kubernetes { targets, batches: self.batch_target, image: self.spark_image, ..Kubernetes::default() })
    }
}

fn name(text: &str) -> Result<String> {
    ensure!(
        (1..=63).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c)),
        "NAME must be 1 to 63 letters, digits, hyphens, underscores or dots"
    );
    Ok(text.to_owned())
}

fn target(text: &str) -> Result<(String, PathBuf)> {
    let (label, file) = text.split_once('=').context("it must be NAME=KUBECONFIG, as in prod=/etc/prod.yaml")?;
    let label = name(label)?;
    let found = std::fs::metadata(file).map_err(|error| anyhow!("could not read '{file}': {error}"))?;
    ensure!(found.is_file(), "'{file}' is not a file");
    Ok((label, absolute(file)?))
}

fn batch_target(text: &str) -> Result<(String, Option<String>)> {
    let (label, namespace) = text.split_once('/').map_or((text, None), |(label, namespace)| (label, Some(namespace)));
    ensure!(namespace.is_none_or(is_label), "NAMESPACE must be 1 to 63 lower-case letters, digits or inner hyphens");
    Ok((name(label)?, namespace.map(str::to_owned)))
}

fn image(text: &str) -> Result<String> {
    ensure!(
        (1..=MAX_REFERENCE_BYTES).contains(&text.len())
            && !text.contains("//")
            && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_./:@[]".contains(&c)),
        "it must be an image reference of up to {MAX_REFERENCE_BYTES} bytes, such as registry.example/spark:3.5"
    );
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_kubeconfig_is_made_absolute() {
        let file = std::env::current_dir().unwrap().join("Cargo.toml");
        assert_eq!(target("prod=Cargo.toml").unwrap(), ("prod".into(), file));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_batch_target_is_a_name_and_at_most_one_namespace(label in "[a-z][a-z0-9-]{0,62}", space in "[a-z0-9]{1,63}") {
            prop_assert_eq!(batch_target(&label).unwrap(), (label.clone(), None));
            let both = format!("{label}/{space}");
            for bad in [format!("{both}/x"), format!("{both}-"), format!("{label}/"), format!("/{space}")] {
                prop_assert!(batch_target(&bad).is_err());
            }
            prop_assert_eq!(batch_target(&both).unwrap(), (label, Some(space)));
        }
    }
}
