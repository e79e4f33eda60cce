//! The log, which goes to stderr.

use clap::Args;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// How much a server logs: off, error, warn, info, debug or trace, and a level for any module, as in warn,hearth_gateway=debug
    #[arg(long, global = true, env = "HEARTH_LOG", value_name = "LEVEL", default_value = "warn", value_parser = parse)]
    log_level: Targets,
}

impl Options {
    pub fn start(self) {
        // Hearth words its own errors from Kubernetes, which `kube` would log as well.
        let quiet = Targets::new().with_default(self.log_level.default_level().unwrap_or(LevelFilter::WARN));
        let levels = quiet.with_target("kube_client", LevelFilter::OFF).with_targets(self.log_level);
        let _ = tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false))
            .with(levels)
            .try_init();
    }
}

/// The library would take a misspelt level for a module's name, and then log nothing.
fn parse(text: &str) -> Result<Targets, String> {
    let parts = Vec::from_iter(text.split(',').map(str::trim).filter(|part| !part.is_empty()));
    if let Some(bad) =
        parts.iter().find(|part| part.rsplit('=').next().is_some_and(|it| it.parse::<LevelFilter>().is_err()))
    {
        return Err(format!("'{bad}' has none of the levels off, error, warn, info, debug and trace"));
    }
    if parts.is_empty() { Ok(Targets::new()) } else { parts.join(",").parse().map_err(|error| format!("{error}")) }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::parse;

    #[test]
    fn a_level_is_read_in_any_case_and_a_misspelt_one_is_refused() {
        let levels = parse(" INFO, hearth_kernel=debug,").unwrap();
        assert!(levels.would_enable("hearth_kernel::reconcile", &Level::DEBUG));
        assert!(levels.would_enable("other", &Level::INFO) && !levels.would_enable("other", &Level::DEBUG));
        assert_eq!(parse("").unwrap().default_level(), None);
        for text in ["verbose", "warn,hearth_kernel=loud"] {
            assert!(parse(text).unwrap_err().contains("none of the levels"), "{text}");
        }
    }
}
