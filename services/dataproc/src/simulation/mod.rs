//! The real gateway, handlers and reconcilers, on a fake runtime, store and clock, with crashes.
//!
//! A seed decides everything: the requests, what units do, which task runs next, and where the server dies. Requests
//! and passes are futures that [`tasks`] polls one at a time. Each pauses before every call to the store or the runtime
//! and after every effect, and a crash drops them all where they stand.

mod ambient;
mod at_rest;
mod clients;
mod documents;
mod ledger;
mod processes;
mod requests;
mod runtime;
mod schedule;
mod server;
mod store;
mod tasks;
mod tests;
mod world;
