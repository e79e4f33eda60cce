//! What the handlers of the three kinds of resource share: operations, request ids, deletion and listing.

use std::time::SystemTime;

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::message::unpack;
use hearth_aip::{Code, Error, Result};
use hearth_api::gdc::{ListGdcResourcesRequest, OperationMetadata};
use hearth_api::longrunning;
use hearth_kernel::operations::{Begun, Operation};
use hearth_kernel::{Context, Listing, Storable, Stored, operations};
use hearth_model::time;
use hearth_record::{Record, with_regions};
use hearth_store::{Order, Write};
use prost_types::Any;

/// A request to change the resource `target`.
pub(crate) struct Change<'a> {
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
        ctx: &Context,
        begin: impl Future<Output = Result<Begun>>,
    ) -> Result<longrunning::Operation> {
        operations::once(ctx, self.location, (&format!("{}-{}", self.verb, R::KIND), self.request_id), begin).await
    }

    /// This API's operations have no field for warnings, so those are its status.
    pub fn operation<R: Record>(&self, warnings: &[String], ctx: &Context) -> Operation {
        let metadata = OperationMetadata {
            create_time: time::stamp(ctx.now()),
            target: self.target.to_owned(),
            verb: self.verb.to_owned(),
            status_message: warnings.join("\n"),
            api_version: if self.api_version.is_empty() { "v1" } else { self.api_version }.to_owned(),
            ..OperationMetadata::default()
        };
        let name = self.location.located("operations", &ctx.new_uuid());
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
        ctx: &Context,
    ) -> Result<Begun> {
        let mut operation = self.operation::<R>(warnings, ctx);
        finish(&mut operation, response, ctx.now());
        writes.push(operation.create()?);
        Ok((operation.public, writes))
    }
}

fn finish(operation: &mut Operation, response: Any, now: SystemTime) {
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    operation.report(&OperationMetadata { end_time: time::stamp(now), ..metadata });
    operation.finish(Ok(response));
}

pub(crate) fn uncancellable() -> Error {
    Error::precondition("A deletion cannot be cancelled.")
}

/// Ends the operation of a deletion that had to wait.
pub(crate) async fn finish_deletion(ctx: &Context, operation: &str) -> Result<Write> {
    let mut operation = ctx.get::<Operation>(&with_regions(operation)).await?;
    finish(&mut operation, operations::empty(), ctx.now());
    operation.save()
}

/// The answer to a second request to delete a resource: the operation of the first.
pub(crate) async fn same_deletion(ctx: &Context, operation: &str) -> Result<Begun> {
    Ok((ctx.get::<Operation>(&with_regions(operation)).await?.record.public, Vec::new()))
}

/// The resource that a patch or a deletion names. `None` only if the request allows it to be missing.
pub(crate) async fn existing<R: Record>(ctx: &Context, name: &str, optional: bool) -> Result<Option<Stored<R>>> {
    if optional { ctx.find(name).await } else { ctx.get(name).await.map(Some) }
}

/// No resource of this API has an `etag` field, so its `uid` is what a client can know of it.
pub(crate) fn check_etag(etag: &str, uid: &str) -> Result<()> {
    if etag.is_empty() || etag == uid {
        return Ok(());
    }
    Err(Error::new(Code::Aborted, format!("etag must be the resource's uid, which is {uid}")))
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
pub(crate) use filter_fields;

pub(crate) fn listing<'a>(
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
