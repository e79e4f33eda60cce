//! How GDC's resources are stored.

use hearth_api::gdc::{ApplicationEnvironment, ServiceInstance, SparkApplication};
use hearth_record::{Record, Tags, tag};
use prost_types::Timestamp;

use super::{Application, Environment, Instance, application, instance};
use crate::run::Run;
use crate::tags;

/// The tag that says whether an application is to be deleted once it has ended.
pub const DELETING: &str = "deleting";

impl Record for Instance {
    const KIND: &str = "gdc-instance";
    const TITLE: &str = "Service instance";
    hearth_record::parts!(ServiceInstance, instance::Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let ServiceInstance { name, uid, display_name, create_time, update_time, labels, .. } = &self.public;
        let needs_passes = self.private.target.is_some() || self.private.deletion.is_some();
        let mut tags = hearth_record::tags(labels, needs_passes, &[(tag::STATE, self.public.state().as_str_name())]);
        tags.extend(filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags
    }
}

impl Record for Environment {
    const KIND: &str = "gdc-environment";
    const TITLE: &str = "Application environment";
    hearth_record::parts!(ApplicationEnvironment);

    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn tags(&self) -> Tags {
        let ApplicationEnvironment { name, uid, display_name, create_time, update_time, labels, .. } = &self.0;
        let mut tags = hearth_record::tags(labels, false, &[("namespace", self.namespace())]);
        tags.extend(filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags
    }
}

impl Record for Application {
    const KIND: &str = "application";
    const TITLE: &str = "Spark application";
    hearth_record::parts!(SparkApplication, application::Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let SparkApplication { name, uid, display_name, create_time, update_time, labels, .. } = &self.public;
        let others = [
            (tag::STATE, self.public.state().as_str_name()),
            ("namespace", &self.private.namespace),
            ("application_environment", self.public.application_environment.rsplit('/').next().unwrap_or_default()),
            (DELETING, &self.private.deleting.to_string()),
        ];
        let mut tags = hearth_record::tags(labels, !self.has_ended() || self.private.deleting, &others);
        tags.extend(filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags.extend(tags::of_run(self));
        tags
    }
}

/// The tags that every kind can be filtered by.
fn filtered_by(name: &str, uid: &str, display_name: &str, times: [Option<Timestamp>; 2]) -> Tags {
    let [created, updated] = times.map(|time| time.unwrap_or_default().to_string());
    [("name", name), ("uid", uid), ("display_name", display_name), ("create_time", &created), ("update_time", &updated)]
        .map(|(tag, value)| (tag.to_owned(), value.to_owned()))
        .into()
}
