"""Google's clients show their tokens to Google, so those work from one host alone.

Another host is played by a reverse proxy's headers, as they arrive over loopback."""

import json
import os
from pathlib import Path

import pytest
import requests

from ..support.harness import HEARTH, REGION, run

ELSEWHERE = {"X-Forwarded-For": "192.0.2.1"}
BUCKETS = "/storage/v1/b?project=local"
SHOWN_TO_GOOGLE = ["CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"]


def status(server, token, headers=(), path=BUCKETS):
    return requests.get(
        server.endpoint + path, headers={"Authorization": f"Bearer {token}", **dict(headers)}
    ).status_code


def exchanged(server, token, headers=None):
    form = {"grant_type": "refresh_token", "refresh_token": token}
    return requests.post(f"{server.endpoint}/token", form, headers=headers).json().get("access_token")


@pytest.mark.parametrize("relayed", [ELSEWHERE, {"Host": "hearth.example"}, {"Via": "1.1 proxy"}])
def test_the_owners_clients_get_tokens_that_no_reverse_proxy_can_bring(server, relayed):
    for name in SHOWN_TO_GOOGLE:
        assert status(server, server.env[name]) == 200
        assert status(server, server.env[name], relayed) == 401, name
    assert status(server, server.token, relayed) == 200


def test_a_named_tokens_clients_get_one_for_their_own_address(server, tmp_path):
    token = server.new_token("ana", "--role", "local=viewer")
    (tmp_path / "token").write_text(token)
    flags = ["--endpoint", server.endpoint, "--token-file", tmp_path / "token"]
    env = server.exports(*flags)
    assert [name for name, value in env.items() if token in value] == ["HEARTH_TOKEN"]
    for name in SHOWN_TO_GOOGLE:
        assert (status(server, env[name]), status(server, env[name], ELSEWHERE)) == (200, 401)
    assert status(server, env[name], path="/storage/v1/b?project=other") == 403
    assert exchanged(server, env[name], ELSEWHERE) is None

    theirs, third = exchanged(server, token, ELSEWHERE), {"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}
    assert [status(server, theirs, headers) for headers in [ELSEWHERE, third, {}]] == [200, 401, 401]
    assert server.exports(*flags) == env

    server.hearth("tokens", "revoke", "ana")
    assert (status(server, env[name]), status(server, theirs, ELSEWHERE)) == (401, 401)
    refused = run([HEARTH, "env", *flags], server.env, check=False)
    assert refused.stdout == "false\n" and "still good" in refused.stderr


def test_a_jobs_libraries_get_a_token_for_their_own_address(server, single):
    program = """
import time, google.auth, google.auth.transport.requests
credentials, _ = google.auth.default()
credentials.refresh(google.auth.transport.requests.Request())
print("token", credentials.token, "ends", flush=True)
time.sleep(600)
"""
    job = server.submit(single, {"pysparkJob": {"mainPythonFileUri": server.upload("shows.py", program)}})
    server.wait_for_output(job, " ends")
    token = server.output(job).partition("token ")[2].split()[0]
    assert (status(server, token), status(server, token, ELSEWHERE)) == (200, 401)
    assert status(server, token, path=f"/v1/{REGION}/jobs") == 403
    assert exchanged(server, token, ELSEWHERE) is None
    server.call("POST", f"{REGION}/jobs/{job}:cancel", {})
    server.ended(job)
    assert status(server, token) == 401


@pytest.mark.full
def test_gcsfs_is_aimed_at_hearth(server):
    uri, env = server.upload("for-gcsfs", "read from Hearth"), server.exports("--proxy")
    # gcsfs takes no notice of a proxy, so it may call nothing until its address has been checked.
    program = f"""
import fsspec, gcsfs
for files in gcsfs.GCSFileSystem(), fsspec.filesystem("gs"), fsspec.filesystem("gcs"):
    assert files.base.startswith({json.dumps(server.endpoint)}), files.base
    print(files.cat_file({json.dumps(uri)}).decode())
"""
    python = Path(os.environ["TEST_AIRFLOW"]).with_name("python")
    assert run([python, "-c", program], env).stdout == "read from Hearth\n" * 3
