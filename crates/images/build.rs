use std::{fs, io};

fn main() -> io::Result<()> {
    // `include_dir!` cannot tell Cargo about files that are added later.
    println!("cargo::rerun-if-changed=locks");
    // Not the whole of `jvm`, or each run of Maven would rebuild Hearth.
    for module in fs::read_dir("../../jvm")? {
        let sources = module?.path().join("src/main");
        if sources.is_dir() {
            println!("cargo::rerun-if-changed={}", sources.display());
        }
    }
    Ok(())
}
