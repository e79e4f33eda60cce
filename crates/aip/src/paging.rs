//! Page sizes and tokens. A token names the last item returned, so pages stay stable while items come and go.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub const MAX_PAGE_SIZE: usize = 1000;

/// An item's place in either order: by age or by name.
pub type Cursor = (i64, String);

#[derive(Debug)]
pub struct Page {
    pub size: usize,
    pub after: Option<Cursor>,
    listing: String,
}

impl Page {
    /// `listing` is every other parameter of the request. A token works only with the listing that gave it.
    pub fn new(size: i32, default_size: usize, token: &str, listing: &[&str]) -> Result<Self> {
        let size = match usize::try_from(size) {
            Ok(0) => default_size,
            Ok(size) => size.min(MAX_PAGE_SIZE),
            Err(_) => return Err(Error::invalid("page_size must not be negative")),
        };
        let listing = BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(listing.join("\0"))[..6]);
        let invalid = || Error::invalid("page_token does not come from this listing");
        let after = if token.is_empty() { None } else { Some(cursor(token, &listing).ok_or_else(invalid)?) };
        Ok(Self { size, after, listing })
    }

    pub fn token_after(&self, (created, name): &Cursor) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(format!("{} {created} {name}", self.listing))
    }
}

fn cursor(token: &str, listing: &str) -> Option<Cursor> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let (created, name) = text.strip_prefix(listing)?.trim_start().split_once(' ')?;
    Some((created.parse().ok()?, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_token_resumes_its_own_listing_only(created: i64, name in ".*", size in 0..5000) {
            let token = Page::new(size, 20, "", &["a"]).unwrap().token_after(&(created, name.clone()));
            let next = Page::new(size, 20, &token, &["a"]).unwrap();
            prop_assert_eq!(next.after, Some((created, name)));
            prop_assert!((1..=MAX_PAGE_SIZE).contains(&next.size));
            prop_assert!(Page::new(size, 20, &token, &["b"]).is_err());
        }
    }
}
