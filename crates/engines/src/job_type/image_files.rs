//! The files of Dataproc's image that any job may name by their path there.

use hearth_images::Addon;

use crate::config::{Properties, properties_of, text};
use crate::node::context::Install;

pub(crate) const EXAMPLES_JAR: &str = "hadoop-mapreduce-examples-3.4.2.jar";
pub(crate) const STREAMING_JAR: &str = "hadoop-streaming-3.4.2.jar";

/// From a regular expression for such a path to the file that stands for it.
pub(super) fn image_files(install: &Install) -> Properties {
    let hadoop = |jar| text(install.addon(Addon::Hadoop).jars.join(jar));
    properties_of([
        (r"/usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples[^/]*\.jar", &hadoop(EXAMPLES_JAR)),
        (r"/usr/lib/hadoop(-mapreduce)?/hadoop-streaming[^/]*\.jar", &hadoop(STREAMING_JAR)),
        (r"/usr/lib/spark/examples/jars/spark-examples[^/]*\.jar", &text(&install.examples_jar)),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jars_that_stand_for_the_images_are_locked() {
        let lock = include_str!("../../../images/locks/hadoop.jars");
        for jar in [EXAMPLES_JAR, STREAMING_JAR] {
            let (name, version) = jar.trim_end_matches(".jar").rsplit_once('-').unwrap();
            assert!(lock.contains(&format!(":{name}:{version}")), "{jar}");
        }
    }
}
