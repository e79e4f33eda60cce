//! One page of a collection. Filters are evaluated on a document's tags, so only what is returned is decoded.

use hearth_aip::filter::{Comparison, Filter};
use hearth_aip::paging::Page;
use hearth_aip::{Error, Result};
use hearth_model::location::Location;
use hearth_store::{Order, Query};
use prost_types::Timestamp;

use crate::Control;
use crate::records::{Record, Stored, Tags, tag, with_regions};

/// The tags that hold a time, in RFC 3339.
const TIMES: [&str; 3] = ["insertTime", "create_time", "update_time"];

pub(crate) struct Listing<'a> {
    /// As the store spells it.
    pub parent: String,
    pub filter: Filter,
    /// The states that the filter may name, besides the groups such as `ACTIVE`.
    pub is_state: fn(&str) -> bool,
    pub order: Order,
    pub page_size: i32,
    pub default_page_size: usize,
    pub page_token: &'a str,
}

impl<'a> Listing<'a> {
    /// Everything, by name.
    pub fn of(location: &Location, page_size: i32, page_token: &'a str) -> Self {
        Self::under(&location.to_string(), page_size, page_token)
    }

    /// The same for the children of a resource.
    pub fn under(parent: &str, page_size: i32, page_token: &'a str) -> Self {
        let (parent, filter, order) = (with_regions(parent), Filter::All(Vec::new()), Order::Name);
        Self { parent, filter, is_state: |_| false, order, page_size, default_page_size: 100, page_token }
    }

    /// The page, and the token for the next if there is one.
    pub async fn page<R: Record>(self, control: &Control) -> Result<(Vec<R::Public>, String)> {
        self.filter.comparisons().into_iter().try_for_each(|comparison| self.check(comparison))?;
        let parent = self.parent;
        let listing = format!("{:?} {:?}", self.filter, self.order);
        let page = Page::new(self.page_size, self.default_page_size, self.page_token, &[R::KIND, &parent, &listing])?;

        let mut query = Query::of(R::KIND).under(parent).ordered(self.order);
        let indexed =
            self.filter.required().into_iter().filter(|comparison| !TIMES.contains(&comparison.field.as_str()));
        query.tags = indexed.map(on_tags).map(|comparison| (comparison.field, comparison.value)).collect();
        // Most of a large collection is at rest, so that tag narrows a search least.
        query.tags.sort_by_key(|(_, value)| value == tag::NON_ACTIVE);
        query.after.clone_from(&page.after);
        query.limit = u32::try_from(page.size + 1).ok();

        let mut found = Vec::new();
        while found.len() <= page.size {
            let batch = control.documents(query.clone()).await?;
            let exhausted = batch.len() <= page.size;
            query.after = batch.last().map(|last| (last.created, last.name.clone()));
            found
                .extend(batch.into_iter().filter(|document| self.filter.matches(&|test| passes(test, &document.tags))));
            if exhausted {
                break;
            }
        }
        let more = found.len() > page.size;
        found.truncate(page.size);
        let token = found.last().filter(|_| more).map(|last| page.token_after(&(last.created, last.name.clone())));
        let items = found.iter().map(|document| Ok(Stored::<R>::decode(document)?.parts().0.clone()));
        Ok((items.collect::<Result<_>>()?, token.unwrap_or_default()))
    }

    fn check(&self, comparison: &Comparison) -> Result<()> {
        let Comparison { field, value, .. } = on_tags(comparison);
        if TIMES.contains(&field.as_str()) && value.parse::<Timestamp>().is_err() {
            return Err(Error::invalid(format!("Invalid filter: {field} needs a quoted RFC 3339 time, not '{value}'")));
        }
        if field == tag::STATE && value != "*" && !(self.is_state)(&value) {
            return Err(Error::invalid(format!("Invalid filter: '{value}' is not a value of {}", comparison.field)));
        }
        Ok(())
    }
}

pub(crate) fn equals(field: &str, value: &str) -> Filter {
    Filter::Compare(Comparison { field: field.to_owned(), operator: "=", value: value.to_owned() })
}

/// The same comparison in the terms of the tags, where groups of states have a tag of their own.
fn on_tags(comparison: &Comparison) -> Comparison {
    let (field, value) = match (comparison.field.as_str(), comparison.value.as_str()) {
        (tag::STATE, "ACTIVE") => (tag::ACTIVITY, tag::ACTIVE),
        (tag::STATE, "NON_ACTIVE" | "INACTIVE") => (tag::ACTIVITY, tag::NON_ACTIVE),
        ("state", value) => (tag::STATE, value),
        other => other,
    };
    Comparison { field: field.to_owned(), operator: comparison.operator, value: value.to_owned() }
}

fn passes(comparison: &Comparison, tags: &Tags) -> bool {
    let comparison = on_tags(comparison);
    let actual = tags.get(&comparison.field).map(String::as_str);
    if !TIMES.contains(&comparison.field.as_str()) {
        return comparison.accepts_text(actual);
    }
    let time = |text: &str| text.parse::<Timestamp>().ok().map(|time| (time.seconds, time.nanos));
    actual
        .and_then(time)
        .zip(time(&comparison.value))
        .is_some_and(|(actual, bound)| comparison.accepts(actual.cmp(&bound)))
}
