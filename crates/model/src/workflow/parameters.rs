//! A template's parameters: checking their declarations, and putting values in their fields.

use std::collections::{BTreeMap, BTreeSet};

use hearth_aip::Result;
use hearth_aip::error::Problems;
use hearth_aip::message::{reflect, typed};
use hearth_api::dataproc::parameter_validation::ValidationType;
use hearth_api::dataproc::{TemplateParameter, WorkflowTemplate};
use regex::{Regex, RegexBuilder};

use super::field_path::FieldPath;
use crate::names;

const MAX_PARAMETERS: usize = 1000;
const MAX_REGEXES: usize = 200;
const MAX_COMPILED_REGEX_BYTES: usize = 1 << 20;
const MAX_DESCRIPTION: usize = 1024;
const MAX_VALUE: usize = 1000;

/// Returns the identities of the fields that parameters fill, whose stored values are only placeholders.
pub(super) fn check(template: &WorkflowTemplate, problems: &mut Problems) -> Result<BTreeSet<String>> {
    let mut targets = BTreeSet::new();
    let regex_count: usize = template.parameters.iter().map(|parameter| regexes(parameter).len()).sum();
    if template.parameters.len() > MAX_PARAMETERS || regex_count > MAX_REGEXES {
        problems.add(format!(
            "A template may have up to {MAX_PARAMETERS} parameters and {MAX_REGEXES} regular expressions"
        ));
        return Ok(targets);
    }
    let mut scratch = reflect(template)?;
    let mut declared = BTreeSet::new();
    for parameter in &template.parameters {
        let name = &parameter.name;
        names::PARAMETER.require(name, problems);
        problems.require(declared.insert(name), || format!("Parameter {name} is declared twice"));
        problems.require(!parameter.fields.is_empty(), || format!("Parameter {name} must name at least one field"));
        problems.require(parameter.description.chars().count() <= MAX_DESCRIPTION, || {
            format!("Parameter {name} has a description longer than {MAX_DESCRIPTION} characters")
        });
        for source in regexes(parameter) {
            problems.check(
                compile(source).map(drop).map_err(|why| format!("Parameter {name} has an invalid regex: {why}")),
            );
        }
        for field in &parameter.fields {
            let usable = FieldPath::parse(field).and_then(|path| {
                path.set(&mut scratch, "0")?;
                targets.insert(path.identity()).then_some(()).ok_or_else(|| "another parameter fills it".to_owned())
            });
            problems.check(usable.map_err(|why| format!("Parameter {name} has an invalid field path {field}: {why}")));
        }
    }
    Ok(targets)
}

/// The template with `values` in its fields and no parameters left. It must have passed [`super::check`].
pub fn substitute(template: &WorkflowTemplate, values: &BTreeMap<String, String>) -> Result<WorkflowTemplate> {
    let mut problems = Problems::default();
    let mut filled = reflect(template)?;
    for name in values.keys() {
        let declared = template.parameters.iter().any(|parameter| parameter.name == *name);
        problems.require(declared, || format!("The template has no parameter {name}"));
    }
    for parameter in &template.parameters {
        let name = &parameter.name;
        let Some(value) = values.get(name) else {
            problems.add(format!("Missing a value for parameter {name}"));
            continue;
        };
        let set = |field: &String| FieldPath::parse(field)?.set(&mut filled, value);
        let result = check_value(parameter, value).and_then(|()| parameter.fields.iter().try_for_each(set));
        problems.check(result.map_err(|why| format!("Invalid value for parameter {name}: {why}")));
    }
    problems.into_result()?;
    Ok(WorkflowTemplate { parameters: Vec::new(), ..typed(&filled)? })
}

fn validation(parameter: &TemplateParameter) -> Option<&ValidationType> {
    parameter.validation.as_ref()?.validation_type.as_ref()
}

fn regexes(parameter: &TemplateParameter) -> &[String] {
    match validation(parameter) {
        Some(ValidationType::Regex(validation)) => &validation.regexes,
        _ => &[],
    }
}

fn compile(source: &str) -> std::result::Result<Regex, regex::Error> {
    // Alone first, so that an unbalanced `a)|(b` cannot escape the anchors.
    let build = |source: &str| RegexBuilder::new(source).size_limit(MAX_COMPILED_REGEX_BYTES).build();
    build(source).and_then(|_| build(&format!(r"\A(?:{source})\z")))
}

fn check_value(parameter: &TemplateParameter, value: &String) -> std::result::Result<(), String> {
    if value.chars().count() > MAX_VALUE {
        return Err(format!("it is longer than {MAX_VALUE} characters"));
    }
    let matches = |source: &String| compile(source).is_ok_and(|regex| regex.is_match(value));
    match validation(parameter) {
        Some(ValidationType::Values(allowed)) if !allowed.values.contains(value) => {
            Err(format!("'{value}' is not one of {}", allowed.values.join(", ")))
        }
        Some(ValidationType::Regex(allowed)) if !allowed.regexes.is_empty() && !allowed.regexes.iter().any(matches) => {
            Err(format!("'{value}' does not match {}", allowed.regexes.join(" or ")))
        }
        _ => Ok(()),
    }
}
