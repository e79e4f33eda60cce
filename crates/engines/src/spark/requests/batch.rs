//! From a serverless batch to its workload.

use hearth_aip::{Error, Result};
use hearth_api::dataproc::batch::BatchConfig;
use hearth_api::dataproc::{self, spark_batch};

use crate::job_type::workload::{Program, Script, Workload};
use crate::spark::SparkJobs;

pub(crate) fn workload(public: &dataproc::Batch) -> Result<Workload> {
    let missing = |what| Err(Error::invalid(format!("The batch must have {what}")));
    let mut workload = match public.batch_config.clone() {
        Some(BatchConfig::PysparkBatch(batch)) if !batch.main_python_file_uri.is_empty() => Workload {
            args: batch.args,
            jars: batch.jar_file_uris,
            python_files: batch.python_file_uris,
            files: batch.file_uris,
            archives: batch.archive_uris,
            ..Workload::new(&SparkJobs, Program::Python { uri: batch.main_python_file_uri })
        },
        Some(BatchConfig::SparkBatch(batch)) => Workload {
            args: batch.args,
            jars: batch.jar_file_uris,
            files: batch.file_uris,
            archives: batch.archive_uris,
            ..Workload::new(
                &SparkJobs,
                match batch.driver {
                    Some(spark_batch::Driver::MainJarFileUri(uri)) if !uri.is_empty() => Program::Jar { uri },
                    Some(spark_batch::Driver::MainClass(name)) if !name.is_empty() => Program::Class { name },
                    _ => return missing("sparkBatch.mainClass or sparkBatch.mainJarFileUri"),
                },
            )
        },
        Some(BatchConfig::SparkSqlBatch(batch)) if !batch.query_file_uri.is_empty() => Workload {
            jars: batch.jar_file_uris,
            ..Workload::new(
                &SparkJobs,
                Program::Sql { script: Script::File { uri: batch.query_file_uri }, variables: batch.query_variables },
            )
        },
        Some(BatchConfig::SparkRBatch(batch)) if !batch.main_r_file_uri.is_empty() => Workload {
            args: batch.args,
            files: batch.file_uris,
            archives: batch.archive_uris,
            ..Workload::new(&SparkJobs, Program::R { uri: batch.main_r_file_uri })
        },
        _ => {
            return missing(
                "pysparkBatch.mainPythonFileUri, sparkBatch, sparkRBatch.mainRFileUri or sparkSqlBatch.queryFileUri",
            );
        }
    };
    let properties = public.runtime_config.iter().flat_map(|runtime| &runtime.properties);
    workload.properties =
        properties.filter_map(|(key, value)| Some((key.strip_prefix("spark:")?.to_owned(), value.clone()))).collect();
    let image = public.runtime_config.as_ref().map(|runtime| runtime.container_image.clone());
    workload.container_image = image.filter(|image| !image.is_empty());
    Ok(workload.without_generations())
}
