"""Moves and copies share their bytes, writes can be repeated, and copies of a database spare each other's bytes."""

import itertools
import shutil
import signal
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import requests

from ..support import postgres
from ..support.harness import HEARTH, NO_WAY_OUT, OUTSIDE, Server, run, wait_for
from .s3 import S3
from .servers import ServerWith, chunk

OBJECTS = "/storage/v1/b/tests/o"
UPLOAD = "/upload/storage/v1/b/tests/o"


def send(server, verb, path, token=None, **options):
    headers = {"Authorization": f"Bearer {server.token}", "x-goog-gcs-idempotency-token": token}
    return requests.request(verb, server.endpoint + path, headers=headers, timeout=300, **options)


def put(server, name, content):
    server.upload(name, content)
    return server.call("GET", f"{OBJECTS}/{name.replace('/', '%2F')}")["generation"]


def batch(server, requests_):
    parts = "".join(f"--b\n\n{line} HTTP/1.1\n{header}\n\n\n" for line, header in requests_)
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "multipart/mixed; boundary=b"}
    reply = requests.post(f"{server.endpoint}/batch/storage/v1", parts + "--b--", headers=headers, timeout=300)
    return [int(line.split()[1]) for line in reply.text.splitlines() if line.startswith("HTTP/1.1")]


def blobs(place):
    return sorted(path.name for path in (place / "blobs").iterdir())


def start_and_sweep(server):
    """A sweep ends by forgetting expired holds, so one of those shows when it is over."""
    hold = '{"id": "past", "purpose": "Backup", "expires": "2020-01-01T00:00:00Z"}'

    def sql(statement, *values):
        with closing(sqlite3.connect(server.data_dir / "store/hearth.db", timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()

    sql("INSERT INTO documents VALUES ('storage.hold', 'past', '', 1, 1, '{}', ?, '')", hold)
    server.start(server.listen)
    wait_for(lambda: not sql("SELECT 1 FROM documents WHERE kind = 'storage.hold'"), "the sweep")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with closing(S3(tmp_path_factory.mktemp("s3"))) as s3:
        s3.wait_until_ready("far")
        yield s3


@pytest.fixture(params=["state folder", "objects in S3", "mounted folder", "mounted S3"])
def anywhere(request, tmp_path):
    """A server whose bucket `tests` has its bytes in each kind of place."""
    (tmp_path / "files").mkdir()
    variables = request.getfixturevalue("s3").variables if "S3" in request.param else {}
    remote = f"s3://far/{uuid.uuid4().hex}"
    flags = {
        "objects in S3": [f"--objects={remote}"],
        "mounted folder": [f"--bucket=tests={tmp_path}/files"],
        "mounted S3": [f"--bucket=tests={remote}"],
    }
    with closing(ServerWith(tmp_path, NO_WAY_OUT | variables, *flags.get(request.param, []))) as server:
        yield server


def test_a_repeated_write_is_answered_as_the_first_was(anywhere):
    server = anywhere
    generations = {name: put(server, name, name) for name in ("a", "b", "c", "d", "e", "f")}
    put(server, "folder/", "")
    pinned = f"ifGenerationMatch=0&ifSourceGenerationMatch={generations['a']}"
    joined = {"sourceObjects": [{"name": "e"}, {"name": "f"}], "deleteSourceObjects": True}
    writes = [
        (f"{OBJECTS}/a/moveTo/o/a2?{pinned}", "1", {}),
        (f"{OBJECTS}/b/moveTo/o/b2", "2", {}),
        (f"{OBJECTS}/c/moveTo/o/c2?ifSourceGenerationMatch={generations['c']}", None, {}),
        (f"{OBJECTS}/folder%2F/moveTo/o/folder2%2F", "3", {}),
        (f"{OBJECTS}/d/copyTo/b/tests/o/d2?ifGenerationMatch=0", "4", {}),
        (f"{OBJECTS}/joined/compose?ifGenerationMatch=0", "5", {"json": joined}),
        (f"{UPLOAD}?name=new&ifGenerationMatch=0", "6", {"data": b"new"}),
    ]
    batched = [(f"POST {OBJECTS}/d/moveTo/o/d3", "x-goog-gcs-idempotency-token: 7")]

    def send_all():
        answers = [send(server, "POST", path, token, **options) for path, token, options in writes]
        assert [answer.status_code for answer in answers] + batch(server, batched) == [200] * 8
        return [answer.json() for answer in answers]

    first = send_all()
    server.kill()
    server.start(server.listen)
    assert send_all() == first
    names = [item["name"] for item in server.call("GET", OBJECTS)["items"] if item["name"] != "folder2/"]
    expected = {"a2": b"a", "b2": b"b", "c2": b"c", "d2": b"d", "d3": b"d", "joined": b"ef", "new": b"new"}
    assert {name: server.download(f"gs://tests/{name}") for name in names} == expected

    # Another client's request for the same thing is no repeat, and nor is other content under the same token.
    others = [send(server, "POST", path, "another", **options).status_code for path, _, options in writes]
    assert others == [404] * 6 + [412]
    assert send(server, "POST", f"{OBJECTS}/b/moveTo/o/b2").status_code == 404
    assert send(server, "POST", f"{OBJECTS}/absent/moveTo/o/a2?{pinned}", "1").status_code == 404
    assert send(server, "POST", writes[-1][0], "6", data=b"other").status_code == 412


def test_other_sources_under_the_same_id_are_no_repeat(own_server):
    server, answers = own_server, []
    for content in ["first", "second"]:
        generation = put(server, "a", content)
        copy = f"{OBJECTS}/a/copyTo/b/tests/o/b?ifGenerationMatch=0&sourceGeneration={generation}"
        answers.append(send(server, "POST", copy, "kept").status_code)
        sources = {"sourceObjects": [{"name": "a", "generation": generation}]}
        send(server, "POST", f"{OBJECTS}/joined/compose", "kept", json=sources).raise_for_status()
    assert (answers, server.download("gs://tests/joined")) == ([200, 412], b"second")


def test_tries_of_a_move_that_wait_at_a_paused_server_all_succeed(anywhere):
    server = anywhere
    path = f"{OBJECTS}/a/moveTo/o/b?ifGenerationMatch=0&ifSourceGenerationMatch={put(server, 'a', 'rows')}"

    def connections():
        return [it for it in psutil.Process().net_connections() if it.raddr and it.raddr.port == server.port]

    server.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(send, server, "POST", path, "token") for _ in range(4)]
        try:
            wait_for(lambda: sum(it.status == "ESTABLISHED" for it in connections()) >= 4, "every try to connect")
        finally:
            server.process.send_signal(signal.SIGCONT)
        answers = [it.result() for it in tries]
    assert [it.status_code for it in answers] == [200] * 4 and len({it.text for it in answers}) == 1
    assert (server.download("gs://tests/a"), server.download("gs://tests/b")) == (None, b"rows")


def test_moves_and_copies_write_nothing_to_the_object_store(s3, tmp_path):
    with closing(ServerWith(tmp_path, NO_WAY_OUT | s3.variables, "--objects=s3://far/moved")) as server:
        server.upload("a", "rows")
        before = s3.names("far/moved/blobs/")
        for path in ["a/moveTo/o/b", "b/copyTo/b/tests/o/c", "c/rewriteTo/b/tests/o/d", "d/moveTo/o/b"]:
            server.call("POST", f"{OBJECTS}/{path}", {})
            assert s3.names("far/moved/blobs/") == before
        server.call("DELETE", f"{OBJECTS}/b")
        assert server.download("gs://tests/c") == b"rows"
        server.call("DELETE", f"{OBJECTS}/c")
        assert s3.names("far/moved/blobs/") == []


def test_a_move_in_a_mounted_folder_is_a_rename(tmp_path):
    (files := tmp_path / "files").mkdir()
    (files / "a").write_text("rows")
    (files / "link").hardlink_to(files / "a")
    inode = (files / "a").stat().st_ino
    with closing(Server(tmp_path, f"--bucket=tests={files}")) as server:
        server.call("POST", f"{OBJECTS}/a/moveTo/o/deep%2Fb", {})
        assert (files / "deep/b").stat().st_ino == inode
        assert server.send("POST", f"{OBJECTS}/deep%2Fb/moveTo/o/link?ifGenerationMatch=0", {})[0] == 412
        assert server.send("POST", f"{OBJECTS}/link/moveTo/o/deep", {})[0] == 409
        assert server.send("POST", f"{OBJECTS}/link/moveTo/o/..%2Foutside", {})[0] == 400
        server.call("POST", f"{OBJECTS}/deep%2Fb/moveTo/o/link", {})
    assert [(file.name, file.read_text()) for file in files.iterdir()] == [("link", "rows")]


def test_copies_need_no_hard_links_and_outlive_each_other(own_server, tmp_path):
    """The blob is given all the links that its file system allows, so a copy that needed one would fail."""
    server, place = own_server, own_server.data_dir / "storage"
    server.upload("0", "rows")
    (blob,) = (place / "blobs").iterdir()
    (links := tmp_path / "links").mkdir()
    try:
        for number in range(65_000):
            (links / str(number)).hardlink_to(blob)
    except OSError as error:
        assert error.strerror == "Too many links"
    assert batch(server, [(f"POST {OBJECTS}/0/copyTo/b/tests/o/{n}", "") for n in range(1, 200)]) == [200] * 199
    assert blobs(place) == [blob.name]
    shutil.rmtree(links)
    assert batch(server, [(f"DELETE {OBJECTS}/{n}", "") for n in range(199)]) == [204] * 199
    assert server.download("gs://tests/199") == b"rows"
    server.call("DELETE", f"{OBJECTS}/199")
    assert blobs(place) == []


def test_restored_copies_still_share_their_bytes(own_server, tmp_path):
    own_server.upload("a", "rows")
    own_server.call("POST", f"{OBJECTS}/a/copyTo/b/tests/o/b", {})
    own_server.hearth("backup", tmp_path / "backup.tar")
    (folder := tmp_path / "restored").mkdir()
    run([HEARTH, "restore", tmp_path / "backup.tar", f"--data-dir={folder}/state"], OUTSIDE | NO_WAY_OUT)
    with closing(Server(folder)) as restored:
        restored.call("DELETE", f"{OBJECTS}/a")
        assert restored.download("gs://tests/b") == b"rows"
        restored.call("DELETE", f"{OBJECTS}/b")
        assert blobs(restored.data_dir / "storage") == []


def test_a_start_on_an_old_copy_of_the_database_destroys_nothing(tmp_path):
    with closing(Server(tmp_path, database="")) as server:
        store, place = server.data_dir / "store", server.data_dir / "storage"
        server.upload("before", "1")
        server.kill()
        shutil.copytree(store, tmp_path / "old")
        server.start(server.listen)
        server.upload("after", "2")
        url = send(server, "POST", f"{UPLOAD}?uploadType=resumable&name=unfinished").headers["location"]
        assert chunk(url, "0-1/*", b"34").status_code == 308
        server.kill()

        store.rename(tmp_path / "new")
        (tmp_path / "old").rename(store)
        start_and_sweep(server)
        assert server.download("gs://tests/after") is None
        server.call("DELETE", f"{OBJECTS}/before")
        server.kill()

        shutil.rmtree(store)
        (tmp_path / "new").rename(store)
        start_and_sweep(server)
        assert [server.download(f"gs://tests/{name}") for name in ("after", "before")] == [b"2", b"1"]
        assert chunk(url, "2-2/3", b"5").status_code == 200 and server.download("gs://tests/unfinished") == b"345"
        server.call("DELETE", f"{OBJECTS}/after")
        server.call("DELETE", f"{OBJECTS}/before")
        assert len(blobs(place)) == 2

        # The log says how to give up the other copy.
        own = server.log().split("do not start with ")[-1].split()[0]
        for mark in (place / "branches").iterdir():
            if not mark.name.startswith(own):
                mark.unlink()
        server.kill()
        start_and_sweep(server)
        assert len(blobs(place)) == 1 and server.download("gs://tests/unfinished") == b"345"


def test_a_copy_of_the_database_that_is_as_new_deletes_none_of_the_originals_bytes(tmp_path):
    with closing(Server(tmp_path, database="")) as server:
        server.upload("kept", "rows")
        server.kill()
        shutil.copytree(server.data_dir / "store", tmp_path / "copy")
        server.flags = [f"--database=sqlite:{tmp_path}/copy/hearth.db"]
        server.start(server.listen)
        server.call("DELETE", f"{OBJECTS}/kept")
        server.kill()
        server.flags = []
        server.start(server.listen)
        assert server.download("gs://tests/kept") == b"rows"


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_a_copy_and_its_original_share_a_place(tmp_path, database):
    (place := tmp_path / "objects").mkdir()
    folders = [tmp_path / name for name in ("original", "copy")]
    for folder in folders:
        folder.mkdir()
    url = postgres.shared().new_database() if database == "PostgreSQL" else ""
    with closing(Server(folders[0], f"--objects={place}", database=url)) as original:
        for name in ("one", "two"):
            original.upload(name, name)
        original.kill()
        if url:
            name = url.partition("@/")[2].partition("?")[0]
            postgres.shared().run("createdb", f"--template={name}", f"{name}_copy")
            url = url.replace(name, f"{name}_copy")
        else:
            shutil.copytree(original.data_dir, folders[1] / "state")

        # The copy is as new as the original, and starts first.
        with closing(Server(folders[1], f"--objects={place}", database=url)) as copy:
            copy.call("DELETE", f"{OBJECTS}/one")
            original.start(original.listen)
            original.upload("two", "changed")
            assert (original.download("gs://tests/one"), copy.download("gs://tests/two")) == (b"one", b"two")
            for server, content in itertools.product((original, copy), ("first", "second")):
                server.upload("own", content)
            assert len(blobs(place)) == 5
