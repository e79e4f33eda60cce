//! Every request field has a class, and the manual lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use hearth_aip::fields::{Class, Table};
use hearth_api::methods;
use hearth_images::Cache;
use hearth_kernel::Kernel;
use prost_reflect::MessageDescriptor;

use super::{Server, Settings};
use crate::folders::Folders;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/fields.md");
const GENERATED: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test field_classes -->\n";

type Classes = BTreeMap<String, Vec<(String, Option<Class>)>>;

async fn kernel() -> Kernel {
    let scratch = tempfile::tempdir().unwrap();
    let folders = Folders { data: scratch.path().join("state"), cache: Cache::new(scratch.path().join("cache")) };
    let settings = Settings::for_one_run(&folders, ([127, 0, 0, 1], 0).into(), Default::default()).unwrap();
    let lock = folders.lock_for_server().await.unwrap().unwrap();
    Server::open(&folders, lock, settings).await.unwrap().kernel
}

/// Every field that a served method's request can hold, by message.
fn classes(kernel: &Kernel) -> Classes {
    fn visit(table: &Table, message: &MessageDescriptor, found: &mut Classes) {
        if message.package_name() == "google.protobuf" || message.is_map_entry() || found.contains_key(message.name()) {
            return;
        }
        let fields: Vec<_> = message.fields().filter(|field| !hearth_api::is_output_only(field)).collect();
        found.insert(
            message.name().into(),
            fields.iter().map(|field| (field.json_name().into(), table.class_of(field))).collect(),
        );
        for field in fields.iter().filter(|field| table.class_of(field) == Some(Class::Honoured)) {
            field.kind().as_message().into_iter().for_each(|child| visit(table, child, found));
        }
    }
    let mut found = BTreeMap::new();
    for method in methods::ALL.iter().filter(|method| kernel.serves(method.path)) {
        visit(kernel.fields(), &hearth_api::descriptor(method.input), &mut found);
    }
    found
}

#[tokio::test]
async fn every_request_field_has_a_class_and_the_table_has_no_others() {
    let (kernel, mut listed) = (kernel().await, BTreeSet::new());
    for (messages, fields, _) in kernel.fields().rows() {
        for name in
            messages.split(' ').flat_map(|message| fields.split(' ').map(move |field| format!("{message}.{field}")))
        {
            assert!(listed.insert(name.clone()), "{name} is in the table twice");
        }
    }
    let real = classes(&kernel)
        .into_iter()
        .flat_map(|(message, fields)| fields.into_iter().map(move |(field, _)| format!("{message}.{field}")));
    let real: BTreeSet<String> = real.collect();
    assert_eq!(real.symmetric_difference(&listed).collect::<Vec<_>>(), Vec::<&String>::new());
}

#[tokio::test]
async fn the_fields_page_is_current() {
    let mut tables = String::new();
    let all = classes(&kernel().await);
    let of_class = |wanted: fn(Class) -> Option<&'static str>| {
        let mut rows: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
        for (message, fields) in &all {
            for (field, note) in fields.iter().filter_map(|(field, class)| Some((field, wanted((*class)?)?))) {
                rows.entry((message, note)).or_default().push(format!("`{field}`"));
            }
        }
        rows
    };
    for (title, why, rows) in [
        ("Refused", true, of_class(|class| if let Class::Refused(why) = class { Some(why) } else { None })),
        (
            "Recorded, with a warning",
            true,
            of_class(|class| if let Class::Warned(why) = class { Some(why) } else { None }),
        ),
        ("Recorded", false, of_class(|class| (class == Class::Recorded).then_some(""))),
        ("Honoured, with the exceptions above", false, of_class(|class| (class == Class::Honoured).then_some(""))),
    ] {
        let head =
            if why { "| Message | Fields | Because |\n|---|---|---|" } else { "| Message | Fields |\n|---|---|" };
        writeln!(tables, "\n### {title}\n\n{head}").unwrap();
        for ((message, note), fields) in rows {
            writeln!(
                tables,
                "| {message} | {} |{}",
                fields.join(", "),
                if why { format!(" {note} |") } else { String::new() }
            )
            .unwrap();
        }
    }
    let page = std::fs::read_to_string(PAGE).unwrap();
    let current = format!("{}{GENERATED}{tables}", page.split_once(GENERATED).unwrap().0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, current).unwrap();
    }
    assert!(page == current, "run UPDATE_DOCS=1 cargo test field_classes");
}
