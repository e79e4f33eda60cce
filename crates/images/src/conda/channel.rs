//! Where conda-forge is: the user's mirror, or else rattler's default.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use rattler_conda_types::ChannelConfig;
use reqwest::Url;
use serde::Deserialize;

use crate::Error;

const CHANNEL: &str = "conda-forge";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
struct Condarc {
    channel_alias: Option<String>,
    custom_channels: Option<HashMap<String, String>>,
    mirrored_channels: Option<HashMap<String, Vec<String>>>,
}

pub(crate) fn from_user_settings() -> Result<Url, Error> {
    for variable in ["CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"] {
        if let Some(alias) = env::var(variable).ok().filter(|alias| !alias.is_empty()) {
            return parse(&under(&alias), variable);
        }
    }
    for path in settings_files().filter(|path| path.is_file()) {
        let origin = path.display().to_string();
        let invalid = |problem: String| Error::InvalidMirror { origin: origin.clone(), problem };
        if path.metadata().is_ok_and(|file| file.len() > MAX_SETTINGS_BYTES) {
            return Err(invalid("the file is larger than 1 MiB".to_owned()));
        }
        let text = fs::read_to_string(&path).map_err(|error| invalid(error.to_string()))?;
        if let Some(url) = mirror_in(&text).map_err(|error| invalid(error.to_string()))? {
            return parse(&url, &origin);
        }
    }
    parse(&under(ChannelConfig::default_with_root_dir(PathBuf::new()).channel_alias.as_str()), "rattler")
}

pub(crate) fn parse(url: &str, origin: &str) -> Result<Url, Error> {
    // The message leaves the URL out, because it may hold a password.
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| Error::InvalidMirror {
        origin: origin.to_owned(),
        problem: "it must be an http:// or https:// URL".to_owned(),
    })
}

/// The one that wins comes first.
fn settings_files() -> impl Iterator<Item = PathBuf> {
    let in_home = [".mambarc", ".condarc", ".conda/.condarc", ".config/conda/.condarc"];
    let named = ["MAMBARC", "CONDARC"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    named
        .chain(in_home.into_iter().filter_map(|file| Some(dirs::home_dir()?.join(file))))
        .chain(["/etc/conda/.condarc", "/etc/conda/condarc"].map(PathBuf::from))
}

fn mirror_in(condarc: &str) -> Result<Option<String>, serde_yaml::Error> {
    let settings = serde_yaml::from_str::<Option<Condarc>>(condarc)?.unwrap_or_default();
    let mirror = settings.mirrored_channels.and_then(|mut all| all.remove(CHANNEL)?.into_iter().next());
    let alias = settings.custom_channels.and_then(|mut all| all.remove(CHANNEL)).or(settings.channel_alias);
    Ok(mirror.or(alias.as_deref().map(under)))
}

fn under(alias: &str) -> String {
    format!("{}/{CHANNEL}", alias.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_setting_wins() {
        let alias = "channel_alias: https://a.test/conda/\n";
        let custom = format!("{alias}custom_channels: {{conda-forge: 'https://b.test'}}\n");
        let mirrored = format!("{custom}mirrored_channels: {{conda-forge: ['https://c.test/forge']}}\n");
        assert_eq!(mirror_in(alias).unwrap().unwrap(), "https://a.test/conda/conda-forge");
        assert_eq!(mirror_in(&custom).unwrap().unwrap(), "https://b.test/conda-forge");
        assert_eq!(mirror_in(&mirrored).unwrap().unwrap(), "https://c.test/forge");
    }

    #[test]
    fn other_settings_name_no_mirror() {
        for text in ["", "# nothing\n", "channels: [defaults]\n", "custom_channels: {other: 'https://a.test'}"] {
            assert_eq!(mirror_in(text).unwrap(), None, "{text}");
        }
    }

    #[test]
    fn a_bad_setting_is_named_without_its_password() {
        assert!(mirror_in("channel_alias: [1]").unwrap_err().to_string().contains("channel_alias"));
        let message = parse("ftp://me:secret@a.test", "CONDA_CHANNEL_ALIAS").unwrap_err().to_string();
        assert!(message.contains("CONDA_CHANNEL_ALIAS") && !message.contains("secret"), "{message}");
    }
}
