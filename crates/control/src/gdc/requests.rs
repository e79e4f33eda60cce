//! What the handlers of the three kinds of resource share: operations, request ids, deletion and listing.

use std::time::SystemTime;

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::message::unpack;
use hearth_aip::{Code, Error, Result};
use hearth_api::gdc::{ListGdcResourcesRequest, OperationMetadata};
use hearth_api::longrunning;
use hearth_model::location::Location;
use hearth_model::time;
use hearth_store::{Order, Write};
use prost_types::{Any, Timestamp};

use crate::listing::Listing;
use crate::operations::{self, Begun, Operation};
use crate::records::{Record, Stored, Tags, with_regions};
use crate::{Control, new_uuid};

/// A request to change the resource `target`.
pub(super) struct Change<'a> {
    pub location: &'a Location,
    pub target: &'a str,
    pub verb: &'static str,
    /// Empty for a gRPC call.
    pub api_version: &'a str,
    pub request_id: &'a str,
}

impl Change<'_> {
    /// Commits what `begin` gives, unless the request's id has been seen.
    pub async fn once<R: Record>(
        &self,
        control: &Control,
        begin: impl Future<Output = Result<Begun>>,
    ) -> Result<longrunning::Operation> {
        control.operate(self.location, (&format!("{}-{}", self.verb, R::KIND), self.request_id), begin).await
    }

    /// This API's operations have no field for warnings, so those are its status.
    pub fn operation<R: Record>(&self, warnings: &[String], now: SystemTime) -> Operation {
        let metadata = OperationMetadata {
            create_time: time::stamp(now),
            target: self.target.to_owned(),
            verb: self.verb.to_owned(),
            status_message: warnings.join("\n"),
            api_version: if self.api_version.is_empty() { "v1" } else { self.api_version }.to_owned(),
            ..OperationMetadata::default()
        };
        let name = self.location.located("operations", &new_uuid());
        let mut operation = Operation::owned_by(name, R::key_of(self.target), &self.verb.to_uppercase(), &metadata);
        operation.private.started = true;
        operation
    }

    /// The answer when there is nothing to wait for. It is stored too, since clients ask for it again.
    pub fn done<R: Record>(
        &self,
        response: Any,
        warnings: &[String],
        mut writes: Vec<Write>,
        now: SystemTime,
    ) -> Result<Begun> {
        let mut operation = self.operation::<R>(warnings, now);
        finish(&mut operation, response, now);
        writes.push(operation.create()?);
        Ok((operation.public, writes))
    }
}

fn finish(operation: &mut Operation, response: Any, now: SystemTime) {
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    operation.report(&OperationMetadata { end_time: time::stamp(now), ..metadata });
    operation.finish(Ok(response));
}

/// Ends the operation of a deletion that had to wait.
pub(super) async fn finish_deletion(control: &Control, operation: &str) -> Result<Write> {
    let mut operation = control.get::<Operation>(&with_regions(operation)).await?;
    finish(&mut operation, operations::empty(), control.clock.now());
    operation.save()
}

/// The answer to a second request to delete a resource: the operation of the first.
pub(super) async fn same_deletion(control: &Control, operation: &str) -> Result<Begun> {
    Ok((control.get::<Operation>(&with_regions(operation)).await?.record.public, Vec::new()))
}

/// The resource that a patch or a deletion names. `None` only if the request allows it to be missing.
pub(super) async fn existing<R: Record>(control: &Control, name: &str, optional: bool) -> Result<Option<Stored<R>>> {
    if optional { control.find(name).await } else { control.get(name).await.map(Some) }
}

/// No resource of this API has an `etag` field, so its `uid` is what a client can know of it.
pub(super) fn check_etag(etag: &str, uid: &str) -> Result<()> {
    if etag.is_empty() || etag == uid {
        return Ok(());
    }
    Err(Error::new(Code::Aborted, format!("etag must be the resource's uid, which is {uid}")))
}

/// The tags that every kind can be filtered by.
pub(super) fn filtered_by(name: &str, uid: &str, display_name: &str, times: [Option<Timestamp>; 2]) -> Tags {
    let [created, updated] = times.map(|time| time.unwrap_or_default().to_string());
    [("name", name), ("uid", uid), ("display_name", display_name), ("create_time", &created), ("update_time", &updated)]
        .map(|(tag, value)| (tag.to_owned(), value.to_owned()))
        .into()
}

/// The `fields` of a filter: those that every kind has, in both of their spellings, and the kind's own.
macro_rules! filter_fields {
    ($($own:literal),*) => {
        &[
            "name", "uid", "displayName", "display_name", "createTime", "create_time", "updateTime", "update_time",
            "labels.", $($own),*
        ]
    };
}
pub(super) use filter_fields;

pub(super) fn listing<'a>(
    parent: &str,
    request: &'a ListGdcResourcesRequest,
    fields: &'static [&'static str],
) -> Result<Listing<'a>> {
    let order = match request.order_by.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["name"] | ["name", "asc"] => Order::Name,
        ["create_time" | "createTime"] | ["create_time" | "createTime", "asc"] => Order::OldestFirst,
        ["create_time" | "createTime", "desc"] => Order::NewestFirst,
        _ => return Err(Error::invalid("orderBy must be 'name', 'createTime' or 'createTime desc'")),
    };
    let mut filter = Filter::parse(&request.filter, &Dialect { fields, allows_or: true })?;
    to_snake_case(&mut filter);
    Ok(Listing { filter, order, ..Listing::under(parent, request.page_size, &request.page_token) })
}

fn to_snake_case(filter: &mut Filter) {
    match filter {
        Filter::All(parts) | Filter::Any(parts) => parts.iter_mut().for_each(to_snake_case),
        Filter::Not(part) => to_snake_case(part),
        Filter::Compare(comparison) if comparison.field.starts_with("labels.") => {}
        Filter::Compare(comparison) => {
            while let Some(capital) = comparison.field.find(|letter: char| letter.is_ascii_uppercase()) {
                comparison.field[capital..=capital].make_ascii_lowercase();
                comparison.field.insert(capital, '_');
            }
        }
    }
}
