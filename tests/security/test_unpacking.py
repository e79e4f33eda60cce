"""A job's archives and files stay in its folder, and within limits on what they expand to."""

import gzip
import io
import json
import re
import struct
import tarfile
import zipfile

import pytest

MEBIBYTE = 1 << 20
LOOK = """
import json, os
from pyspark import SparkContext, SparkFiles
context = SparkContext()
found = {
    "tool": os.access("env/bin/tool", os.X_OK),
    "texts": [open(path).read() for path in ["env/lib/same", "env/lib/link", "env/etc/absolute", "..%2Fodd"]],
    "time": os.stat("env/bin/tool").st_mtime,
    "outward": os.readlink("env/bin/python"),
    "task": context.parallelize([0], 1).map(lambda _: open(SparkFiles.get("..%2Fodd")).read()).collect(),
}
print("found", json.dumps(found))
"""


def entry(name, content=b"", **fields):
    """The blocks of one entry of a tar file."""
    info = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **fields}.items():
        setattr(info, key, value)
    return info.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def link(name, target, kind=tarfile.SYMTYPE):
    return entry(name, type=kind, linkname=str(target))


def tgz(*pieces):
    """Gzip members may follow each other, so a piece that repeats is compressed once."""
    compressed = {piece: gzip.compress(piece) for piece in set(pieces)}
    return b"".join(compressed[piece] for piece in pieces) + gzip.compress(bytes(tarfile.RECORDSIZE))


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def repeated_zip(single, count, claimed_size):
    """Lists the one entry of a zip file many times. Readers count past the 16 bits that the file's end has for that."""
    start, end = single.rindex(b"PK\1\2"), single.rindex(b"PK\5\6")
    listed = (single[start : start + 24] + struct.pack("<I", claimed_size) + single[start + 28 : end]) * count
    return single[:start] + listed + struct.pack("<4s4xHHII2x", b"PK\5\6", *[count & 0xFFFF] * 2, len(listed), start)


def upload(server, folder, name, content):
    (folder / name).write_bytes(content)
    return server.upload(name, folder / name)


def failure(server, cluster, **inputs):
    job = {"pysparkJob": {"mainPythonFileUri": server.upload("nothing.py", ""), **inputs}}
    status = server.ended(server.submit(cluster, job))["status"]
    assert status["state"] == "ERROR"
    return status["details"]


def test_nothing_is_written_outside_the_jobs_folder(server, single, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("as it was")
    upwards = "../" * 30 + str(outside)
    for name, content, cause in [
        ("up.zip", zipped(f"{upwards}/new", b"x"), "would be outside"),
        ("through.tgz", tgz(link("out", outside), entry("out/new", b"x")), "through the link or file out"),
        ("hard.tar", link("h", outside / "kept", tarfile.LNKTYPE) + entry("h", b"x"), "hard link to no file"),
    ]:
        assert cause in failure(server, single, archiveUris=[upload(server, tmp_path, name, content)])
    plain = upload(server, tmp_path, "plain.zip", zipped("new", b"x"))
    assert "cannot be named" in failure(server, single, archiveUris=[f"{plain}#{upwards}"])
    assert "cannot be named" in failure(server, single, fileUris=["gs://tests/a/.."])

    environment = tgz(
        entry("./", type=tarfile.DIRTYPE, mode=0o755),
        entry("bin/tool", b"one", mode=0o755, mtime=1_000_000),
        link("bin/python", outside / "kept"),
        link("lib/same", "bin/tool", tarfile.LNKTYPE),
        link("lib/link", "../bin/tool"),
        entry("/etc/absolute", b"two"),
        link("replaced", outside / "kept"),
        entry("replaced", b"x"),
    )
    server.upload("..%252Fodd", "three")
    job = {
        "mainPythonFileUri": server.upload("look.py", LOOK),
        "archiveUris": [upload(server, tmp_path, "env.tar.gz", environment) + "#env"],
        "fileUris": ["gs://tests/..%2Fodd"],
    }
    output = server.result(server.submit(single, {"pysparkJob": job}))
    assert json.loads(re.search("^found (.*)", output, re.MULTILINE)[1]) == {
        "tool": True,
        "texts": ["one", "one", "two", "three"],
        "time": 1_000_000,
        "outward": str(outside / "kept"),
        "task": ["three"],
    }
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "as it was"}


ZEROS = bytes(16 * MEBIBYTE)
BOMBS = {
    "bytes.tgz": ("200 times their size", lambda: tgz(entry("zeros", size=20 * len(ZEROS)), *[ZEROS] * 20)),
    "bytes.zip": ("200 times their size", lambda: repeated_zip(zipped("zeros", ZEROS), 10_000, claimed_size=1)),
    "entries.tgz": ("250000 entries", lambda: tgz(*[entry("d", type=tarfile.DIRTYPE) * 10_000] * 100)),
    "entries.zip": ("250000 entries", lambda: repeated_zip(zipped("a", b""), 500_000, claimed_size=0)),
    "name.tgz": (
        "1048576 bytes",
        lambda: tgz(entry("name", type=tarfile.GNUTYPE_LONGNAME, size=100 * len(ZEROS)), *[ZEROS] * 100),
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_an_archive_past_a_limit(server, single, tmp_path, name):
    limit, make = BOMBS[name]
    assert f"limit of {limit}" in failure(server, single, archiveUris=[upload(server, tmp_path, name, make())])


ROUTES = """
from pyspark import SparkFiles
from pyspark.sql import SparkSession
def refusal(attempt):
    try:
        attempt()
    except Exception as error:
        print("refused:", *[line for line in str(error).splitlines() if "Could not unpack" in line][:1])
refusal(SparkSession.builder.config("spark.archives", "gs://tests/bomb.zip").getOrCreate)
spark = SparkSession.builder.config("spark.archives", "gs://tests/small.tar#small").getOrCreate()
print("read", spark.sparkContext.parallelize([0], 1).map(lambda _: open(SparkFiles.get("small/a")).read()).collect())
refusal(lambda: spark.sparkContext.addArchive("gs://tests/bomb.tgz"))
refusal(lambda: spark.sql("ADD ARCHIVE gs://tests/bomb.jar"))
refusal(lambda: spark.sparkContext.addArchive("gs://tests/up.tar"))
"""


@pytest.fixture(scope="module")
def archives(server, tmp_path_factory):
    """Each bomb is an honest archive of 320 MiB of zeros, which an engine would unpack."""
    folder = tmp_path_factory.mktemp("archives")
    bomb = zipped("zeros", ZEROS * 20)
    for name, content in {
        "bomb.zip": bomb,
        "bomb.jar": bomb,
        "bomb.tgz": BOMBS["bytes.tgz"][1](),
        "up.tar": entry("../up", b"x"),
        "small.tar": entry("a", b"one"),
        "small.zip": zipped("a", b"two"),
    }.items():
        upload(server, folder, name, content)


def test_the_archives_of_a_property_have_the_same_limits(server, single, archives):
    query = {"queryList": {"queries": ["SELECT 1"]}, "properties": {"spark.archives": "gs://tests/bomb.zip#d"}}
    status = server.ended(server.submit(single, {"sparkSqlJob": query}))["status"]
    assert re.search("Could not unpack .*bomb.zip: .* limit of 200 times", status.get("details", "")), status


def test_so_do_those_of_a_programs_settings_calls_and_statements(server, single, archives):
    job = {"pysparkJob": {"mainPythonFileUri": server.upload("routes.py", ROUTES)}}
    output = server.result(server.submit(single, job))
    assert re.findall(r"(?m)^refused: .*Could not unpack (\S+): .*(limit|outside)", output) == [
        ("bomb.zip", "limit"),
        ("bomb.tgz", "limit"),
        ("bomb.jar", "limit"),
        ("up.tar", "outside"),
    ], output
    assert "read ['one']" in output


@pytest.mark.full
def test_so_do_those_of_hadoop_and_hive(server, single, archives):
    def streaming(name, archives):
        arguments = ["-archives", archives, "-mapper", "cat t/a z/a -", "-numReduceTasks", "0"]
        arguments += ["-input", server.upload("line.txt", "three"), "-output", f"gs://tests/{name}"]
        job = {"mainJarFileUri": "file:///usr/lib/hadoop/hadoop-streaming.jar", "args": arguments}
        properties = {"mapreduce.job.maps": "1", "mapreduce.job.ubertask.enable": "true"}
        return server.submit(single, {"hadoopJob": {**job, "properties": properties}})

    server.result(streaming("fits", "gs://tests/small.tar#t,gs://tests/small.zip#z"))
    assert server.download("gs://tests/fits/part-00000").strip() == b"onetwothree"
    queries = ["ADD ARCHIVE gs://tests/bomb.tgz", "SELECT count(*) FROM (SELECT 1) t"]
    in_driver = server.submit(single, {"hiveJob": {"queryList": {"queries": queries}}})
    for job in [streaming("bomb", "gs://tests/bomb.zip"), in_driver]:
        status = server.ended(job)["status"]
        assert re.search("Could not unpack bomb.* limit of 200", status.get("details", "")), server.output(job)
