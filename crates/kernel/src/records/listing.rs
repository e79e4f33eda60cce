//! One page of a collection. Filters are evaluated on a document's tags, so only what is returned is decoded.

use hearth_aip::filter::{Comparison, Filter};
use hearth_aip::location::Location;
use hearth_aip::paging::Page;
use hearth_aip::{Error, Result};
use hearth_record::{Record, Tags, tag, with_regions};
use hearth_store::{Document, Order, Query, Store, TagRange};
use prost_types::Timestamp;

use super::{Stored, store_error};
use crate::Context;

/// The tags that hold a time, in RFC 3339.
const TIMES: [&str; 3] = ["insertTime", "create_time", "update_time"];
/// The end of the year 9999, up to which such times sort as text.
const LAST_SECOND: i64 = 253_402_300_799;

pub struct Listing<'a> {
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
    pub async fn page<R: Record>(self, ctx: &Context) -> Result<(Vec<R::Public>, String)> {
        let (documents, token) = self.documents(ctx.store(), R::KIND).await?;
        let items = documents.iter().map(|document| Ok(Stored::<R>::decode(document)?.parts().0.clone()));
        Ok((items.collect::<Result<_>>()?, token))
    }

    /// The whole response as JSON, with the page in `field`. No item is decoded.
    pub async fn page_json<R: Record>(self, ctx: &Context, field: &str) -> Result<String> {
        let (documents, token) = self.documents(ctx.store(), R::KIND).await?;
        let bodies: Vec<&str> = documents.iter().map(|document| document.body.as_str()).collect();
        let items = (!bodies.is_empty()).then(|| format!(r#""{field}":[{}]"#, bodies.join(",")));
        let token = (!token.is_empty()).then(|| format!(r#""nextPageToken":"{token}""#));
        Ok(format!("{{{}}}", items.into_iter().chain(token).collect::<Vec<_>>().join(",")))
    }

    async fn documents(self, store: &Store, kind: &str) -> Result<(Vec<Document>, String)> {
        self.filter.comparisons().into_iter().try_for_each(|comparison| self.check(comparison))?;
        let parent = self.parent;
        let listing = format!("{:?} {:?}", self.filter, self.order);
        let page = Page::new(self.page_size, self.default_page_size, self.page_token, &[kind, &parent, &listing])?;

        let mut query = Query::of(kind).under(parent).ordered(self.order);
        let indexed =
            self.filter.required().into_iter().filter(|comparison| !TIMES.contains(&comparison.field.as_str()));
        query.tags = indexed.map(on_tags).map(|comparison| (comparison.field, comparison.value)).collect();
        // Most of a large collection is at rest, so that tag narrows a search least.
        query.tags.sort_by_key(|(_, value)| value == tag::NON_ACTIVE);
        query.after.clone_from(&page.after);
        query.limit = u32::try_from(page.size + 1).ok();

        let (mut found, mut read) = (Vec::new(), 0);
        while found.len() <= page.size {
            // Walking the collection is quicker where matches are common, and the range's index where they are rare.
            let batch = match required_range(&self.filter).filter(|_| read > 8 * (found.len() + 8)) {
                Some(range) => store.list_within(query.clone(), range).await,
                None => store.list(query.clone()).await,
            };
            let batch = batch.map_err(store_error)?;
            read += batch.len();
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
        Ok((found, token.unwrap_or_default()))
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

pub fn equals(field: &str, value: &str) -> Filter {
    Filter::Compare(Comparison { field: field.to_owned(), operator: "=", value: value.to_owned() })
}

/// A range that every match has a tag in: for bounds on a time, or else for a label that must be present.
fn required_range(filter: &Filter) -> Option<TagRange> {
    match filter {
        Filter::All(parts) => parts.iter().filter_map(required_range).reduce(|first, second| {
            if first.tag != second.tag {
                return if TIMES.contains(&second.tag.as_str()) { second } else { first };
            }
            let before = first.before.into_iter().chain(second.before).min();
            TagRange { tag: first.tag, from: first.from.max(second.from), before }
        }),
        Filter::Compare(Comparison { field, operator, value }) if TIMES.contains(&field.as_str()) => {
            // Whole seconds, because fractions of different lengths do not sort as text.
            let seconds = value.parse::<Timestamp>().ok()?.seconds.clamp(0, LAST_SECOND);
            let second = Timestamp { seconds, nanos: 0 }.to_string().replace('Z', "");
            let from = if matches!(*operator, ">" | ">=" | "=") { second.clone() } else { String::new() };
            let before = matches!(*operator, "<" | "<=" | "=").then(|| format!("{second}~"));
            Some(TagRange { tag: field.clone(), from, before })
        }
        Filter::Compare(Comparison { field, operator: "=", value }) if value == "*" && field.starts_with("labels.") => {
            Some(TagRange { tag: field.clone(), ..TagRange::default() })
        }
        _ => None,
    }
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Close together, and with fractions of every length.
    fn times() -> impl Strategy<Value = String> {
        (1_700_000_000..1_700_000_003i64, select(&[0, 1, 1_000, 500_000_000, 999_999_999][..]))
            .prop_map(|(seconds, nanos)| Timestamp { seconds, nanos }.to_string())
    }

    fn filters() -> impl Strategy<Value = Filter> {
        let bound = prop_oneof![4 => times(), 1 => "(0001|2023|9999)-11-14T23:13:21(Z|[+-]01:00)"];
        let term = prop_oneof![3 => (select(&TIMES[..2]), bound), 1 => (Just("labels.a"), "[x*]")];
        let comparison =
            (term, select(&["=", "!=", "<", "<=", ">", ">="][..])).prop_map(|((field, value), operator)| {
                Filter::Compare(Comparison { field: field.into(), operator, value })
            });
        comparison.prop_recursive(2, 6, 3, |part| {
            prop_oneof![
                3 => vec(part.clone(), 1..4).prop_map(Filter::All),
                1 => vec(part.clone(), 1..3).prop_map(Filter::Any),
                1 => part.prop_map(|part| Filter::Not(part.into())),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn no_match_lies_outside_the_required_range(filter in filters(), times in vec(times(), 2), labelled: bool) {
            let mut tags: Tags = TIMES.map(str::to_owned).into_iter().zip(times).collect();
            tags.extend(labelled.then(|| ("labels.a".to_owned(), "x".to_owned())));
            if let Some(range) = required_range(&filter).filter(|_| filter.matches(&|it| passes(it, &tags))) {
                let value = &tags[&range.tag];
                prop_assert!(*value >= range.from && range.before.is_none_or(|before| *value < before));
            }
        }
    }
}
