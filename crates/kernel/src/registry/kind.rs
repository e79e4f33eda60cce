//! A [`Resource`] without its types, as the kernel keeps it.

use std::marker::PhantomData;

use hearth_aip::Result;
use hearth_record::Record;
use hearth_store::{Document, Query};

use crate::{
    Affinity, Context, Loss, Next, PassContext, Passes, Profile, Relocation, RequestContext, Resource, Sheet, Stored,
    active,
};

pub(crate) struct ResourceKind {
    pub name: &'static str,
    pub title: &'static str,
    pub profile: Profile,
    pub hooks: Box<dyn Hooks>,
}

impl ResourceKind {
    pub fn of<R: Resource<S>, S: Clone + Send + Sync + 'static>(state: S) -> Self {
        let hooks = Box::new(Typed::<R, S>(state, PhantomData));
        Self { name: R::Record::KIND, title: R::Record::TITLE, profile: R::PROFILE, hooks }
    }

    /// Those that may need a pass now.
    pub fn unfinished(&self) -> Option<Query> {
        match self.profile.passes {
            Passes::Never => None,
            Passes::UntilEnded | Passes::WhileActive => Some(active(self.name)),
            Passes::Always => Some(Query::of(self.name)),
        }
    }

    /// Those that may ever need one again.
    pub fn not_ended(&self) -> Option<Query> {
        if self.profile.passes == Passes::WhileActive { Some(Query::of(self.name)) } else { self.unfinished() }
    }
}

#[async_trait::async_trait]
pub(crate) trait Hooks: Send + Sync {
    async fn reconcile(&self, pass: &PassContext) -> Result<Next>;
    async fn show_fault(&self, pass: &PassContext) -> Result<()>;
    async fn affinity(&self, ctx: &Context, document: &Document) -> Result<Affinity>;
    async fn cancel_operation(&self, ctx: &Context, name: &str) -> Result<()>;
    fn is_busy(&self, document: &Document) -> Result<bool>;
    async fn wind_down(&self, ctx: &Context, document: &Document) -> Result<()>;
    fn abandoned(&self, document: &Document, loss: &Loss) -> Result<Document>;
    async fn relocate(&self, ctx: &Context, document: &Document, relocation: Relocation) -> Result<()>;
    async fn release(&self, pass: &PassContext, document: &Document) -> Result<()>;
    async fn add_metrics(&self, ctx: &RequestContext, sheet: &mut Sheet) -> Result<()>;
}

struct Typed<R, S>(S, PhantomData<fn() -> R>);

#[async_trait::async_trait]
impl<R: Resource<S>, S: Clone + Send + Sync> Hooks for Typed<R, S> {
    async fn reconcile(&self, pass: &PassContext) -> Result<Next> {
        R::reconcile(&pass.with_state(self.0.clone())).await
    }

    async fn show_fault(&self, pass: &PassContext) -> Result<()> {
        R::show_fault(&pass.with_state(self.0.clone()), pass.wait_to_show(None).as_deref()).await
    }

    async fn affinity(&self, ctx: &Context, document: &Document) -> Result<Affinity> {
        R::affinity(ctx, &Stored::decode(document)?.record).await
    }

    async fn cancel_operation(&self, ctx: &Context, name: &str) -> Result<()> {
        R::cancel_operation(ctx, name).await
    }

    fn is_busy(&self, document: &Document) -> Result<bool> {
        Ok(R::is_busy(&Stored::decode(document)?.record))
    }

    async fn wind_down(&self, ctx: &Context, document: &Document) -> Result<()> {
        R::wind_down(ctx, Stored::decode(document)?).await
    }

    fn abandoned(&self, document: &Document, loss: &Loss) -> Result<Document> {
        let mut stored = Stored::decode(document)?;
        R::abandon(&mut stored, loss);
        stored.document()
    }

    async fn relocate(&self, ctx: &Context, document: &Document, relocation: Relocation) -> Result<()> {
        let mut stored = Stored::decode(document)?;
        R::relocate(&self.0, &mut stored.record, relocation, ctx.now())?;
        ctx.save(&mut stored, Vec::new()).await
    }

    async fn release(&self, pass: &PassContext, document: &Document) -> Result<()> {
        R::release(&pass.with_state(self.0.clone()), &Stored::decode(document)?.record).await
    }

    async fn add_metrics(&self, ctx: &RequestContext, sheet: &mut Sheet) -> Result<()> {
        R::add_metrics(&ctx.with_state(self.0.clone()), sheet).await
    }
}
