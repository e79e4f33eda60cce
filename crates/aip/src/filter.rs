//! List filters: comparisons joined by AND, OR and NOT (AIP-160). Each list method names the dialect that it takes.

use std::cmp::Ordering;
use std::iter::Peekable;

use crate::{Error, Result};

const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: usize = 16;

pub struct Dialect {
    /// A name that ends in a dot, such as `labels.`, takes any key after it.
    pub fields: &'static [&'static str],
    pub allows_or: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Compare(Comparison),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub field: String,
    /// One of `=`, `!=`, `<`, `<=`, `>` and `>=`. `:` is read as `=`.
    pub operator: &'static str,
    pub value: String,
}

impl Comparison {
    /// Whether a field whose value stands in this order to the filter's value passes.
    pub fn accepts(&self, order: Ordering) -> bool {
        match self.operator {
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => order.is_eq(),
        }
    }

    /// Compares text. `*` equals anything that is present.
    pub fn accepts_text(&self, text: Option<&str>) -> bool {
        match text {
            Some(_) if self.value == "*" => self.accepts(Ordering::Equal),
            Some(text) => self.accepts(text.cmp(&self.value)),
            None => self.operator == "!=",
        }
    }
}

impl Filter {
    pub fn parse(text: &str, dialect: &Dialect) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::invalid(format!("filter is longer than the limit of {MAX_LENGTH} bytes")));
        }
        let parsed = tokens(text).and_then(|tokens| {
            let mut parser = Parser { tokens: tokens.into_iter().peekable(), dialect };
            let filter = parser.conjunction(0)?;
            parser.tokens.next().map_or(Ok(filter), |_| Err("there is a ')' with no '('".to_owned()))
        });
        parsed.map_err(|why| Error::invalid(format!("Invalid filter '{text}': {why}")))
    }

    pub fn matches(&self, test: &impl Fn(&Comparison) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(test)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(test)),
            Self::Not(part) => !part.matches(test),
            Self::Compare(comparison) => test(comparison),
        }
    }

    pub fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::comparisons).collect(),
            Self::Not(part) => part.comparisons(),
            Self::Compare(comparison) => vec![comparison],
        }
    }

    /// The exact values that every match must have, which an index can look up.
    pub fn required(&self) -> Vec<&Comparison> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::required).collect(),
            Self::Compare(comparison) if comparison.operator == "=" && comparison.value != "*" => vec![comparison],
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Quoted(String),
    Operator(&'static str),
    Open,
    Close,
}

type Parsed<T> = std::result::Result<T, String>;

fn tokens(text: &str) -> Parsed<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let operator = ["<=", ">=", "!=", "=", "<", ">", ":"].into_iter().find(|operator| rest.starts_with(operator));
        let (token, length) = match (first, operator) {
            (_, Some(operator)) => (Token::Operator(if operator == ":" { "=" } else { operator }), operator.len()),
            ('(', _) => (Token::Open, 1),
            (')', _) => (Token::Close, 1),
            ('"' | '\'', _) => {
                let (inside, _) = rest[1..].split_once(first).ok_or("a quotation mark is not closed")?;
                (Token::Quoted(inside.to_owned()), inside.len() + 2)
            }
            _ => {
                let end = rest.find(|c: char| c.is_whitespace() || "<>!=:()\"'".contains(c)).unwrap_or(rest.len());
                if end == 0 {
                    return Err(format!("unexpected '{first}'"));
                }
                (Token::Word(rest[..end].to_owned()), end)
            }
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token>>,
    dialect: &'a Dialect,
}

impl Parser<'_> {
    fn keyword(&mut self, keyword: &str) -> bool {
        self.tokens.next_if(|token| matches!(token, Token::Word(word) if word.eq_ignore_ascii_case(keyword))).is_some()
    }

    fn conjunction(&mut self, depth: usize) -> Parsed<Filter> {
        let mut parts = Vec::new();
        while !matches!(self.tokens.peek(), None | Some(Token::Close)) {
            if !parts.is_empty() {
                self.keyword("AND");
            }
            parts.push(self.disjunction(depth)?);
        }
        Ok(Filter::All(parts))
    }

    /// OR binds tighter than AND, as AIP-160 has it.
    fn disjunction(&mut self, depth: usize) -> Parsed<Filter> {
        let first = self.term(depth)?;
        let mut others = Vec::new();
        while self.keyword("OR") {
            if !self.dialect.allows_or {
                return Err("this list supports AND only, not OR".to_owned());
            }
            others.push(self.term(depth)?);
        }
        Ok(if others.is_empty() { first } else { Filter::Any([first].into_iter().chain(others).collect()) })
    }

    fn term(&mut self, depth: usize) -> Parsed<Filter> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
        }
        if self.keyword("NOT") {
            return Ok(Filter::Not(Box::new(self.term(depth + 1)?)));
        }
        match self.tokens.next() {
            Some(Token::Open) => {
                let inside = self.conjunction(depth + 1)?;
                self.tokens.next().map(|_| inside).ok_or_else(|| "a '(' is not closed".to_owned())
            }
            Some(Token::Word(field)) => self.comparison(field).map(Filter::Compare),
            _ => Err("expected a field name".to_owned()),
        }
    }

    fn comparison(&mut self, field: String) -> Parsed<Comparison> {
        let fields = self.dialect.fields;
        let known = |name: &&str| if name.ends_with('.') { field.starts_with(name) } else { field == *name };
        if !fields.iter().any(known) {
            return Err(format!(
                "unknown field '{field}'; the fields are {}",
                fields.join(", ").replace(".,", ".KEY,")
            ));
        }
        match (self.tokens.next(), self.tokens.next()) {
            (Some(Token::Operator(operator)), Some(Token::Word(value) | Token::Quoted(value))) => {
                Ok(Comparison { field, operator, value })
            }
            _ => Err(format!("expected a comparison such as {field} = VALUE")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const DIALECT: Dialect = Dialect { fields: &["labels.", "state"], allows_or: true };

    fn passes(filter: &str) -> bool {
        Filter::parse(filter, &DIALECT).unwrap().matches(&|comparison| {
            comparison.accepts_text(match comparison.field.as_str() {
                "state" => Some("DONE"),
                "labels.env" => Some("a b"),
                _ => None,
            })
        })
    }

    #[test]
    fn filters_mean_what_they_say() {
        for filter in
            ["", "state=DONE labels.env = 'a b'", "labels.env:*", "NOT labels.x = * and (state = X OR state != Y)"]
        {
            assert!(passes(filter), "{filter}");
        }
        for filter in ["state = done", "labels.x = *", "state = DONE OR state = X AND state = Y"] {
            assert!(!passes(filter), "{filter}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let complaint = |text: &str, dialect| Filter::parse(text, dialect).unwrap_err().message;
        assert!(complaint("name = x", &DIALECT).contains("unknown field 'name'"));
        assert!(complaint("state = a OR state = b", &Dialect { allows_or: false, ..DIALECT }).contains("AND only"));
        assert!(complaint(&"(".repeat(100), &DIALECT).contains("nested"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_negated_filter_gives_the_opposite(text in r#"(state|labels\.é| AND | OR |NOT |[()"'=<!: ]|DONE| state=DONE ){0,9}"#) {
            if Filter::parse(&text, &DIALECT).is_ok() {
                prop_assert_eq!(passes(&format!("NOT ({text})")), !passes(&text));
            }
        }
    }
}
