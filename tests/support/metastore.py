"""A metastore that clusters share by name."""

from .harness import SINGLE_NODE

SERVICE = "projects/local/locations/us-central1/services/lake"
SHARING = {**SINGLE_NODE, "metastoreConfig": {"dataprocMetastoreService": SERVICE}}


def sql(server, cluster, query):
    return server.result(server.submit(cluster, {"sparkSqlJob": {"queryList": {"queries": [query]}}}))
