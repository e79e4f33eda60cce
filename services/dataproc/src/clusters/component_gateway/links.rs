//! Makes an engine's links and redirects lead through the gateway.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// How an engine writes links to its own pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// It starts them with the header `X-Forwarded-Context`.
    Spark,
    Hadoop,
    /// Trino's, as Hearth serves them. Only their redirects need a change.
    Relative,
}

type Pattern = LazyLock<Option<Regex>>;

/// A string or an attribute that starts with a host and a port.
static ADDRESS: Pattern = LazyLock::new(|| Regex::new(r#"(?-u)(["'=])(?:http:)?//[\w.-]+:(\d{1,5})\b"#).ok());
/// The group that matches ends where the prefix belongs.
static HADOOP_PATH: Pattern = LazyLock::new(|| {
    let in_script = r#"(["'])/(?:conf|jmx|startupProgress|webhdfs/v1|ws/v1)[/?"']"#;
    Regex::new(&format!(r#"(?-u)((?:href|src|action)=\\?["'])/[^/]|{in_script}"#)).ok()
});

#[derive(Clone, Debug)]
pub(super) struct Links {
    pub style: Style,
    /// The gateway's path for the UI that answered, with no final slash.
    pub prefix: String,
    /// The same for every web port of the cluster.
    pub prefixes: HashMap<u16, String>,
}

impl Links {
    pub fn location(&self, target: &str) -> String {
        match target.strip_prefix("http://").or(target.strip_prefix("//")) {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
                let prefix = authority.rsplit_once(':').and_then(|(_, port)| self.prefixes.get(&port.parse().ok()?));
                prefix.map_or_else(|| target.to_owned(), |prefix| under(prefix, path))
            }
            None if target.starts_with('/') => under(&self.prefix, target),
            None => target.to_owned(),
        }
    }

    /// Whether a body of this type can hold links. Spark's JSON has those to executors' logs, and WebHDFS's has the
    /// address to upload to.
    pub fn are_in(&self, content_type: &str) -> bool {
        let is = |name| content_type.split(';').next().is_some_and(|kind| kind.ends_with(name));
        match self.style {
            Style::Spark => is("/html") || is("/json"),
            Style::Hadoop => is("/html") || is("/javascript") || is("/json"),
            Style::Relative => false,
        }
    }

    pub fn rewrite(&self, content_type: &str, body: &[u8]) -> Vec<u8> {
        let paths = HADOOP_PATH.as_ref().filter(|_| self.style == Style::Hadoop && !content_type.contains("/json"));
        let body = replace(paths, body, |found| {
            let lead = found.get(1).or(found.get(2))?.as_bytes();
            Some([lead, self.prefix.as_bytes(), &found[0][lead.len()..]].concat())
        });
        replace(ADDRESS.as_ref(), &body, |found| {
            let prefix = self.prefixes.get(&str::from_utf8(&found[2]).ok()?.parse().ok()?)?;
            Some([&found[1], prefix.as_bytes()].concat())
        })
    }
}

fn under(prefix: &str, path: &str) -> String {
    if path.starts_with(prefix) { path.to_owned() } else { format!("{prefix}{path}") }
}

fn replace(pattern: Option<&Regex>, body: &[u8], with: impl Fn(&Captures) -> Option<Vec<u8>>) -> Vec<u8> {
    let or_unchanged = |found: &Captures| with(found).unwrap_or_else(|| found[0].to_vec());
    pattern.map_or_else(|| body.to_vec(), |pattern| pattern.replace_all(body, or_unchanged).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn links(style: Style) -> Links {
        Links { style, prefix: "/g/own".into(), prefixes: [(4001, "/g/own".into()), (4002, "/g/node".into())].into() }
    }

    fn rewritten(style: Style, content_type: &str, body: &str) -> String {
        String::from_utf8(links(style).rewrite(content_type, body.as_bytes())).unwrap()
    }

    #[test]
    fn redirects_stay_in_the_gateway() {
        for (target, expected) in [
            ("http://127.0.0.1:4001/jobs/?id=1", "/g/own/jobs/?id=1"),
            ("http://c-w-0:4002", "/g/node"),
            ("/cluster", "/g/own/cluster"),
            ("http://127.0.0.1:4001/g/own/jobs/", "/g/own/jobs/"),
            ("jobs/", "jobs/"),
            ("http://other.test:80/a", "http://other.test:80/a"),
        ] {
            assert_eq!(links(Style::Spark).location(target), expected);
        }
    }

    #[test]
    fn each_engines_links_gain_one_prefix() {
        for (style, before, after) in [
            (Style::Hadoop, r#"<a href="/conf"><a href='/'>"#, r#"<a href="/g/own/conf"><a href='/g/own/'>"#),
            (Style::Hadoop, "<a href='//node:4002/node'>", "<a href='/g/node/node'>"),
            (Style::Hadoop, "get('/jmx?qry=a'); split('/')", "get('/g/own/jmx?qry=a'); split('/')"),
            (Style::Spark, r#"href="/g/own/a" href="http://w:4002/b""#, r#"href="/g/own/a" href="/g/node/b""#),
            (Style::Spark, r#"href="http://w:40021/b""#, r#"href="http://w:40021/b""#),
        ] {
            assert_eq!(rewritten(style, "text/html", before), after);
        }
        assert_eq!(rewritten(Style::Hadoop, "application/json", r#"{"path":"/conf"}"#), r#"{"path":"/conf"}"#);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7470), failure_persistence: None, ..Config::default() })]

        #[test]
        fn paths_gain_a_prefix_and_nothing_else_changes(body in "(href=|src=|[\"'\\\\/?é]|/jmx|//a:9){0,12}") {
            for style in [Style::Spark, Style::Hadoop] {
                prop_assert_eq!(rewritten(style, "text/html", &body).replace("/g/own", ""), body.clone());
            }
        }
    }
}
