//! YAML, of which JSON is a part, as a tree that keeps lines and leaves scalars as text. Only a field's type says
//! whether `2.10` is a number.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle};

use crate::expansion::Expansion;

const MERGE_KEY: &str = "<<";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Null,
    Scalar(String),
    List(Vec<Node>),
    /// Each key with its own line.
    Map(Vec<(String, usize, Node)>),
}

/// A line, and what is wrong there.
type Mistake = (usize, String);

impl Node {
    pub fn child(&self, key: &str) -> Option<&Self> {
        let Content::Map(entries) = &self.content else { return None };
        entries
            .iter()
            .find(|(name, ..)| crate::declarative::kinds::schema::is_spelling(name, key))
            .map(|(.., node)| node)
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(text) = &self.content { Some(text) } else { None }
    }
}

struct Open {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

pub(crate) fn documents(text: &str) -> Result<Vec<Node>, Mistake> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    let (mut anchors, mut expansion) = (HashMap::<usize, Node>::new(), Expansion::default());
    for event in Parser::new_from_str(text.strip_prefix('\u{feff}').unwrap_or(text)) {
        let (event, span) = event.map_err(|error| {
            let why = Expansion::explain(&error).unwrap_or_else(|| format!("This is not YAML: {}", error.info()));
            (error.marker().line(), why)
        })?;
        let line = span.start.line();
        expansion.add(&event).map_err(|excess| (line, excess))?;
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null =
                    matches!(style, ScalarStyle::Plain { .. }) && ["", "~", "null", "Null", "NULL"].contains(&&*value);
                let content = if is_null { Content::Null } else { Content::Scalar(value.into_owned()) };
                (Node { line, content }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(node) = anchors.get(&anchor_id) else { continue };
                (node.clone(), 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open { line, anchor: anchor_id, is_map, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { line, anchor, is_map, children }) = open.pop() else { continue };
                let content = if is_map { map(children)? } else { Content::List(children) };
                (Node { line, content }, anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.content == Content::Null => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

/// From keys and values in turn. A map's own keys win over those that `<<` merges in.
fn map(children: Vec<Node>) -> Result<Content, Mistake> {
    let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match (key.content, value) {
            (Content::Scalar(name), Node { content: Content::List(maps), .. }) if name == MERGE_KEY => {
                merged.extend(maps)
            }
            (Content::Scalar(name), value) if name == MERGE_KEY => merged.push(value),
            (Content::Scalar(name), value) if keys.insert(name.clone()) => entries.push((name, key.line, value)),
            (Content::Scalar(name), _) => {
                return Err((key.line, format!("{name} is given twice. Documents need a line of --- between them.")));
            }
            _ => return Err((key.line, "A key must be text. A template's {{ }} must be filled in first.".into())),
        }
    }
    for source in merged {
        let Content::Map(more) = source.content else { return Err((source.line, "<< can merge only maps.".into())) };
        entries.extend(more.into_iter().filter(|(name, ..)| keys.insert(name.clone())));
    }
    Ok(Content::Map(entries))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn merged_keys_are_under_a_maps_own_and_scalars_stay_text() {
        let [document] =
            &documents("\u{feff}---\r\na: &a {x: 2.10, y: 1}\r\nb:\r\n  <<: *a\r\n  y: ''\r\n---\r\n").unwrap()[..]
        else {
            panic!()
        };
        let text = |key| document.child("b").unwrap().child(key).map(|node| (node.text().unwrap(), node.line));
        assert_eq!((text("x"), text("y")), (Some(("2.10", 2)), Some(("", 5))));
    }

    #[test]
    fn aliases_cannot_multiply_or_deepen_without_limit() {
        for level in ["[*A, *A, *A, *A]", "[[[[*A]]]]"] {
            let levels = (1..40).map(|at| format!("- &a{at} {}\n", level.replace('A', &format!("a{}", at - 1))));
            let text = format!("- &a0 x\n{}", levels.collect::<String>());
            assert!(documents(&text).unwrap_err().1.contains("aliases expanded"));
        }
    }

    proptest! {
        #![proptest_config(crate::declarative::seeded())]

        #[test]
        fn a_mistake_is_on_a_line_of_the_file(text in r"(a: |- |&a |\*a|<<: |\[|\]|\{|\}|, |\n|  |---\n|'|é){0,16}") {
            if let Err((line, _)) = documents(&text) {
                prop_assert!((1..=text.lines().count() + 1).contains(&line));
            }
        }
    }
}
