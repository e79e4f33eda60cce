"""`hearth plan`, `apply`, `delete`, `get` and `import`, as a user runs them. Each test has a project of its own."""

import json
import os
import pty
import re
import subprocess
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from ..support.harness import HEARTH, NO_WAY_OUT, OUTSIDE, ROOT, SINGLE_NODE, run, wait_for

MANIFESTS = ROOT / "tests/declarative/manifests"
EXAMPLE = ROOT / "examples/declarative"
YARN = {"yarnConfig": {"gracefulDecommissionTimeout": "30s", "scaleUpFactor": 0.5, "scaleDownFactor": 0.5}}


def document(kind, name, fields, metadata=None, **spec):
    group = "storage" if kind == "Bucket" else "dataproc"
    return {
        "apiVersion": f"{group}.gcp.upbound.io/v1beta2",
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"forProvider": fields, **spec},
    }


def policy(name, most=4, **rest):
    return document("AutoscalingPolicy", name, {"workerConfig": {"maxInstances": most}, "basicAlgorithm": YARN}, **rest)


def single(name, machine="n2-standard-4", labels=None, **rest):
    software = {"overrideProperties": SINGLE_NODE["softwareConfig"]["properties"]}
    config = {"masterConfig": {"machineType": machine}, "softwareConfig": software}
    return document("Cluster", name, {"clusterConfig": config, "labels": labels}, **rest)


class Project:
    def __init__(self, server, folder, name):
        self.server, self.folder, self.name = server, folder, name
        self.env = {**server.env, "HEARTH_PROJECT": name}
        self.region = f"projects/{name}/regions/us-central1"

    def write(self, *documents, file="resources.yaml"):
        (self.folder / file).write_text(yaml.safe_dump_all(documents, sort_keys=False))

    def hearth(self, *words, status=0, **env):
        result = run([HEARTH, *words], {**self.env, **env}, check=False, cwd=self.folder)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def on_files(self, command, *flags, **options):
        return self.hearth(command, "-f", "resources.yaml", *flags, **options)

    def plan(self):
        return self.on_files("plan").stdout

    def apply(self, *documents, flags=()):
        """Afterwards, there must be nothing left to do."""
        if documents:
            self.write(*documents)
        result = self.on_files("apply", *flags)
        self.on_files("plan", "--detailed-exitcode")
        return result

    def kill_apply_when(self, condition, *files):
        command = [HEARTH, "apply", "-f", *files]
        with subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=subprocess.DEVNULL) as apply:
            try:
                found = wait_for(lambda: condition() or apply.poll() is not None, "apply to get under way")
                assert apply.poll() is None
            finally:
                apply.kill()
        return found

    def live(self, path):
        status, body = self.server.send("GET", f"{self.region}/{path}")
        assert status in (200, 404), body
        return body if status == 200 else None

    def names(self, *kind):
        return [item["metadata"]["name"] for item in json.loads(self.hearth("get", *kind, "-ojson").stdout)["items"]]

    def gcloud(self, command):
        self.server.gcloud(f"{command} --project {self.name}")


@pytest.fixture
def project(server, tmp_path, request):
    name = "-".join(request.node.name.split("_")[1:])[:28].strip("-")
    return Project(server, tmp_path, name)


def events(result):
    return re.findall(r"^(\w+ [\w-]+: \w+)", result.stderr, re.MULTILINE)


def test_the_example_is_made_in_order_of_references_and_deleted_in_reverse(project):
    made = project.hearth("apply", "-f", EXAMPLE / "job.yaml", "-f", EXAMPLE / "cluster.yaml")
    order = ["Bucket demo-staging", "Cluster demo", "Job pi"]
    assert events(made) == [f"{title}: {event}" for title in order for event in ["creating", "created"]]
    job = project.live("jobs/pi")
    assert job["status"]["state"] == "DONE" and job["driverOutputResourceUri"].startswith("gs://demo-staging/")
    (pi,) = re.findall(r"Pi is roughly ([\d.]+)", project.server.stream(job["driverOutputResourceUri"]))
    assert float(pi) == pytest.approx(3.14159, abs=0.05)

    again = project.hearth("apply", "-f", EXAMPLE)
    assert (again.stdout, again.stderr) == ("No changes: 3 unchanged.\n", "")
    deleted = project.hearth("delete", "-f", EXAMPLE)
    assert events(deleted) == [f"{title}: {event}" for title in order[::-1] for event in ["deleting", "deleted"]]
    assert not {"demo-staging", "demo", "pi"} & set(project.names())
    assert events(project.hearth("delete", "-f", EXAMPLE)) == []


def test_a_killed_apply_converges_then_workers_change_in_place_and_drift_is_repaired(project):
    def cluster(workers, machine="n2-standard-2"):
        config = {"workerConfig": {"numInstances": workers, "machineType": machine}}
        return document("Cluster", "etl", {"clusterConfig": config, "labels": {"team": "optics"}})

    def seen():
        live = project.live("clusters/etl")
        workers = live["config"]["workerConfig"]["instanceNames"]
        return live["clusterUuid"], live["status"]["state"], len(workers), live["labels"]["team"]

    project.write(cluster(2))
    uuid = project.kill_apply_when(lambda: project.live("clusters/etl"), "resources.yaml")["clusterUuid"]
    project.apply()
    assert seen() == (uuid, "RUNNING", 2, "optics")

    changed = project.apply(cluster(3)).stdout
    assert "~ Cluster etl: update in place\n    ~ clusterConfig.workerConfig.numInstances: 2 -> 3\n\n" in changed
    assert seen() == (uuid, "RUNNING", 3, "optics")

    project.gcloud("dataproc clusters update etl --num-workers 2 --update-labels team=other --async")
    wait_for(lambda: seen() == (uuid, "RUNNING", 2, "other"), "gcloud's update")
    drift = project.apply().stdout
    assert '~ labels[team]: "other" -> "optics"' in drift and "numInstances: 2 -> 3" in drift
    assert seen() == (uuid, "RUNNING", 3, "optics")

    project.write(cluster(3, "n2-standard-8"))
    assert re.search(r'workerConfig.machineType: .*-2" -> "n2-standard-8" \(forces replacement\)', project.plan())
    project.on_files("delete")
    assert not project.live("clusters/etl")


def test_a_replacement_needs_a_yes(project):
    def on_terminal(answer):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        command = [HEARTH, "apply", "-f", "resources.yaml"]
        options = {"env": project.env, "cwd": project.folder, "capture_output": True, "text": True, "timeout": 300}
        result = subprocess.run(command, stdin=terminal, check=False, **options)
        os.close(keyboard)
        os.close(terminal)
        assert "Go on? [y/N]" in result.stderr
        return result.returncode

    def seen():
        live = project.live("clusters/one")
        return live["clusterUuid"], live["config"]["masterConfig"]["machineTypeUri"].rpartition("/")[2]

    project.apply(single("one"))
    first = seen()
    project.write(single("one", "n2-standard-8"), policy("bystander"))
    refused = project.on_files("apply", status=1)
    assert "-/+ Cluster one: replace" in refused.stdout and "give --yes" in refused.stderr
    assert on_terminal(b"\n") == 1
    assert seen() == first and not project.live("autoscalingPolicies/bystander")

    assert on_terminal(b"y\n") == 0
    second = seen()
    assert second[0] != first[0] and second[1] == "n2-standard-8"
    project.apply(single("one"), flags=["--yes"])
    assert seen()[0] not in (first[0], second[0]) and seen()[1] == "n2-standard-4"


def test_a_failed_job_fails_the_apply_and_spares_the_rest(project):
    spark = {"mainJarFileUri": "gs://no-such-bucket/missing.jar"}
    job = document(
        "Job", "broken", {"waitForCompletion": True, "placement": {"clusterName": "one"}, "sparkConfig": spark}
    )
    project.write(job, single("one"), policy("bystander"))
    failed = project.on_files("apply", status=1).stderr
    assert "Job broken: failed" in failed and "missing.jar" in failed and "1 resource is not" in failed
    assert project.live("autoscalingPolicies/bystander")
    assert "= Job broken: leave, since it has ended in state ERROR" in project.plan()


def spellings(name):
    """One file's text as different editors and people would save it."""
    plain, anchors = [(MANIFESTS / f"{name}{end}.yaml").read_text() for end in ["", "-anchors"]]

    def snake_case(text):
        keys = r"\b(?!apiVersion)[a-z]+[A-Z]\w*(?=:)"
        return re.sub(keys, lambda key: re.sub("[A-Z]", r"_\g<0>", key[0]).lower(), text)

    return {
        "plain.yaml": plain,
        "crlf.yaml": plain.replace("\n", "\r\n"),
        "bom.yaml": "\ufeff" + plain,
        "anchors.yaml": anchors,
        "snake.yaml": snake_case(plain),
        "tabs.json": json.dumps(yaml.safe_load(plain), indent="\t"),
        "windows.json": "\ufeff" + json.dumps(yaml.safe_load(plain), indent=2).replace("\n", "\r\n"),
        "everything.yaml": "\ufeff" + snake_case(anchors).replace("\n", "\r\n"),
    }


def test_every_spelling_of_a_manifest_gives_the_same_plan(project):
    files = spellings("template")
    for file, text in files.items():
        (project.folder / file).write_bytes(text.encode())
    (plan,) = {project.hearth("plan", "-f", file).stdout for file in files}
    assert '+ dagTimeout: "1800s"' in plan and '["010","no","café"]' in plan and "numInstances: 2" in plan
    project.hearth("apply", "-f", "everything.yaml")
    assert {project.hearth("plan", "-f", file).stdout for file in files} == {"No changes: 1 unchanged.\n"}
    piped = subprocess.check_output([HEARTH, "plan", "-f", "-"], env=project.env, input=files["bom.yaml"].encode())
    assert piped == b"No changes: 1 unchanged.\n"


def test_run_sends_the_same_request_for_every_spelling_of_a_workflow(project):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        """Agrees to everything but the workflow."""

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if ":instantiateInline" not in self.path:
                return self.do_GET()
            requests.append(json.loads(body))
            self.send_error(400)

        do_DELETE = do_GET

    files = spellings("workflow")
    with HTTPServer(("127.0.0.1", 0), Recorder) as recorder:
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        for file, text in files.items():
            (project.folder / file).write_bytes(text.encode())
            project.hearth("run", file, status=1, HEARTH_ENDPOINT=f"http://127.0.0.1:{recorder.server_port}")
        recorder.shutdown()
    assert requests == [requests[0]] * len(files) and requests[0]["jobs"][0]["spark_job"]["args"] == ["04"]

    assert "Pi is roughly 3.1" in project.hearth("run", "everything.yaml").stdout
    metadata = [operation["metadata"] for operation in project.live("operations")["operations"]]
    assert [one["dagTimeout"] for one in metadata if "graph" in one] == ["1800s"]


def test_one_bad_file_changes_nothing(project):
    project.write(policy("good"), file="a.yaml")
    (project.folder / "b.yaml").write_text(
        "apiVersion: dataproc.gcp.upbound.io/v1beta2\nkind: Cluster\nmetadata: {name: bad}\nspec:\n  forProvider:\n"
        "    clusterConfig:\n      workerConfig:\n        machineTyp: n2-standard-4\n        numInstances: many\n"
    )
    (project.folder / "c.yaml").write_text("kind: Job\nmetadata: [\n")
    complaints = project.hearth("apply", "-f", ".", status=1).stderr
    workers = "spec.forProvider.clusterConfig.workerConfig"
    assert f"b.yaml:8: {workers}.machineTyp is not a field. Did you mean machineType?" in complaints
    assert f"b.yaml:9: {workers}.numInstances must be a whole number, not 'many'." in complaints
    assert re.search(r"c.yaml:[23]: This is not YAML", complaints)

    def refused(bad, text, marker):
        project.write(policy("good"), bad)
        ((line, complaint),) = re.findall(r"resources.yaml:(\d+): (.*)", project.on_files("apply", status=1).stderr)
        assert (
            text in complaint and marker in (project.folder / "resources.yaml").read_text().split("\n")[int(line) - 1]
        )

    refused(policy("good"), "already defined, at resources.yaml:1", "apiVersion")
    refused(policy("too-few", most=1), "maxInstances", "maxInstances: 1")
    refused(single("loud", labels={"team": "OPTICS"}), "Label value 'OPTICS'", "team: OPTICS")
    dangling = {"placement": {"clusterNameRef": {"name": "absent"}}, "sparkConfig": {"mainClass": "A"}}
    refused(document("Job", "lost", dangling), "matches no Cluster", "clusterNameRef")
    assert project.names() == []


def test_others_labels_are_kept_and_dropped_ones_removed(project):
    def labels():
        live = project.live("clusters/one")["labels"]
        return {key: value for key, value in live.items() if not key.startswith(("goog-", "hearth-applied"))}

    project.apply(single("one", labels={"kept": "a", "dropped": "b"}))
    theirs = {"labels": {**project.live("clusters/one")["labels"], "theirs": "c"}}
    project.server.succeeded(project.server.call("PATCH", f"{project.region}/clusters/one?updateMask=labels", theirs))
    assert project.plan() == "No changes: 1 unchanged.\n"
    assert '- labels[dropped]: "b"' in project.apply(single("one", labels={"kept": "a", "new": "d"})).stdout
    assert labels() == {"kept": "a", "new": "d", "theirs": "c"}
    project.apply(single("one"))
    assert labels() == {"theirs": "c"}


def test_a_new_lifetime_and_a_dropped_property_among_many_are_changes(project):
    def cluster(lifetime, count=50, labels=None):
        wanted = single("one", labels=labels)
        config = wanted["spec"]["forProvider"]["clusterConfig"]
        properties = {f"spark:spark.test.{number:02}": "set" for number in range(count)}
        config["softwareConfig"]["overrideProperties"] = {
            **config["softwareConfig"]["overrideProperties"],
            **properties,
        }
        config["lifecycleConfig"] = {"autoDeleteTtl": lifetime}
        return wanted

    def end():
        return datetime.fromisoformat(project.live("clusters/one")["config"]["lifecycleConfig"]["autoDeleteTime"])

    project.apply(cluster("1h"))
    first = end()
    project.apply(cluster("60m", labels={"team": "red"}))
    assert end() == first
    project.apply(cluster("8h"))
    assert end() >= first + timedelta(hours=7)
    project.write(cluster("8h", count=49))
    assert "spark.test.49" in project.plan()


def test_init_provider_counts_only_at_creation_and_the_external_name_is_the_real_one(project):
    def wanted(least, most):
        metadata = {"annotations": {"crossplane.io/external-name": "real"}}
        return policy("alias", most, metadata=metadata, initProvider={"workerConfig": {"minInstances": least}})

    project.apply(wanted(3, 5))
    assert project.names() == ["real"]
    assert project.apply(wanted(4, 5)).stdout == "No changes: 1 unchanged.\n"
    project.apply(wanted(4, 6))
    workers = project.live("autoscalingPolicies/real")["workerConfig"]
    assert (workers["minInstances"], workers["maxInstances"]) == (3, 6)


def test_policies_limit_what_is_done(project):
    project.write(policy("watched", managementPolicies=["Observe"]))
    assert "does not exist, and managementPolicies lacks Create" in project.on_files("apply", status=1).stderr
    project.apply(policy("watched"), policy("orphan"), policy("paused"), policy("plain"))

    printed = project.apply(
        policy("watched", 9, managementPolicies=["Observe"]),
        policy("orphan", 9, deletionPolicy="Orphan"),
        policy("paused", 9, metadata={"annotations": {"crossplane.io/paused": "true"}}),
        policy("plain", 9, managementPolicies=["*"]),
    ).stdout
    assert "watched: leave, since it differs" in printed and "paused: leave, since it is paused" in printed
    project.on_files("delete")
    left = project.live("autoscalingPolicies")["policies"]
    assert {one["id"]: one["workerConfig"]["maxInstances"] for one in left} == {"watched": 4, "orphan": 9, "paused": 4}

    project.apply(single("one"))
    project.write(single("one", "n2-standard-8", deletionPolicy="Orphan"))
    assert "its policies forbid that" in project.on_files("apply", "--yes", status=1).stderr


def test_other_kinds_are_skipped_with_a_notice(project):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}
    assert "notice: resources.yaml:1: Secret of v1 is skipped" in project.apply(secret, policy("kept")).stderr
    assert project.names() == ["kept"]
    project.write({**policy("typo"), "kind": "AutoscalePolicy"})
    assert "Did you mean AutoscalingPolicy?" in project.on_files("apply", status=1).stderr


def test_many_of_a_kind_are_each_compared(project):
    """So many are read from a list, and not one by one."""
    buckets = [document("Bucket", f"many-{index}", {"labels": {"index": str(index)}}) for index in range(10)]
    project.apply(*buckets, *[policy(f"policy-{index}", index + 2) for index in range(10)])
    project.server.call("DELETE", f"{project.region}/autoscalingPolicies/policy-3")
    project.server.call("PATCH", "/storage/v1/b/many-7", {"labels": {"index": "other"}})
    assert sorted(event for event in events(project.apply()) if event.endswith("ed")) == [
        "AutoscalingPolicy policy-3: created",
        "Bucket many-7: updated",
    ]


def test_exit_codes_and_colour(project):
    project.write(policy("one"))
    assert "\x1b" not in project.on_files("plan", "--detailed-exitcode", status=2).stdout
    assert "\x1b[32m+ workerConfig.maxInstances: 4" in project.on_files("plan", CLICOLOR_FORCE="1").stdout
    project.apply()
    project.write(policy("one", 5))
    assert "\x1b[33m~ workerConfig.maxInstances: 4 -> 5" in project.on_files("plan", CLICOLOR_FORCE="1").stdout
    project.on_files("plan", "--detailed-exitcode", "--no-such-flag", status=1)
    project.hearth("plan", "--detailed-exitcode", "-f", "absent.yaml", status=1)


def test_delete_all_stays_within_its_kind_project_and_region(project):
    project.write(policy("first"), policy("second"))
    places = [["--region", "us-east1"], ["--project", "delete-all-bystander"]]
    for place in [[], *places]:
        project.on_files("apply", *place)
    project.hearth("apply", "-f", MANIFESTS / "template.yaml")
    project.hearth("delete", "autoscaling-policies", status=2)
    assert (
        "there is no AutoscalingPolicy" in project.hearth("delete", "autoscalingpolicy", "first", "x", status=1).stderr
    )
    assert "Deleted 2." in project.hearth("delete", "autoscaling-policies", "--all").stderr
    assert project.names() == ["nightly"]
    assert [project.names(*place) for place in places] == [["first", "second"]] * 2


def test_a_bucket_with_objects_is_deleted_only_by_force(project):
    project.apply(document("Bucket", "full-bucket", {"location": "US"}))
    project.server.call("POST", "/upload/storage/v1/b/full-bucket/o?uploadType=media&name=a/b%20c", b"text")
    refusal = project.hearth("delete", "bucket", "full-bucket", "--force", "--project=other", status=1).stderr
    assert "not in project other" in refusal
    for fields, cause in [
        ({}, "forceDestroy"),
        ({"forceDestroy": True, "versioning": {"enabled": True}}, "versioning"),
    ]:
        project.write(document("Bucket", "full-bucket", {"location": "EU", **fields}))
        refusal = project.on_files("apply", "--yes", status=1).stderr
        assert cause in refusal and "deleting" not in refusal
    project.write(document("Bucket", "full-bucket", {"location": "US"}))
    assert "Bucket full-bucket: failed" in project.on_files("delete", status=1).stderr
    project.hearth("delete", "bucket", "full-bucket", "--force")
    assert project.names("buckets") == []


def test_get_and_import(project):
    project.apply(single("one", labels={"team": "optics"}))
    table = [line.split() for line in project.hearth("get", "clusters").stdout.splitlines()]
    assert table == [["KIND", "NAME", "READY", "STATE"], ["Cluster", "one", "True", "RUNNING"]]
    shown = json.loads(project.hearth("get", "cluster", "one", "-o", "json").stdout)
    assert shown == yaml.safe_load(project.hearth("get", "cluster", "one", "-o", "yaml").stdout)
    assert shown["status"]["atProvider"]["clusterUuid"] == project.live("clusters/one")["clusterUuid"]
    assert {one["type"]: one["status"] for one in shown["status"]["conditions"]} == {"Ready": "True", "Synced": "True"}

    ids = ["one", "us-central1/one", f"{project.name}/us-central1/one", f"{project.region}/clusters/one"]
    (imported,) = {project.hearth("import", "cluster", id).stdout for id in ids}
    assert yaml.safe_load(imported)["spec"]["forProvider"]["labels"] == {"team": "optics"}
    for text in [imported, project.hearth("get", "clusters", "-o", "json").stdout]:
        (project.folder / "resources.yaml").write_text(text)
        assert project.on_files("plan", "--project", "elsewhere").stdout == "No changes: 1 unchanged.\n"
    assert "there is no Cluster" in project.hearth("import", "cluster", "two", status=1).stderr
    assert "Did you mean Cluster?" in project.hearth("get", "clustr", status=2).stderr


def test_completions_complete(project):
    script = 'source <("$0" completions bash); COMP_WORDS=(hearth plan --det); COMP_CWORD=2; _hearth hearth --det plan'
    assert run(["bash", "-c", script + '; echo "${COMPREPLY[@]}"', HEARTH], OUTSIDE).stdout == "--detailed-exitcode\n"
    assert all("detailed-exitcode" in project.hearth("completions", shell).stdout for shell in ["zsh", "fish"])


def test_an_endpoint_takes_a_token(project):
    server = project.server
    project.write(policy("remote"))
    project.env = {**OUTSIDE, **NO_WAY_OUT, "HEARTH_DATA_DIR": str(project.folder), "HEARTH_PROJECT": project.name}
    there = ["--endpoint", server.endpoint]
    assert "no server is running" in project.on_files("apply", status=1).stderr
    assert "needs a token" in project.on_files("apply", *there, status=1).stderr
    assert "token" in project.on_files("apply", *there, status=1, HEARTH_TOKEN="wrong").stderr
    anothers = {"HEARTH_ENDPOINT": "http://127.0.0.1:1", "HEARTH_TOKEN": server.token}
    assert "give --token-file" in project.on_files("apply", *there, status=1, **anothers).stderr
    assert not project.live("autoscalingPolicies/remote")

    project.on_files("apply", *there, HEARTH_TOKEN=server.token)
    assert project.live("autoscalingPolicies/remote")
    (project.folder / "key").write_text(f"{server.token}\r\n")
    project.on_files("delete", *there, "--token-file", "key")
    assert not project.live("autoscalingPolicies/remote")


def test_the_librarys_example_runs(server):
    # Build scripts watch the variables that `cargo xtask` was given, and would run again.
    env = {name: value for name, value in OUTSIDE.items() if not name.startswith(("CARGO_PKG_", "CARGO_MANIFEST_"))}
    command = [os.environ.get("CARGO", "cargo"), "build", "--locked", "--workspace", "--example", "declarative"]
    messages = run([*command, "--message-format=json"], env, cwd=ROOT).stdout.splitlines()
    (example,) = filter(None, (json.loads(message).get("executable") for message in messages))
    printed = run([example], server.env).stdout
    assert "gentle: Finished(Create)\nchanges left: false\nlisted: 1\n" in printed
    assert "gracefulDecommissionTimeout: 300s" in printed and printed.endswith("others deleted: 0\n")
