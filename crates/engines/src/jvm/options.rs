//! Java's options: those that Hearth gives, and how a user's are read.

use std::path::Path;

use super::log4j2;
use crate::config::text;
use crate::node::context::ClusterContext;

/// For JVMs that only coordinate: the quick compiler alone.
pub(crate) const COORDINATING: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=128m"];

/// For JVMs that run tasks: the optimising compiler waits for ten times its usual counts, which start-up code does
/// not reach and a long job's loops soon do.
const COMPUTING: &[&str] = &[
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=150000",
    "-XX:Tier4BackEdgeThreshold=400000",
];

/// At its own address an archive needs no patching, so every JVM shares its pages.
pub(crate) const ARCHIVE_OPTIONS: [&str; 3] =
    ["-Xlog:cds*=off", "-XX:+UnlockDiagnosticVMOptions", "-XX:ArchiveRelocationMode=0"];

/// The compiler's options for a JVM that runs tasks.
pub(crate) fn computing(cluster: &ClusterContext) -> &'static [&'static str] {
    if cluster.quick_compiler { COORDINATING } else { COMPUTING }
}

/// Options for every JVM, executors too. Without the first, Java writes to /tmp whatever its temporary folder is.
pub(crate) fn common_options(temporary: &Path, conf: &Path) -> Vec<String> {
    vec![
        "-XX:-UsePerfData".into(),
        "-Dfile.encoding=UTF-8".into(),
        "-Dio.netty.tryReflectionSetAccessible=true".into(),
        format!("-Djava.io.tmpdir={}", text(temporary)),
        format!("-Djava.util.logging.config.file={}", text(conf.join(log4j2::BRIDGE_FILE))),
        format!("-Dlog4j2.configurationFile={}", text(conf.join(log4j2::LOG4J_FILE))),
    ]
}

/// Java does without an archive that is missing or does not fit, so the options do not depend on its being made.
pub(crate) fn archive(file: &Path) -> Vec<String> {
    if file.as_os_str().is_empty() {
        return Vec::new();
    }
    ARCHIVE_OPTIONS.map(String::from).into_iter().chain([format!("-XX:SharedArchiveFile={}", text(file))]).collect()
}

/// Java refuses to start with two collectors.
pub(crate) fn selects_collector(option: &str) -> bool {
    ["Serial", "Parallel", "G1", "Z", "Shenandoah", "Epsilon"].iter().any(|name| option == format!("-XX:+Use{name}GC"))
}

/// Splits options as Spark does for executors: at white space, with both kinds of quotation mark, and with backslash
/// escapes inside double ones. `None` if a quotation is not closed.
pub(crate) fn split_options(text: &str) -> Option<Vec<String>> {
    let mut options = Vec::new();
    let mut option: Option<String> = None;
    let mut quote = None;
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('"'), '\\') => option.get_or_insert_default().push(rest.next()?),
            (None, '"' | '\'') => {
                quote = Some(c);
                option.get_or_insert_default();
            }
            (None, _) if c.is_ascii_whitespace() => options.extend(option.take()),
            _ => option.get_or_insert_default().push(c),
        }
    }
    options.extend(option);
    quote.is_none().then_some(options)
}

pub(crate) fn join_options(options: &[String]) -> String {
    let quoted = |option: &String| format!("\"{}\"", option.replace('\\', "\\\\").replace('"', "\\\""));
    options.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotation_keeps_an_option_whole() {
        let options = split_options(" -Da='b \\c'\n-Dd=\"e \\\"f\\\"\"  -Dg=h\\i").unwrap();
        assert_eq!(options, ["-Da=b \\c", "-Dd=e \"f\"", "-Dg=h\\i"]);
        assert_eq!(split_options("-Da=\"b\\"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn joined_options_split_back(options in prop::collection::vec("[-a é'\"\\\\\t]{0,8}", 0..5)) {
            prop_assert_eq!(split_options(&join_options(&options)), Some(options));
        }
    }
}
