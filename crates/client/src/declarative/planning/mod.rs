//! Plans, and how they are carried out.

mod apply;
mod plan;
mod preflight;
mod schedule;

pub use apply::Event;
pub use plan::{Action, Plan, Step};
