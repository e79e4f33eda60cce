"""google-cloud-dataproc, over gRPC and over REST, and google-cloud-storage."""

import json

import grpc
import pytest
from google.api_core import exceptions
from google.auth.exceptions import RefreshError
from google.cloud import dataproc_v1 as dataproc
from google.cloud import storage
from google.oauth2.credentials import Credentials

from ..support.harness import JOBS, REGION, SINGLE_NODE, SPARK_PI, processes_of
from ..support.scenario import SQUARES, TOTAL, check_pi, check_two_tables, two_tables

WHERE = {"project_id": "local", "region": "us-central1"}
# The server answers both transports with the same handlers.
rest_in_matrix = pytest.mark.parametrize(
    "clients", ["grpc", pytest.param("rest", marks=pytest.mark.matrix)], indirect=True
)


class Clients:
    def __init__(self, server, transport):
        self.server, self.transport = server, transport
        self.clusters = self.connect(dataproc.ClusterControllerClient)
        self.jobs = self.connect(dataproc.JobControllerClient)
        self.templates = self.connect(dataproc.WorkflowTemplateServiceClient)
        self.storage = storage.Client(
            "local", Credentials(server.token), client_options={"api_endpoint": server.endpoint}
        )

    def connect(self, client, token=None):
        token = token or self.server.token
        if self.transport == "rest":
            options = {"api_endpoint": self.server.endpoint}
            return client(credentials=Credentials(token), transport="rest", client_options=options)
        credentials = grpc.composite_channel_credentials(
            grpc.local_channel_credentials(), grpc.access_token_call_credentials(token)
        )
        channel = grpc.secure_channel(self.server.address, credentials)
        return client(transport=client.get_transport_class("grpc")(channel=channel))

    def cluster(self, name, config):
        cluster = dataproc.Cluster.from_json(json.dumps({"clusterName": name, "config": config}))
        created = self.clusters.create_cluster(cluster=cluster, **WHERE).result()
        assert self.clusters.get_cluster(cluster_name=name, **WHERE).status.state.name == "RUNNING"
        yield name
        self.clusters.delete_cluster(cluster_name=name, **WHERE).result()
        with pytest.raises(exceptions.NotFound):
            self.clusters.get_cluster(cluster_name=name, **WHERE)
        assert not processes_of(created.cluster_uuid)

    def script(self, name, *args):
        self.storage.bucket(self.transport).blob(name).upload_from_filename(JOBS / name)
        return {"pysparkJob": {"mainPythonFileUri": f"gs://{self.transport}/{name}", "args": args}}

    def job(self, cluster, job):
        return dataproc.Job.from_json(json.dumps({"placement": {"clusterName": cluster}, **job}))

    def run(self, cluster, job):
        done = self.jobs.submit_job_as_operation(job=self.job(cluster, job), **WHERE).result()
        assert done.status.state.name == "DONE"
        first = storage.Blob.from_uri(f"{done.driver_output_resource_uri}.000000000", self.storage)
        return first.download_as_text()


@pytest.fixture(scope="module", params=["grpc", "rest"])
def clients(request, server):
    clients = Clients(server, request.param)
    clients.storage.create_bucket(request.param)
    return clients


@pytest.fixture(scope="module")
def one(clients):
    yield from clients.cluster(f"{clients.transport}-one", SINGLE_NODE)


@pytest.fixture(scope="module")
def two(clients):
    yield from clients.cluster(f"{clients.transport}-two", {"workerConfig": {"numInstances": 2}})


def test_each_kind_of_job(clients, one):
    assert TOTAL in clients.run(one, clients.script("total.py", "1000", f"gs://{clients.transport}/numbers"))
    query = "SELECT concat('sum ', sum(id)) FROM range(101)"
    assert "sum 5050" in clients.run(one, {"sparkSqlJob": {"queryList": {"queries": [query]}}})
    check_pi(clients.run(one, {"sparkJob": SPARK_PI}))
    listed = clients.jobs.list_jobs({**WHERE, "cluster_name": one, "page_size": 2})
    assert [len(page.jobs) for page in listed.pages] == [2, 1]


def test_a_failing_job_raises_its_cause(clients, one):
    with pytest.raises(exceptions.GoogleAPICallError, match="ValueError: the ledger does not balance"):
        clients.run(one, clients.script("fail.py"))


@rest_in_matrix
def test_cancel(clients, one, server):
    job = clients.jobs.submit_job(job=clients.job(one, clients.script("spin.py")), **WHERE)
    server.wait_for_output(job.reference.job_id, "spinning")
    clients.jobs.cancel_job(job_id=job.reference.job_id, **WHERE)
    assert server.ended(job.reference.job_id)["status"]["state"] == "CANCELLED"
    assert not processes_of(job.job_uuid)


@pytest.mark.matrix
def test_a_pandas_udf_runs_on_both_workers(clients, two):
    output = clients.run(two, clients.script("both_workers.py", f"gs://{clients.transport}/squares"))
    assert f"{SQUARES} on {two}-w-0 {two}-w-1" in output


@rest_in_matrix
def test_a_template_whose_parallel_steps_create_tables(clients, one, server):
    template = json.dumps({"id": f"{clients.transport}-tables", **two_tables(one, clients.transport)})
    stored = clients.templates.create_workflow_template(
        parent=REGION, template=dataproc.WorkflowTemplate.from_json(template)
    )
    operation = clients.templates.instantiate_workflow_template(
        name=stored.name, parameters={"LEFT": "6", "RIGHT": "7"}
    )
    operation.result()
    check_two_tables(server, json.loads(dataproc.WorkflowGraph.to_json(operation.metadata.graph)))


def test_a_wrong_token_is_refused(clients):
    # Over REST the client answers a 401 by trying to refresh its token.
    with pytest.raises((exceptions.Unauthenticated, RefreshError)):
        clients.connect(dataproc.ClusterControllerClient, "wrong").list_clusters(**WHERE)
