//! What a failed step means for its resource. A pass that returns an error is always tried again, so a resource is
//! given up only for a [`Fault::Final`].

use std::io::ErrorKind;

use hearth_aip::{Code, Error, Result};
use hearth_runtime::fault::{is_shortage, may_pass, os_error_in};

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// The host, the store or a target may be well again at the next try.
    Passing(Error),
    /// Its message is the cause, as a user should read it.
    Final(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let passes = match error.code {
            Code::Unavailable => true,
            Code::Internal => os_error_in(&error).is_some_and(|cause| may_pass(cause.kind())),
            // A kubeconfig that could not be opened for lack of a descriptor comes as a refusal.
            _ => error.is_conflict() || is_shortage(&error),
        };
        if passes { Self::Passing(error) } else { Self::Final(error) }
    }
}

impl Fault {
    /// Why the resource must be given up, or else the error for the pass to end with.
    pub fn final_cause(self) -> Result<String> {
        match self {
            Self::Passing(error) => Err(error),
            Self::Final(error) => {
                if error.code == Code::Internal {
                    tracing::error!("{error}");
                }
                Ok(error.message)
            }
        }
    }
}

/// A full disk is waited out, like any other fault of the host that may pass.
pub fn disk_error(kind: ErrorKind, error: impl std::fmt::Display) -> Error {
    Error::new(if may_pass(kind) { Code::Unavailable } else { Code::Internal }, error.to_string())
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn only_a_cause_that_lasts_is_final() {
        let [no_descriptor, no_right] = [24, 13].map(io::Error::from_raw_os_error);
        for (error, passes) in [
            (Error::new(Code::Unavailable, "database is locked"), true),
            (Error::internal(&no_descriptor), true),
            (Error::precondition(format!("could not use the kubeconfig: {no_descriptor}")), true),
            (Error::conflict(), true),
            (Error::new(Code::Aborted, Error::conflict().message), false),
            (Error::internal(&no_right), false),
            (Error::precondition("Kubernetes answered 403"), false),
        ] {
            assert_eq!(Fault::from(error.clone()).final_cause().is_err(), passes, "{error}");
        }
    }
}
