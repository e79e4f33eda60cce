"""`hearth env --proxy`. No server here has `--tunnel` while a client names one of Google's hosts."""

import base64
import datetime
import http.client
import http.server
import json
import os
import ssl
import sys
import threading
import time
import urllib.parse
from pathlib import Path

import psutil
import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from google.auth import crypt, exceptions, jwt
from google.auth.transport.requests import Request
from google.oauth2 import service_account

from ..support.harness import HEARTH, REGION, Server, run

JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
CLUSTERS = f"{REGION}/clusters"
# A program for Google Cloud, with no credential and no word of Hearth in it.
PROGRAM = """
import json
import sys

from google.cloud import dataproc_v1, storage

transport = sys.argv[1]
seen = {}

parent = "projects/local/regions/europe-west1"
template = {
    "id": f"zero-change-{transport}",
    "placement": {"cluster_selector": {"cluster_labels": {"team": "data"}}},
    "jobs": [{"step_id": "one", "spark_sql_job": {"query_list": {"queries": ["SELECT 1"]}}}],
}
regional = {"api_endpoint": "europe-west1-dataproc.googleapis.com:443"}
writer = dataproc_v1.WorkflowTemplateServiceClient(transport=transport, client_options=regional)
name = writer.create_workflow_template(parent=parent, template=template).name
seen["template"] = dataproc_v1.WorkflowTemplateServiceClient(transport=transport).get_workflow_template(name=name).name

bucket = storage.Client().create_bucket(f"zero-change-{transport}")
with bucket.blob("resumable").open("wb", chunk_size=256 << 10) as upload:
    upload.write(b"x" * 600_000)
blob = bucket.get_blob("resumable")
seen["link"], seen["size"] = blob.media_link, len(blob.download_as_bytes())
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def env(server):
    return server.exports("--proxy")


@pytest.fixture
def listener(tmp_path):
    """The port of an HTTPS server on loopback, and the file of the user's own root that it needs."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=The user's root"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    root, secret, pem = tmp_path / "root.pem", tmp_path / "root.key", serialization.Encoding.PEM
    root.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    secret.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))

    class Teapot(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(418)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root, secret)
    with http.server.HTTPServer(("127.0.0.1", 0), Teapot) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever).start()
        yield site.server_port, root
        site.shutdown()


def evaluated(before):
    shell = run(["sh", "-c", 'exports=$("$0" env --proxy) && eval "$exports" && env -0', HEARTH], before)
    return dict(entry.split("=", 1) for entry in shell.stdout.split("\0") if entry)


def without_overrides(env):
    return {name: value for name, value in env.items() if "_ENDPOINT" not in name}


def through(server, host, roots, port=443, headers=None):
    """A connection by way of the proxy, which verifies as Python does from 3.13 on."""
    context = ssl.create_default_context(cafile=roots)
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    connection = http.client.HTTPSConnection(server.address, context=context)
    connection.set_tunnel(host, port, headers)
    return connection


def status_of(connection, path, token=""):
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    with connection.getresponse() as response:
        connection.close()
        return response.status


def basic(credential):
    return {"Proxy-Authorization": f"Basic {base64.b64encode(credential.encode()).decode()}"}


def credential_of(env):
    return urllib.parse.urlsplit(env["HTTPS_PROXY"]).netloc.split("@")[0]


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_the_client_libraries_need_no_change(server, env, transport):
    seen = json.loads(run([sys.executable, "-c", PROGRAM, transport], env).stdout)
    assert server.call("GET", seen["template"])["id"] == f"zero-change-{transport}"
    assert seen["link"].startswith("https://storage.googleapis.com/")
    assert seen["size"] == 600_000
    assert server.download(f"gs://zero-change-{transport}/resumable") == b"x" * 600_000


def test_gcloud_needs_no_endpoint_overrides(server, env):
    uri, env = server.upload("by-proxy", "through the proxy"), without_overrides(env)
    assert run(["gcloud", "storage", "cat", uri], env).stdout == "through the proxy"
    del env["CLOUDSDK_AUTH_ACCESS_TOKEN"]
    env["CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"] = env["GOOGLE_APPLICATION_CREDENTIALS"]
    run(["gcloud", "dataproc", "workflow-templates", "create", "by-proxy", "--region=europe-west2"], env)
    assert server.call("GET", "projects/local/regions/europe-west2/workflowTemplates/by-proxy")["version"] == 1


@pytest.mark.full
def test_a_go_client_accepts_the_certificates_and_the_key(server, env, tmp_path):
    plugins = Path(os.environ["TEST_TERRAFORM_PLUGINS"])
    source = next(plugins.glob("*/hashicorp/google")).relative_to(plugins)
    configuration = {
        "terraform": {"required_providers": {"google": {"source": str(source)}}},
        "resource": {"google_storage_bucket": {"by_proxy": {"name": "from-go", "location": "US"}}},
    }
    (tmp_path / "main.tf.json").write_text(json.dumps(configuration))
    env = without_overrides(env)
    del env["GOOGLE_OAUTH_ACCESS_TOKEN"]
    run(["tofu", "init", f"-plugin-dir={plugins}"], env, cwd=tmp_path)
    run(["tofu", "apply", "-auto-approve"], env, cwd=tmp_path)
    assert server.call("GET", "/storage/v1/b/from-go")["name"] == "from-go"


def test_each_host_serves_its_own_paths_to_callers_with_a_token(server, env):
    buckets = "/storage/v1/b?project=local"
    for label, path, token, status in [
        ("dataproc", f"/v1/{CLUSTERS}", server.token, 200),
        ("us-central1-dataproc", f"/v1/{CLUSTERS}", "", 401),
        ("us-west1-gkemulticloud", "/v1/projects/local/locations/us-west1/azureClusters", server.token, 200),
        ("dataprocgdc", f"/v1/{CLUSTERS}", "", 401),
        ("storage", buckets, "", 401),
        ("storage", buckets, credential_of(env).split(":")[1], 401),
        ("www", buckets, server.token, 200),
        ("www", "/drive/v3/files", server.token, 501),
        ("oauth2", buckets, server.token, 501),
    ]:
        connection = through(server, f"{label}.googleapis.com", env["SSL_CERT_FILE"])
        assert status_of(connection, path, token) == status, (label, path)


def test_the_authority_is_constrained_private_and_this_installations_own(server, env, own_server):
    folder = server.data_dir / "proxy"
    authority = x509.load_pem_x509_certificate((folder / "authority.pem").read_bytes())
    constraints = authority.extensions.get_extension_for_class(x509.NameConstraints)
    assert constraints.critical and constraints.value.permitted_subtrees == [x509.DNSName("googleapis.com")]
    assert [str(name.value) for name in constraints.value.excluded_subtrees] == ["0.0.0.0/0", "::/0"]
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}

    with pytest.raises(OSError, match="run `hearth env --proxy`"):
        through(own_server, "dataproc.googleapis.com", env["SSL_CERT_FILE"]).connect()
    own_server.exports("--proxy")
    with pytest.raises(ssl.SSLCertVerificationError):
        through(own_server, "dataproc.googleapis.com", env["SSL_CERT_FILE"]).connect()


@pytest.mark.parametrize("fault", [None, "signature", "expired", "algorithm", "issuer", "audience"])
def test_only_a_sound_token_is_accepted(server, env, fault):
    account = json.loads(Path(env["GOOGLE_APPLICATION_CREDENTIALS"]).read_text())
    signer = crypt.RSASigner.from_service_account_info(account)
    if fault == "signature":
        signer = crypt.RSASigner(rsa.generate_private_key(65537, 2048), signer.key_id)

    def token(audience):
        issued = int(time.time()) - (7200 if fault == "expired" else 0)
        issuer = "other@hearth.invalid" if fault == "issuer" else account["client_email"]
        audience = "https://other.invalid/" if fault == "audience" else audience
        signed = jwt.encode(signer, {"iss": issuer, "aud": audience, "iat": issued, "exp": issued + 3600}).decode()
        unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=") + f".{signed.split('.')[1]}."
        return unsigned if fault == "algorithm" else signed

    status, answer = server.send("GET", CLUSTERS, token=token("https://dataproc.googleapis.com/"))
    form = {"grant_type": JWT_BEARER, "assertion": token("https://oauth2.googleapis.com/token")}
    granted = requests.post(account["token_uri"], form).json()
    if fault:
        assert status == 401 and fault in answer["error"]["message"]
        assert granted["error"] == "invalid_grant" and fault in granted["error_description"]
    else:
        assert status == 200
        assert server.send("GET", CLUSTERS, token=granted["access_token"])[0] == 200


def test_an_access_token_outlives_the_server_but_not_its_key(own_server):
    key_file = own_server.exports("--proxy")["GOOGLE_APPLICATION_CREDENTIALS"]
    credentials = service_account.Credentials.from_service_account_file(key_file, scopes=SCOPES)
    credentials.refresh(Request())
    own_server.kill()
    own_server.start(own_server.address)
    assert own_server.send("GET", CLUSTERS, token=credentials.token)[0] == 200

    for file in (own_server.data_dir / "proxy").iterdir():
        file.unlink()
    assert own_server.send("GET", CLUSTERS, token=credentials.token)[0] == 401
    own_server.exports("--proxy")
    with pytest.raises(exceptions.RefreshError, match="signature"):
        credentials.refresh(Request())


def test_the_users_roots_stay_trusted_and_a_second_eval_changes_nothing(server, listener):
    port, root = listener
    before = {name: value for name, value in server.env.items() if "_CA_" not in name and "SSL_" not in name}
    once = evaluated({**before, "CURL_CA_BUNDLE": str(root)})
    assert evaluated(once) == once
    fetch = f"import requests; print(requests.get('https://localhost:{port}').status_code)"
    assert run([sys.executable, "-c", fetch], once).stdout == "418\n"
    assert status_of(through(server, "storage.googleapis.com", once["REQUESTS_CA_BUNDLE"]), "/storage/v1/b") == 401
    assert Path(once["SSL_CERT_FILE"]).read_text().count("BEGIN CERTIFICATE") > 1, "the system's roots"

    failed = run([HEARTH, "env", "--proxy"], {**before, "CURL_CA_BUNDLE": "/absent.pem"}, check=False)
    assert failed.returncode == 1 and failed.stdout == "false\n" and "CURL_CA_BUNDLE" in failed.stderr


def test_a_server_started_from_such_a_shell_has_the_users_own_proxy(own_server):
    before, own_server.own_env = own_server.env, own_server.exports("--proxy")
    own_server.kill()
    own_server.start(own_server.address)
    has = psutil.Process(own_server.process.pid).environ()
    for name in ["HTTPS_PROXY", "https_proxy", "grpc_proxy", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"]:
        assert has.get(name) == before.get(name), name


def test_another_host_is_refused_with_the_reason(server, env, listener):
    port, root = listener
    with pytest.raises(OSError, match=f"403 Hearth does not serve localhost:{port}.*--tunnel"):
        through(server, "localhost", root, port, basic(credential_of(env))).connect()


def test_the_tunnel_needs_the_credential(tmp_path, listener):
    port, root = listener
    server = Server(tmp_path, "--tunnel")
    try:
        credential = credential_of(server.exports("--proxy"))
        for headers in [None, basic(f"{credential}0"), basic("")]:
            with pytest.raises(OSError, match="407 Hearth's tunnel needs the credential"):
                through(server, "localhost", root, port, headers).connect()
        assert status_of(through(server, "localhost", root, port, basic(credential)), "/") == 418
    finally:
        server.close()
