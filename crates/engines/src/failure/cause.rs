//! Finds why a driver failed in its output.

use super::advice;

const MAX_CAUSE_BYTES: usize = 1000;
const MAX_MESSAGE_LINES: usize = 4;
const TRACEBACK: &str = "Traceback (most recent call last):";
const JAVA_MAIN: &str = "Exception in thread \"main\" ";
/// How R starts an error that has a call, and what it prints after one that ends the script.
const R_ERROR: &str = "Error in ";
const R_HALT: &str = "Execution halted";
/// How `hearth.JobError` prints itself. Whatever follows it is the JVM shutting down.
const HEARTH_FAILURE: &str = "Hearth: job failed: ";
/// Starts the lines of `hearth.Exits` and `run_program.py`, which see a program end and say so at that point.
const PROGRAM_END: &str = "Hearth: the program ";
/// In such a line, for an exit from the handler of an exception.
const HANDLING: &str = ", while handling ";
/// Starts of lines in which Hearth's driver, Spark's launcher or Java gives up.
const REFUSALS: [&str; 4] = [HEARTH_FAILURE, "Error: ", "Unrecognized ", "Error occurred during initialization"];
/// Starts of the names of loggers whose errors are about a task that may be retried, or about a shutdown.
const INCIDENTAL_LOGGERS: [&str; 7] = ["Executor", "Inbox", "Shutdown", "Signal", "Task", "Transport", "Utils"];

/// The cause of a failure, in a few lines, from the end of a failed driver's output. An engine's own advice on it
/// comes before that about storage.
pub(crate) fn cause(output_tail: &str, engines_advice: impl Fn(&str) -> Option<&'static str>) -> Option<String> {
    let cause = find(output_tail)?;
    let advice = engines_advice(&cause).map(str::to_owned).or_else(|| advice::about_storage(&cause));
    Some(with_advice(cause, advice))
}

/// A driver marks the point at which its program exits or raises. With no such mark, what ended a process is the last
/// report that it printed itself. Reports inside log records are of tasks that may have been retried, or of the
/// shutdown that follows, so they count only when there is nothing else.
fn find(output_tail: &str) -> Option<String> {
    let lines: Vec<&str> = output_tail.lines().flat_map(split_at_mark).collect();
    let mut cause = None;
    let mut last_printed: &[&str] = &[];
    let mut logged_error = None;
    let mut rest = lines.as_slice();
    while let Some((first, following)) = rest.split_first() {
        let is_record = log_record(first).is_some();
        let length = 1 + (0..following.len()).take_while(|&at| !starts_block(rest, at + 1, is_record)).count();
        let (block, after) = rest.split_at(length);
        match log_record(first) {
            Some(("ERROR", message)) if !INCIDENTAL_LOGGERS.iter().any(|name| message.starts_with(name)) => {
                logged_error = Some(message.to_owned());
            }
            Some(_) => {}
            None if first.starts_with(HEARTH_FAILURE) => return report(block),
            None if first.starts_with(PROGRAM_END) => {
                let exit = first.strip_prefix(PROGRAM_END).filter(|end| end.starts_with("exited"));
                return match exit.filter(|_| !last_printed.contains(&R_HALT) || cause.is_none()) {
                    Some(exit) => Some(exited(exit, last_printed)),
                    None => cause.or(logged_error),
                };
            }
            // A long Java stack can push the start of its report out of the tail.
            None if rest.len() == lines.len() => {
                cause = report(block).or_else(|| root_cause(block).map(|(text, rest)| message(text, rest)))
            }
            None => cause = report(block).or(cause),
        }
        if !is_chatter(block) {
            last_printed = block;
        }
        rest = after;
    }
    cause.or(logged_error)
}

/// A program's last line may have no end, and then Hearth's follows on the same one.
fn split_at_mark(line: &str) -> impl Iterator<Item = &str> {
    let mark = [HEARTH_FAILURE, PROGRAM_END].iter().find_map(|mark| line.find(mark)).filter(|&at| at > 0);
    let (own, mark) = line.split_at(mark.unwrap_or(line.len()));
    [own].into_iter().chain(Some(mark).filter(|mark| !mark.is_empty()))
}

/// Whether this is a log record of no lasting error, with nothing after it but its own stack.
fn is_chatter(block: &[&str]) -> bool {
    let is_passing = |(level, message): (&str, &str)| {
        level != "ERROR" || INCIDENTAL_LOGGERS.iter().any(|name| message.starts_with(name))
    };
    let last = block.iter().skip(1).rfind(|line| !line.trim().is_empty());
    block.first().and_then(|first| log_record(first)).is_some_and(is_passing) && last.is_none_or(|line| is_stack(line))
}

fn is_stack(line: &str) -> bool {
    line.starts_with('\t') || line.starts_with("Caused by: ")
}

fn exited(how: &str, last_printed: &[&str]) -> String {
    match last_words(last_printed, how.contains(HANDLING)) {
        Some(words) => format!("The program {how}, after printing: {words}"),
        None => format!("The program {how}."),
    }
}

/// The last line, or the exception of the last stack. Python knows whether an exit has to do with its exception.
fn last_words(block: &[&str], is_handling: bool) -> Option<String> {
    let end = block.iter().rposition(|line| !line.trim().is_empty())?;
    if block[0] == TRACEBACK {
        if is_handling {
            return python(block);
        }
        let own_lines = block[1..=end].iter().filter(|line| !line.starts_with(' ')).count();
        if own_lines <= 1 || block[end].starts_with([' ', '\t']) {
            return None;
        }
    }
    let start = block[..=end].iter().rposition(|line| !is_stack(line))?;
    let text = log_record(block[start]).map_or(block[start], |(_, message)| message);
    Some(java(text.trim(), &block[start + 1..]))
}

/// The level and message of a line such as `25/01/31 12:00:00 WARN Utils: text`.
fn log_record(line: &str) -> Option<(&str, &str)> {
    let (stamp, rest) = line.split_at_checked(18)?;
    let fits = |(c, shape): (u8, u8)| if shape == b'0' { c.is_ascii_digit() } else { c == shape };
    stamp.bytes().zip(*b"00/00/00 00:00:00 ").all(fits).then(|| rest.split_once(' '))?
}

/// Whether a log record or a report starts at this line, which is not the first.
fn starts_block(lines: &[&str], at: usize, in_record: bool) -> bool {
    let (previous, line) = (lines[at - 1], lines[at]);
    // A Python worker's traceback is quoted in the message of the exception that the driver gets.
    let is_quoted = previous.trim_end().ends_with("Please see the stack trace below.")
        || (in_record && previous.ends_with("PythonException: "));
    log_record(line).is_some()
        || line.starts_with(JAVA_MAIN)
        || line.starts_with(PROGRAM_END)
        || (line == TRACEBACK && !is_quoted)
        || REFUSALS.iter().any(|start| line.starts_with(start))
        || (line.starts_with(R_ERROR) && lines[at..].contains(&R_HALT))
        || (is_syntax_error(&lines[at..]) && !previous.starts_with(' ') && !previous.ends_with(TRACEBACK))
}

/// Python reports a script that does not compile with one frame, which has no function, and no heading.
fn is_syntax_error(block: &[&str]) -> bool {
    block.first().is_some_and(|line| line.starts_with("  File \"") && line.ends_with(|c: char| c.is_ascii_digit()))
}

fn report(block: &[&str]) -> Option<String> {
    let first = *block.first()?;
    if first == TRACEBACK || is_syntax_error(block) {
        python(block)
    } else if let Some(exception) = first.strip_prefix(JAVA_MAIN) {
        Some(java(exception, &block[1..]))
    } else if [R_ERROR, "Error: "].iter().any(|start| first.starts_with(start)) && block.contains(&R_HALT) {
        Some(r(block))
    } else if REFUSALS.iter().any(|start| first.starts_with(start)) {
        let text = first.trim_start_matches(HEARTH_FAILURE).trim_start_matches("Error: ");
        Some(message(text, &block[1..]))
    } else {
        None
    }
}

fn python(block: &[&str]) -> Option<String> {
    let end = 1 + block[1..].iter().position(|line| !line.is_empty() && !line.starts_with(' '))?;
    let (exception, rest) = (block[end], &block[end + 1..]);
    // The worker's own exception says more than the wrapper around it.
    if let Some(cause) = worker_exception(&block[end..]) {
        return Some(cause);
    }
    let text = match rest.iter().position(|line| line.starts_with(": ")) {
        Some(at) if exception.starts_with("py4j.protocol.Py4JJavaError") => java(&rest[at][2..], &rest[at + 1..]),
        _ => message(exception.trim_start_matches("pyspark.errors.exceptions.captured."), rest),
    };
    Some(match last_frame(&block[..end]) {
        Some(frame) => format!("{text}\n  at {frame}"),
        None => text,
    })
}

fn worker_exception(lines: &[&str]) -> Option<String> {
    let start = lines.iter().position(|line| line.ends_with(TRACEBACK))?;
    // Only the first traceback is read, so that the depth of the recursion is bounded.
    let length = lines[start + 1..].iter().take_while(|line| !line.ends_with(TRACEBACK)).count();
    python(&lines[start..=start + length])
}

/// The last frame in the user's own code, or else the last of all, as `job.py, line 3, in main`.
fn last_frame(traceback: &[&str]) -> Option<String> {
    let frames = || traceback.iter().rev().filter_map(|line| line.strip_prefix("  File \"")?.split_once('"'));
    let is_library =
        |path: &str| ["/pyspark.zip/", ".zip/py4j/", "/lib/python3"].iter().any(|part| path.contains(part));
    let (path, position) = frames().find(|(path, _)| !is_library(path)).or_else(|| frames().next())?;
    Some(format!("{}{position}", path.rsplit('/').next()?))
}

fn r(block: &[&str]) -> String {
    let is_text = |line: &&str| !["Calls: ", "In addition: ", R_HALT].iter().any(|start| line.starts_with(start));
    let text = block.iter().copied().take_while(is_text).collect::<Vec<_>>().join("\n");
    // R puts a long message on a line of its own.
    let text = text.replace(" : \n  ", " : ");
    // A worker's own error, or the JVM's, says more than SparkR's function that passes it on.
    let wrappers = ["R worker produced errors: ", "Error in handleErrors(returnStatus, conn) : "];
    let own = wrappers.iter().find_map(|wrapper| Some(text.split_once(wrapper)?.1)).unwrap_or(&text);
    let mut lines = own.trim_start_matches("Error: ").lines();
    message(lines.next().unwrap_or_default(), &lines.collect::<Vec<_>>())
}

fn java(exception: &str, rest: &[&str]) -> String {
    let text = message(exception, rest);
    match root_cause(rest) {
        // Spark's account of a failed stage is long, and ends by repeating the root cause.
        Some((root, rest)) if exception.contains("Job aborted due to stage failure") => message(root, rest),
        Some((root, rest)) if !text.contains(root) => {
            format!("{}\nCaused by: {}", &text[..text.floor_char_boundary(MAX_CAUSE_BYTES / 2)], message(root, rest))
        }
        _ => text,
    }
}

/// The innermost cause's first line, and the lines after it.
fn root_cause<'a>(stack: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    stack.iter().enumerate().rev().find_map(|(at, line)| Some((line.strip_prefix("Caused by: ")?, &stack[at + 1..])))
}

/// A message goes on until a blank line, a stack frame, its place, or the query plan after a semicolon.
fn message(first: &str, rest: &[&str]) -> String {
    if let Some(refusal) = storage_refusal(first, rest) {
        return refusal;
    }
    let mut lines = vec![first.trim_end()];
    for line in rest.iter().take(MAX_MESSAGE_LINES - 1) {
        let ended = lines.last().is_some_and(|last| last.ends_with(';') || last.starts_with("  at "));
        if ended || line.trim().is_empty() || line.starts_with('\t') || line.starts_with("Caused by: ") {
            break;
        }
        lines.push(line.trim_end());
    }
    lines.join("\n").trim_end_matches(';').to_owned()
}

/// The connector's exception gives the request and the whole answer, of which only the message says what is wrong.
fn storage_refusal(first: &str, rest: &[&str]) -> Option<String> {
    let (_, status) = first.split_once("GoogleJsonResponseException: ")?;
    let mut answer = rest.iter().take_while(|line| !line.starts_with('\t'));
    let quoted = answer.find_map(|line| line.trim_start().strip_prefix("\"message\": "))?;
    let reason: String = serde_json::from_str(quoted.trim_end_matches(',')).ok()?;
    Some(format!("Cloud Storage answered {}: {reason}", status.trim_end()))
}

fn with_advice(mut cause: String, advice: Option<String>) -> String {
    let advice = advice.map(|advice| format!("\n{advice}")).unwrap_or_default();
    let room = MAX_CAUSE_BYTES - advice.len();
    if cause.len() > room {
        cause.truncate(cause.floor_char_boundary(room - '…'.len_utf8()));
        cause.push('…');
    }
    cause + &advice
}
