"""An ordinary Dataproc pipeline, as two DAGs: one with plain operators and one with deferrable ones."""

from pathlib import Path

from airflow.providers.google.cloud.operators import dataproc
from airflow.providers.google.cloud.operators.gcs import GCSCreateBucketOperator
from airflow.providers.google.cloud.transfers.local_to_gcs import LocalFilesystemToGCSOperator
from airflow.sdk import DAG, chain

WHERE = {"project_id": "analytics", "region": "europe-west1"}
SINGLE_NODE = {"software_config": {"properties": {"dataproc:dataproc.allow.zero.workers": "true"}}}


def pipeline(name: str, deferrable: bool) -> DAG:
    bucket = f"airflow-{name}"
    query = {"query_file_uri": f"gs://{bucket}/sum.sql"}
    waiting = {**WHERE, "deferrable": deferrable, "polling_interval_seconds": 1}
    job = {"placement": {"cluster_name": name}, "spark_sql_job": {**query, "script_variables": {"below": "10"}}}
    template = {
        "id": name,
        "placement": {"cluster_selector": {"cluster_labels": {"pipeline": name}}},
        "jobs": [{"step_id": "sum", "spark_sql_job": {**query, "script_variables": {"below": "0"}}}],
        "parameters": [{"name": "BELOW", "fields": ["jobs['sum'].sparkSqlJob.scriptVariables['below']"]}],
    }
    batch = {"spark_sql_batch": {**query, "query_variables": {"below": "1000"}}}

    with DAG(name) as dag:
        chain(
            GCSCreateBucketOperator(task_id="create_bucket", bucket_name=bucket, project_id=WHERE["project_id"]),
            LocalFilesystemToGCSOperator(
                task_id="upload", src=str(Path(__file__).with_name("sum.sql")), bucket=bucket, dst="sum.sql"
            ),
            dataproc.DataprocCreateClusterOperator(
                task_id="create_cluster",
                cluster_name=name,
                cluster_config=SINGLE_NODE,
                labels={"pipeline": name},
                **waiting,
            ),
            dataproc.DataprocSubmitJobOperator(task_id="job", job=job, **waiting),
            dataproc.DataprocCreateWorkflowTemplateOperator(task_id="create_template", template=template, **WHERE),
            dataproc.DataprocInstantiateWorkflowTemplateOperator(
                task_id="workflow", template_id=name, parameters={"BELOW": "100"}, **waiting
            ),
            dataproc.DataprocCreateBatchOperator(task_id="batch", batch_id=name, batch=batch, **waiting),
            dataproc.DataprocDeleteClusterOperator(task_id="delete_cluster", cluster_name=name, **waiting),
        )
    return dag


plain = pipeline("plain", deferrable=False)
deferrable = pipeline("deferrable", deferrable=True)
