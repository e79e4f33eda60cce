//! The names of service instances and of their children.

use std::fmt;

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};

use super::checks::dns_label;

const INSTANCES: &str = "serviceInstances";
pub const ENVIRONMENTS: &str = "applicationEnvironments";
pub const APPLICATIONS: &str = "sparkApplications";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceName {
    pub location: Location,
    id: String,
}

impl InstanceName {
    pub fn new(location: Location, id: &str) -> Result<Self> {
        dns_label("serviceInstanceId", id).map_err(Error::invalid)?;
        Ok(Self { location, id: id.to_owned() })
    }

    pub fn parse(name: &str) -> Result<Self> {
        let (location, id) = Location::parse_member(name, INSTANCES)?;
        Self::new(location, id)
    }

    /// Reads the name of a member of `collection` into its instance and id.
    pub fn parse_child<'a>(name: &'a str, collection: &str) -> Result<(Self, &'a str)> {
        match name.rsplitn(3, '/').collect::<Vec<_>>()[..] {
            [id, found, parent] if found == collection => Ok((Self::parse(parent)?, id)),
            _ => Err(Error::invalid(format!(
                "'{name}' must have the form projects/PROJECT/locations/LOCATION/{INSTANCES}/ID/{collection}/ID"
            ))),
        }
    }

    pub fn child(&self, collection: &str, id: &str) -> Result<String> {
        // Such as `sparkApplicationId`.
        let field = format!("{}Id", collection.trim_end_matches('s'));
        dns_label(&field, id).map_err(Error::invalid)?;
        Ok(format!("{self}/{collection}/{id}"))
    }

    /// The environment that an application refers to: gcloud sends its id, and Terraform its name.
    pub fn environment(&self, reference: &str) -> Result<String> {
        if !reference.contains('/') {
            return self.child(ENVIRONMENTS, reference);
        }
        match Self::parse_child(reference, ENVIRONMENTS)? {
            (instance, id) if instance == *self => self.child(ENVIRONMENTS, id),
            _ => Err(Error::invalid(format!("applicationEnvironment '{reference}' must belong to {self}"))),
        }
    }
}

impl fmt::Display for InstanceName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.location.located(INSTANCES, &self.id))
    }
}
