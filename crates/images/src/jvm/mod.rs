//! What is made with an engine's own JDK: Hearth's jars, and the class-data archives that make JVMs start sooner.

mod class_data;
mod jar;
pub(crate) mod sources;

pub(crate) use self::class_data::ClassDataArchive;
pub(crate) use self::jar::CompiledJar;
