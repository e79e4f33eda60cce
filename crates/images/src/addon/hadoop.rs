use super::Recipe;
use crate::jvm::sources;

pub(super) const RECIPE: Recipe = Recipe {
    name: "hadoop",
    components: &[("Hadoop", "hadoop-common")],
    sources: Some(&sources::HADOOP),
    needs: None,
    class_path: &[],
    archived: &[
        "com/ctc/",
        "com/fasterxml/",
        "com/google/inject/",
        "com/sun/jersey/",
        "javax/",
        "org/apache/commons/configuration2/",
        "org/apache/commons/lang3/",
        "org/apache/hadoop/",
        "org/apache/log4j/",
        "org/codehaus/",
        "org/eclipse/jetty/",
        "org/slf4j/",
    ],
};
