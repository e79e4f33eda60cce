"""Objects' bytes in an object store, and buckets that are a folder or a remote prefix."""

import io
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import requests
from google.api_core import exceptions

from ..support import postgres
from ..support.harness import HEARTH, NO_WAY_OUT, OUTSIDE, SINGLE_NODE, run, wait_for
from .cloud_storage import CloudStorage
from .s3 import S3
from .servers import ServerWith, chunk

MB = 1 << 20
# More than two of an object store's parts.
LARGE = random.Random(1).randbytes(17 * MB)


class Behind:
    """A mounted bucket's files, as another program sees them."""

    def __init__(self, server, s3, bucket):
        self.s3, self.bucket = s3, bucket
        self.folder = server.folder / bucket if bucket == "lake" else None

    def put(self, name, content):
        if not self.folder:
            return self.s3.put(f"far/{self.bucket}/{name}", content)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return (self.folder / name).write_bytes(content)

    def get(self, name):
        return (self.folder / name).read_bytes() if self.folder else self.s3.get(f"far/{self.bucket}/{name}")

    def files(self, prefix):
        if not self.folder:
            return [name for name in self.s3.names(f"far/{self.bucket}/{prefix}") if name.rpartition("/")[2]]
        top = self.folder / prefix
        return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with closing(S3(tmp_path_factory.mktemp("s3"))) as s3:
        s3.wait_until_ready("far")
        yield s3


@pytest.fixture(scope="module")
def server(tmp_path_factory, s3):
    folder = tmp_path_factory.mktemp("mounts")
    for name in ("lake", "frozen"):
        (folder / name).mkdir()
    (folder / "frozen/numbers.csv").write_text("".join(f"{n}\n" for n in range(100)))
    mounts = [f"lake={folder}/lake", f"frozen=file://{folder}/frozen,read-only"]
    mounts += ["amazon=s3://far/amazon", "cloud=gs://far/cloud/"]
    flags = ["--objects=s3://far/objects", *(f"--bucket={mount}" for mount in mounts)]
    with closing(CloudStorage(s3, folder)) as cloud:
        # The proxy variables stay as they are, since this server may have to install Spark.
        direct = dict.fromkeys(["NO_PROXY", "no_proxy"], f"127.0.0.1,{OUTSIDE.get('NO_PROXY', '')}")
        with closing(ServerWith(folder, s3.variables | cloud.variables | direct, *flags)) as server:
            server.bucket("plain").create()
            yield server
    assert s3.secret not in (folder / "server.log").read_text()


def test_seaweedfs_listens_on_loopback_alone(s3):
    sockets = psutil.Process(s3.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("name", ["plain", "lake", "amazon", "cloud"])
def test_the_python_client(server, name):
    bucket = server.bucket(name)
    small = bucket.blob("python/a b+é%.txt")
    small.metadata = {"k": "v"}
    small.upload_from_string("1234", if_generation_match=0)
    with pytest.raises(exceptions.PreconditionFailed):
        bucket.blob(small.name).upload_from_string("other", if_generation_match=0)
    bucket.blob("python/large", chunk_size=7 * MB).upload_from_file(io.BytesIO(LARGE))
    bucket.blob("python/empty").upload_from_string("")
    copy = bucket.copy_blob(small, bucket, "python/copy")
    bucket.blob("python/joined").compose([small, bucket.blob("python/empty"), copy])

    listed = {blob.name.removeprefix("python/"): blob for blob in bucket.list_blobs(prefix="python/", page_size=2)}
    assert list(listed) == ["a b+é%.txt", "copy", "empty", "joined", "large"]
    assert (listed["copy"].metadata, listed["copy"].md5_hash) == ({"k": "v"}, small.md5_hash)
    assert [listed[name].download_as_bytes() for name in ("joined", "empty")] == [b"12341234", b""]
    assert listed["large"].download_as_bytes() == LARGE
    assert listed["large"].download_as_bytes(start=9 * MB, end=9 * MB + 9) == LARGE[9 * MB :][:10]
    bucket.delete_blobs(list(listed.values()), preserve_generation=True)
    assert not list(bucket.list_blobs(prefix="python/"))


@pytest.mark.parametrize("name", ["lake", "amazon"])
def test_gcloud_works_on_files_that_were_there(server, s3, name, tmp_path):
    behind = Behind(server, s3, name)
    behind.put("cli/old/one", b"1")
    (tmp_path / "new").write_bytes(b"22")
    server.gcloud(f"storage cp {tmp_path}/new gs://{name}/cli/deep/er/new")
    assert behind.get("cli/deep/er/new") == b"22"
    assert server.gcloud(f"storage ls gs://{name}/cli").stdout.split() == [
        f"gs://{name}/cli/{folder}/" for folder in ("deep", "old")
    ]
    server.gcloud(f"storage cp -r gs://{name}/cli {tmp_path}")
    assert [(tmp_path / "cli" / file).read_bytes() for file in ("old/one", "deep/er/new")] == [b"1", b"22"]
    server.gcloud(f"storage rm -r gs://{name}/cli")
    assert behind.files("cli/") == [] and not (server.folder / "lake/cli").exists()


def test_a_remote_prefix_lists_as_an_ordinary_bucket_does(server, s3):
    s3.put("far/amazon-beside/list", b"not under the prefix")
    for name in ["a-", "a-b/1", "a.csv", "a/1", "a/2", "a/b/3", "a/b.csv", "a0", "a1/1", "b/x.csv", "c/", "é"]:
        s3.put(f"far/amazon/list/{name}", b"")
        server.bucket("plain").blob(f"list/{name}").upload_from_string("")

    def listing(bucket, **query):
        blobs = server.bucket(bucket).list_blobs(**{"prefix": "list/", **query})
        return sorted(blob.name for blob in blobs), blobs.prefixes

    queries = [{}, {"delimiter": "/"}, {"prefix": "list/a", "delimiter": "/"}, {"prefix": "list/c/", "delimiter": "/"}]
    for query in [
        *queries,
        {"start_offset": "list/a/2", "end_offset": "list/b"},
        # SeaweedFS lists a/1 before a-, and loses its place under a prefix that ends inside a name.
        *[{"prefix": prefix} for prefix in ("li", "list/a", "list/a-", "list/a/b")],
        *[{"start_offset": f"list/{name}"} for name in ("0", "a-b", "a.csv", "a/", "a/b.csv")],
        *[{"end_offset": f"list/{name}"} for name in ("a.d", "a/2", "a/b/")],
        *[{"start_offset": f"list/{name}", "delimiter": "/"} for name in ("a.csv", "a/b/3", "a/c")],
        {"end_offset": "list/b/w", "delimiter": "/"},
        {"match_glob": "**/[13]"},
        {"delimiter": "."},
    ]:
        expected = listing("plain", **query)
        assert expected[0]
        for size in (1, 3, 1000):
            assert listing("amazon", page_size=size, **query) == expected, (query, size)
    assert server.download("gs://amazon/../amazon-beside/list") is None
    assert server.post("amazon", "../escaped", b"x").status_code == 400


def test_a_read_only_bucket_says_so_and_no_mounted_one_is_deleted(server):
    with pytest.raises(exceptions.Forbidden, match="read-only"):
        server.bucket("frozen").blob("numbers.csv").upload_from_string("")
    with pytest.raises(exceptions.BadRequest, match="mounted by --bucket"):
        server.bucket("lake").delete()


def test_spark_carries_parquet_through_every_kind_of_bucket(server, s3):
    tables = [Behind(server, s3, name) for name in ("lake", "amazon")]
    for table in tables:
        table.put("table/k=9/stale.parquet", b"from an earlier run")
    server.create_cluster("across", SINGLE_NODE)
    uris = [f"gs://{name}/table" for name in ("lake", "amazon", "plain")]
    job = server.submit("across", server.script("across.py", "gs://frozen/numbers.csv", *uris))
    assert f"total {8 * 4950}" in server.result(job)
    server.delete_cluster("across")
    for table in tables:
        success, *parts = table.files("table/")
        assert (success, {part[:4] for part in parts}) == ("_SUCCESS", {"k=0/", "k=1/", "k=2/"})
        assert all(table.get(f"table/{part}").endswith(b"PAR1") for part in parts)
    assert sorted(path.name for path in (server.folder / "lake/table").iterdir()) == ["_SUCCESS", "k=0", "k=1", "k=2"]
    assert not (server.data_dir / "storage/blobs").exists()


def test_a_killed_server_loses_nothing_that_it_acknowledged(s3, tmp_path):
    with closing(ServerWith(tmp_path, {**NO_WAY_OUT, **s3.variables, "HEARTH_OBJECTS": "s3://far/killed"})) as server:
        server.upload("before", "kept")
        url = server.bucket("tests").blob("large").create_resumable_upload_session()
        assert chunk(url, f"0-{MB - 1}/*", LARGE[:MB]).status_code == 308

        def cut_off():
            yield LARGE[MB : 12 * MB]
            wait_for(lambda: b"<Upload>" in s3.send("GET", "far", query=[("uploads", "")])[2], "a part in S3")
            server.kill()

        with pytest.raises(requests.ConnectionError):
            chunk(url, f"{MB}-*/*", cut_off())
        server.start(server.listen)
        assert chunk(url, "*/*").headers["range"] == f"bytes=0-{MB - 1}"
        assert chunk(url, f"{MB}-*/*", LARGE[MB:]).status_code == 200
        assert server.download("gs://tests/before") == b"kept" and server.download("gs://tests/large") == LARGE
        wait_for(lambda: len(s3.names("far/killed/blobs/")) == 2, "the parts to go")


def test_two_servers_share_an_upload_and_their_backup_restores_into_a_folder(s3, tmp_path):
    variables = {**NO_WAY_OUT, **s3.variables, "HEARTH_DATABASE": postgres.shared().new_database()}
    folders = [tmp_path / name for name in ("first", "second", "restored")]
    for folder in folders:
        folder.mkdir()
    with (
        closing(ServerWith(folders[0], variables, "--objects=s3://far/team")) as first,
        closing(ServerWith(folders[1], variables, "--objects=s3://far/team")) as second,
    ):
        first.upload("small", "1")
        url = first.bucket("tests").blob("large").create_resumable_upload_session().removeprefix(first.endpoint)
        for server, start, status in [(second, 0, 308), (first, 6 * MB, 308), (second, 12 * MB, 200)]:
            content = LARGE[start : start + 6 * MB]
            span = f"{start}-{start + len(content) - 1}/{len(LARGE)}"
            assert chunk(server.endpoint + url, span, content).status_code == status
        assert first.download("gs://tests/large") == LARGE
        second.hearth("backup", tmp_path / "backup.tar")
    forgetful = [HEARTH, "serve", "--listen=127.0.0.1:0", f"--data-dir={tmp_path}/third"]
    assert "same --objects" in run(forgetful, OUTSIDE | variables, check=False).stderr
    run([HEARTH, "restore", tmp_path / "backup.tar", f"--data-dir={folders[2]}/state"], OUTSIDE | NO_WAY_OUT)
    with closing(ServerWith(folders[2], NO_WAY_OUT)) as restored:
        assert restored.download("gs://tests/small") == b"1" and restored.download("gs://tests/large") == LARGE


def test_a_commit_that_may_have_happened_keeps_its_bytes_until_a_sweep(tmp_path):
    (tmp_path / "state").mkdir(mode=0o700)
    with closing(ServerWith(tmp_path, NO_WAY_OUT)) as server:
        server.upload("kept", "1")
        with closing(sqlite3.connect(server.data_dir / "store/hearth.db", timeout=60)) as database:
            failure = "WHEN NEW.name = 'tests/lost' BEGIN SELECT RAISE(ABORT, 'out of order'); END"
            database.execute(f"CREATE TRIGGER failure BEFORE INSERT ON documents {failure}")
        answer, blobs = server.post("tests", "lost", b"2"), server.data_dir / "storage/blobs"
        assert answer.status_code == 503 and "out of order" in answer.text and len(list(blobs.iterdir())) == 2
        server.kill()
        server.start(server.listen)
        wait_for(lambda: len(list(blobs.iterdir())) == 1, "the sweep")
        assert server.download("gs://tests/kept") == b"1"


def test_a_large_object_streams_through_little_memory(s3, tmp_path):
    with closing(ServerWith(tmp_path, NO_WAY_OUT | s3.variables, "--objects=s3://far/streamed")) as server:

        def peak():
            return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10

        server.upload("small", "1")
        before = peak()
        link = server.post("tests", "huge", (LARGE for _ in range(15))).json()["mediaLink"]
        with requests.get(link, headers={"Authorization": f"Bearer {server.token}"}, stream=True, timeout=300) as body:
            assert all(body.raw.read(len(LARGE)) == LARGE for _ in range(15))
        assert peak() - before < 128 * MB


def test_an_object_store_that_is_away_gives_an_error_to_retry(s3, tmp_path):
    cloud = CloudStorage(s3, tmp_path)
    with closing(ServerWith(tmp_path, NO_WAY_OUT | cloud.variables, "--objects=gs://far/away")) as server:
        with closing(cloud):
            uri = server.upload("a", "1")
            server.call("POST", "/storage/v1/b/tests/o/a/copyTo/b/tests/o/b", {})
            assert server.download(uri) == server.download("gs://tests/b") == b"1"
        answer = server.post("tests", "c", b"3")
        assert answer.status_code == 503
        assert "gs://far/away/" in answer.text and "Connection refused" in answer.text
        assert [blob.name for blob in server.bucket("tests").list_blobs()] == ["a", "b"]


def test_a_wrong_place_or_credential_stops_the_start(s3, tmp_path):
    def refusal(*flags, state="state", **variables):
        env = {name: value for name, value in OUTSIDE.items() if not name.startswith("AWS_")} | NO_WAY_OUT
        command = [HEARTH, "serve", "--listen=127.0.0.1:0", f"--data-dir={tmp_path / state}", *flags]
        result = run(command, env | variables, check=False)
        assert result.returncode != 0 and s3.secret not in result.stderr and s3.key not in result.stderr
        return result.stderr

    place = "--objects=s3://far/claimed"
    assert "set AWS_ACCESS_KEY_ID" in refusal(place, AWS_ENDPOINT_URL="http://127.0.0.1:1")
    assert "set GOOGLE_APPLICATION_CREDENTIALS" in refusal(
        "--bucket=abc=gs://far", GOOGLE_BASE_URL="http://127.0.0.1:1"
    )
    assert "SignatureDoesNotMatch" in refusal(place, **s3.variables | {"AWS_SECRET_ACCESS_KEY": s3.secret + "x"})
    assert "come from variables" in refusal(f"--objects=s3://{s3.key}:{s3.secret}@far")
    assert "overlaps the state folder" in refusal(f"--bucket=all={tmp_path}")
    assert "cannot read the folder" in refusal(f"--bucket=abc={tmp_path}/absent")
    assert "every other bucket" in refusal(place, "--bucket=all=s3://far", **s3.variables)

    (tmp_path / "secret").write_text(f"{s3.secret}\n")
    from_file = s3.variables | {"AWS_SECRET_ACCESS_KEY": "", "AWS_SECRET_ACCESS_KEY_FILE": f"{tmp_path}/secret"}
    with closing(ServerWith(tmp_path, NO_WAY_OUT | from_file, place)) as server:
        server.upload("a", "1")
    assert "objects are in s3://far/claimed/" in refusal()
    assert "another database" in refusal(place, state="fresh", **s3.variables)
    assert len(s3.names("far/claimed/blobs/")) == 1


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], OUTSIDE)
    yield disk
    run(["umount", disk], OUTSIDE)


@pytest.mark.full
def test_a_full_disk_is_named_and_keeps_no_partial_file(small_disk, tmp_path):
    for name in ("storage", "lake"):
        (small_disk / name).mkdir(mode=0o700)
    (tmp_path / "state").mkdir(mode=0o700)
    (tmp_path / "state/storage").symlink_to(small_disk / "storage")
    with closing(ServerWith(tmp_path, NO_WAY_OUT, f"--bucket=lake={small_disk}/lake")) as server:
        server.upload("before", "kept")
        url = server.bucket("tests").blob("resumed").create_resumable_upload_session()
        for send in (lambda: server.post("tests", "a", LARGE), lambda: server.post("lake", "a/b", LARGE)):
            answer = send()
            assert answer.status_code == 503 and "disk is full" in answer.text
        assert chunk(url, "0-*/*", LARGE).status_code == 503
        assert psutil.disk_usage(str(small_disk)).used < MB and not list((small_disk / "lake").iterdir())
        assert chunk(url, "0-*/*", LARGE[:MB]).status_code == 200
        assert server.download("gs://tests/resumed") == LARGE[:MB] and server.download("gs://tests/before") == b"kept"
