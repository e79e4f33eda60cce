"""Dataproc on GDC, with applications that run locally."""

import json
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.gdc import EDGE, IDLE, create_application, create_instance, ended
from ..support.harness import DIRECT, processes_of, wait_for


def ids(resources):
    return [resource["name"].rsplit("/", 1)[1] for resource in resources]


@pytest.mark.parametrize("version", ["v1", "v1alpha1"])
def test_instances_operations_and_locations(server, version):
    project = f"/{version}/projects/gdc-{version}"
    instances = f"{project}/locations/us-west2/serviceInstances"
    window = {"dayOfWeek": "SUNDAY", "startTime": {"hours": 3}, "duration": "3600s"}
    sent = {
        **EDGE,
        "serviceAccount": "spark@example.com",
        "maintenancePolicy": {"maintenanceWindow": window},
        "auxiliaryServicesConfig": {"sparkHistoryServer": {}},
    }
    create = f"{instances}?serviceInstanceId=one&requestId={uuid.uuid4()}"
    operation = server.call("POST", create, sent)
    assert server.call("POST", create, sent) == operation == server.call("GET", f"/{version}/{operation['name']}")
    assert (operation["metadata"]["verb"], operation["metadata"]["apiVersion"]) == ("create", version)
    for field in ["serviceAccount", "maintenancePolicy", "sparkHistoryServer"]:
        assert f"{field} is recorded but has no effect" in operation["metadata"]["statusMessage"]
    instance = server.call("GET", f"{instances}/one")
    assert sent.items() <= instance.items()
    assert instance["state"] == "ACTIVE" and "locally" in instance["stateMessage"]
    assert server.refusal("POST", f"{instances}?serviceInstanceId=one", EDGE)[0] == "ALREADY_EXISTS"
    assert "serviceInstanceId" in server.refusal("POST", f"{instances}?serviceInstanceId=One", EDGE)[1]
    assert server.call("GET", f"{instances}?filter=state=ACTIVE")["serviceInstances"] == [instance]
    assert server.call("GET", f"{project}/locations/us-west2/operations")["operations"] == [operation]

    first = server.call("GET", f"{project}/locations?pageSize=1")
    second = server.call("GET", f"{project}/locations?pageSize=1&pageToken={first['nextPageToken']}")
    assert ids(first["locations"] + second["locations"]) == ["us-central1", "us-west2"]
    assert second == {"locations": [server.call("GET", f"{project}/locations/us-west2")]}

    server.call("POST", f"{instances}/one/applicationEnvironments", {})
    assert server.refusal("DELETE", f"{instances}/one")[0] == "FAILED_PRECONDITION"
    assert server.refusal("DELETE", f"{instances}/one?force=true&etag=stale")[0] == "ABORTED"
    server.succeeded(server.call("DELETE", f"{instances}/one?force=true&etag={instance['uid']}"))
    assert server.refusal("DELETE", f"{instances}/one")[0] == "NOT_FOUND"
    assert server.call("DELETE", f"{instances}/one?allowMissing=true")["done"]
    server.call("POST", f"{instances}?serviceInstanceId=one", EDGE)
    assert server.call("GET", f"{instances}/one/applicationEnvironments") == {}


@pytest.mark.parametrize("version", ["v1", "v1alpha1"])
def test_environments_and_applications(server, version):
    instance = f"/{version}/{create_instance(server, f'rules-{version}')}"
    environment, applications = f"{instance}/applicationEnvironments/env", f"{instance}/sparkApplications"
    assert server.refusal("PATCH", f"{environment}?updateMask=labels", {})[0] == "NOT_FOUND"
    server.call("PATCH", f"{environment}?allowMissing=true", {"namespace": "team", "displayName": "Old"})
    patch = f"{environment}?updateMask=displayName&requestId={uuid.uuid4()}"
    patched = server.call("PATCH", patch, {"displayName": "New", "namespace": "other"})
    assert (patched["displayName"], patched["namespace"]) == ("New", "team")
    assert server.call("PATCH", patch, {"displayName": "Again"}) == patched == server.call("GET", environment)

    create_application(server, instance, "b", {**IDLE, "applicationEnvironment": "env", "labels": {"team": "x"}})
    create_application(server, instance, "a", {**IDLE, "displayName": "First"})
    server.call("PATCH", f"{applications}/c?allowMissing=true", IDLE)
    assert not {"namespace", "version", "properties"} & server.call("GET", f"{applications}/b").keys()

    def listed(query):
        return ids(server.call("GET", f"{applications}?{query}").get("sparkApplications", []))

    assert listed("") == ["a", "b", "c"]
    assert listed("orderBy=createTime+desc") == ["c", "a", "b"]
    assert listed("filter=labels.team=x+OR+displayName=First") == ["a", "b"]
    assert listed("filter=namespace=team+application_environment=env") == ["b"]
    assert listed("filter=state=SUCCEEDED") == []
    assert listed(f"pageSize=2&pageToken={server.call('GET', f'{applications}?pageSize=2')['nextPageToken']}") == ["c"]

    relabelled = server.call("PATCH", f"{applications}/a?updateMask=labels", {"labels": {"team": "y"}})["response"]
    assert (relabelled["labels"], relabelled["displayName"]) == ({"team": "y"}, "First")
    assert "version" in server.refusal("PATCH", f"{applications}/a?updateMask=version", {"version": "1.2"})[1]
    for wrong, named in [
        ({"sparkRApplicationConfig": {"mainRFileUri": "gs://tests/a.py"}}, "sparkRApplicationConfig"),
        ({**IDLE, "applicationEnvironment": "absent"}, "applicationEnvironments/absent"),
        ({**IDLE, "dependencyImages": ["example.test/files"]}, "dependencyImages"),
    ]:
        assert named in server.refusal("POST", f"{applications}?sparkApplicationId=wrong", wrong)[1]

    delete = f"{environment}?requestId={uuid.uuid4()}"
    assert server.call("DELETE", delete) == server.call("DELETE", delete) == {}
    assert server.refusal("DELETE", environment)[0] == "NOT_FOUND"
    assert server.call("DELETE", f"{environment}?allowMissing=true") == {}
    server.succeeded(server.call("DELETE", f"{applications}/a"))
    assert listed("") == ["b", "c"]
    server.succeeded(server.call("DELETE", f"{instance}?force=true"))
    assert server.refusal("GET", f"{applications}/b")[0] == "NOT_FOUND"


def test_no_application_outlives_an_instance_that_is_deleted_as_they_arrive(server):
    instance = create_instance(server, "busy")

    def send(number):
        if number == 20:
            return server.send("DELETE", f"{instance}?force=true")
        return server.send("POST", f"{instance}/sparkApplications?sparkApplicationId=n{number}", IDLE)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(send, range(40)))
    server.succeeded(answers[20][1])
    refusals = {answer["error"]["status"] for status, answer in answers if status != 200}
    assert refusals <= {"FAILED_PRECONDITION", "NOT_FOUND"}
    assert answers[0][0] == 200
    assert server.call("GET", f"{create_instance(server, 'busy')}/sparkApplications") == {}


def test_gcloud_runs_an_application_with_its_environments_defaults(server):
    def gcloud(command, *words):
        scope = ["--service-instance=cli", "--location=us-central1", "--format=json"]
        return server.gcloud(f"dataproc-gdc service-instances spark-applications {command}", *words, *scope).stdout

    instance = create_instance(server, "cli")
    defaults = {"defaultProperties": {"spark.test.a": "6", "spark.test.b": "1000"}, "defaultVersion": "1.2"}
    environments = f"{instance}/applicationEnvironments?applicationEnvironmentId=env"
    server.call("POST", environments, {"sparkApplicationEnvironmentConfig": defaults})
    query = server.upload("gdc.sql", "SELECT concat('n=', ${spark.test.a} * ${spark.test.b} + ${c})")
    flags = ["--application=sum", "--application-environment=env", "--properties=spark.test.b=7", "--params=c=100"]
    gcloud("submit spark-sql", f"--file={query}", *flags)

    application = json.loads(gcloud("describe sum"))
    assert (application["state"], application["properties"]) == ("SUCCEEDED", {"spark.test.b": "7"})
    assert "locally" in application["stateMessage"]
    assert "n=142" in server.stream(application["outputUri"])
    request = urllib.request.Request(application["monitoringEndpoint"])
    request.add_header("Authorization", f"Bearer {server.token}")
    with DIRECT.open(request) as response:
        page = response.read().decode()
    assert "State: SUCCEEDED" in page and page.endswith(server.stream(application["outputUri"]))
    assert server.send("GET", application["monitoringEndpoint"].removeprefix(server.endpoint), token="wrong")[0] == 401

    assert json.loads(gcloud("list")) == [application]
    gcloud("delete sum")
    assert server.refusal("GET", application["name"])[0] == "NOT_FOUND"


def test_a_cancel_stops_the_driver(server, tmp_path):
    gate = server.script("gate.py", tmp_path / "started", tmp_path / "never")["pysparkJob"]
    application = create_application(server, create_instance(server, "cancel"), "a", {"pysparkApplicationConfig": gate})
    name = application["name"]
    wait_for(lambda: "at the gate" in server.stream(application["outputUri"]), "the application to start")
    assert server.call("GET", name)["state"] == "RUNNING" and processes_of(application["uid"])
    cancelling = server.call("PATCH", f"{name}?updateMask=requestedState", {"requestedState": "CANCELLED"})["response"]
    assert (cancelling["state"], cancelling["reconciling"]) == ("CANCELLING", True)
    assert ended(server, name)["state"] == "CANCELLED"
    assert not processes_of(application["uid"])


def test_deleting_an_active_application_cancels_it_first(server, tmp_path):
    gate = server.script("gate.py", tmp_path / "started", tmp_path / "never")["pysparkJob"]
    application = create_application(server, create_instance(server, "delete"), "a", {"pysparkApplicationConfig": gate})
    operation = server.call("DELETE", application["name"])
    assert not operation.get("done")
    server.succeeded(operation)
    assert server.refusal("GET", application["name"])[0] == "NOT_FOUND"
    assert not processes_of(application["uid"])
