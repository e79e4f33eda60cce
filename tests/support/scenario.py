"""What gcloud and the Python client are each asked to do."""

import re

TOTAL = "total 499500"
SQUARES = f"squares {sum(number**2 for number in range(100))}"


def two_tables(cluster, prefix):
    """Two parallel steps that each create a table from a parameter, and a third that reads both."""

    def create(step):
        query = f"CREATE TABLE {prefix}_{step} USING parquet AS SELECT ${{number}} AS n"
        job = {"queryList": {"queries": [query]}, "scriptVariables": {"number": "0"}}
        return {"stepId": step, "sparkSqlJob": job}

    product = f"SELECT concat('product ', a.n * b.n) FROM {prefix}_left a CROSS JOIN {prefix}_right b"
    read = {"queryList": {"queries": [product]}}
    return {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": cluster}}},
        "jobs": [
            create("left"),
            create("right"),
            {"stepId": "read", "prerequisiteStepIds": ["left", "right"], "sparkSqlJob": read},
        ],
        "parameters": [
            {
                "name": step.upper(),
                "fields": [f"jobs['{step}'].sparkSqlJob.scriptVariables['number']"],
                "validation": {"regex": {"regexes": ["[0-9]+"]}},
            }
            for step in ["left", "right"]
        ],
    }


def check_two_tables(server, graph):
    left, right, read = (node["jobId"] for node in graph["nodes"])
    assert "product 42" in server.result(read)
    jobs = [server.job(left), server.job(right)]
    starts = [job["statusHistory"][-1]["stateStartTime"] for job in jobs]
    assert max(starts) < min(job["status"]["stateStartTime"] for job in jobs), "the steps did not overlap"


def check_pi(output):
    assert abs(float(re.search(r"Pi is roughly ([\d.]+)", output)[1]) - 3.14) < 0.05
