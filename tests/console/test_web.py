"""The component gateway in a real browser, /metrics through Prometheus' own parser, and a full cluster's ports and
secrets. The tests share one cluster, and run in this order."""

import json
import re
import urllib.error
import urllib.request
from base64 import b64encode

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ..support.azure import PARENT, SPEC
from ..support.browser import chromium, tab
from ..support.harness import DIRECT, REGION, processes_of, wait_for
from ..support.ports import check_ports, exposed_files
from . import leaks

pytestmark = pytest.mark.full

CONFIG = {
    "endpointConfig": {"enableHttpPortAccess": True},
    "tempBucket": "web-temp",
    "workerConfig": {"numInstances": 2},
    "softwareConfig": {
        "optionalComponents": ["TRINO"],
        "properties": {"spark:spark.history.fs.logDirectory": "gs://web-temp/*/spark-job-history"},
    },
    "dataprocMetricConfig": {
        "metrics": [
            *({"metricSource": source} for source in ["SPARK", "HDFS", "SPARK_HISTORY_SERVER"]),
            {"metricSource": "YARN", "metricOverrides": ["yarn:ResourceManager:ClusterMetrics:NumActiveNMs"]},
            {"metricSource": "HIVEMETASTORE", "metricOverrides": ["hivemetastore:API:CreateDatabase:Count"]},
        ]
    },
}


@pytest.fixture(scope="module")
def pages(server):
    return server.create_cluster("history", CONFIG)["config"]["endpointConfig"]["httpPorts"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(server, browser):
    with tab(browser, server.token) as page:
        yield page


def fetch(url, authorization="", body=None, **headers):
    try:
        response = DIRECT.open(urllib.request.Request(url, body, {"Authorization": authorization, **headers}))
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.headers, response.read().decode()


def basic(password):
    return "Basic " + b64encode(f"me:{password}".encode()).decode()


def scrape(server):
    status, _, text = fetch(f"{server.endpoint}/metrics", f"Bearer {server.token}")
    assert status == 200, text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(samples, name, **labels):
    return [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]


def style(page, selector, name):
    return page.locator(selector).first.evaluate("(node, name) => getComputedStyle(node)[name]", name)


def click(page, text):
    """Follows a link, and waits for all that the new page loads."""
    with page.expect_navigation():
        page.get_by_role("link", name=text).first.click()
    page.wait_for_load_state("networkidle")


def test_a_scrape_describes_the_server_and_starts_no_daemon(server, pages):
    server.refusal("GET", f"{REGION}/clusters/absent")
    samples = scrape(server)
    assert values(samples, "hearth_resources", kind="cluster", state="RUNNING") == [1]
    get = "google.cloud.dataproc.v1.ClusterController/GetCluster"
    assert values(samples, "hearth_api_call_duration_seconds_count", method=get, code="NOT_FOUND") == [1]
    assert values(samples, "hearth_http_request_duration_seconds_count", area="rest", status="404") == [1]
    assert values(samples, "hearth_reconcile_duration_seconds_count", kind="cluster", outcome="done")[0] > 1
    assert len(values(samples, "hearth_reconcile_queue_length")) == 2
    assert values(samples, "process_resident_memory_bytes")[0] > 1 << 20
    assert values(samples, "hearth_engine_scrape_failed", cluster="history") == [0] * 5
    assert not [sample for sample in samples if not sample.name.startswith(("hearth_", "process_"))]
    javas = [process for process in processes_of(server.data_dir) if process.name() == "java"]
    assert len(javas) == 3, "only the master and the workers run"


def test_an_override_of_the_wrong_form_is_refused(server):
    config = {"dataprocMetricConfig": {"metrics": [{"metricSource": "YARN", "metricOverrides": ["yarn:AppsRunning"]}]}}
    _, message = server.refusal("POST", f"{REGION}/clusters", {"clusterName": "wrong", "config": config})
    assert "metricOverrides has 'yarn:AppsRunning'" in message


def test_only_the_owner_gets_through_and_the_token_goes_no_further(server, pages):
    job = server.submit("history", {"reference": {"jobId": "echo"}, **server.script("console/echo_page.py")})
    server.wait_for_output(job, "is the token")
    jobs_token = re.search(r"(\S+) is the token", server.output(job))[1]
    url = pages["Spark Jobs"].replace("/spark/", f"/job-{server.job(job)['jobUuid']}/a%20b?c=d")

    assert server.token not in str(pages)
    for target in [url, pages["Spark History Server"], f"{server.endpoint}/metrics"]:
        refused = ["", "Bearer wrong", basic("wrong"), basic(jobs_token), f"Bearer {jobs_token}"]
        assert [fetch(target, authorization)[0] for authorization in refused] == [401, 401, 401, 401, 403]
    assert fetch(f"{server.endpoint}/v1/{REGION}/clusters", basic(server.token))[0] == 401
    assert fetch(url, basic(server.token), b"x", Origin="http://127.0.0.1:1")[0] == 403

    body = "x" * (12 << 20)
    for authorization in [basic(server.token), f"Bearer {server.token}"]:
        status, headers, echo = fetch(url, authorization, body.encode(), Cookie="from=browser")
        assert (status, headers["Set-Cookie"]) == (200, None)
        assert echo.startswith("/a%20b?c=d\n") and echo.endswith(body)
        assert authorization not in echo and "from=browser" not in echo
    server.call("POST", f"{REGION}/jobs/{job}:cancel", {})
    server.ended(job)
    assert fetch(url, basic(server.token), b"x")[0] == 404


def test_a_job_is_live_and_then_in_the_history(server, pages, page, tmp_path):
    page.goto(pages["Spark History Server"])
    page.get_by_text("No completed applications found").wait_for()

    job = server.submit("history", server.script("console/shuffle_and_wait.py", tmp_path / "gate"))
    server.wait_for_output(job, "at the gate")
    page.goto(pages["Spark Jobs"])
    click(page, "Master and workers")
    click(page, "shuffle-and-wait")
    assert style(page, ".navbar", "display") == "flex"
    live = page.url
    page.goto(pages["Spark Jobs"])
    click(page, job)
    assert page.url == live
    click(page, "Executors")
    click(page, "stderr")
    assert "stderr log page" in page.title()

    def engines_have_reported():
        samples = scrape(server)
        shuffled = values(samples, "spark_executor_executor_shuffleRecordsWritten", cluster="history", job_id=job)
        return sum(shuffled) == 1000 and values(samples, "hivemetastore_API_CreateDatabase_Count") == [1] and samples

    samples = wait_for(engines_have_reported, "the metrics of the executors and the metastore", seconds=60)
    assert values(samples, "spark_driver_DAGScheduler_job_allJobs", job_id=job, executor="driver")[0] >= 1
    assert values(samples, "sparkHistoryServer_JVM_Memory_HeapMemoryUsage_used")[0] > 1 << 20

    (tmp_path / "gate").touch()
    server.result(job)
    assert not values(scrape(server), "spark_driver_DAGScheduler_job_allJobs")
    applications = pages["Spark History Server"] + "api/v1/applications?status=completed"
    wait_for(lambda: "shuffle-and-wait" in fetch(applications, basic(server.token))[2], "the event log", seconds=60)
    page.goto(pages["Spark History Server"])
    click(page, re.compile(r"^app-\d+"))
    assert style(page, ".navbar", "display") == "flex"
    click(page, "save at")
    assert "Details for Job" in page.title()
    click(page, "save at")
    page.locator("#active-tasks-table td", has_text="SUCCESS").first.wait_for()
    click(page, "Executors")
    page.locator("#active-executors-table td", has_text="driver").first.wait_for()


def test_another_site_cannot_use_the_browsers_password(server, pages, browser):
    with browser.new_context(http_credentials={"username": "me", "password": server.token}) as context:
        page = context.new_page()

        def from_another_site(url):
            page.goto(f"http://localhost:{server.port}/healthz")
            with page.expect_navigation() as navigation:
                page.evaluate("url => { location = url }", url)
            return navigation.value.status

        assert from_another_site(pages["Spark Jobs"]) == 200
        assert from_another_site(pages["Spark Jobs"].replace("/spark/", "/spark-master/json/")) == 403
        click(page, "/spark-master/json/")
        assert "aliveworkers" in page.content()


def test_hadoops_pages_work_under_the_prefix(server, pages, page):
    page.goto(pages["MapReduce Job History"])
    assert page.title() == "JobHistory"
    page.goto(pages["YARN ResourceManager"])
    assert style(page, "#nav", "display") == "block" and "ui-accordion" in page.locator("#nav").get_attribute("class")
    click(page, re.compile("^Nodes$"))
    with page.expect_navigation():
        page.locator("#nodes tbody a").first.click()
    page.get_by_text("NodeManager information").first.wait_for()

    page.goto(pages["HDFS NameNode"])
    page.get_by_text("Configured Capacity").first.wait_for()
    page.get_by_text("Utilities").click()
    click(page, "Browse the file system")
    page.locator(".explorer-browse-links", has_text="tmp").wait_for()

    samples = scrape(server)
    assert values(samples, "hdfs_NameNode_FSNamesystem_FilesTotal")[0] > 1
    assert {sample.name: sample.value for sample in samples if sample.name.startswith("yarn_")} == {
        "yarn_ResourceManager_ClusterMetrics_NumActiveNMs": 2
    }


def test_trinos_page_works_under_the_prefix(pages, page):
    with page.expect_response(pages["Trino"] + "api/stats", timeout=600_000) as stats:
        page.goto(pages["Trino"], timeout=600_000)
    assert stats.value.json()["activeWorkers"] == 1
    page.get_by_text("Cluster Overview").wait_for()


@pytest.fixture(scope="module")
def busy(server, pages, tmp_path_factory):
    """Every daemon is up, beside an Azure control plane. A PySpark task and a map task wait for the file `gate`."""
    folder = tmp_path_factory.mktemp("busy")
    plane = server.call("POST", f"{PARENT}/azureClusters?azureClusterId=plane", SPEC)
    mapper = server.upload("hold.sh", f"touch {folder}/mapper; until test -e {folder}/gate; do sleep 0.1; done; cat")
    arguments = ["-mapper", "sh hold.sh", "-numReduceTasks", "0", "-input", mapper, "-output", "gs://tests/held"]
    streaming = {"mainJarFileUri": "file:///usr/lib/hadoop/hadoop-streaming.jar", "fileUris": [mapper]}
    streaming |= {"args": arguments, "properties": {"mapreduce.job.maps": "1"}}
    # An idle executor must not leave between the listing of its port and the call to it.
    spark = server.script("console/hold_task.py", folder, properties={"spark.dynamicAllocation.enabled": "false"})
    server.result(server.submit("history", {"sparkSqlJob": {"queryList": {"queries": ["SHOW DATABASES"]}}}))
    jobs = [server.submit("history", job) for job in [spark, {"hadoopJob": streaming}]]
    for name in ["Spark History Server", "Trino"]:
        assert fetch(pages[name], basic(server.token))[0] == 200
    server.succeeded(plane)

    def tasks_wait():
        assert not any(server.job(job).get("done") for job in jobs), [server.output(job) for job in jobs]
        return (folder / "task").exists() and (folder / "mapper").exists()

    wait_for(tasks_wait, "both tasks")
    return *jobs, folder / "gate"


def test_every_port_is_in_the_manual_and_guarded_as_it_says(server, busy):
    check_ports(server, workers=2)
    assert not exposed_files(server)
    server.wait_for_output(busy[0], "provided token to the AccumulatorServer is not correct")


def test_no_secret_is_in_arguments_logs_answers_pages_or_archives(server, pages, busy):
    spark, hadoop, gate = busy
    root, known = pages["Spark Jobs"].removesuffix("spark/"), leaks.secrets(server)
    assert {"cluster's secret", "cluster's credential", "job's credential"} < set(known.values())

    def read(path):
        status, _, text = fetch(root + path, f"Bearer {server.token}")
        assert status == 200, (path, text)
        return path, text.encode()

    driver = f"job-{server.job(spark)['jobUuid']}"
    application = json.loads(read(f"{driver}/api/v1/applications")[1])[0]["id"]
    on_yarn = re.search(r"application_(\w+)", server.output(hadoop))[1]
    paths = [f"{driver}/environment/", f"{driver}/api/v1/applications/{application}/environment"]
    paths += ["spark-master/json/", f"spark-master/app/?appId={application}", "trino/ui/api/query"]
    paths += [f"spark-history-w-{number}/{page}" for number in range(2) for page in ["", "json/"]]
    paths += [f"yarn/ws/v1/cluster/apps/application_{on_yarn}", f"yarn/cluster/app/application_{on_yarn}"]
    for site in ["hdfs", "hdfs-history-w-0", "yarn", "yarn-history-w-0", "jobhistory"]:
        paths += [f"{site}/conf", f"{site}/jmx"]
    places = [*map(read, paths), *leaks.argument_lists(server), *leaks.logs(server), *leaks.answers(server)]
    places.append(("metrics", fetch(f"{server.endpoint}/metrics", f"Bearer {server.token}")[2].encode()))

    gate.touch()
    assert "product 42" in server.result(spark) and "completed successfully" in server.result(hadoop)
    server.succeeded(server.call("POST", f"{REGION}/clusters/history:diagnose", {}))
    history = f"sparkhistory/api/v1/applications/{application}/environment"
    wait_for(lambda: fetch(root + history, f"Bearer {server.token}")[0] == 200, "the event log", seconds=60)
    paths = [history, f"jobhistory/jobhistory/conf/job_{on_yarn}"]
    paths.append(f"jobhistory/ws/v1/history/mapreduce/jobs/job_{on_yarn}/conf")
    places += [*map(read, paths), *leaks.logs(server), *leaks.answers(server), *leaks.objects(server)]
    for kind in ["diagnostic.tar.gz", "spark-job-history/.*app-", "executors/.*/stderr", "container_.*/syslog"]:
        assert any(content and re.search(kind, name) for name, content in places), kind

    # An earlier job printed its own token on purpose, which shows that the search finds one.
    told = server.job("echo")["driverOutputResourceUri"].split("/", 3)[3] + ".000000000"
    assert leaks.find_leaks(known, places) == {("job's credential", told)}


def test_the_links_follow_the_server_to_another_port(server, pages):
    before = server.endpoint
    server.kill()
    server.start("127.0.0.1:0")
    moved = {name: url.replace(before, server.endpoint) for name, url in pages.items()}
    wait_for(lambda: server.cluster("history")["config"]["endpointConfig"]["httpPorts"] == moved, "the new links")
    assert fetch(moved["Spark Jobs"], basic(server.token))[0] == 200
