"""Service instances and applications of Dataproc on GDC."""

from .harness import SPARK_PI, wait_for

LOCATION = "projects/local/locations/us-central1"
INSTANCES = f"{LOCATION}/serviceInstances"
EDGE = {"gdceCluster": {"gdceCluster": f"{LOCATION}/clusters/edge"}}
# An application that is cancelled from the start never has a driver, so it costs nothing.
IDLE = {"sparkApplicationConfig": SPARK_PI, "requestedState": "CANCELLED"}


def create_instance(server, name):
    return server.succeeded(server.call("POST", f"{INSTANCES}?serviceInstanceId={name}", EDGE))["response"]["name"]


def create_application(server, instance, name, application):
    operation = server.call("POST", f"{instance}/sparkApplications?sparkApplicationId={name}", application)
    return operation["response"]


def ended(server, name):
    states = ["SUCCEEDED", "FAILED", "CANCELLED"]
    return wait_for(lambda: (now := server.call("GET", name))["state"] in states and now, name)
