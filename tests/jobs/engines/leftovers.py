"""Prints, as JSON, what an earlier job could have left behind. Each argument first makes one kind of mess."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

MARK = "soiled"
LOGGER = "org.apache.spark.storage"
# `reflect` may pick `getLogger(Object)`, which names the logger after its argument's class.
TASK_LOGGER = "java.lang.String"

spark = SparkSession.builder.getOrCreate()
context, jvm = spark.sparkContext, spark._jvm
hadoop, log4j = jvm.org.apache.hadoop, jvm.org.apache.logging.log4j
executors = max(1, context._jsc.sc().getExecutorIds().size())


def from_each_executor(stage):
    """One result from each, by its instance's name. `stage` gives pairs of instance and result.

    Spark lists an executor before it gives it tasks, so a stage may miss one, and is then run again.
    """
    deadline, results = time.monotonic() + 120, {}
    while len(results) < executors:
        assert time.monotonic() < deadline, f"only {list(results)} ran a task"
        results.update(stage())
    return [results[instance] for instance in sorted(results)]


def in_each_python(function):
    tasks = context.parallelize(range(executors), executors)
    return from_each_executor(tasks.map(lambda _: (os.environ.get("HEARTH_INSTANCE"), function())).collect)


def in_each_jvm(**calls):
    """The result of static methods, as text."""
    calls["instance"] = ("java.lang.System", "getenv", "HEARTH_INSTANCE")
    columns = [f"reflect({', '.join(map(repr, call))}) AS {name}" for name, call in calls.items()]
    tasks = spark.range(0, executors, 1, executors).selectExpr(*columns)
    return from_each_executor(lambda: [(row.instance, row.asDict()) for row in tasks.collect()])


def soil_python():
    os.environ["SOILED"] = "yes"
    sys.soiled = True
    Path(f"{MARK}.txt").touch()
    Path(tempfile.gettempdir(), f"{MARK}.txt").touch()
    threading.Thread(target=time.sleep, args=[3600], name=MARK, daemon=True).start()
    return subprocess.Popen(["sleep", "3600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid


def soil_settings():
    spark.sql(f"CREATE DATABASE IF NOT EXISTS {MARK}")
    spark.sql(f"USE {MARK}")
    spark.sql("SET hive.exec.max.dynamic.partitions=7")
    spark.sql(f"CREATE TEMPORARY FUNCTION {MARK}_hive AS 'org.apache.hadoop.hive.ql.udf.generic.GenericUDFUpper'")
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    spark.udf.register(MARK, lambda: MARK)
    spark.range(7).createTempView(MARK)
    spark.range(7).createGlobalTempView(MARK)
    spark.range(7).cache().count()
    context._jsc.hadoopConfiguration().set(MARK, "yes")
    hadoop.fs.FileSystem.getLocal(context._jsc.hadoopConfiguration()).getConf().set(MARK, "yes")
    context.setCheckpointDir(Path("checkpoints").absolute().as_uri())
    context.setLocalProperty(MARK, "yes")
    context.setJobGroup(MARK, MARK)

    added = Path(tempfile.mkdtemp())
    for name, add in [(f"{MARK}_added.txt", context.addFile), (f"{MARK}_added.py", context.addPyFile)]:
        (added / name).touch()
        add((added / name).as_uri())
    print("children", soil_python(), *in_each_python(soil_python))
    in_each_jvm(
        property=("java.lang.System", "setProperty", MARK, "in a task"),
        level=("org.apache.logging.log4j.core.config.Configurator", "setLevel", TASK_LOGGER, "FATAL"),
    )

    jvm.System.setProperty(MARK, "yes")
    jvm.System.setProperty("spark.sql.autoBroadcastJoinThreshold", "7")
    jvm.System.setProperty("user.language", "de")
    jvm.System.clearProperty("java.vendor.url")
    jvm.java.util.TimeZone.setDefault(jvm.java.util.TimeZone.getTimeZone("Pacific/Chatham"))
    jvm.java.util.Locale.setDefault(jvm.java.util.Locale.GERMANY)
    context.setLogLevel("ERROR")
    log4j.core.config.Configurator.setLevel(LOGGER, "FATAL")
    jvm.java.util.logging.Logger.getLogger("").setLevel(jvm.java.util.logging.Level.OFF)


def soil_statics():
    """What belongs to the whole JVM, and has no part in Spark's own state."""
    hadoop.conf.Configuration.addDefaultResource("hive-site.xml")
    credentials = hadoop.security.Credentials()
    credentials.addSecretKey(hadoop.io.Text(MARK), b"yes")
    hadoop.security.UserGroupInformation.getLoginUser().addCredentials(credentials)
    jvm.java.security.Security.setProperty(MARK, "yes")
    jvm.java.net.CookieHandler.setDefault(jvm.java.net.CookieManager())
    jvm.Thread.setDefaultUncaughtExceptionHandler(jvm.ThreadGroup(MARK))


def soil_threads():
    factory = hadoop.util.BlockingThreadPoolExecutorService.newDaemonThreadFactory(MARK)
    jvm.java.util.concurrent.Executors.newFixedThreadPool(1, factory).prestartAllCoreThreads()


def marked(names):
    return sorted(str(name) for name in names if MARK in str(name).lower())


def look_in_python():
    return {
        "variable": os.environ.get("SOILED"),
        "module state": hasattr(sys, MARK),
        "threads": marked(thread.name for thread in threading.enumerate()),
        "working folder": marked(os.listdir()),
        "temporary folder": marked(os.listdir(tempfile.gettempdir())),
        "added files": marked(os.listdir(SparkFiles.getRootDirectory())),
        "added module": bool(importlib.util.find_spec(f"{MARK}_added")),
        "submitted module": bool(importlib.util.find_spec(f"{MARK}_submitted")),
    }


def parse_map(text):
    return dict(entry.partition("=")[::2] for entry in re.split(r", (?=[\w.-]+=)", text[1:-1]))


def hadoop_settings(configuration):
    text = jvm.java.io.StringWriter()
    hadoop.conf.Configuration.dumpConfiguration(configuration, text)
    return {entry["key"]: entry["value"] for entry in json.loads(text.toString())["properties"]}


def look():
    in_python = in_each_python(lambda: (look_in_python(), dict(os.environ), os.getcwd()))
    in_jvm = in_each_jvm(
        pid=("java.lang.ProcessHandle", "current"),
        properties=("java.lang.System", "getProperties"),
        environment=("java.lang.System", "getenv"),
        logger=("org.apache.logging.log4j.LogManager", "getLogger", TASK_LOGGER),
        zone=("java.time.ZoneId", "systemDefault"),
        locale=("java.util.Locale", "getDefault"),
    )
    configuration = context._jsc.hadoopConfiguration()
    settings = {
        **{f"driver's Python {name}": value for name, value in look_in_python().items()},
        **{f"tasks' Python {name}": [task[0][name] for task in in_python] for name in in_python[0][0]},
        "tasks' system property": [parse_map(task["properties"]).get(MARK) for task in in_jvm],
        "tasks' log level": [task["logger"].split()[0] for task in in_jvm],
        "submitted property": spark.conf.get(f"spark.test.{MARK}", None),
        "submitted Hadoop property": configuration.get(f"submitted.{MARK}"),
        "submitted log level": log4j.LogManager.getLogger(MARK).getLevel().name(),
        "SQL setting": spark.conf.get("spark.sql.shuffle.partitions"),
        "Hive setting": spark.conf.get("hive.exec.max.dynamic.partitions", None),
        "database": spark.catalog.currentDatabase(),
        "temporary view": spark.catalog.tableExists(MARK),
        "global view": spark.catalog.tableExists(f"global_temp.{MARK}"),
        "Python UDF": spark.catalog.functionExists(MARK),
        "Hive UDF": spark.catalog.functionExists(f"{MARK}_hive"),
        "cached plan": spark.range(7).storageLevel.useMemory,
        "cached blocks": len(context._jsc.sc().getRDDStorageInfo()),
        "Hadoop setting": configuration.get(MARK),
        "cached file system": hadoop.fs.FileSystem.getLocal(configuration).getConf().get(MARK),
        "checkpoint folder": bool(context.getCheckpointDir()),
        "local property": context.getLocalProperty(MARK),
        "job group": context.getLocalProperty("spark.jobGroup.id"),
        "listed files": marked(Path(uri).name for uri in context.listFiles),
        "new system property": jvm.System.getProperty(MARK),
        "changed system property": jvm.System.getProperty("user.language"),
        "cleared system property": jvm.System.getProperty("java.vendor.url"),
        "Spark default": jvm.SparkConf().get("spark.sql.autoBroadcastJoinThreshold", None),
        "time zone": jvm.java.util.TimeZone.getDefault().getID(),
        "SQL time zone": spark.conf.get("spark.sql.session.timeZone"),
        "locale": jvm.java.util.Locale.getDefault().toString(),
        "root log level": log4j.LogManager.getRootLogger().getLevel().name(),
        "log level": log4j.LogManager.getLogger(LOGGER).getLevel().name(),
        "Java's log level": str(jvm.java.util.logging.Logger.getLogger("").getLevel()),
    }
    secrets = hadoop.security.UserGroupInformation.getLoginUser().getCredentials().getAllSecretKeys()
    statics = {
        "Hadoop's default files": hadoop.conf.Configuration().toString(),
        "Hadoop's secrets": marked(secrets),
        "security property": jvm.java.security.Security.getProperty(MARK),
        "cookies": jvm.java.net.CookieHandler.getDefault() is not None,
        "exception handler": marked([jvm.Thread.getDefaultUncaughtExceptionHandler()]),
    }
    threads = re.findall(r"Thread\[(?:#\d+,)?(.*?),", jvm.Thread.getAllStackTraces().keySet().toString())
    whole = {
        "system properties": parse_map(jvm.System.getProperties().toString()),
        "JVM's environment": parse_map(jvm.System.getenv().toString()),
        "Python's environment": dict(os.environ),
        "Spark": dict(context.getConf().getAll()),
        "SQL": dict(spark.sql("SET").collect()),
        "Hadoop": hadoop_settings(configuration),
    }
    for index, (python, java) in enumerate(zip(in_python, in_jvm, strict=True)):
        whole[f"task {index}: Python's environment"] = python[1]
        whole[f"task {index}: JVM's environment"] = parse_map(java["environment"])
        whole[f"task {index}: system properties"] = parse_map(java["properties"])
        whole[f"task {index}: defaults"] = {"zone": java["zone"], "locale": java["locale"], "folder": python[2]}
    return {
        "driver": os.getppid(),
        "executors": [int(task["pid"]) for task in in_jvm],
        "application": context.applicationId,
        "folder": os.getcwd(),
        "messes": {"settings": settings, "statics": statics, "threads": {"JVM threads": marked(threads)}},
        "whole": whole,
    }


for mess in sys.argv[1:]:
    {"settings": soil_settings, "statics": soil_statics, "threads": soil_threads}[mess]()
# Not through the JVM, whose log could cut a long line in two.
Path(os.environ["FINDINGS"], f"{context.appName}.json").write_text(json.dumps(look()))
print("looked as", context.appName)
