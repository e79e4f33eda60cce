"""Every route, parameter and header is served or refused by name, and the XML API's reads are served."""

import base64
import gzip
import hashlib
import json
from urllib.parse import quote
from xml.etree import ElementTree

import grpc
import pytest
import requests
from google.cloud import dataproc_v1

from ..support.harness import REGION, run

OBJECTS = "/storage/v1/b/tests/o"
UPLOAD = f"/upload{OBJECTS}"
POLICIES = f"/v1/{REGION}/autoscalingPolicies"
PAST, FUTURE = "Sun, 06 Nov 1994 08:49:37 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"
OWN_ROOTS = "storage upload download resumable batch hearth container compute gateway console token metrics healthz"


class Client:
    """At the server's own address, or at one of Google's hosts through the proxy."""

    def __init__(self, server, host=None):
        self.origin, self.options = server.endpoint, {}
        if host:
            self.origin = f"https://{host}.googleapis.com"
            self.options = {"proxies": {"https": server.endpoint}, "verify": server.authority}
        self.headers = {"Authorization": f"Bearer {server.token}", "Accept-Encoding": "identity"}

    def __call__(self, verb, path, body=None, headers=None):
        url = self.origin + path if path.startswith("/") else path
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = self.headers | (headers or {})
        return requests.request(
            verb, url, data=body, headers=headers, allow_redirects=False, timeout=300, **self.options
        )

    def put(self, name, content, bucket="tests", query=""):
        self("POST", "/storage/v1/b?project=local", {"name": bucket})
        answer = self("POST", f"/upload/storage/v1/b/{bucket}/o?name={quote(name, '')}&{query}", content)
        assert answer.ok, answer.text
        return answer.json()


def error_of(answer):
    return answer.status_code, ElementTree.fromstring(answer.content).findtext("Code")


def md5(content):
    return base64.b64encode(hashlib.md5(content).digest()).decode()


@pytest.fixture(scope="module")
def send(server):
    server.authority = server.exports("--proxy")["SSL_CERT_FILE"]
    client = Client(server)
    client.put("thing", b"123456789")
    return client


@pytest.fixture(params=[None, "storage"])
def xml(server, send, request):
    return Client(server, request.param)


@pytest.mark.parametrize("way", ["endpoint", "proxy"])
def test_terraforms_state_is_kept_and_locked_in_a_bucket(server, send, tmp_path, way):
    env = server.env
    if way == "proxy":
        env = server.exports("--proxy")
        del env["GOOGLE_STORAGE_CUSTOM_ENDPOINT"]
    configuration = {
        "terraform": {"backend": {"gcs": {"bucket": "tests", "prefix": way}}},
        "resource": {"terraform_data": {"kept": {"input": "value"}}},
    }
    first, second = tmp_path / "first", tmp_path / "second"
    for folder in (first, second):
        folder.mkdir()
        (folder / "main.tf.json").write_text(json.dumps(configuration))

    def tofu(folder, *words, check=True):
        return run(["tofu", *words], env | {"TF_CLI_ARGS": "-no-color"}, check, cwd=folder)

    tofu(first, "init")
    tofu(first, "apply", "-auto-approve")
    tofu(second, "init")
    assert len(json.loads(server.download(f"gs://tests/{way}/default.tfstate"))["resources"]) == 1
    tofu(second, "plan", "-detailed-exitcode")

    lock = send.put(f"{way}/default.tflock", json.dumps({"Who": "a-colleague"}).encode())
    assert "a-colleague" in tofu(second, "plan", check=False).stderr
    tofu(second, "force-unlock", "-force", lock["generation"])
    tofu(second, "destroy", "-auto-approve")
    assert tofu(first, "state", "list").stdout == ""


def test_an_object_is_read_by_the_xml_api(send, xml):
    send.put("a b/c+é", b"123456789")
    changes = {"contentType": "text/csv", "metadata": {"key": "value", "odd key": "two\nlines"}}
    stored = send("PATCH", f"{OBJECTS}/a%20b%2Fc+é", changes).json()
    path, generation = "/tests/a%20b/c+é", stored["generation"]
    etag = f'"{hashlib.md5(b"123456789").hexdigest()}"'
    expected = {
        "content-length": "9",
        "content-type": "text/csv",
        "etag": etag,
        "x-goog-generation": generation,
        "x-goog-hash": f"crc32c={stored['crc32c']}, md5={stored['md5Hash']}",
        "x-goog-meta-key": "value",
        "x-goog-meta-odd%20key": "two lines",
        "x-goog-metageneration": "2",
        "x-goog-stored-content-length": "9",
    }
    for verb, spelling, content in [("GET", path, b"123456789"), ("HEAD", "/tests/a%20b%2Fc%2Bé", b"")]:
        answer = xml(verb, f"{spelling}?generation={generation}")
        assert (answer.content, {name: answer.headers.get(name) for name in expected}) == (content, expected)
    assert xml("GET", f"{path}?response-content-type=a/b").headers["content-type"] == "a/b"

    for headers, outcome in [
        ({"Range": "bytes=2-4"}, (206, b"345")),
        ({"Range": "bytes=-2", "If-Range": etag}, (206, b"89")),
        ({"Range": "bytes=-2", "If-Range": '"older"'}, (200, b"123456789")),
        ({"Range": "bytes=9-"}, (416, "InvalidRange")),
        ({"x-goog-if-generation-match": generation, "x-goog-if-metageneration-match": "2"}, (200, b"123456789")),
        ({"x-goog-if-generation-match": "0"}, (412, "PreconditionFailed")),
        ({"x-goog-if-metageneration-match": "1"}, (412, "PreconditionFailed")),
        ({"If-Match": etag, "If-Modified-Since": PAST}, (200, b"123456789")),
        ({"If-Match": '"older"'}, (412, "PreconditionFailed")),
        ({"If-Unmodified-Since": PAST}, (412, "PreconditionFailed")),
        ({"If-None-Match": etag}, (304, b"")),
        ({"If-Modified-Since": FUTURE}, (304, b"")),
        ({"If-Modified-Since": "yesterday"}, (400, "InvalidArgument")),
        ({"x-goog-encryption-key": "abc"}, (400, "InvalidArgument")),
    ]:
        answer = xml("GET", path, headers=headers)
        assert ((answer.status_code, answer.content) if answer.ok else error_of(answer)) == outcome, headers
    for absent in [f"{path}?generation=1", "/tests/absent", "/tests/%3C%01&"]:
        assert error_of(xml("GET", absent)) == (404, "NoSuchKey")
    assert error_of(xml("GET", "/absent/thing")) == (404, "NoSuchBucket")
    assert xml("HEAD", "/tests/absent").status_code == 404

    send.put("zipped", gzip.compress(b"hello"), query="contentEncoding=gzip")
    for accepted, encoding in [("gzip", "gzip"), ("identity", None), ("gzip;q=0", None)]:
        answer = xml("GET", "/tests/zipped", headers={"Accept-Encoding": accepted})
        assert (answer.content, answer.headers.get("content-encoding")) == (b"hello", encoding)
        assert answer.headers["x-goog-stored-content-encoding"] == "gzip"


def test_the_rest_of_the_xml_api_is_refused_by_name(server, xml):
    for verb, path in [
        ("GET", "/tests"),
        ("GET", "/tests/?list-type"),
        ("GET", "/tests/thing?acl"),
        ("PUT", "/tests/thing"),
        ("POST", "/tests/thing?uploads"),
        ("DELETE", "/tests/thing"),
    ]:
        answer = xml(verb, path, b"other")
        assert error_of(answer) == (400, "NotImplemented") and f"{verb} {path}" in answer.text
    signed = xml("GET", "/tests/thing?X-Goog-Signature=00", headers={"Authorization": None})
    assert signed.status_code == 401 and "signed URLs" in signed.text
    assert server.download("gs://tests/thing") == b"123456789"


def test_a_bucket_may_be_named_like_a_part_of_the_server(server, send):
    tunnel = Client(server, "storage")
    for bucket in OWN_ROOTS.split():
        for name in ["state", "v1/b/c", "admin/tokens", "console/links", "watch/x", "storage/v1/b"]:
            send.put(name, name.encode(), bucket)
            assert send("GET", f"/{bucket}/{quote(name, '')}").text == name, (bucket, name)
            # With its slashes as they are, the path may be a route's, which comes first.
            path = f"/{bucket}/{name}"
            if "/storage/v1/b" not in path:
                assert tunnel("GET", path).text == name, path
                assert send("GET", path).status_code != 404 or path == "/hearth/console/links", path
    areas = {line.split('"')[1] for line in send("GET", "/metrics").text.splitlines() if "{area=" in line}
    assert "xml" in areas and not areas & {"compute", "tests"}


def test_a_route_that_is_not_served_does_not_say_absent(server, send):
    send.put("thing", b"", "compute")
    for host, verb, path in [
        (None, "GET", f"/v1/{REGION}/clusters/a/nothing"),
        (None, "PUT", f"/v1/{REGION}/jobs"),
        (None, "GET", f"/v1beta2/{REGION}/clusters/a"),
        (None, "GET", f"/v1alpha1/{REGION}/nothing"),
        (None, "GET", f"/{REGION}/batches/a"),
        (None, "GET", "/compute/v1/projects/local/global/networks/default"),
        (None, "POST", "/compute/v1/projects/local/global/networks"),
        (None, "GET", "/bigquery/v2/projects/local/datasets/a"),
        (None, "GET", "/container/v1/projects/local/locations/a/operations/b"),
        (None, "GET", "/container/v1beta1/projects/local/locations/a/clusters/b"),
        (None, "GET", "/hearth/admin/nothing"),
        (None, "GET", "/hearth/overview/nothing"),
        (None, "DELETE", "/hearth/watch/projects/local"),
        (None, "GET", "/gateway/no/thing"),
        ("dataproc", "GET", "/tests/thing"),
        ("www", "GET", "/drive/v3/files"),
        ("oauth2", "POST", "/revoke"),
    ]:
        answer = Client(server, host)(verb, f"{path}?alt=json")
        assert answer.status_code == 501 and f"{verb} {path}" in answer.json()["error"]["message"], (path, answer.text)

    for path in ["b/tests/iam", "b/tests/acl", "b/tests/notificationConfigs/1", "b/tests/o/thing/acl", "projects/a"]:
        answer = send("GET", f"/storage/v1/{path}")
        assert answer.status_code == 400 and f"GET /storage/v1/{path}" in answer.text
    parts = "".join(f"--x\n\nGET {path} HTTP/1.1\n\n" for path in ["/storage/v1/b/tests/iam", "/tests/thing"])
    answer = send("POST", "/batch/storage/v1", f"{parts}--x--", {"Content-Type": "multipart/mixed; boundary=x"})
    assert answer.text.count("HTTP/1.1 400") == 2 and "GET /tests/thing" in answer.text
    for command in ["storage buckets get-iam-policy gs://tests", "compute networks describe default"]:
        assert "Hearth does not serve GET" in server.gcloud(command, check=False).stderr


def test_an_upload_follows_its_commands(server, send):
    def start(name, **headers):
        headers |= {"X-Goog-Upload-Protocol": "resumable"}
        answer = send("POST", f"{UPLOAD}?name={name}", {}, headers)
        assert server.download(f"gs://tests/{name}") is None and answer.headers["x-goog-upload-status"] == "active"
        return answer.headers["x-goog-upload-url"]

    def command(url, words, offset=None, content=b""):
        headers = {"X-Goog-Upload-Command": words, "X-Goog-Upload-Offset": offset, "Authorization": None}
        answer = send("POST", url, content, headers)
        return answer.status_code, *(answer.headers.get(f"x-goog-upload-{it}") for it in ("status", "size-received"))

    url = start("commanded")
    assert command(url, "upload", "0", b"1234") == command(url, "query") == (200, "active", "4")
    assert command(url, "upload", "5", b"6") == (400, "active", None)
    assert command(url, "upload, finalize", "2", b"3456") == command(url, "query") == (200, "final", "6")
    assert server.download("gs://tests/commanded") == b"123456"

    declared = {"X-Goog-Upload-Header-Content-Length": "2", "X-Goog-Upload-Header-Content-Type": "a/b"}
    url = start("declared", **declared, **{"X-Goog-Upload-Command": "start"})
    assert command(url, "upload", "0", b"123") == (400, "active", None)
    assert command(url, "upload", "0", b"12") == (200, "active", "2")
    assert command(url, "finalize") == (200, "final", "2")
    answer = send("GET", "/tests/declared")
    assert (answer.content, answer.headers["content-type"]) == (b"12", "a/b")

    url = start("cancelled")
    assert [command(url, "cancel"), command(url, "query")] == [(200, "cancelled", None), (404, "final", None)]

    related = {"X-Goog-Upload-Protocol": "multipart", "Content-Type": "multipart/related; boundary=x"}
    send("POST", UPLOAD, b'--x\n\n{"name": "parts"}\n--x\n\ninside\n--x--', related)
    assert server.download("gs://tests/parts") == b"inside"


def test_what_storage_cannot_honour_is_refused_by_name(server, send):
    related = {"Content-Type": "multipart/related; boundary=x"}
    encoded = b"--x\n\n{}\n--x\nContent-Transfer-Encoding: base64\n\naGk=\n--x--"
    for word, query, headers in [
        ("md5", "", {"Content-MD5": md5(b"other")}),
        ("X-Goog-Hash", "", {"X-Goog-Hash": "sha256=00"}),
        ("Content-Range", "", {"Content-Range": "bytes 0-1/100"}),
        ("announced", "", {"X-Goog-Upload-Header-Content-Length": "1"}),
        ("Content-Transfer-Encoding", "uploadType=multipart", related),
        ("uploadType", "", related),
        ("uploadType", "uploadType=chunked", {}),
        ("contradicts", "uploadType=media", {"X-Goog-Upload-Protocol": "resumable"}),
        ("X-Goog-Upload-Command", "", {"X-Goog-Upload-Command": "upload"}),
        ("Content-Encoding", "", {"Content-Encoding": "br"}),
        ("x-goog-encryption-kms-key-name", "", {"x-goog-encryption-kms-key-name": "k"}),
        ("x-goog-copy-source-encryption-key", "", {"x-goog-copy-source-encryption-key": "k"}),
        ("x-goog-content-length-range", "", {"x-goog-content-length-range": "0,1"}),
        ("x-goog-acl", "", {"x-goog-acl": "public-read"}),
        ("predefinedAcl", "predefinedAcl=public-read", {}),
        ("kmsKeyName", "kmsKeyName=k", {}),
        ("alt=proto", "$alt=proto", {}),
        ("fields", "fields=a(", {}),
    ]:
        answer = send("POST", f"{UPLOAD}?name=refused&{query}", encoded, headers)
        assert answer.status_code == 400 and word in answer.text, (word, answer.text)
    assert server.download("gs://tests/refused") is None
    assert send("GET", f"{OBJECTS}/thing", headers={"X-HTTP-Method-Override": "DELETE"}).status_code == 400


def test_storage_honours_the_rest(send):
    guard = {"x-goog-if-generation-match": "0"}
    assert send("POST", f"{UPLOAD}?name=thing", b"other", guard).status_code == 412
    delete = f"--x\n\nDELETE {OBJECTS}/thing HTTP/1.1\n\n--x--"
    batch = {"Content-Type": "multipart/mixed; boundary=x", "If-Match": "older"}
    assert "HTTP/1.1 412" in send("POST", "/batch/storage/v1", delete, batch).text

    url = send("POST", f"/resumable{UPLOAD}?name=long&fields=size,metadata", {}).headers["location"]
    last = {"x-goog-meta-key": "value", "Content-MD5": md5(b"12")}
    assert send("PUT", url, b"12", last).json() == {"size": "2", "metadata": {"key": "value"}}
    form = {"X-HTTP-Method-Override": "GET", "Content-Type": "application/x-www-form-urlencoded"}
    assert send("POST", OBJECTS, "prefix=lo&fields=items/name", form).json() == {"items": [{"name": "long"}]}


def test_dataproc_honours_or_refuses_what_googles_front_end_acts_on(server, send):
    yarn = {"scaleUpFactor": 1, "scaleDownFactor": 1, "gracefulDecommissionTimeout": "0s"}
    policy = {"id": "zipped", "workerConfig": {"maxInstances": 3}, "basicAlgorithm": {"yarnConfig": yarn}}
    zipped = {"Content-Encoding": "gzip"}
    made = send("POST", f"{POLICIES}?fields=id", gzip.compress(json.dumps(policy).encode()), zipped)
    assert made.json() == {"id": "zipped"}
    assert "limit" in send("POST", POLICIES, gzip.compress(b" " * (5 << 20)), zipped).text
    assert "Content-Encoding" in send("POST", POLICIES, policy, {"Content-Encoding": "br"}).text
    assert "alt=proto" in send("GET", f"{POLICIES}?alt=proto").text

    form = {"X-HTTP-Method-Override": "GET", "Content-Type": "application/x-www-form-urlencoded"}
    assert send("POST", POLICIES, "fields=policies(id)", form).json() == {"policies": [{"id": "zipped"}]}
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        transport = dataproc_v1.AutoscalingPolicyServiceClient.get_transport_class("grpc")(channel=channel)
        metadata = [("authorization", f"Bearer {server.token}"), ("x-goog-fieldmask", "worker_config.max_instances")]
        client = dataproc_v1.AutoscalingPolicyServiceClient(transport=transport)
        found = client.get_autoscaling_policy(name=f"{REGION}/autoscalingPolicies/zipped", metadata=metadata)
    assert found == dataproc_v1.AutoscalingPolicy(worker_config={"max_instances": 3})
    assert send("POST", f"{POLICIES}/zipped", None, {"X-HTTP-Method-Override": "DELETE"}).ok
    assert send("GET", POLICIES).json() == {}
