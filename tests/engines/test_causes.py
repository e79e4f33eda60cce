"""A job's cause is what ended it, and not an error that it had handled."""

import json
import re
import zipapp
from pathlib import Path

import pytest

from ..support.harness import COLD, JOBS, run

HANDLED = """\
import atexit, logging, os, sys
def log():
    try:
        {}["stale"]
    except KeyError:
        logging.exception("going on without the cache")
log()
"""
RETRIED = """\
from pyspark import SparkContext, TaskContext
SparkContext("local[1, 2]").parallelize([0], 1).map(lambda _: 1 / TaskContext.get().attemptNumber()).collect()
"""
MESSAGE = "12 rows failed validation"
ENDINGS = {
    "message": (f"sys.exit('{MESSAGE}')", f"{MESSAGE}\n  at step.py, line 8, in <module>"),
    "retried": (f"{RETRIED}raise SystemExit('{MESSAGE}')", f"{MESSAGE}\n  at step.py, line 10, in <module>"),
    "code": ("exit(3)", "The program exited with code 3 at step.py, line 8, in <module>."),
    "abrupt": (
        f"print('{MESSAGE}', end='', flush=True); os._exit(4)",
        f"The program exited with code 4, after printing: {MESSAGE}",
    ),
    "handler": (
        "try: int('x')\nexcept ValueError: logging.exception('bad'); sys.exit(1)",
        (
            "The program exited with code 1 at step.py, line 9, in <module>, while handling ValueError, after "
            "printing: ValueError: invalid literal for int() with base 10: 'x'\n  at step.py, line 8, in <module>"
        ),
    ),
    "raised": ("atexit.register(log); raise OSError('late')", "OSError: late\n  at step.py, line 8, in <module>"),
    "hooked": (
        "sys.excepthook = lambda *_: None; raise OSError('quiet')",
        "OSError: quiet\n  at step.py, line 8, in <module>",
    ),
}
LOOK = """\
import json, multiprocessing, os, sys
def double(number): return 2 * number
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        doubled = pool.map(double, [21])
    own = [os.path.relpath(path) for path in [sys.argv[0], __file__, sys.path[0], sys.modules["__main__"].__file__]]
    names = sorted(name for name in globals() if name.startswith("__"))
    print("seen", json.dumps([own, sys.argv[1:], names, __package__, __spec__, type(__loader__).__name__, doubled]))
    print("tools", json.dumps([sys.executable, os.environ["JAVA_HOME"], os.environ["SPARK_HOME"]]))
"""


def python(server, code, **fields):
    return {"pysparkJob": {"mainPythonFileUri": server.upload("step.py", code), **fields}}


def cause_of(server, job_id):
    status = server.ended(job_id)["status"]
    assert status["state"] == "ERROR"
    return status["details"].partition("\nDriver output: ")[0]


def cause(server, cluster, job):
    return cause_of(server, server.submit(cluster, job))


def printed(label, output):
    return json.loads(re.search(f"(?m)^{label} (.*)", output)[1])


@pytest.fixture(scope="module")
def looked(server, single):
    return server.result(server.submit(single, python(server, LOOK, args=["-a", "b c"])))


def test_a_main_file_sees_what_python_alone_would_show_it(looked, tmp_path):
    interpreter, java, spark = printed("tools", looked)
    (tmp_path / "step.py").write_text(LOOK)
    alone = run(
        [interpreter, tmp_path / "step.py", "-a", "b c"], {"JAVA_HOME": java, "SPARK_HOME": spark}, cwd=tmp_path
    )
    assert printed("seen", looked) == printed("seen", alone.stdout)


def test_a_main_file_may_be_a_zip(server, single, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text("raise OSError('zipped')")
    zipapp.create_archive(tmp_path / "app")
    assert cause(server, single, python(server, tmp_path / "app.pyz")).startswith("OSError: zipped")


@pytest.mark.parametrize("way", ENDINGS)
def test_python(server, single, way):
    code, expected = ENDINGS[way]
    assert cause(server, single, python(server, HANDLED + code, properties=COLD)) == expected


def test_python_in_a_jvm_that_another_job_has_used(server, single):
    code, expected = ENDINGS["message"]
    first = server.result(server.submit(single, python(server, "import os; print('jvm', os.getppid())")))
    server.wait_until_warm(single)
    job = server.submit(single, python(server, f"{HANDLED}print('jvm', os.getppid()); {code}"))
    assert cause_of(server, job) == expected
    assert printed("jvm", server.output(job)) == printed("jvm", first)


@pytest.mark.parametrize("kind", ["sparkJob", pytest.param("hadoopJob", marks=pytest.mark.full)])
def test_java(server, single, looked, tmp_path, kind):
    _, java, spark = map(Path, printed("tools", looked))
    (logging,) = spark.glob("jars/slf4j-api-*.jar")
    run([java / "bin/javac", "-d", tmp_path, "-cp", logging, JOBS / "Recovering.java"], {})
    run([java / "bin/jar", "cfe", "step.jar", "Recovering", "Recovering.class"], {}, cwd=tmp_path)
    job = {kind: {"mainJarFileUri": server.upload("step.jar", tmp_path / "step.jar")}}
    expected = f"The program exited with code 3 at Recovering.java, line 14, in main, after printing: {MESSAGE}"
    assert cause(server, single, job) == expected


@pytest.mark.full
def test_r(server, single):
    script = f"try(stop('stale', call. = FALSE))\nmessage('{MESSAGE}')\nquit(status = 3)"
    job = {"sparkRJob": {"mainRFileUri": server.upload("step.R", script)}}
    assert cause(server, single, job) == f"The program exited with code 3, after printing: {MESSAGE}"
