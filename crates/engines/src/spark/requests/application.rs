//! From a GDC application to its workload.

use hearth_aip::error::Problems;
use hearth_aip::{Error, Result};
use hearth_api::gdc::spark_application::Config;
use hearth_api::gdc::spark_application_config::Driver;
use hearth_api::gdc::spark_sql_application_config::Queries;
use hearth_model::gdc::{Application, check_count};

use crate::job_type::workload::{Program, Script, Workload};
use crate::spark::SparkJobs;

pub(crate) fn workload(application: &Application) -> Result<Workload> {
    let public = application.public.clone();
    Ok(Workload {
        properties: application.properties(),
        dependency_images: public.dependency_images,
        pod_labels: public.labels,
        pod_annotations: public.annotations,
        ..program(public.config)?
    })
}

fn program(config: Option<Config>) -> Result<Workload> {
    let missing = |what| Err(Error::invalid(format!("The application must have {what}")));
    let workload = match config {
        Some(Config::SparkApplicationConfig(spark)) => Workload {
            args: spark.args,
            jars: spark.jar_file_uris,
            files: spark.file_uris,
            archives: spark.archive_uris,
            ..Workload::new(
                &SparkJobs,
                match spark.driver {
                    Some(Driver::MainJarFileUri(uri)) if !uri.is_empty() => Program::Jar { uri },
                    Some(Driver::MainClass(name)) if !name.is_empty() => Program::Class { name },
                    _ => return missing("sparkApplicationConfig.mainClass or mainJarFileUri"),
                },
            )
        },
        Some(Config::PysparkApplicationConfig(python)) => Workload {
            args: python.args,
            jars: python.jar_file_uris,
            python_files: python.python_file_uris,
            files: python.file_uris,
            archives: python.archive_uris,
            ..Workload::new(&SparkJobs, Program::Python { uri: python.main_python_file_uri })
        },
        Some(Config::SparkSqlApplicationConfig(sql)) => Workload {
            jars: sql.jar_file_uris,
            ..Workload::new(
                &SparkJobs,
                Program::Sql {
                    script: match sql.queries {
                        Some(Queries::QueryFileUri(uri)) if !uri.is_empty() => Script::File { uri },
                        Some(Queries::QueryList(list)) if !list.queries.is_empty() => Script::Queries(list.queries),
                        _ => return missing("sparkSqlApplicationConfig.queryFileUri or queryList.queries"),
                    },
                    variables: sql.script_variables,
                },
            )
        },
        Some(Config::SparkRApplicationConfig(r)) => Workload {
            args: r.args,
            files: r.file_uris,
            archives: r.archive_uris,
            ..Workload::new(&SparkJobs, Program::R { uri: r.main_r_file_uri })
        },
        None => {
            return missing(
                "sparkApplicationConfig, pysparkApplicationConfig, sparkRApplicationConfig or sparkSqlApplicationConfig",
            );
        }
    };
    let workload = workload.without_generations();
    check(&workload).map(|()| workload)
}

fn check(workload: &Workload) -> Result<()> {
    let mut problems = Problems::default();
    problems.check(check_count("args", workload.args.len()));
    for (field, uris) in [
        ("jarFileUris", &workload.jars),
        ("pythonFileUris", &workload.python_files),
        ("fileUris", &workload.files),
        ("archiveUris", &workload.archives),
    ] {
        problems.check(check_count(field, uris.len()));
        problems.require(!uris.iter().any(String::is_empty), || format!("{field} has an empty entry"));
    }
    match &workload.program {
        Program::Python { uri } => problems.require(uri.ends_with(".py"), || {
            "pysparkApplicationConfig.mainPythonFileUri must be a .py file".to_owned()
        }),
        Program::R { uri } => problems.require(uri.ends_with(".R") || uri.ends_with(".r"), || {
            "sparkRApplicationConfig.mainRFileUri must be a .R file".to_owned()
        }),
        Program::Sql { script, variables } => {
            problems.check(check_count("scriptVariables", variables.len()));
            if let Script::Queries(queries) = script {
                problems.check(check_count("queryList.queries", queries.len()));
            }
        }
        Program::Jar { .. } | Program::Class { .. } => {}
    }
    problems.into_result()
}
