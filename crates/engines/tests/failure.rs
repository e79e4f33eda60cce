//! The files in `outputs` are real drivers' output, with shorter Java stacks and neutral paths.

use hearth_engines::failure_cause;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const CASES: [(&str, &str); 15] = [
    (
        include_str!("outputs/analysis.txt"),
        "AnalysisException: [UNRESOLVED_COLUMN.WITH_SUGGESTION] A column or function parameter with name `nope` cannot \
         be resolved. Did you mean one of the following? [`id`].\n  at e.py, line 5, in <module>",
    ),
    (
        include_str!("outputs/java_exception.txt"),
        "java.lang.IllegalStateException: could not load the model\nCaused by: java.io.IOException: disk is full",
    ),
    (
        include_str!("outputs/missing_bucket.txt"),
        "Cloud Storage answered 404 Not Found: The bucket shpo does not exist.\n  at bucket.py, line 2, in <module>\n\
         Create it (gcloud storage buckets create gs://shpo), or name it as the cluster's configBucket.",
    ),
    (include_str!("outputs/missing_class.txt"), "Failed to load class no.Such."),
    (include_str!("outputs/missing_file.txt"), "File not found: gs://bkt/none.py"),
    (include_str!("outputs/py4j.txt"), "java.lang.RuntimeException: no rows\n  at f.py, line 4, in <module>"),
    (include_str!("outputs/python_exception.txt"), "RuntimeError: bad input\n  at b.py, line 6, in load"),
    (include_str!("outputs/r_error.txt"), "Error in load() : bad input"),
    (
        include_str!("outputs/r_public_bucket.txt"),
        "Error in text : analysis error - [PATH_NOT_FOUND] Path does not exist: gs://pub/shakespeare/rose.txt.\n\
         gs://pub is a public bucket of Google's, which Hearth does not read. Create it in Hearth (gcloud storage \
         buckets create gs://pub) and upload the file under the same name.",
    ),
    (include_str!("outputs/r_worker.txt"), "Error in FUN(X[[i]], ...) : bad row"),
    (include_str!("outputs/rdd.txt"), "KeyError: 'k'\n  at d.py, line 4, in <lambda>"),
    (
        include_str!("outputs/sql_parse.txt"),
        "SQL statement 2: [PARSE_SYNTAX_ERROR] Syntax error at or near 'selec'.; line 1 pos 0",
    ),
    (include_str!("outputs/sql_runtime.txt"), "java.lang.RuntimeException: no rows"),
    (include_str!("outputs/syntax.txt"), "SyntaxError: '(' was never closed\n  at a.py, line 1"),
    (include_str!("outputs/udf.txt"), "ZeroDivisionError: integer division or modulo by zero\n  at c.py, line 5, in f"),
];

const HANDLED: &str =
    "Traceback (most recent call last):\n  File \"/job/a.py\", line 2, in <module>\nKeyError: 'old'\n";
const SHUTDOWN: &str = "25/01/31 12:00:00 ERROR TransportClient: Failed to send RPC\njava.io.IOException: closed\n\
                        \tat a.B.c(B.java:1)\nCaused by: java.nio.channels.ClosedChannelException\n";

#[test]
fn a_relative_path_that_hdfs_lacks_gets_advice() {
    let cause = |path| failure_cause(&format!("Hearth: job failed: Path does not exist: hdfs://c-m/{path}.")).unwrap();
    assert!(cause("user/ana/orders.csv").contains("file://"));
    assert!(!cause("data/orders.csv").contains("file://"));
}

#[test]
fn real_failures_give_their_cause() {
    for (output, cause) in CASES {
        assert_eq!(failure_cause(output).as_deref(), Some(cause));
    }
}

#[test]
fn handled_exceptions_and_shutdown_noise_change_nothing() {
    for (output, cause) in CASES {
        assert_eq!(failure_cause(&format!("{HANDLED}{output}{SHUTDOWN}")).as_deref(), Some(cause));
    }
    assert_eq!(failure_cause(&format!("42 rows\n{SHUTDOWN}")), None);
}

const RAISED: &str = "Hearth: the program ended with the exception above\n";
const EXITED: &str = "Hearth: the program exited with code 3";

#[test]
fn nothing_after_the_end_of_a_program_is_its_cause() {
    let output = format!("{}{RAISED}{HANDLED}", include_str!("outputs/python_exception.txt"));
    assert_eq!(failure_cause(&output).unwrap(), "RuntimeError: bad input\n  at b.py, line 6, in load");
    let output = format!("{}{EXITED}\n", include_str!("outputs/r_error.txt"));
    assert_eq!(failure_cause(&output).unwrap(), "Error in load() : bad input");
    let output = format!("{HANDLED}50%Hearth: job failed: 12 rows failed\n  at a.py, line 9\n12 rows failed\n");
    assert_eq!(failure_cause(&output).unwrap(), "12 rows failed\n  at a.py, line 9");
}

#[test]
fn an_exit_is_the_cause_whatever_came_before_it() {
    let cause = |before: &str, how: &str| failure_cause(&format!("{before}{EXITED}{how}\n{SHUTDOWN}")).unwrap();
    for (output, _) in CASES.iter().filter(|(output, _)| !output.contains("Hearth: ") && !output.contains("halted")) {
        for last in ["12 rows failed\n".to_owned(), "12 rows failed".into(), format!("12 rows failed\n{SHUTDOWN}")] {
            let cause = cause(&format!("{output}{last}"), "");
            assert_eq!(cause, "The program exited with code 3, after printing: 12 rows failed");
        }
    }
    assert_eq!(cause(HANDLED, ""), "The program exited with code 3.");
    assert!(cause(HANDLED, ", while handling KeyError").contains("after printing: KeyError: 'old'"));
    let stack = "java.io.IOException: exists\n\tat a.B.c(B.java:1)\n";
    assert!(cause(stack, "").ends_with("after printing: java.io.IOException: exists"));
}

#[test]
fn a_report_whose_start_is_cut_off_gives_its_root_cause() {
    let tail = "ain.java:3)\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: disk is full\n\t... 14 more\n";
    assert_eq!(failure_cause(tail).as_deref(), Some("java.io.IOException: disk is full"));
}

#[test]
fn only_a_missing_file_of_a_public_bucket_gets_advice() {
    let has_advice = |cause: &str| failure_cause(&format!("Hearth: job failed: {cause}")).unwrap().contains("public");
    assert!(has_advice("File not found: gs://goog-dataproc-initialization-actions-europe-west1/a.sh"));
    assert!(has_advice(&format!("File not found: gs://spark-lib/{}", "a".repeat(2000))));
    assert!(!has_advice("File not found: gs://pubs/a") && !has_advice("Could not unpack gs://pub/a.zip"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7470), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_mixture_of_lines_gives_a_short_cause_or_none(
        lines in prop::collection::vec(
            prop_oneof![
                8 => prop::sample::select(CASES.iter().flat_map(|case| case.0.lines()).collect::<Vec<_>>()).prop_map(String::from),
                1 => "(Error: |Error in |Caused by: |: )?[é😀 ;]{0,600}",
                1 => "é?Hearth: the program (ended|exited|exited, while handling E)",
            ],
            0..40,
        ),
    ) {
        prop_assert!(failure_cause(&lines.join("\n")).is_none_or(|cause| cause.len() <= 1000));
    }
}
