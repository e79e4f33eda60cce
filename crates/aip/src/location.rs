//! Projects, regions and the resource names under them. Every project and region exists on first use.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub project: String,
    pub region: String,
}

impl Location {
    pub fn new(project: &str, region: &str) -> Result<Self> {
        names::PROJECT.check(project).and(names::REGION.check(region)).map_err(Error::invalid)?;
        Ok(Self { project: project.to_owned(), region: region.to_owned() })
    }

    /// Reads `projects/P/regions/R`, or the same with `locations`.
    pub fn parse(parent: &str) -> Result<Self> {
        match parent.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "regions" | "locations", region] => Self::new(project, region),
            _ => Err(Error::invalid(format!("'{parent}' must have the form projects/PROJECT/regions/REGION"))),
        }
    }

    /// Reads the name of a member of `collection` into its location and id.
    pub fn parse_member<'a>(name: &'a str, collection: &str) -> Result<(Self, &'a str)> {
        match name.rsplitn(3, '/').collect::<Vec<_>>()[..] {
            [id, found, parent] if found == collection && !id.is_empty() => Ok((Self::parse(parent)?, id)),
            _ => Err(Error::invalid(format!(
                "'{name}' must have the form projects/PROJECT/regions/REGION/{collection}/ID"
            ))),
        }
    }

    pub fn member(&self, collection: &str, id: &str) -> String {
        format!("{self}/{collection}/{id}")
    }

    /// The same for a resource that Google names under `locations/`.
    pub fn located(&self, collection: &str, id: &str) -> String {
        format!("projects/{}/locations/{}/{collection}/{id}", self.project, self.region)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "projects/{}/regions/{}", self.project, self.region)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn both_spellings_name_one_member(project in "[a-z][a-z0-9-]{0,20}", scope in "regions|locations", id in "[^/]+") {
            let name = format!("projects/{project}/{scope}/europe-west1/jobs/{id}");
            let (location, found) = Location::parse_member(&name, "jobs").unwrap();
            prop_assert_eq!(location.member("jobs", found), format!("projects/{project}/regions/europe-west1/jobs/{id}"));
            prop_assert!(Location::parse_member(&name, "clusters").is_err());
        }
    }
}
