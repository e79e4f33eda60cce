//! What must be done to make manifests true, or to take their resources away.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::schedule::PARALLEL;
use crate::declarative::{Change, Error, Id, Manifest, Manifests, Remark, Resource, Resources, Result};

/// From this many manifests in one collection, listing it costs less than getting each.
const WORTH_LISTING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    None,
    Create,
    Update,
    /// Delete, then create.
    Replace,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub manifest: Manifest,
    pub action: Action,
    pub changes: Vec<Change>,
    /// Why this is the action, where the changes do not say.
    pub reason: Option<String>,
    /// What the server will record without acting on it.
    pub warnings: Vec<String>,
    pub live: Option<Resource>,
}

/// A step for each manifest, in the order of the files.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) steps: Vec<Step>,
}

impl Plan {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn count(&self, action: Action) -> usize {
        self.steps.iter().filter(|step| step.action == action).count()
    }

    pub fn has_changes(&self) -> bool {
        self.count(Action::None) < self.steps.len()
    }
}

impl Resources {
    /// Changes nothing. It fails for any manifest that can be seen now to be beyond applying.
    pub async fn plan(&self, manifests: &Manifests) -> Result<Plan> {
        let mut steps = self.observe(manifests).await?;
        steps.iter_mut().filter(|step| step.manifest.may.observe).for_each(Step::decide);
        replace_holders(&mut steps);
        let mut mistakes = Vec::new();
        for step in steps.iter_mut().filter(|step| step.action != Action::None) {
            match step
                .check_rights()
                .and_then(|()| if self.is_google() { Ok(Vec::new()) } else { step.manifest.preflight() })
            {
                Ok(_) if step.action == Action::Update => {}
                Ok(warnings) => step.warnings = warnings,
                Err(mistake) => mistakes.push(mistake),
            }
        }
        // What waits for a bucket would be deleted first, and then never made again.
        for Step { manifest: Manifest { id, position, settings, .. }, action, .. } in &steps {
            if *action == Action::Replace
                && id.kind.is_global()
                && let Err(error) = self.check_bucket_deletion(id, settings["$force"] == true).await
            {
                mistakes.push(position.remark(position.line, format!("{} cannot be replaced. {error}", id.title())));
            }
        }
        if mistakes.is_empty() { Ok(Plan { steps }) } else { Err(Error::Files(mistakes)) }
    }

    /// The plan that deletes each manifest's resource, unless its policies keep it.
    pub async fn plan_deletion(&self, manifests: &Manifests) -> Result<Plan> {
        let mut steps = self.observe(manifests).await?;
        for step in steps.iter_mut().filter(|step| step.live.is_some()) {
            match step.manifest.may.delete {
                true => step.action = Action::Delete,
                false => step.reason = Some("its policies keep it".into()),
            }
        }
        Ok(Plan { steps })
    }

    async fn observe(&self, manifests: &Manifests) -> Result<Vec<Step>> {
        let mut listed = self.list_crowded(manifests).await;
        let observe = async |(manifest, listed): (Manifest, Option<Value>)| {
            let (live, reason) = match (manifest.may.observe, listed) {
                (true, Some(body)) => (Some(Resource { id: manifest.id.clone(), body }), None),
                (true, None) => (self.get(&manifest.id).await?, None),
                (false, _) => (None, Some("it is paused".to_owned())),
            };
            Ok(Step { manifest, action: Action::None, changes: Vec::new(), reason, warnings: Vec::new(), live })
        };
        let known: Vec<_> = manifests.all().iter().map(|it| (it.clone(), listed.remove(&it.id.to_string()))).collect();
        stream::iter(known).map(observe).buffered(PARALLEL).try_collect().await
    }

    /// The bodies, by long name, on the first page of each collection that many manifests are in. It only saves calls:
    /// what is on a later page, or cannot be listed, is asked for by name. Work piles up, so it is never listed.
    async fn list_crowded(&self, manifests: &Manifests) -> HashMap<String, Value> {
        let mut collections = HashMap::<String, (Id, usize)>::new();
        for Manifest { id, .. } in manifests.all().iter().filter(|it| it.id.kind.states.working.is_empty()) {
            collections.entry(id.collection()).or_insert_with(|| (id.clone(), 0)).1 += 1;
        }
        let crowded: Vec<Id> =
            collections.into_values().filter(|(_, count)| *count >= WORTH_LISTING).map(|(id, _)| id).collect();
        let list = async |id: Id| self.page(id.kind, &id.scope, id.parent.as_deref(), "").await.unwrap_or_default().0;
        let found = stream::iter(crowded).map(list).buffer_unordered(PARALLEL).concat().await;
        found.into_iter().map(|Resource { id, body }| (id.to_string(), body)).collect()
    }
}

impl Step {
    fn decide(&mut self) {
        let states = &self.manifest.id.kind.states;
        let live = self.live.as_ref().filter(|live| !live.is_in(states.deleting));
        self.changes = self.manifest.changes(live.map(|live| &live.body));
        self.action = match live {
            None => Action::Create,
            Some(_) if !self.manifest.may.update => {
                if !std::mem::take(&mut self.changes).is_empty() {
                    self.reason = Some("it differs, but managementPolicies lacks Update".into());
                }
                Action::None
            }
            Some(live) if live.is_in(states.broken) => {
                self.reason = Some(format!("it is in state {}", live.state()));
                Action::Replace
            }
            Some(_) if self.changes.iter().any(|change| change.forces_replacement) => Action::Replace,
            Some(live) if self.changes.is_empty() => {
                self.reason = live.is_in(states.failed).then(|| format!("it has ended in state {}", live.state()));
                Action::None
            }
            Some(_) => Action::Update,
        };
    }

    fn check_rights(&self) -> std::result::Result<(), Remark> {
        let Manifest { id, position, may, .. } = &self.manifest;
        let problem = match self.action {
            Action::Create if !may.create => "does not exist, and managementPolicies lacks Create".to_owned(),
            Action::Replace if !(may.create && may.update && may.delete) => {
                let forcing = self.changes.iter().find(|change| change.forces_replacement);
                let cause = forcing.map(|change| format!("{} has changed", change.field)).or(self.reason.clone());
                format!("must be replaced, since {}, and its policies forbid that", cause.unwrap_or_default())
            }
            _ => return Ok(()),
        };
        Err(position.remark(position.line, format!("{} {problem}.", id.title())))
    }
}

/// The server deletes nothing that another resource holds on to, so that one is replaced with it.
fn replace_holders(steps: &mut [Step]) {
    let replaced_under = |steps: &[Step], step: &Step| {
        let mut held = step.manifest.needs.iter().filter(|(_, holds)| **holds).map(|(index, _)| &steps[*index]);
        let exists = matches!(step.action, Action::None | Action::Update) && step.live.is_some();
        held.find(|other| exists && other.action == Action::Replace).map(|other| other.manifest.id.title())
    };
    while let Some((index, title)) =
        steps.iter().enumerate().find_map(|(index, step)| Some((index, replaced_under(steps, step)?)))
    {
        (steps[index].action, steps[index].reason) = (Action::Replace, Some(format!("{title} is replaced")));
    }
}
