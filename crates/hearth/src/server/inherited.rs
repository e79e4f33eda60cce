//! The few of the server's variables that its units may have. The rest, such as cloud credentials, stay out of their
//! reach, and so do its time zone, locale and `PATH`.

use std::collections::BTreeMap;

use crate::env::outer;

const NAMES: &str = "USER LOGNAME HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_FILE \
                     SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";
/// Starts of the names of the installers' settings, which initialization gets.
const STARTS: [&str; 3] = ["PIP_", "CONDA", "MAMBA"];
/// Units have a home of their own, so these variables name the installers' files in the server's: the first that exists.
const INSTALLERS_FILES: [(&str, &[&str]); 3] = [
    ("CONDARC", &[".condarc", ".conda/.condarc", ".conda/condarc", ".config/conda/.condarc", ".config/conda/condarc"]),
    ("MAMBARC", &[".mambarc"]),
    ("PIP_CONFIG_FILE", &[".config/pip/pip.conf", ".pip/pip.conf"]),
];

pub fn variables() -> BTreeMap<String, String> {
    let is_inherited = |name: &String| {
        NAMES.split_whitespace().any(|listed| listed == name) || STARTS.iter().any(|start| name.starts_with(start))
    };
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_inherited);
    let mut variables: BTreeMap<_, _> = names.filter_map(|name| Some((name.clone(), outer::var(&name)?))).collect();
    if let Some(home) = dirs::home_dir() {
        for (name, files) in INSTALLERS_FILES {
            if let Some(file) = files.iter().map(|file| home.join(file)).find(|file| file.is_file()) {
                variables.entry(name.into()).or_insert_with(|| file.display().to_string());
            }
        }
        variables.insert("HOME".into(), home.display().to_string());
    }
    variables
}
