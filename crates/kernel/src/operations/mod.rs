//! Long-running operations. The resource that an operation belongs to ends it, in the same commit as its own change.

mod handlers;

use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_aip::message::{pack, unpack};
use hearth_api::Message;
use hearth_api::longrunning::{self, operation};
use hearth_record::{Record, Tags, tag, with_regions};
use hearth_store::{Key, Write};
use prost_types::Any;
use serde::{Deserialize, Serialize};

use crate::{Context, RequestId, Storable};
pub(crate) use handlers::Operations;

/// An operation as the client is given it, and everything to commit for it.
pub type Begun = (longrunning::Operation, Vec<Write>);

#[derive(Clone, PartialEq)]
pub struct Operation {
    pub public: longrunning::Operation,
    pub private: Private,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// The kind and name of the resource that ends the operation.
    pub owner_kind: String,
    pub owner: String,
    pub operation_type: String,
    pub cluster_name: String,
    pub labels: Tags,
    /// PENDING until the owner's first pass.
    pub started: bool,
}

impl Record for Operation {
    const KIND: &str = "operation";
    const TITLE: &str = "Operation";
    hearth_record::parts!(longrunning::Operation, Private);

    fn name(&self) -> String {
        with_regions(&self.public.name)
    }

    fn tags(&self) -> Tags {
        let Private { operation_type, cluster_name, labels, started, .. } = &self.private;
        let state = match (self.public.done, started) {
            (true, _) => "DONE",
            (_, true) => "RUNNING",
            _ => "PENDING",
        };
        let others =
            [("operationType", operation_type.as_str()), (tag::CLUSTER_NAME, cluster_name), (tag::STATE, state)];
        hearth_record::tags(labels, !self.public.done, &others)
    }
}

impl Operation {
    pub fn new<R: Record>(name: String, owner: &R, operation_type: &str, metadata: &impl Message) -> Self {
        Self::owned_by(name, R::key_of(&owner.name()), operation_type, metadata)
    }

    pub fn owned_by(name: String, owner: Key, operation_type: &str, metadata: &impl Message) -> Self {
        let private = Private {
            owner_kind: owner.kind,
            owner: owner.name,
            operation_type: operation_type.to_owned(),
            ..Private::default()
        };
        Self { public: longrunning::Operation { name, metadata: Some(pack(metadata)), ..Default::default() }, private }
    }

    pub fn new_name(ctx: &Context, location: &Location) -> String {
        location.member("operations", &ctx.new_uuid())
    }

    pub fn report<M: Message + PartialEq>(&mut self, metadata: &M) {
        // Equal messages with maps can differ in their bytes, and a needless write would wake the owner again.
        if unpack::<M>(self.public.metadata.as_ref()).as_ref() != Some(metadata) {
            self.public.metadata = Some(pack(metadata));
        }
        self.private.started = true;
    }

    pub fn finish(&mut self, result: Result<Any>) {
        self.public.done = true;
        self.public.result = Some(match result {
            Ok(response) => operation::Result::Response(response),
            Err(error) => operation::Result::Error(error.to_status()),
        });
    }

    /// How it ended, if it has.
    pub fn outcome(&self) -> Option<std::result::Result<(), String>> {
        self.public.result.as_ref().map(|result| match result {
            operation::Result::Response(_) => Ok(()),
            operation::Result::Error(status) => Err(status.message.clone()),
        })
    }
}

/// Answers a request that makes an operation. `begin` gives the operation and everything to commit for it, and is
/// not run for a request id that has been seen.
pub async fn once(
    ctx: &Context,
    location: &Location,
    (method, request_id): (&str, &str),
    begin: impl Future<Output = Result<(longrunning::Operation, Vec<Write>)>>,
) -> Result<longrunning::Operation> {
    let request = RequestId::read(ctx, location, method, request_id).await?;
    if let Some(earlier) = request.earlier::<Operation>(ctx).await? {
        return Ok(earlier.record.public);
    }
    let begun = begin.await;
    if begun.is_err()
        && let Some(twin) = request.made_meanwhile::<Operation>(ctx).await?
    {
        return Ok(twin.record.public);
    }
    let (operation, mut writes) = begun?;
    writes.extend(request.answered_by(&with_regions(&operation.name)));
    ctx.commit(writes).await?;
    Ok(operation)
}

pub fn empty() -> Any {
    pack(&())
}

pub fn canonical_name(name: &str) -> Result<String> {
    Location::parse_member(name, "operations").map(|(location, id)| location.member("operations", id))
}
