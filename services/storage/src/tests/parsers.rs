use proptest::prelude::*;

use super::*;
use crate::api::json::glob::Glob;
use crate::api::multipart::Multipart;
use crate::api::range::{self, Chunk, ChunkRange, RangeSelection};
use crate::backend::stream::{Incoming, Source};

fn read_parts(body: &[u8], piece: usize) -> Result<Vec<Vec<u8>>> {
    let pieces: Vec<_> = body.chunks(piece).map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
    block_on(async {
        let mut body = Incoming::from_stream(futures::stream::iter(pieces));
        let mut reader = Multipart::open(Some("multipart/related; boundary=\"b\""), &mut body).await?;
        let mut parts = Vec::new();
        while reader.next_part().await?.is_some() {
            parts.push(reader.read_all("part", usize::MAX).await?);
        }
        Ok(parts)
    })
}

/// Matches literals, `?`, `*` and `**` by trying every split.
fn matches_slowly(glob: &str, name: &str) -> bool {
    let any_split = |rest, allowed: &dyn Fn(&str) -> bool| {
        (0..=name.len()).any(|at| allowed(&name[..at]) && matches_slowly(rest, &name[at..]))
    };
    match glob.as_bytes() {
        [] => name.is_empty(),
        [b'*', b'*', b'/', ..] => any_split(&glob[3..], &|taken| taken.is_empty() || taken.ends_with('/')),
        [b'*', b'*', ..] => any_split(&glob[2..], &|_| true),
        [b'*', ..] => any_split(&glob[1..], &|taken| !taken.contains('/')),
        [b'?', ..] => any_split(&glob[1..], &|taken| taken.len() == 1 && taken != "/"),
        _ => any_split(&glob[1..], &|taken| taken == &glob[..1]),
    }
}

#[test]
fn globs_have_classes_and_alternatives() {
    let glob = Glob::parse(r"[a-c][!0-9][x-]{y,z{1,2}}\*").unwrap();
    assert_eq!(
        ["bq-z2*", "axxy*", "b5-y*", "dq-y*", "bq-yy"].map(|name| glob.matches(name)),
        [true, true, false, false, false]
    );
    for bad in ["[a", "{a", "a\\", "[z-a]", &"a".repeat(1025)] {
        assert!(Glob::parse(bad).is_err(), "{bad}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn multipart_content_survives_any_split_and_truncation_is_seen(
        parts in prop::collection::vec("(\r|\n|-|x|--bx|--b-x){0,12}", 1..4),
        newline in "\r?\n",
        piece in 1..40_usize,
        cut: prop::sample::Index,
    ) {
        let framed = parts.iter().map(|part| format!("--b{newline}A: b{newline}{newline}{part}{newline}"));
        let body = (framed.collect::<String>() + "--b--").into_bytes();
        prop_assert_eq!(read_parts(&body, piece).unwrap(), Vec::from_iter(parts.iter().map(String::as_bytes)));
        prop_assert!(read_parts(&body[..cut.index(body.len())], piece).is_err());
    }

    #[test]
    fn multipart_noise_reads_the_same_at_any_split(noise in "--b\r?\n(\r|\n|--b|--|a:|x){0,20}", piece in 1..5_usize) {
        prop_assert_eq!(read_parts(noise.as_bytes(), piece).ok(), read_parts(noise.as_bytes(), 1000).ok());
    }

    #[test]
    fn a_range_selects_the_bytes_that_it_names(first in 0..30_u64, length in 1..30_u64, size in 0..30_u64) {
        let selected = |header: String| match range::select(&header, size) {
            RangeSelection::Whole => None,
            RangeSelection::Part(part) => Some(Vec::from_iter(part)),
            RangeSelection::Unsatisfiable => Some(vec![]),
        };
        let bytes = |skip: u64, take: u64| Some(Vec::from_iter((0..size).skip(skip as usize).take(take as usize)));
        let last = first + length - 1;
        prop_assert_eq!(selected(format!("bytes={first}-{last}")), bytes(first, length));
        prop_assert_eq!(selected(format!("bytes={first}-")), bytes(first, size));
        prop_assert_eq!(selected(format!("bytes=-{length}")), bytes(size.saturating_sub(length), size));
        let chunk = Chunk { span: ChunkRange::Exactly(first..last + 1), total: Some(size) };
        prop_assert_eq!(Chunk::parse(Some(&format!("bytes {first}-{last}/{size}"))).ok(), (last < size).then_some(chunk));
    }

    #[test]
    fn range_noise_stays_in_bounds(noise in "([0-9*+é]|18446744073709551615){0,2}-([0-9*,]|18446744073709551615){0,2}") {
        if let RangeSelection::Part(part) = range::select(&format!("bytes={noise}"), 50) {
            prop_assert!(part.start < part.end && part.end <= 50);
        }
        if let Ok(Chunk { span: ChunkRange::Exactly(part), .. }) = Chunk::parse(Some(&format!("bytes {noise}/50"))) {
            prop_assert!(part.start < part.end && part.end <= 50);
        }
    }

    #[test]
    fn a_glob_agrees_with_a_slow_matcher(glob in "[a./*?]{0,6}", names in prop::collection::vec("[a./]{0,5}", 20)) {
        let parsed = Glob::parse(&glob).unwrap();
        for name in names {
            prop_assert_eq!(parsed.matches(&name), matches_slowly(&glob, &name), "{}", name);
        }
    }

    #[test]
    fn any_name_escaped_is_a_glob_for_itself(name in r"[a\[\]{},!^*?\\&~()é-]{1,8}") {
        let glob = Glob::parse(&name.chars().flat_map(|c| ['\\', c]).collect::<String>()).unwrap();
        prop_assert!(glob.matches(&name) && !glob.matches(&(name.clone() + "a")));
        if let Err(error) = Glob::parse(&name) {
            prop_assert_eq!(error.status(), StatusCode::BAD_REQUEST);
        }
    }
}
