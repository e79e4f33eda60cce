//! The file formats that the engines read.

use super::Properties;

/// A Java properties file, in ASCII, since Spark reads one as UTF-8 and Log4j as Latin-1.
pub(crate) fn properties_file(properties: &Properties) -> String {
    properties.iter().map(|(key, value)| format!("{}={}\n", escape(key, " =:#!"), escape_value(value))).collect()
}

fn escape_value(value: &str) -> String {
    let escaped = escape(value, "");
    if escaped.starts_with(' ') { format!("\\{escaped}") } else { escaped }
}

fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(c) if c == '\\' || special.contains(c) => escaped.extend(['\\', c]),
            Ok(c @ ' '..='~') => escaped.push(c),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    escaped
}

/// Reads a properties file as Spark does: by Java's rules, and with values trimmed.
pub(crate) fn read_properties(file: &str) -> Properties {
    let mut properties = Properties::new();
    let mut lines = file.lines().map(str::trim_ascii_start);
    while let Some(first) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        while line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            line.pop();
            line.push_str(lines.next().unwrap_or_default());
        }
        let mut escaped = false;
        let ends_key = |c: char| {
            let is_plain = !escaped;
            escaped = is_plain && c == '\\';
            is_plain && " \t=:".contains(c)
        };
        let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
        let rest = rest.trim_ascii_start();
        let value = unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest));
        properties.insert(unescape(key), value.trim_matches([' ', '\t']).to_owned());
    }
    properties
}

fn unescape(text: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), text.encode_utf16());
    while let Some(unit) = rest.next() {
        let escaped = if unit == u16::from(b'\\') { rest.next() } else { None };
        units.push(match escaped.and_then(|unit| u8::try_from(unit).ok()) {
            Some(b'u') => {
                let digits = String::from_utf16_lossy(&rest.by_ref().take(4).collect::<Vec<_>>());
                u16::from_str_radix(&digits, 16).unwrap_or(char::REPLACEMENT_CHARACTER as u16)
            }
            Some(b'f') => 0x0c,
            Some(b'n') => b'\n'.into(),
            Some(b'r') => b'\r'.into(),
            Some(b't') => b'\t'.into(),
            _ => escaped.unwrap_or(unit),
        });
    }
    String::from_utf16_lossy(&units)
}

/// One word of a shell script.
pub(crate) fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(crate) fn shell_words(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// A Hadoop `*-site.xml` file.
pub(crate) fn site_file(properties: &Properties) -> String {
    let entries: String = properties
        .iter()
        .map(|(key, value)| format!("  <property><name>{}</name><value>{}</value></property>\n", xml(key), xml(value)))
        .collect();
    // Only XML 1.1 can carry control characters, such as Hive's field separator.
    format!("<?xml version=\"1.1\" encoding=\"UTF-8\"?>\n<configuration>\n{entries}</configuration>\n")
}

fn xml(text: &str) -> String {
    let is_plain = |c: char| (' '..='~').contains(&c) && !"<>&".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::properties_of;

    /// One line, by the rules of `java.util.Properties`.
    fn read_line(line: &str) -> (String, String) {
        assert!(!line.starts_with(['#', '!', ' ']));
        let mut parts = vec![Vec::new()];
        let mut rest = line.chars();
        while let Some(c) = rest.next() {
            let unit = match c {
                '\\' => match rest.next().unwrap() {
                    'u' => u16::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16).unwrap(),
                    other => other as u16,
                },
                '=' | ':' | ' ' if parts.len() == 1 => {
                    parts.push(Vec::new());
                    rest = rest.as_str().trim_start().chars();
                    continue;
                }
                other => other as u16,
            };
            parts.last_mut().unwrap().push(unit);
        }
        (String::from_utf16(&parts[0]).unwrap(), String::from_utf16(&parts[1]).unwrap())
    }

    #[test]
    fn markup_in_a_site_value_stays_text() {
        let file = site_file(&properties_of([("a", "</value>&\u{1}é")]));
        assert!(file.contains("<name>a</name><value>&#60;/value&#62;&#38;&#1;&#233;</value>"), "{file}");
    }

    #[test]
    fn a_file_that_people_wrote_is_read() {
        let file = "# a=0\n a  1 \r\nb : x=y\n\nc=-Da \\\n   -Db\\t.\na\t2\nd";
        assert_eq!(read_properties(file), properties_of([("a", "2"), ("b", "x=y"), ("c", "-Da -Db\t."), ("d", "")]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_file_gives_at_most_a_property_for_each_line(file in "[au0 =:#\\\\\né😀]{0,24}") {
            prop_assert!(read_properties(&file).len() <= file.lines().count());
        }

        #[test]
        fn properties_read_back_as_written(
            properties in prop::collection::btree_map("[au =:#!\\\\\n\r\té😀]{1,8}", "[au =:#!\\\\\n\r\té😀]{0,8}", 0..5),
        ) {
            let file = properties_file(&properties);
            prop_assert!(file.is_ascii());
            let trimmed = properties.iter().map(|(key, value)| (key.clone(), value.trim_matches([' ', '\t']).into()));
            prop_assert_eq!(read_properties(&file), trimmed.collect::<Properties>());
            prop_assert_eq!(file.lines().map(read_line).collect::<Properties>(), properties);
        }
    }
}
