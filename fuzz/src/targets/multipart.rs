//! The first line is the Content-Type, and the rest the body. How the network cuts a body makes no difference to its
//! parts, and any bytes that are sent as a part's content are read back.

use bytes::Bytes;
use futures::FutureExt;
use http::HeaderMap;

use crate::backend::stream::{Incoming, Source};
use crate::error::Result;
use crate::multipart::Multipart;

pub fn parse(content_type: &str, body: &[u8], chunk_bytes: usize) -> Result<Vec<(HeaderMap, Vec<u8>)>> {
    let mut body = Incoming { rest: Bytes::copy_from_slice(body), chunk_bytes };
    let read = async {
        let (mut reader, mut parts) = (Multipart::open(Some(content_type), &mut body).await?, Vec::new());
        while let Some(headers) = reader.next_part().await? {
            let mut content = Vec::new();
            while let Some(chunk) = reader.chunk().await? {
                content.extend_from_slice(&chunk);
            }
            parts.push((headers, content));
        }
        Ok(parts)
    };
    read.now_or_never().unwrap()
}

pub fn check(input: &[u8]) {
    let (content_type, body) = input.split_at(memchr::memchr(b'\n', input).map_or(0, |end| end + 1));
    let content_type = String::from_utf8_lossy(content_type.trim_ascii_end());
    let chunk_bytes = 1 + input.len() % 23;
    assert_eq!(parse(&content_type, body, chunk_bytes), parse(&content_type, body, usize::MAX));

    let is_in_content = |text: &str| memchr::memmem::find(&[body, b"\r\n"].concat(), text.as_bytes()).is_some();
    if !["\r\n--b\r\n", "\r\n--b--"].into_iter().any(is_in_content) {
        let sent = [b"--b\r\n\r\n", body, b"\r\n--b--"].concat();
        assert_eq!(parse("boundary=b", &sent, chunk_bytes), Ok(vec![(HeaderMap::new(), body.to_vec())]));
    }
}
