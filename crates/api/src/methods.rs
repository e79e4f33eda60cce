//! One marker type for each method, and [`ALL`], the table that both REST and gRPC are served from.

use crate::Message;

pub trait Method: 'static {
    /// The gRPC path, such as `/google.longrunning.Operations/GetOperation`.
    const PATH: &str;
    type Request: Message;
    type Response: Message;
}

#[derive(Debug)]
pub struct MethodInfo {
    pub path: &'static str,
    pub input: &'static str,
    pub output: &'static str,
    pub routes: &'static [Route],
}

/// A `google.api.http` binding.
#[derive(Debug)]
pub struct Route {
    pub verb: &'static str,
    pub template: &'static str,
    /// The request field that the body fills: `*` for the whole request, empty for no body.
    pub body: &'static str,
}

macro_rules! method {
    ($name:ident, $path:literal, $request:ty, $response:ty) => {
        pub struct $name;

        impl Method for $name {
            const PATH: &str = $path;
            type Request = $request;
            type Response = $response;
        }
    };
}

include!("generated/methods.rs");
