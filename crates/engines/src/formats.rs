//! The two file formats that the engines read.

use crate::Properties;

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
    use crate::properties_of;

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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn properties_read_back_as_written(
            properties in prop::collection::btree_map("[au =:#!\\\\\n\r\té😀]{1,8}", "[au =:#!\\\\\n\r\té😀]{0,8}", 0..5),
        ) {
            let file = properties_file(&properties);
            prop_assert!(file.is_ascii());
            prop_assert_eq!(file.lines().map(read_line).collect::<Properties>(), properties);
        }
    }
}
