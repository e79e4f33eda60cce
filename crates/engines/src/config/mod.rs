//! Properties, and the files that engines read them from.

pub(crate) mod checks;
pub(crate) mod connector;
pub(crate) mod formats;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) type Properties = BTreeMap<String, String>;

pub(crate) const MIB: u64 = 1 << 20;

pub(crate) fn properties_of<const N: usize>(pairs: [(&str, &str); N]) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// The entries whose keys have this prefix and a colon, without them.
pub(crate) fn section(prefixed: &Properties, prefix: &str) -> Properties {
    under(prefixed, &format!("{prefix}:"))
}

/// The entries whose keys have this start, without it.
pub(crate) fn under(properties: &Properties, start: &str) -> Properties {
    properties.iter().filter_map(|(key, value)| Some((key.strip_prefix(start)?.to_owned(), value.clone()))).collect()
}

/// Reads a size as Spark does, and gives it in MiB, rounded down.
pub(crate) fn size_mb(text: &str, default_unit: u64) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match suffix {
        "" => default_unit,
        "b" => 1,
        "k" | "kb" => 1 << 10,
        "m" | "mb" => MIB,
        "g" | "gb" => 1 << 30,
        "t" | "tb" => 1 << 40,
        "p" | "pb" => 1 << 50,
        _ => return None,
    };
    Some(number.parse::<u64>().ok()?.checked_mul(unit)? / MIB)
}

pub(crate) fn count(properties: &Properties, key: &str) -> Option<u64> {
    properties.get(key)?.trim().parse().ok()
}

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

pub(crate) fn prepend(map: &mut Properties, key: &str, first: &str, separator: &str) {
    let rest = map.get(key).map(|rest| format!("{separator}{rest}")).unwrap_or_default();
    map.insert(key.into(), format!("{first}{rest}"));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_of_a_size_agrees(gb in 0..100_000u64) {
            let mb = gb * 1024;
            for text in [format!("{gb}g"), format!(" {gb}GB "), format!("{mb}"), format!("{}k", mb * 1024)] {
                prop_assert_eq!(size_mb(&text, MIB), Some(mb));
            }
            prop_assert_eq!(size_mb(&(mb * MIB).to_string(), 1), Some(mb));
        }

        #[test]
        fn only_digits_and_a_unit_make_a_size(text in "[0-9]{0,22}[-+.é gmbk]{0,3}") {
            if size_mb(&text, MIB).is_some() {
                prop_assert!(text.trim().trim_end_matches(['g', 'm', 'b', 'k']).parse::<u64>().is_ok());
            }
        }
    }
}
