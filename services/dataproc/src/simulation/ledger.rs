//! What was asked and what really ran, against which each start and each commit is checked as it happens.

use std::collections::{BTreeMap, BTreeSet};

use hearth_kernel::Stored;
use hearth_kernel::operations::Operation;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_model::unit::WAITING;
use hearth_record::{Record, tag};
use hearth_store::{Document, Key};

use super::documents::tag_of;
use super::processes::{Process, Role};
use super::requests::work_in;
use super::world::Invariant::*;
use super::world::World;

/// A job, a batch or a step. Its name is its program's argument, so a unit shows which it is without the store's help.
#[derive(Clone, Default)]
pub struct Work {
    pub request: usize,
    pub restarts: usize,
    pub prerequisites: Vec<String>,
    /// The units that have started for it.
    pub attempts: Vec<String>,
    /// Whether the last of them exited with 0, unasked.
    pub has_succeeded: bool,
    pub printed: u64,
    /// Whether a cancel was accepted.
    pub is_cancelled: bool,
    pub is_stored: bool,
    /// The final state of its job or batch.
    pub ending: Option<String>,
}

#[derive(Default)]
pub struct Ledger {
    pub works: BTreeMap<String, Work>,
    /// The requests that have made a job or an operation.
    pub effective: BTreeSet<usize>,
    started: BTreeSet<String>,
}

impl World {
    pub fn started(&mut self, id: &str, role: &Role) {
        self.counts.units += 1;
        let is_new = self.ledger.started.insert(id.to_owned());
        self.require(StartsOnce, is_new, || format!("unit {id} starts again"));
        let Role::Driver { work: name } = role else { return };
        self.counts.drivers += 1;
        let work = self.ledger.works.get_mut(name).unwrap();
        work.attempts.push(id.to_owned());
        work.has_succeeded = false;
        let Work { attempts, restarts, prerequisites, ending, .. } = work.clone();
        self.require(StartsOnce, attempts.len() <= restarts + 1, || format!("{name} has the attempts {attempts:?}"));
        self.require(StartsOnce, ending.is_none(), || format!("{name} starts after it has ended"));
        let overlaps = attempts.iter().any(|earlier| self.processes.get(earlier).is_some_and(Process::is_alive));
        self.require(StartsOnce, !overlaps, || format!("{name} starts beside its last attempt"));
        for earlier in prerequisites {
            let has_succeeded = self.ledger.works[&earlier].has_succeeded;
            self.require(PrerequisitesFirst, has_succeeded, || {
                format!("{name} starts, and {earlier} has not succeeded")
            });
        }
    }

    /// `changed` has each document that the commit wrote or deleted, as it was before.
    pub fn committed(&mut self, changed: Vec<(Key, Option<Document>)>) {
        let makes =
            changed.iter().any(|(key, old)| old.is_none() && [Job::KIND, Operation::KIND].contains(&&*key.kind));
        if let Some(request) = self.actor.request.filter(|_| makes) {
            let is_first = self.ledger.effective.insert(request);
            self.require(NothingDoubled, is_first, || format!("request {request} takes effect again"));
        }
        for (key, old) in changed {
            self.check_no_fault_is_final(&key);
            match (key.kind.as_str(), self.documents.get(&key.kind, &key.name).cloned()) {
                (Job::KIND | Batch::KIND, Some(new)) => self.work_stored(old.as_ref(), &new),
                (Operation::KIND, Some(new)) if has_ended(&new) => self.operation_ended(&new),
                _ => {}
            }
        }
    }

    fn check_no_fault_is_final(&mut self, key: &Key) {
        let body = self.documents.get(&key.kind, &key.name).map_or("", |document| &document.body);
        let mut lines = body.split('"').flat_map(|text| text.split("\\n"));
        let cause = lines.find(|line| line.contains("(os error") && !line.starts_with(WAITING)).map(str::to_owned);
        self.require(FaultsPass, cause.is_none(), || format!("{} has failed with {cause:?}", key.name));
    }

    fn work_stored(&mut self, old: Option<&Document>, new: &Document) {
        let (name, state) = (work_in(&new.body).unwrap(), tag_of(new, tag::STATE));
        let work = self.ledger.works.get_mut(name).unwrap();
        let Work { is_stored, ending, has_succeeded, .. } = work.clone();
        (work.is_stored, work.ending) = (true, has_ended(new).then(|| state.to_owned()));
        self.require(NothingDoubled, old.is_some() || !is_stored, || format!("{name} is stored as a second resource"));
        let is_kept = ending.as_ref().is_none_or(|ending| ending == state);
        self.require(NothingLost, is_kept, || format!("{name} goes from {ending:?} to {state}"));
        if ["DONE", "SUCCEEDED"].contains(&state) {
            self.require(NoFalseSuccess, has_succeeded, || {
                format!("{name} is {state}, and its driver did not succeed")
            });
        } else if has_succeeded && (has_ended(new) || state == "ATTEMPT_FAILURE") {
            let is_excused = old.is_some_and(|old| is_being_stopped(old) || tag_of(old, tag::STATE) == state);
            self.require(NothingLost, is_excused, || format!("{name} is {state}, though its driver succeeded"));
        }
    }

    fn operation_ended(&mut self, document: &Document) {
        let cluster = self
            .documents
            .of(Cluster::KIND)
            .find(|cluster| tag_of(cluster, tag::CLUSTER_NAME) == tag_of(document, tag::CLUSTER_NAME));
        let state = cluster.map_or("absent", |cluster| tag_of(cluster, tag::STATE)).to_owned();
        let promised = match tag_of(document, "operationType") {
            "CREATE" | "START" | "UPDATE" => "RUNNING",
            "STOP" => "STOPPED",
            "DELETE" => "absent",
            _ => return,
        };
        let holds = state == promised || Stored::<Operation>::decode(document).unwrap().outcome() != Some(Ok(()));
        self.require(NoFalseSuccess, holds, || format!("{} succeeds, and its cluster is {state}", document.name));
    }
}

pub fn has_ended(document: &Document) -> bool {
    tag_of(document, tag::ACTIVITY) == tag::NON_ACTIVE
}

fn is_being_stopped(document: &Document) -> bool {
    match document.kind.as_str() {
        Job::KIND => Stored::<Job>::decode(document).unwrap().is_being_stopped(),
        _ => Stored::<Batch>::decode(document).unwrap().private.stopping,
    }
}
