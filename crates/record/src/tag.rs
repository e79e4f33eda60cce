//! The tags that several kinds share. Labels are tags too, as `labels.KEY`.

pub const STATE: &str = "status.state";
/// `ACTIVE` until the resource has come to rest, then `NON_ACTIVE`.
pub const ACTIVITY: &str = "activity";
pub const ACTIVE: &str = "ACTIVE";
pub const NON_ACTIVE: &str = "NON_ACTIVE";
/// Operations are filtered by this too.
pub const CLUSTER_NAME: &str = "clusterName";
/// The UUID that the ids of the resource's units start with.
pub const UUID: &str = "uuid";
/// The hash of the resource's token, present for as long as the token is good.
pub const CREDENTIAL: &str = "credential";

/// The server whose processes the resource is, where several share the store.
pub const HOST: &str = "host";
/// The named token that made the resource.
pub const CREATOR: &str = "creator";
/// On a resource that was not made by a server admin.
pub const RESTRICTED: &str = "restricted";
/// Why the resource can never run again.
pub const LOST: &str = "lost";
/// These say what no record does, and pass from each version of a document to the next.
pub const STAMPS: [&str; 4] = [HOST, CREATOR, RESTRICTED, LOST];
