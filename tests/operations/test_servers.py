"""Servers on PostgreSQL. Their work on Kubernetes is in test_kubernetes.py."""

import datetime
import shutil
import signal
import socket
from contextlib import closing

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ..support import postgres
from ..support.harness import HEARTH, OUTSIDE, REGION, SINGLE_NODE, Server, processes_of, run, wait_for
from ..support.team import leader, members, server_id, two_servers


@pytest.fixture
def servers(tmp_path):
    with two_servers(tmp_path) as servers:
        yield servers


def gated(server, folder, name):
    return server.script("gate.py", folder / f"{name}.log", folder / f"{name}.go")


def test_local_work_stays_with_its_host_and_any_server_answers_for_it(servers, tmp_path):
    first, second = servers
    cluster = second.create_cluster("home", {**SINGLE_NODE, "endpointConfig": {"enableHttpPortAccess": True}})
    steps = [{"stepId": "one", **gated(first, tmp_path, "one")}]
    steps += [{"stepId": "two", "prerequisiteStepIds": ["one"], **first.script("gate.py", tmp_path / "two.log")}]
    template = {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "home"}}},
        "jobs": steps,
    }
    workflow = first.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
    job = wait_for(lambda: first.call("GET", f"{REGION}/jobs").get("jobs"), "the step")[0]["reference"]["jobId"]
    first.wait_for_output(job, "at the gate")
    assert first.send("GET", f"{REGION}/jobs/{job}", token=second.token)[0] == 200

    page = f"/gateway/{cluster['clusterUuid']}/spark/"
    answer = requests.get(first.endpoint + page, auth=("", first.token), allow_redirects=False)
    assert (answer.status_code, answer.headers["location"]) == (307, second.endpoint + page)

    second.kill()
    (tmp_path / "one.go").touch()
    wait_for(lambda: not members(first)[server_id(second)]["alive"], "the lease to end")
    assert first.job(job)["status"]["state"] == "RUNNING" and not processes_of(first.data_dir / "units")
    second.start(second.listen)
    first.succeeded(workflow)
    assert [(tmp_path / f"{name}.log").read_text() for name in ["one", "two"]] == ["ran\n", "ran\n"]
    assert "through the gate" in first.output(job)


def test_a_forgotten_servers_job_fails_and_its_cluster_moves(servers, tmp_path):
    first, second = servers
    first.create_cluster("home", SINGLE_NODE)
    job = second.submit("home", {**gated(first, tmp_path, "lost"), "scheduling": {"maxFailuresPerHour": 5}})
    second.wait_for_output(job, "at the gate")
    lacking = f"lacks the tables and HDFS of {REGION}/clusters/home, which are on the host of the server at"
    assert f"{lacking} {first.endpoint}" in second.hearth("backup", tmp_path / "backup.tar").stderr
    assert "may be running" in second.refusal("DELETE", f"/hearth/admin/servers/{server_id(first)}")[1]

    first.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "silent" in second.hearth("servers", "list").stdout, "the lease to end")
    second.hearth("servers", "forget", server_id(first))
    assert "was forgotten" in second.ended(job)["status"]["details"]
    assert second.send("GET", f"{REGION}/jobs", token=first.token)[0] == 401
    first.process.send_signal(signal.SIGCONT)
    assert first.process.wait(timeout=60) == 1 and "was forgotten" in first.log()

    second.result(second.submit("home", second.script("gate.py", tmp_path / "moved.log")))
    assert (tmp_path / "lost.log").read_text() == "ran\n"
    # Back again, it ends what is no longer its own.
    first.start(first.listen)
    wait_for(lambda: not processes_of(first.data_dir / "units"), "the old host's processes to end")


def test_a_restart_of_postgres_gives_unavailable_and_then_recovery(tmp_path):
    with closing(postgres.Postgres()) as database, two_servers(tmp_path, database=database.new_database()) as servers:
        first, second = servers
        first.create_cluster("home", SINGLE_NODE)
        job = second.submit("home", gated(first, tmp_path, "job"))
        second.wait_for_output(job, "at the gate")

        database.stop()
        for server in servers:
            assert server.refusal("GET", f"{REGION}/jobs/{job}")[0] == "UNAVAILABLE"
            assert server.refusal("POST", f"{REGION}/clusters", {"clusterName": "no"})[0] == "UNAVAILABLE"
            assert server.send("GET", "/storage/v1/b/tests/o")[0] == 503
        (tmp_path / "job.go").touch()
        wait_for(lambda: list((first.data_dir / "units").glob("*driver*/exit.json")), "the driver's end")
        database.start()

        assert "through the gate" in second.result(job)
        assert (tmp_path / "job.log").read_text() == "ran\n"
        second.delete_cluster("home")
        assert postgres.PASSWORD not in first.log() + second.log()


def test_a_stopped_leader_hands_over_and_a_copy_of_a_folder_ends_the_original(servers, tmp_path):
    first, second = servers
    first.process.terminate()
    assert first.process.wait(timeout=60) == 0
    assert leader(second) != server_id(first)
    assert not members(second)[server_id(first)]["alive"]
    wait_for(lambda: leader(second) == server_id(second), "the second to lead")
    (tmp_path / "lake").mkdir()
    first.flags = [*first.flags, f"--bucket=lake={tmp_path / 'lake'}"]
    first.start(first.listen)
    assert 'this one has "--bucket lake"' in first.log()

    shutil.copytree(second.data_dir, tmp_path / "copy/state")
    # As on another host, from where the original cannot be seen.
    (second.data_dir / "token").unlink()
    with closing(Server(tmp_path / "copy", *second.flags, database=second.own_env["HEARTH_DATABASE"])):
        assert second.process.wait(timeout=60) == 1 and "a copy of its state folder" in second.log()


def test_what_would_lose_or_show_something_is_refused(servers, tmp_path):
    first, url = servers[0], servers[0].own_env["HEARTH_DATABASE"]

    def refusal(folder, *words, **variables):
        result = run([HEARTH, "--data-dir", folder, *words], {**OUTSIDE, **variables}, check=False)
        assert result.returncode == 1 and postgres.PASSWORD not in result.stderr
        return result.stderr

    serve = ["serve", "--listen", "127.0.0.1:0"]
    assert "PGPASSWORD" in refusal(tmp_path / "a", *serve, "--database", url)
    bare = url.replace(f":{postgres.PASSWORD}", "")
    assert "password authentication failed" in refusal(tmp_path / "a", *serve, "--database", bare, PGPASSWORD="no")
    assert "--objects" in refusal(tmp_path / "a", *serve, "--database", bare, PGPASSWORD=postgres.PASSWORD)
    first.kill()
    assert "is not the database" in refusal(first.data_dir, *serve, HEARTH_DATABASE=postgres.shared().new_database())
    assert "a server on PostgreSQL" in refusal(first.data_dir, *serve)


def test_tls_to_postgres_checks_the_certificate(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    (tmp_path / "cert").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tls = ["ssl=on", f"ssl_cert_file={tmp_path / 'cert'}", f"ssl_key_file={tmp_path / 'key'}"]
    with closing(postgres.Postgres("listen_addresses=127.0.0.1", f"port={port}", *tls)):
        url = f"postgres://hearth:{postgres.PASSWORD}@localhost:{port}/postgres?sslmode=verify-full"
        doctor = [HEARTH, "--data-dir", tmp_path / "state", "doctor"]
        assert "certificate" in run(doctor, {**OUTSIDE, "HEARTH_DATABASE": url}, check=False).stdout
        trusting = {**OUTSIDE, "HEARTH_DATABASE": url, "SSL_CERT_FILE": str(tmp_path / "cert")}
        assert "will be set up by the first server" in run(doctor, trusting, check=False).stdout
