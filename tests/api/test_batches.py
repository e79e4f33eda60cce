"""Serverless batches."""

from ..support.harness import JOBS, SPARK_PI, processes_of, wait_for
from ..support.scenario import TOTAL, check_pi

BATCHES = "projects/local/locations/us-central1/batches"


def test_gcloud_streams_each_kind_of_batch(server):
    def submit(kind, *words):
        result = server.gcloud(f"dataproc batches submit {kind}", *words)
        assert "did not finish streaming" not in result.stderr
        return result.stderr

    check_pi(submit("spark", "--class", SPARK_PI["mainClass"], "--jars", SPARK_PI["jarFileUris"][0]))
    query = server.upload(
        "batch.sql", "CREATE TABLE t USING parquet AS SELECT ${n} * 2 AS n; SELECT concat('n=', n) FROM t"
    )
    assert "n=42" in submit("spark-sql", query, "--vars=n=21")
    assert TOTAL in submit("pyspark", JOBS / "total.py", "--deps-bucket=tests", "--", 1000, "gs://tests/batch")


def test_failure_cancel_and_ttl(own_server, tmp_path):
    server = own_server

    def create(name, job, **fields):
        return server.call("POST", f"{BATCHES}?batchId={name}", {"pysparkBatch": job["pysparkJob"], **fields})

    def gate(name):
        return server.script("gate.py", tmp_path / name, tmp_path / "never")

    failed = create("failed", server.script("fail.py"), labels={"team": "a"})
    cancelled = create("cancelled", gate("cancelled"))
    expired = create("expired", gate("expired"), environmentConfig={"executionConfig": {"ttl": "600s"}})
    assert "ValueError: the ledger" in server.finished(failed)["error"]["message"]
    wait_for(lambda: (tmp_path / "cancelled").exists() and (tmp_path / "expired").exists(), "the batches to start")
    assert server.refusal("DELETE", f"{BATCHES}/cancelled")[0] == "FAILED_PRECONDITION"

    server.advance_clock(600)
    assert "ttl" in server.succeeded(expired)["response"]["stateMessage"]
    server.gcloud("dataproc batches cancel cancelled")
    history = server.succeeded(cancelled)["response"]["stateHistory"]
    assert [entry["state"] for entry in history] == ["PENDING", "RUNNING", "CANCELLING"]
    assert not processes_of(server.data_dir / "units")

    def listed(text):
        return [batch["name"].split("/")[-1] for batch in server.gcloud_json("dataproc batches list --filter", text)]

    assert listed('state = CANCELLED and create_time > "2000-01-01T00:00:00Z"') == ["expired", "cancelled"]
    assert listed("labels.team = a OR batch_id = expired") == ["expired", "failed"]
    assert server.refusal("POST", f"{BATCHES}?batchId=failed", {"sparkBatch": SPARK_PI})[0] == "ALREADY_EXISTS"
