//! Moves a file of a conda prefix to another prefix, as if it had been installed there.

use std::path::Path;

use memchr::{memchr, memmem};

const BYTECODE_HEADER_BYTES: usize = 16;
/// A bytecode header's flags and stamp, when Python is not to compare it with its source, whose time an image drops.
const UNCHECKED: [u8; 12] = [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// `to` must fit in the space of `from`. `None` is for bytecode that cannot be moved, and is to be left out.
pub(super) fn relocate(file: &Path, content: Vec<u8>, from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let places: Vec<_> = memmem::find_iter(&content, from).collect();
    if file.extension().is_some_and(|extension| extension == "pyc") {
        bytecode(content, &places, from, to)
    } else if places.is_empty() {
        Some(content)
    } else if memchr(0, &content).is_some() {
        Some(binary(content, &places, from, to))
    } else {
        Some(replaced(&content, from, to))
    }
}

fn replaced(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for place in memmem::find_iter(text, from) {
        result.extend_from_slice(&text[copied..place]);
        result.extend_from_slice(to);
        copied = place + from.len();
    }
    result.extend_from_slice(&text[copied..]);
    result
}

/// Offsets must not move, so each C string is shortened in place and padded.
fn binary(mut content: Vec<u8>, places: &[usize], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut end = 0;
    for &place in places {
        if place >= end {
            end = memchr(0, &content[place..]).map_or(content.len(), |length| place + length);
            let mut string = replaced(&content[place..end], from, to);
            string.resize(end - place, 0);
            content[place..end].copy_from_slice(&string);
        }
    }
    content
}

/// Most modules hold the prefix once, at the start of their source's path, which follows its type and its length.
fn bytecode(mut content: Vec<u8>, places: &[usize], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    content.get_mut(4..BYTECODE_HEADER_BYTES)?.copy_from_slice(&UNCHECKED);
    let place = match *places {
        [] => return Some(content),
        [place] if place >= BYTECODE_HEADER_BYTES => place,
        _ => return None,
    };
    // The type's top bit only says that the string is referred to later.
    let width = match [content[place - 2] & 0x7f, content[place - 5] & 0x7f] {
        [b'z' | b'Z', _] => 1,
        [0, b'a' | b'A' | b'u' | b't'] => 4,
        _ => return None,
    };
    let length = content[place - width..place].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let length = (length.checked_sub(from.len())? + to.len()).to_le_bytes();
    Some([&content[..place - width], &length[..width], to, &content[place + from.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(file: &str, content: &[u8]) -> Option<Vec<u8>> {
        relocate(Path::new(file), content.to_vec(), b"/cache", b"/opt")
    }

    #[test]
    fn text_shrinks_and_a_binary_keeps_its_offsets() {
        assert_eq!(moved("a", b"#!/cache/sh\n/cache").unwrap(), b"#!/opt/sh\n/opt");
        assert_eq!(moved("a", b"x/cache/a:/cache/b\0y\0/cache").unwrap(), b"x/opt/a:/opt/b\0\0\0\0\0y\0/opt\0\0");
    }

    #[test]
    fn bytecode_gets_its_new_path_or_is_left_out() {
        let module = |body: &[u8]| moved("a.pyc", &[b"magi\0\0\0\0timesize", body].concat());
        let unchecked = |body: &[u8]| Some([b"magi", &UNCHECKED[..], body].concat());
        assert_eq!(module(b"\xfa\x08/cache/a."), unchecked(b"\xfa\x06/opt/a."));
        assert_eq!(module(b"u\x01\x01\0\0/cache/a"), unchecked(b"u\xff\0\0\0/opt/a"));
        assert_eq!(module(b"z\x06/cachez\x06/cache"), None);
        assert_eq!(module(b"z\x08-L/cache"), None);
        assert_eq!(moved("a.pyc", b"short"), None);
    }
}
