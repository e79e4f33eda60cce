//! Reads a `java` command line, for `hearth java` alone.
//!
//! That command has nothing else to go by. Spark's worker starts it in place of `java` with a command line of Spark's
//! own making, and it knows a warm JVM only by the arguments in its unit's stored spec.

use hearth_runtime::UnitSpec;

use super::invocation::{EXECUTOR_CLASS, Invocation, WARM_CLASS};
use crate::config::Properties;
use crate::jvm::Jvm;
use crate::spark::driver::MAIN_CLASS;

impl Invocation {
    /// `None` unless there is one class path, and every other option is one word.
    pub fn parse(argv: &[String], env: &Properties) -> Option<Self> {
        let mut words = argv.iter().cloned();
        let mut jvm = Jvm { java: words.next()?, options: Vec::new(), class_path: Vec::new() };
        let main = loop {
            let word = words.next()?;
            if word == "-cp" {
                jvm.class_path.push(words.next()?);
            } else if word.starts_with('-') {
                jvm.options.push(word);
            } else {
                break word;
            }
        };
        let is_known = jvm.class_path.len() == 1 && [MAIN_CLASS, EXECUTOR_CLASS, WARM_CLASS].contains(&main.as_str());
        is_known.then(|| Self::new(&jvm, main, words.collect(), env))
    }

    /// Whether the warm JVM that was started with `spec` can stand in for this one.
    pub fn fits(&self, spec: &UnitSpec) -> bool {
        Self::parse(&spec.argv, &spec.env).is_some_and(|warm| self.can_run_in(&warm))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::properties_of;

    fn spec(options: &[&str], class_path: &str, main: &str, env: Properties) -> UnitSpec {
        let argv = [&["/java"], options, &["-cp", class_path, main]].concat();
        UnitSpec { argv: argv.into_iter().map(String::from).collect(), env, ..UnitSpec::default() }
    }

    fn fits(options: &[&str], class_path: &str, env: Properties) -> bool {
        let warm = spec(&["-Xmx9m", "-Da=b", "-XX:+Own"], "/s/*:/w/work/conf", "hearth.Resident", Properties::new());
        let driver = spec(options, class_path, "hearth.Driver", env);
        Invocation::parse(&driver.argv, &driver.env).unwrap().fits(&warm)
    }

    #[test]
    fn only_what_a_running_jvm_can_change_may_differ() {
        let own = properties_of([("TMPDIR", "/j"), ("SPARK_CONF_DIR", "/c/conf")]);
        assert!(fits(&["-Xmx9M", "-Da=b", "-Djava.io.tmpdir=/j"], "/j/.hearth/conf:/c/conf/:/s/*", own));
        for options in [&["-Xmx8m"][..], &["-Da=c"], &["-javaagent:a"], &["-Djava.io.tmpdir=/j", "-Djava.io.tmpdir=/k"]]
        {
            assert!(!fits(options, "/s/*", Properties::new()), "{options:?}");
        }
        assert!(!fits(&[], "/mine/conf:/s/*", Properties::new()));
        for name in ["LD_LIBRARY_PATH", "TZ", "_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS"] {
            assert!(!fits(&[], "/s/*", properties_of([(name, "x")])), "{name}");
        }
    }

    #[test]
    fn an_option_of_two_words_is_not_understood() {
        let argv = spec(&["--add-opens", "java.base/a=b"], "/s/*", "hearth.Driver", Properties::new()).argv;
        assert_eq!(Invocation::parse(&argv, &Properties::new()), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rewriting_keeps_every_option_and_argument_and_is_stable(
            words in prop::collection::vec("-cp|-D[ab]=[ab]|hearth\\.Driver|(/a|/b/\\.hearth/conf|/c\\.jar|:){1,4}", 0..8),
        ) {
            let argv = [vec!["/java".to_owned()], words].concat();
            if let Some(parsed) = Invocation::parse(&argv, &Properties::new()) {
                let rewritten = parsed.argv();
                prop_assert_eq!(rewritten.len(), argv.len());
                prop_assert!(argv.ends_with(&parsed.arguments));
                prop_assert_eq!(Invocation::parse(&rewritten, &Properties::new()), Some(parsed));
            }
        }
    }
}
