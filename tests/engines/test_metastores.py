"""Metastores that clusters and batches share by name."""

from ..support.harness import REGION, SINGLE_NODE, processes_of
from ..support.metastore import SERVICE, SHARING, sql


def test_a_table_is_shared_by_clusters_and_outlives_them(server):
    server.create_cluster("first", SHARING)
    server.create_cluster("second", SHARING)
    sql(server, "first", "CREATE TABLE squares USING parquet AS SELECT id * id AS square FROM range(5)")
    server.delete_cluster("first")
    server.kill()
    server.start(server.listen)
    sql(server, "second", "INSERT INTO squares VALUES (100)")
    server.delete_cluster("second")
    assert not processes_of(server.data_dir / "units")

    batch = {
        "sparkSqlBatch": {"queryFileUri": server.upload("sum.sql", "SELECT sum(square) FROM squares")},
        "runtimeConfig": {"version": "1.2"},
        "environmentConfig": {"peripheralsConfig": {"metastoreService": SERVICE}},
    }
    done = server.succeeded(server.call("POST", "projects/local/locations/us-central1/batches", batch))
    assert server.stream(done["response"]["runtimeInfo"]["outputUri"]).split() == ["130"]


def test_what_a_cluster_cannot_have_is_named(server):
    def refusal(config):
        return server.refusal("POST", f"{REGION}/clusters", {"clusterName": "no", "config": config})[1]

    assert "services/ID" in refusal({"metastoreConfig": {"dataprocMetastoreService": "lake"}})
    assert "enableKerberos" in refusal({"securityConfig": {"kerberosConfig": {"enableKerberos": True}}})

    software = {**SINGLE_NODE["softwareConfig"], "optionalComponents": ["JUPYTER", "PIG", "FLINK"]}
    created = server.call("POST", f"{REGION}/clusters", {"clusterName": "few", "config": {"softwareConfig": software}})
    [warning] = server.succeeded(created)["metadata"]["warnings"]
    assert "optionalComponents" in warning and "JUPYTER, FLINK." in warning
    job = {"placement": {"clusterName": "few"}, "trinoJob": {"queryList": {"queries": ["SELECT 1"]}}}
    assert "optionalComponents" in server.refusal("POST", f"{REGION}/jobs:submit", {"job": job})[1]
