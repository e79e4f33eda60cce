import os

import pytest

from .support.harness import FRUGAL, NO_WAY_OUT, OUTSIDE, SINGLE_NODE, Server, end_units

# The benchmarks share the harness, and must measure the defaults.
OUTSIDE.update(FRUGAL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection():
    """For the client libraries that run in this process. Any sooner, and workers would inherit this as `OUTSIDE`."""
    os.environ.update(NO_WAY_OUT)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    longest = "run kubernetes warm hive_pig images hadoop copies web console gcloud trino azure terraform spectrum"
    longer = "initialization unpacking declarative surroundings scaling clusters declared_fields python_client batches"
    first = [f"test_{name}" for name in f"{longest} {longer} jobs airflow buckets faults causes formats".split()]
    items.sort(key=lambda item: [*first, item.path.stem].index(item.path.stem))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One for each file, so that a file meets the same state on whichever worker it runs."""
    server = Server(tmp_path_factory.mktemp("shared"))
    yield server
    server.close()


@pytest.fixture
def own_server(tmp_path):
    server = Server(tmp_path, "--movable-clock")
    yield server
    server.close()


@pytest.fixture
def data_dir(tmp_path):
    yield tmp_path / "state"
    end_units(tmp_path / "state")


@pytest.fixture(scope="module")
def single(server):
    """The name of a single-node cluster that a file's tests share."""
    properties = {
        **SINGLE_NODE["softwareConfig"]["properties"],
        "spark:spark.test.shared": "from-cluster",
        "spark-env:FROM_CLUSTER": "yes",
    }
    return server.create_cluster("shared", {"softwareConfig": {"properties": properties}})["clusterName"]
