//! All that the services have registered.

use std::sync::Arc;

use hearth_aip::fields::Table;
use hearth_gateway::{Handlers, HostNames, Mount};

use super::{Lifecycle, RegisteredEndpoint, RegisteredMethod, Registry, ResourceKind, Service};
use crate::{BackupWriter, Context};

#[derive(Default)]
pub(crate) struct Registrations {
    pub hosts: Vec<HostNames>,
    /// In the order of their registration.
    pub kinds: Vec<ResourceKind>,
    pub fields: Table,
    pub lifecycles: Vec<Box<dyn Lifecycle>>,
    pub backup_writer: Option<Arc<dyn BackupWriter>>,
    pub(super) methods: Vec<RegisteredMethod>,
    pub(super) endpoints: Vec<RegisteredEndpoint>,
}

impl Registrations {
    pub fn add<S: Clone>(&mut self, service: &dyn Service<S>, state: &S) {
        let (hosts, workload_role) = (service.hosts(), service.workload_role());
        self.hosts.push(hosts);
        service.register(&mut Registry {
            registered: self,
            service: hosts.service,
            workload_role,
            state: state.clone(),
        });
    }

    pub fn for_kernel(&mut self) -> Registry<'_> {
        Registry { registered: self, service: "hearth", workload_role: None, state: () }
    }

    pub fn kind(&self, name: &str) -> Option<&ResourceKind> {
        self.kinds.iter().find(|kind| kind.name == name)
    }

    pub fn serves(&self, method_path: &str) -> bool {
        self.methods.iter().any(|method| method.path == method_path)
    }

    pub fn handlers(&self, ctx: &Context) -> Handlers {
        let mut handlers = Handlers::default();
        self.methods.iter().for_each(|method| method.add_to(&mut handlers, ctx));
        handlers
    }

    pub fn mounts(&self, ctx: &Context) -> Vec<Arc<dyn Mount>> {
        let (fallbacks, others): (Vec<_>, Vec<_>) = self.endpoints.iter().partition(|entry| entry.is_fallback);
        others.into_iter().chain(fallbacks).map(|entry| (entry.mount)(ctx.clone())).collect()
    }
}
