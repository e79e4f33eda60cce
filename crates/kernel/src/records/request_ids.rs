//! Request ids. One is committed with what its request made, so a repeat gets that and makes nothing.

use hearth_aip::location::Location;
use hearth_aip::{Error, Result, names};
use hearth_record::Record;
use hearth_store::{Document, Write};

use crate::{Context, Stored};

pub(crate) const KIND: &str = "request";

pub struct RequestId(Option<Document>);

impl RequestId {
    pub async fn read(ctx: &Context, location: &Location, method: &str, id: &str) -> Result<Self> {
        names::REQUEST.check(id).map_err(Error::invalid)?;
        if id.is_empty() {
            return Ok(Self(None));
        }
        let name = location.member(method, id);
        let stored = ctx.document(KIND, &name).await?;
        let new = Document { kind: KIND.to_owned(), name, parent: location.to_string(), ..Document::default() };
        Ok(Self(Some(stored.unwrap_or(new))))
    }

    /// What the first request with this id made, unless that has been deleted since.
    pub async fn earlier<R: Record>(&self, ctx: &Context) -> Result<Option<Stored<R>>> {
        match self.0.as_ref().and_then(|document| serde_json::from_str::<String>(&document.body).ok()) {
            Some(name) => ctx.find(&name).await,
            None => Ok(None),
        }
    }

    /// What a twin of this request has made since the id was read, which may be why this one was refused.
    pub async fn made_meanwhile<R: Record>(&self, ctx: &Context) -> Result<Option<Stored<R>>> {
        let Some(document) = &self.0 else { return Ok(None) };
        Self(ctx.document(KIND, &document.name).await?).earlier(ctx).await
    }

    pub fn answered_by(self, name: &str) -> Option<Write> {
        Some(Write::Put(Document { body: serde_json::json!(name).to_string(), ..self.0? }))
    }
}
