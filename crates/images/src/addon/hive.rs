use super::{Addon, Recipe};
use crate::jvm::sources;

pub(super) const RECIPE: Recipe = Recipe {
    name: "hive",
    components: &[("Hive", "hive-exec")],
    sources: Some(&sources::HIVE),
    needs: Some(Addon::Hadoop),
    class_path: &[],
    archived: &[],
};
