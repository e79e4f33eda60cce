use super::{Addon, Recipe};
use crate::jvm::sources;

/// Hive brings HCatalog, and most of the libraries that Pig uses.
pub(super) const RECIPE: Recipe = Recipe {
    name: "pig",
    components: &[("Pig", "pig")],
    sources: Some(&sources::PIG),
    needs: Some(Addon::Hive),
    class_path: &[],
    archived: &[],
};
