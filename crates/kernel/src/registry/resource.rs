//! What a kind of resource tells the kernel. With that it gets passes, IAM, retention, backups, takeover and the overview.

use std::time::SystemTime;

use hearth_aip::fields::Row;
use hearth_aip::{Error, Result};
use hearth_record::Record;

use crate::{
    Affinity, Context, DataFolder, Loss, Next, PassContext, Registry, Relocation, RequestContext, Sheet, Stored,
};

/// Everything but `Record` and `register` has a default that suits a definition, which is only stored.
#[async_trait::async_trait]
pub trait Resource<S: Sync = ()>: Send + 'static {
    type Record: Record;

    const PROFILE: Profile = Profile::DEFINITION;

    /// The classes of the fields of its requests, which [`Context::review`] enforces.
    const FIELDS: &[Row] = &[];

    /// Adds its methods and endpoints.
    fn register(registry: &mut Registry<S>);

    /// One pass. An error has it tried again with backoff, so the resource is given up only by what a pass commits.
    async fn reconcile(_pass: &PassContext<S>) -> Result<Next> {
        Ok(None)
    }

    /// Has the resource's status say `what` keeps its passes from succeeding.
    async fn show_fault(_pass: &PassContext<S>, _what: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// Which server is to make a new resource's passes, where there are several.
    async fn affinity(_ctx: &Context, _record: &Self::Record) -> Result<Affinity> {
        Ok(Affinity::Leader)
    }

    /// For `CancelOperation` on an unfinished operation of the resource of this name.
    async fn cancel_operation(_ctx: &Context, _name: &str) -> Result<()> {
        Err(Error::precondition("This operation cannot be cancelled."))
    }

    /// For `hearth down`, if the profile has a [`Shutdown`]: whether the resource has yet to come to rest.
    fn is_busy(_record: &Self::Record) -> bool {
        true
    }

    /// Has a busy resource begin to come to rest.
    async fn wind_down(_ctx: &Context, _stored: Stored<Self::Record>) -> Result<()> {
        Ok(())
    }

    /// Amends a resource whose host is gone for good.
    fn abandon(_stored: &mut Stored<Self::Record>, _loss: &Loss) {}

    /// Amends a resource of this host whose state folder has been copied or moved.
    fn relocate(_state: &S, _record: &mut Self::Record, _relocation: Relocation, _now: SystemTime) -> Result<()> {
        Ok(())
    }

    /// Removes what only this resource leads to, before retention deletes it.
    async fn release(_pass: &PassContext<S>, _record: &Self::Record) -> Result<()> {
        Ok(())
    }

    async fn add_metrics(_ctx: &RequestContext<S>, _sheet: &mut Sheet) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub passes: Passes,
    /// Whether its passes wait for those of resources that may be another server's, which can die before it says so.
    pub is_polled: bool,
    /// The collection in its name, if it can have an IAM policy.
    pub iam_collection: Option<&'static str>,
    /// Whether the named token that makes one is its editor, whatever its role in the project.
    pub creator_may_edit: bool,
    /// Whether one that was not made by a server admin gets the stamp `RESTRICTED`.
    pub marks_restricted: bool,
    /// Whether retention deletes it once it has been at rest for long enough.
    pub expires: bool,
    /// Whether it has processes of its own, whose memory counts against its host.
    pub takes_memory: bool,
    pub overview: Overview,
    pub shutdown: Option<Shutdown>,
    pub data: Option<DataFolder>,
}

impl Profile {
    /// For what is only stored.
    pub const DEFINITION: Self = Self {
        passes: Passes::Never,
        is_polled: false,
        iam_collection: None,
        creator_may_edit: false,
        marks_restricted: false,
        expires: false,
        takes_memory: false,
        overview: Overview::Location,
        shutdown: None,
        data: None,
    };

    /// For what runs once and ends.
    pub const WORK: Self = Self {
        passes: Passes::UntilEnded,
        expires: true,
        takes_memory: true,
        overview: Overview::WhileActive,
        shutdown: Some(Shutdown::Cancel),
        ..Self::DEFINITION
    };
}

/// When a resource may need a pass that no change to it has asked for, as after a crash. It is active by its tag `ACTIVITY`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passes {
    Never,
    /// While it is active, which it never is again.
    UntilEnded,
    WhileActive,
    Always,
}

/// What the console and `hearth status` are told. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overview {
    Nothing,
    /// That its project and region are in use.
    Location,
    WhileActive,
    Always,
}

/// The steps of `hearth down`. Nothing is stopped until all that is cancelled has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shutdown {
    Cancel,
    Stop,
}
