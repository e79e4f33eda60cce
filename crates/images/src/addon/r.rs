use super::Recipe;

pub(super) const RECIPE: Recipe = Recipe {
    name: "r",
    components: &[("SparkR", "r-sparkr"), ("R", "r-base")],
    sources: None,
    needs: None,
    class_path: &[],
    archived: &[],
};
