//! The `matchGlob` syntax, translated to a regular expression so that matching takes linear time.

use std::iter::Peekable;
use std::str::Chars;

use regex::Regex;

use crate::error::{Error, Result};

const MAX_BYTES: usize = 1024;

pub(crate) struct Glob(Regex);

impl Glob {
    pub fn parse(glob: &str) -> Result<Self> {
        if glob.len() > MAX_BYTES {
            return Err(invalid(&format!("it is longer than {MAX_BYTES} bytes")));
        }
        let mut pattern = String::new();
        let mut open_braces = 0;
        let mut rest = glob.chars().peekable();
        while let Some(c) = rest.next() {
            match c {
                '*' if rest.next_if_eq(&'*').is_none() => pattern.push_str("[^/]*"),
                '*' if rest.next_if_eq(&'/').is_some() => pattern.push_str("(?:.*/)?"),
                '*' => pattern.push_str(".*"),
                '?' => pattern.push_str("[^/]"),
                '[' => pattern.push_str(&class(&mut rest)?),
                '{' => {
                    open_braces += 1;
                    pattern.push_str("(?:");
                }
                ',' if open_braces > 0 => pattern.push('|'),
                '}' if open_braces > 0 => {
                    open_braces -= 1;
                    pattern.push(')');
                }
                _ => pattern.push_str(&literal(c, &mut rest)?),
            }
        }
        if open_braces > 0 {
            return Err(invalid("a { is not closed"));
        }
        let regex = Regex::new(&format!("(?s)^{pattern}$"));
        regex.map(Self).map_err(|_| invalid("a range runs backwards, or braces nest too deeply"))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

fn class(rest: &mut Peekable<Chars>) -> Result<String> {
    let negation = if rest.next_if(|c| matches!(c, '!' | '^')).is_some() { "^" } else { "" };
    let mut members = String::new();
    let mut may_start_range = false;
    loop {
        match rest.next().ok_or_else(|| invalid("a [ is not closed"))? {
            ']' if !members.is_empty() => return Ok(format!("[{negation}{members}]")),
            '-' if may_start_range && let Some(last) = rest.next_if(|c| *c != ']') => {
                members.push('-');
                members.push_str(&literal(last, rest)?);
                may_start_range = false;
            }
            c => {
                members.push_str(&literal(c, rest)?);
                may_start_range = true;
            }
        }
    }
}

fn literal(c: char, rest: &mut Peekable<Chars>) -> Result<String> {
    let c = if c == '\\' { rest.next().ok_or_else(|| invalid("it ends in a backslash"))? } else { c };
    Ok(regex::escape(c.encode_utf8(&mut [0; 4])))
}

fn invalid(why: &str) -> Error {
    Error::invalid(format!("matchGlob is not valid: {why}."))
}
