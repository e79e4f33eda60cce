//! One pass over a node pool: from the cluster's nodes and certificate requests to the pool's members and state.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use hearth_api::multicloud::azure_node_pool::State;

use super::{Claim, NodePool, Taint};

/// How long a name that was certified keeps its place without a Node.
const TIME_TO_REGISTER: Duration = Duration::from_secs(600);
const PROBE_WHILE_CHANGING: Duration = Duration::from_secs(1);
const PROBE_AT_REST: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub addresses: Vec<String>,
    /// Such as `v1.34.3`.
    pub kubelet_version: String,
    /// Why it is not Ready, unless it is.
    pub fault: Option<String>,
}

/// A request for a kubelet's certificate that has been neither approved nor denied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SigningRequest {
    pub name: String,
    pub resource_version: String,
    /// Who asked, as the API server has recorded it.
    pub user: String,
    pub groups: Vec<String>,
    /// Whether it is for the kubelet's own port, and not for its calls to the API server.
    pub is_for_serving: bool,
    pub claim: Option<Claim>,
}

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    /// All of the cluster's, by name.
    pub nodes: BTreeMap<String, Node>,
    pub requests: Vec<SigningRequest>,
    /// The members of the cluster's other pools.
    pub taken: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolPlan {
    /// Requests to approve, or to deny for this reason.
    pub verdicts: Vec<(SigningRequest, Result<(), String>)>,
    /// Nodes as they should be, with their pool's labels and taints.
    pub mark: Vec<(String, Node)>,
    pub remove: Vec<String>,
    /// Whether the operation in progress, if there is one, has succeeded.
    pub finished: bool,
    pub gone: bool,
    pub next: Option<SystemTime>,
}

impl NodePool {
    /// `seen` is the cause when the API server could not be asked.
    pub fn plan(&mut self, seen: Result<&Nodes, &str>, now: SystemTime) -> PoolPlan {
        let mut plan = PoolPlan::default();
        let unknown = |cause: &str| vec![format!("The pool's nodes could not be read: {cause}")];
        let is_stopping = self.public.state() == State::Stopping;
        match seen {
            Ok(seen) if is_stopping => {
                plan.remove = self.nodes(seen).map(|(name, _)| name.clone()).collect();
                plan.gone = plan.remove.is_empty();
            }
            Err(cause) if is_stopping => {
                plan.gone = self.private.ignore_errors;
                self.enter(State::Stopping, unknown(cause), now);
            }
            Ok(seen) => {
                self.private.members.retain(|name, lapses| {
                    lapses.take_if(|_| seen.nodes.contains_key(name));
                    seen.nodes.contains_key(name) || lapses.is_some_and(|lapses| now < lapses)
                });
                for request in &seen.requests {
                    plan.verdicts.extend(self.verdict(request, seen, now).map(|it| (request.clone(), it)));
                }
                plan.mark =
                    self.nodes(seen).filter_map(|(name, node)| Some((name.clone(), self.marked(node)?))).collect();
                self.judge(seen, now);
            }
            Err(cause) => self.enter(State::Degraded, unknown(cause), now),
        }
        plan.finished = plan.gone || !is_stopping;
        let is_invited = self.private.invited_until.is_some_and(|until| now < until);
        let is_changing = is_stopping || is_invited || self.private.members.values().any(Option::is_some);
        plan.next = Some(now + if is_changing { PROBE_WHILE_CHANGING } else { PROBE_AT_REST });
        plan
    }

    fn nodes<'a>(&self, seen: &'a Nodes) -> impl Iterator<Item = (&'a String, &'a Node)> {
        seen.nodes.iter().filter(|(name, _)| self.private.members.contains_key(*name))
    }

    /// `None` leaves the request to another pool, to an admin, or to a pass after the node has reported its addresses.
    fn verdict(&mut self, request: &SigningRequest, seen: &Nodes, now: SystemTime) -> Option<Result<(), String>> {
        if request.groups.contains(&self.token_group()) {
            let claim = request.claim.as_ref().filter(|claim| !request.is_for_serving && claim.addresses.is_empty());
            let refusal = || Err("A bootstrap token is only good for a node's client certificate".to_owned());
            return Some(claim.map_or_else(refusal, |claim| self.admit(&claim.node, seen, now)));
        }
        let claim = request.claim.as_ref().filter(|claim| self.private.members.contains_key(&claim.node))?;
        let own =
            seen.nodes.get(&claim.node).filter(|_| request.is_for_serving).map_or(&[][..], |node| &node.addresses);
        let is_own = request.user.strip_prefix("system:node:") == Some(&claim.node)
            && claim.addresses.iter().all(|address| own.contains(address));
        is_own.then_some(Ok(()))
    }

    fn admit(&mut self, name: &str, seen: &Nodes, now: SystemTime) -> Result<(), String> {
        let most = self.public.autoscaling.unwrap_or_default().max_node_count;
        if self.private.members.contains_key(name) {
            return Ok(());
        }
        if seen.taken.contains(name) || seen.nodes.contains_key(name) {
            return Err(format!("The cluster has a node named {name} that is not in pool {}", self.id()));
        }
        if self.private.members.len() >= usize::try_from(most).unwrap_or(0) {
            return Err(format!("Pool {} is full: its maxNodeCount is {most}", self.id()));
        }
        self.private.members.insert(name.to_owned(), Some(now + TIME_TO_REGISTER));
        Ok(())
    }

    /// `None` if the node has the pool's labels and taints already.
    fn marked(&self, node: &Node) -> Option<Node> {
        let mut marked = node.clone();
        marked.labels.extend(self.labels());
        for taint in self.taints() {
            match marked.taints.iter_mut().find(|other| other.key == taint.key && other.effect == taint.effect) {
                Some(other) => other.value = taint.value,
                None => marked.taints.push(taint),
            }
        }
        (marked != *node).then_some(marked)
    }

    /// Hearth can neither add a node nor upgrade one, so a lack of either is told, and leaves the pool usable.
    fn judge(&mut self, seen: &Nodes, now: SystemTime) {
        let faults = self.nodes(seen).filter_map(|(name, node)| Some((name, node.fault.as_ref()?)));
        let mut errors: Vec<String> =
            faults.map(|(name, fault)| format!("Node {name} is not Ready: {fault}")).collect();
        let state = if errors.is_empty() { State::Running } else { State::Degraded };
        let version = &self.public.version;
        for (name, Node { kubelet_version, .. }) in self.nodes(seen) {
            if !kubelet_version.trim_start_matches('v').split('.').take(2).eq(version.split('.').take(2)) {
                errors
                    .push(format!("Node {name} runs kubelet '{kubelet_version}', and the pool's version is {version}"));
            }
        }
        let (count, least) = (self.nodes(seen).count(), self.public.autoscaling.unwrap_or_default().min_node_count);
        if count < usize::try_from(least).unwrap_or(0) {
            errors.push(format!(
                "The pool has {count} of its minimum of {least} nodes. Hearth makes no machines: add one with `hearth node-config`"
            ));
        }
        self.enter(state, errors, now);
    }
}
