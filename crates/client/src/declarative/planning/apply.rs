//! Carries a plan out.

use std::error::Error as _;

use super::schedule;
use crate::declarative::{Action, Error, Id, Kind, Plan, Resource, Resources, Result, Scope, Step};

/// What has just happened to one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A replacement is a deletion, then a creation. `None` is a wait for what was begun earlier.
    Started(Action),
    Finished(Action),
    Failed(String),
    /// Something that had to come first has failed.
    Skipped,
}

type Progress<'a> = &'a (dyn Fn(&Id, Event) + Sync);

impl Resources {
    /// Deletes in reverse order of references, then creates and updates in order, and waits for each to take effect.
    /// A failure stops only what depends on it. Applying a new plan after any interruption finishes the work.
    pub async fn apply(&self, plan: &Plan, progress: Progress<'_>) -> Result<()> {
        let steps = &plan.steps;
        let is_deleted = |step: &Step| matches!(step.action, Action::Replace | Action::Delete);
        let needs: Vec<Vec<usize>> = steps.iter().map(|step| step.manifest.needs.keys().copied().collect()).collect();
        let mut users = vec![Vec::new(); steps.len()];
        for (index, needed) in needs.iter().enumerate() {
            needed.iter().for_each(|&other| users[other].push(index));
        }
        let deleted = schedule::run(&users, async |index| {
            let Step { manifest, .. } = &steps[index];
            let deletion = self.delete(&manifest.id, manifest.settings["$force"] == true);
            !is_deleted(&steps[index]) || tracked(&manifest.id, Action::Delete, deletion, progress).await
        })
        .await;
        let is_clear = |index: usize| !is_deleted(&steps[index]) || deleted[index] == Some(true);

        let made = schedule::run(&needs, async |index| {
            let step = &steps[index];
            match step.action {
                Action::Delete => true,
                Action::None if !step.is_unsettled() => true,
                _ if !is_clear(index) => false,
                action => {
                    let action = if action == Action::Replace { Action::Create } else { action };
                    tracked(&step.manifest.id, action, self.converge(step), progress).await
                }
            }
        })
        .await;

        let mut unfinished = 0;
        for (index, step) in
            steps.iter().enumerate().filter(|(_, step)| step.action != Action::None || step.is_unsettled())
        {
            let outcome = if is_clear(index) { made[index] } else { deleted[index] };
            if outcome.is_none() {
                progress(&step.manifest.id, Event::Skipped);
            }
            unfinished += usize::from(outcome != Some(true));
        }
        all_done(unfinished)
    }

    /// Deletes every resource of a kind in the scope, and returns how many there were. See [`Self::delete`].
    pub async fn delete_all(
        &self,
        kind: &'static Kind,
        scope: &Scope,
        force: bool,
        progress: Progress<'_>,
    ) -> Result<usize> {
        let ids: Vec<Id> = self.list(kind, scope).await?.into_iter().map(|resource| resource.id).collect();
        self.delete_each(&ids, force, progress).await.map(|()| ids.len())
    }

    /// Deletes them side by side.
    pub async fn delete_each(&self, ids: &[Id], force: bool, progress: Progress<'_>) -> Result<()> {
        let delete = |index: usize| tracked(&ids[index], Action::Delete, self.delete(&ids[index], force), progress);
        let outcomes = schedule::run(&vec![Vec::new(); ids.len()], delete).await;
        all_done(outcomes.iter().filter(|outcome| **outcome != Some(true)).count())
    }

    /// It looks again, since an earlier run or someone else may have been at work.
    async fn converge(&self, step: &Step) -> Result<()> {
        let (manifest, id, states) = (&step.manifest, &step.manifest.id, &step.manifest.id.kind.states);
        match self.wait_while(id, &[states.changing]).await? {
            None if manifest.may.create => self.create(manifest).await?,
            Some(live) if manifest.may.update => {
                check_state(&live, states.broken)?;
                let changes = manifest.changes(Some(&live.body));
                if let Some(change) = changes.iter().find(|change| change.forces_replacement) {
                    return Err(Error::Failed(format!("{} has changed since the plan. Apply again.", change.field)));
                }
                if !changes.is_empty() {
                    self.update(manifest, &live.body, &changes).await?;
                }
            }
            _ => {}
        }
        let awaited = [states.changing, if step.awaits_completion() { states.working } else { "" }];
        let live = self.wait_while(id, &awaited).await?.ok_or_else(|| Error::Failed("It has been deleted.".into()))?;
        check_state(&live, states.broken)?;
        let is_as_asked = step.action == Action::Update || manifest.wanted["requestedState"] == live.state();
        if is_as_asked { Ok(()) } else { check_state(&live, states.failed) }
    }
}

impl Step {
    /// A batch is waited for unless its manifest says otherwise, as its operation would be.
    fn awaits_completion(&self) -> bool {
        self.manifest.settings["$wait"].as_bool().unwrap_or(self.manifest.id.kind.name == "Batch")
    }

    /// Whether an earlier run would still be waiting for it.
    fn is_unsettled(&self) -> bool {
        let states = &self.manifest.id.kind.states;
        self.live
            .as_ref()
            .is_some_and(|live| live.is_in(states.changing) || (self.awaits_completion() && live.is_in(states.working)))
            && self.reason.is_none()
    }
}

fn check_state(live: &Resource, unwanted: &str) -> Result<()> {
    if live.is_in(unwanted) {
        Err(Error::Failed(format!("It is in state {}. {}", live.state(), live.detail())))
    } else {
        Ok(())
    }
}

async fn tracked(id: &Id, action: Action, work: impl Future<Output = Result<()>>, progress: Progress<'_>) -> bool {
    progress(id, Event::Started(action));
    let result = work.await;
    let with_causes = |error: &Error| {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source()).map(|cause| format!(": {cause}"));
        format!("{error}{}", causes.collect::<String>())
    };
    progress(id, result.as_ref().map_or_else(|error| Event::Failed(with_causes(error)), |()| Event::Finished(action)));
    result.is_ok()
}

fn all_done(unfinished: usize) -> Result<()> {
    match unfinished {
        0 => Ok(()),
        1 => Err(Error::Failed("1 resource is not as it should be".into())),
        _ => Err(Error::Failed(format!("{unfinished} resources are not as they should be"))),
    }
}
