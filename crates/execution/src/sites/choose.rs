//! The choice of a site for new work. `None` is the server's host.

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_model::run::Placement;

use super::Site;
use crate::Request;

/// `kubernetes` is the target and the namespace that a virtual cluster names.
pub async fn for_cluster(
    ctx: &Request,
    location: &Location,
    kubernetes: Option<(&str, &str)>,
) -> Result<Option<Placement>> {
    let mut placement = None;
    if let Some((reference, namespace)) = kubernetes {
        let target = ctx.state.targets.find(ctx, location, reference).await?;
        placement = target.map(|target| Placement { target, namespace: namespace.to_owned() });
    }
    Site::of(&placement).authorize_choice(ctx, location).map(|()| placement)
}

/// For serverless work, which runs where the server's `--batch-target` says.
pub async fn for_batch(ctx: &Request, location: &Location) -> Result<Option<Placement>> {
    let mut placement = None;
    if let Some((name, namespace)) = &ctx.state.settings.kubernetes.batches {
        let missing = || Error::precondition(format!("The server's --batch-target, '{name}', does not exist"));
        let target = ctx.state.targets.find(ctx, location, name).await?.ok_or_else(missing)?;
        placement = Some(Placement { target, namespace: namespace.as_ref().unwrap_or(&location.project).clone() });
    }
    Site::of(&placement).authorize_choice(ctx, location)?;
    Site::of(&placement).check_exists(ctx).await.map(|()| placement)
}
