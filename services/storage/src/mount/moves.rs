//! Moves within a mounted bucket.

use std::io;

use super::notes::Note;
use super::{Files, Mount};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::model::conditions;
use crate::model::fields::Fields;
use crate::model::requests::{Destination, ObjectQuery};
use crate::model::resources::Object;

impl Mount {
    /// An object store has no renaming, and a placeholder is no file.
    pub fn can_rename(&self, from: &str, to: &str) -> bool {
        !self.is_remote() && !from.ends_with('/') && !to.ends_with('/')
    }

    /// The file's new note is committed first, so it holds from the instant of the rename, even after a crash.
    pub async fn rename(
        &self,
        catalog: &Catalog,
        own: &Catalog,
        wanted: &ObjectQuery<'_>,
        destination: &Destination,
        fields: impl FnOnce(&Object) -> Fields,
    ) -> Result<Object> {
        let Files::Folder(folder) = &self.files else { return Err(Error::internal("only a folder can rename")) };
        let (from, to) = (wanted.name, destination.name.as_str());
        self.check_destination(to)?;
        // In order, so that two opposite moves do not wait for each other.
        let _guards = (self.locks.lock(from.min(to)).await, self.locks.lock(from.max(to)).await);
        let (entry, source) = self.wanted(catalog, wanted).await?;
        let old = self.look(catalog, to).await?;
        let replaced = old.as_ref().map(|(_, old)| &old.revision);
        destination.conditions.check(replaced)?;
        let mut object = self.bare(to, &entry);
        object.fields.extend(fields(&source));
        object.revision = catalog.new_revision(replaced.map_or(0, |old| old.generation));
        (object.content, object.request) = (source.content, destination.conditions.request.clone());

        let mut before = self.unchanged(to, old.as_ref());
        before.arriving = Some((entry.identity.clone(), Box::new(Note::of(&entry, object.clone()))));
        self.set_note(catalog, to, Some(before)).await?;
        match folder.rename(from, to, destination.conditions.wants_absence()).await {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(conditions::unmet()),
            renamed => renamed?,
        }
        self.set_note(catalog, from, None).await?;
        self.set_note(own, to, Some(Note::of(&entry, object.clone()))).await.map(|()| object)
    }

    /// Notes that the object, as it is now, is an end of this request's move.
    pub async fn sign(&self, own: &Catalog, wanted: &ObjectQuery<'_>, request: &str) -> Result<Object> {
        let sign = |object: &mut Object| {
            object.request = Some(request.to_owned());
            Ok(())
        };
        self.change(own, wanted, sign).await
    }
}
