use super::Recipe;
use crate::jvm::sources;

pub(super) const RECIPE: Recipe = Recipe {
    name: "trino",
    components: &[("Trino", "trino-server"), ("its command line", "trino-cli")],
    sources: Some(&sources::TRINO),
    needs: None,
    class_path: &["opt/trino-server/lib/*"],
    archived: &[
        "com/fasterxml/",
        "com/google/",
        "io/airlift/",
        "io/trino/",
        "okhttp3/",
        "okio/",
        "org/eclipse/jetty/",
        "org/glassfish/",
        "picocli/",
    ],
};
