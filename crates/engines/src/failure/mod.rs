//! Why a driver failed, and what to do about it.

mod advice;
mod cause;

pub(crate) use self::cause::cause;
