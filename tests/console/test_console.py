"""The console in a real browser. The tests share one cluster."""

import contextlib
import http.client
import json
import re
import socket
import ssl
from itertools import pairwise
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from ..support.browser import chromium
from ..support.gdc import IDLE, LOCATION, create_application, create_instance
from ..support.harness import HEARTH, REGION, SINGLE_NODE, SPARK_PI, Server, free_ports, run, wait_for

pytestmark = pytest.mark.full

MARKUP = '<img src=x onerror="document.title=1"><b id="injected">bold</b>'
PLACEMENT = {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "watched"}}}
expect.set_options(timeout=180_000)


@pytest.fixture(scope="module")
def cluster(server):
    return server.create_cluster("watched", {**SINGLE_NODE, "endpointConfig": {"enableHttpPortAccess": True}})


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


def link(server, token=None):
    return run([HEARTH, "console", "--print"], {**server.env, "HEARTH_TOKEN": token or server.token}).stdout.strip()


@contextlib.contextmanager
def opened(browser, url):
    """A page on which no script may throw, no policy be broken, and nothing come from another host."""
    with browser.new_context() as context:
        context.set_default_timeout(180_000)
        page, problems, hosts = context.new_page(), [], set()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).netloc))
        page.goto(url)
        yield page
        assert not problems and hosts == {urlsplit(url).netloc}


@pytest.fixture
def page(server, browser):
    with opened(browser, link(server)) as page:
        expect(page.get_by_role("heading", level=1)).to_have_text("Workflow runs")
        yield page


def visit(page, path, title=None):
    page.goto(f"{page.url.partition('#')[0]}#/local/us-central1/{path}")
    expect(page.get_by_role("heading", level=1)).to_have_text(title or path.rpartition("/")[2])


def act(page, label, confirm=None, **fields):
    page.get_by_role("button", name=label, exact=True).click()
    for name, value in fields.items():
        page.get_by_role("dialog").get_by_label(name.replace("_", " ")).fill(str(value))
    page.get_by_role("dialog").get_by_role("button", name=confirm or label, exact=True).click()


def state(page):
    return page.locator(".heading").get_by_role("status")


def step(page, name):
    return page.locator(f'.step[aria-label^="{name}:"]')


def output(page):
    return page.get_by_label("Output text")


def store_template(server, name, steps, parameters=()):
    template = {"id": name, "placement": PLACEMENT, "jobs": steps, "parameters": parameters}
    server.call("POST", f"{REGION}/workflowTemplates", template)


def test_empty_pages_say_what_to_do_and_the_keyboard_reaches_them(page):
    menu = page.get_by_role("navigation", name="Resources").get_by_role("link")
    titles = menu.all_inner_texts()
    assert len(titles) == 8
    for index, title in enumerate(titles[1:], 1):
        menu.nth(index - 1).focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.locator(".empty pre")).to_contain_text("gcloud")


def test_a_workflow_is_started_from_the_form_and_watched_and_another_is_cancelled(server, cluster, page, tmp_path):
    steps = [
        {"stepId": "first", **server.script("gate.py", tmp_path / "log", "unset")},
        {"stepId": "second", "prerequisiteStepIds": ["first"], **server.script("gate.py", tmp_path / "log")},
    ]
    gate = {
        "name": "GATE",
        "fields": ["jobs['first'].pysparkJob.args[1]"],
        "validation": {"regex": {"regexes": ["/.*"]}},
    }
    store_template(server, "gated", steps, [gate])
    page.get_by_role("link", name="Templates", exact=True).click()
    page.get_by_role("link", name="gated").click()
    act(page, "Run", GATE="relative")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("GATE")
    page.get_by_label("GATE", exact=True).fill(str(tmp_path / "open"))
    page.keyboard.press("Enter")

    expect(step(page, "first")).to_contain_text("Running")
    expect(step(page, "second")).to_contain_text("Waiting")
    expect(output(page)).to_contain_text("at the gate")
    assert "through the gate" not in output(page).inner_text()
    colour = "box => getComputedStyle(box).getPropertyValue('--tone')"
    while_running = step(page, "first").evaluate(colour)
    step(page, "first").click()
    (tmp_path / "open").touch()
    expect(output(page)).to_contain_text("through the gate")
    expect(step(page, "second")).to_contain_text("Done")
    expect(state(page)).to_have_text("Done")
    assert step(page, "first").evaluate(colour) != while_running
    assert page.locator(".timeline .name").all_inner_texts() == ["first", "second"]
    assert (tmp_path / "log").read_text() == "ran\n" * 2

    act(page, "Run again", "Run", GATE=tmp_path / "never")
    expect(step(page, "first")).to_contain_text("Running")
    expect(output(page)).to_contain_text("at the gate")
    act(page, "Cancel", "Cancel run")
    expect(state(page)).to_have_text("Cancelled")
    expect(step(page, "first")).to_contain_text("Cancelled")
    expect(step(page, "second")).to_contain_text("Skipped")
    assert server.call("GET", f"{REGION}/operations/{page.url.rpartition('/')[2]}")["error"]["code"] == 1
    assert (tmp_path / "log").read_text() == "ran\n" * 3

    page.get_by_role("main").get_by_role("link", name="Workflow runs").click()
    expect(page.locator("tbody .badge")).to_have_text(["Cancelled", "Done"])
    page.get_by_label("State", exact=True).select_option("Done")
    expect(page.locator("tbody tr")).to_contain_text([str(tmp_path / "open")])


def test_a_managed_clusters_time_comes_before_and_after_the_steps(server, page, tmp_path):
    placement = {"managedCluster": {"clusterName": "brief", "config": SINGLE_NODE}}
    template = {"placement": placement, "jobs": [{"stepId": "only", **server.script("gate.py", tmp_path / "log")}]}
    operation = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)["name"]
    visit(page, f"workflows/{operation.rpartition('/')[2]}", f"brief {operation[-8:]}")
    expect(state(page)).to_have_text("Done")
    expect(page.locator(".timeline .name")).to_have_text(["Create cluster", "only", "Delete cluster"])
    bars = [page.locator(".timeline rect").nth(index).bounding_box() for index in [0, -2, -1]]
    # The shortest bar is widened to be seen.
    assert all(earlier["x"] + earlier["width"] <= later["x"] + 3 for earlier, later in pairwise(bars))


def test_a_failure_shows_its_cause_and_markup_shows_as_text(server, cluster, page):
    def shows_as_text(*places):
        for place in places:
            expect(place).to_contain_text(MARKUP)
        assert page.locator("main img, #injected").count() == 0 and page.title() != "1"

    words = {"name": "WORDS", "fields": ["jobs['say'].pysparkJob.args[0]"], "description": MARKUP}
    store_template(server, "broken", [{"stepId": "say", **server.script("console/say.py", MARKUP)}], [words])
    visit(page, "templates/broken")
    shows_as_text(page.get_by_label("Parameters"), page.get_by_label("Steps", exact=True))
    act(page, "Run", WORDS=MARKUP)
    expect(page.locator(".problem")).to_contain_text(["Step say failed"])
    shows_as_text(page.locator(".problem"), page.locator("dl"), output(page))

    page.get_by_role("link", name="Open its job").click()
    expect(state(page)).to_have_text("Error")
    expect(page.locator(".problem")).to_contain_text(f"ValueError: {MARKUP}")
    assert page.locator(".problem").bounding_box()["y"] < page.locator("dl").bounding_box()["y"]
    page.get_by_label("Search the output").fill("onerror")
    page.keyboard.press("Enter")
    shows_as_text(page.locator("dl"), output(page), page.get_by_label("Matches"))

    # Dataproc's names and labels cannot hold markup, but objects' names and metadata can, and so can an address.
    name = quote(MARKUP.replace("/", "|"), safe="")
    server.upload(name, MARKUP)
    server.call("PATCH", f"/storage/v1/b/tests/o/{name}", {"metadata": {MARKUP: MARKUP}})
    server.call("PATCH", "/storage/v1/b/tests", {"labels": {"team": MARKUP}})
    visit(page, "buckets", "Buckets")
    shows_as_text(page.get_by_role("table"))
    page.get_by_role("link", name="tests", exact=True).click()
    page.get_by_role("link", name=MARKUP.replace("/", "|")).click()
    shows_as_text(page.locator("dl"), page.get_by_label("Content"))
    visit(page, f"jobs/{quote(MARKUP, safe='')}", MARKUP)
    shows_as_text(page.get_by_role("heading", level=1))


def test_a_hundred_megabytes_of_output_are_read_a_window_at_a_time(server, cluster, page):
    job_id = server.submit("watched", server.script("console/flood.py", 1_000_000))
    assert server.ended(job_id)["status"]["state"] == "DONE"
    fetched = []
    page.on("response", lambda response: fetched.append(int(response.headers.get("content-length", 0))))
    visit(page, f"jobs/{job_id}")
    expect(output(page)).to_contain_text("line 000999999")
    page.get_by_role("button", name="Start").click()
    expect(output(page)).to_contain_text("line 000000000")
    last = int(re.findall(r"line (\d+)", output(page).inner_text())[-1])
    page.get_by_role("button", name="Later").click()
    expect(output(page)).to_contain_text(f"line {last + 1:09}")

    page.get_by_label("Search the output").fill("LINE 00087654")
    page.keyboard.press("Enter")
    expect(page.get_by_role("search")).to_contain_text("10 matches")
    page.get_by_label("Matches").get_by_role("button").last.click()
    after_mark = "text => text.querySelector('mark')?.nextSibling.data.slice(0, 2)"
    wait_for(lambda: output(page).evaluate(after_mark) == "9 ", "the last match to be marked")
    assert sum(fetched) < 2_000_000


def test_a_job_links_to_spark_and_is_run_again_cancelled_and_deleted(server, cluster, page):
    job_id = server.submit("watched", {**server.script("spin.py"), "labels": {"team": "red"}})
    visit(page, f"jobs/{job_id}")
    expect(output(page)).to_contain_text("spinning")
    spark = page.context.new_page()
    spark.set_extra_http_headers({"Authorization": f"Bearer {server.token}"})
    assert spark.goto(page.get_by_role("link", name="Spark UI").get_attribute("href")).ok
    assert "Spark Jobs" in spark.title()

    # That page is the job's own. Whatever it sends, the console's cookie earns it nothing.
    console = page.url.partition("#")[0]
    attempts = """async ([console, path]) => {
        const send = (url, options) => fetch(url, {method: "POST", credentials: "include", ...options});
        const blind = await send(console + path, {mode: "no-cors"}).then(() => "unread", () => "refused");
        const keyed = await send(console + path, {headers: {"x-hearth-key": "guess"}}).catch(() => "refused");
        return [blind, keyed, (await send("/console/" + path)).ok, localStorage.length];
    }"""
    spark.set_extra_http_headers({})
    assert spark.evaluate(attempts, [console, f"api/v1/{REGION}/jobs/{job_id}:cancel"])[1:] == ["refused", False, 0]
    assert server.job(job_id)["status"]["state"] == "RUNNING"
    spark.close()

    act(page, "Cancel", "Cancel job")
    expect(state(page)).to_have_text("Cancelled")
    act(page, "Run again")
    expect(page.get_by_role("heading", level=1)).not_to_have_text(job_id)
    again = server.job(page.url.rpartition("/")[2])
    assert (again["pysparkJob"], again["labels"]["team"]) == (server.job(job_id)["pysparkJob"], "red")
    act(page, "Cancel", "Cancel job")
    act(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    assert server.refusal("GET", f"{REGION}/jobs/{again['reference']['jobId']}")[0] == "NOT_FOUND"


def test_a_cluster_is_scaled_stopped_started_and_deleted(server, page):
    server.create_cluster("steered", {})
    visit(page, "clusters/steered")
    act(page, "Scale", Primary_workers=1)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("2")
    page.keyboard.press("Escape")
    act(page, "Scale", Primary_workers=3)
    expect(page.locator("dl")).to_contain_text("Workers3")
    expect(page.get_by_role("img", name="Workers and load over time")).to_be_visible()
    act(page, "Stop")
    expect(state(page)).to_have_text("Stopped")
    assert not server.workers("steered")
    act(page, "Start")
    expect(state(page)).to_have_text("Running")
    assert len(server.workers("steered")) == 3
    act(page, "Delete")
    wait_for(lambda: server.send("GET", f"{REGION}/clusters/steered")[0] == 404, "the cluster to go")


def test_a_batch_is_cancelled_and_run_again(server, page):
    server.call(
        "POST", f"{LOCATION}/batches?batchId=first", {"sparkBatch": SPARK_PI, "runtimeConfig": {"version": "1.2"}}
    )
    visit(page, "batches/first")
    act(page, "Cancel", "Cancel batch")
    expect(state(page)).to_have_text("Cancelled")
    act(page, "Run again")
    expect(state(page)).to_have_text("Succeeded")
    expect(output(page)).to_contain_text("Pi is roughly 3.1")


def test_lists_filter_and_turn_pages_and_fit_a_narrow_window(server, page):
    for name, count in [("one", 27), ("two", 2)]:
        instance = create_instance(server, name)
        for number in range(count):
            create_application(server, instance, f"{name}-{number:02}", IDLE)
    names = page.locator("tbody td:first-child")
    visit(page, "applications", "GDC applications")
    expect(names).to_have_text([f"one-{number:02}" for number in range(26, 1, -1)])
    page.get_by_role("button", name="Next").click()
    expect(names).to_have_text(["one-01", "one-00", "two-01", "two-00"])
    page.get_by_label("Filter").fill("-01")
    expect(names).to_have_text(["one-01", "two-01"])
    page.reload()
    expect(names).to_have_text(["one-01", "two-01"])

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    names.last.get_by_role("link").click()
    act(page, "Run again")
    expect(page.get_by_role("heading", level=1)).to_contain_text("two-01-again-")
    act(page, "Cancel", "Cancel application")
    expect(state(page)).to_have_text("Cancelled")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def dialog(page):
    return page.get_by_role("dialog")


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.path().read_text()


def test_what_is_downloaded_or_deleted_is_one_version_of_an_object(server, cluster, page, tmp_path):
    uri = server.upload("report.txt", "short")
    visit(page, "buckets/tests/report.txt")
    expect(page.get_by_label("Content")).to_contain_text("short")
    server.upload("report.txt", "a good deal longer")
    assert downloaded(page) == "a good deal longer"
    expect(page.get_by_label("Content")).to_contain_text("a good deal longer")

    server.upload("report.txt", "not seen yet")
    act(page, "Delete")
    expect(dialog(page).get_by_role("alert")).to_contain_text("has been replaced")
    assert server.download(uri) == b"not seen yet"
    page.keyboard.press("Escape")

    job = server.ended(server.submit("watched", server.script("gate.py", tmp_path / "log")))
    visit(page, f"jobs/{job['reference']['jobId']}")
    expect(output(page)).to_contain_text("through the gate")
    bucket, name = job["driverOutputResourceUri"].removeprefix("gs://").split("/", 1)
    rewritten = "another output\n" * 1000
    server.call("POST", f"/upload/storage/v1/b/{bucket}/o?uploadType=media&name={name}.000000000", rewritten.encode())
    assert downloaded(page) == rewritten


def test_run_again_repeats_a_run_exactly_or_says_that_it_cannot(server, cluster, page, tmp_path):
    def template(*modes):
        parameters = [
            {"name": "MODE", "fields": ["jobs['only'].labels['mode']"], "validation": {"values": {"values": modes}}},
            {"name": "LOG", "fields": ["jobs['only'].pysparkJob.args[0]"]},
        ]
        steps = [{"stepId": "only", "labels": {"mode": "unset"}, **server.script("gate.py", "unset")}]
        return {"id": "moded", "placement": PLACEMENT, "jobs": steps, "parameters": parameters}

    def refuses(reason):
        page.reload()
        page.get_by_role("button", name="Run again").click()
        expect(dialog(page).get_by_role("button")).to_have_text(["Back"])
        expect(dialog(page)).to_contain_text(reason)

    name, values = f"{REGION}/workflowTemplates/moded", {"MODE": "dry", "LOG": str(tmp_path / "two\nlines")}
    server.call("POST", f"{REGION}/workflowTemplates", template("prod", "dry"))
    first = server.succeeded(server.call("POST", f"{name}:instantiate", {"parameters": values}))["name"]
    visit(page, f"workflows/{first.rpartition('/')[2]}", f"moded {first[-8:]}")
    act(page, "Run again", "Run")
    expect(page.get_by_role("heading", level=1)).not_to_contain_text(first[-8:])
    second = server.succeeded({"name": f"{REGION}/operations/{page.url.rpartition('/')[2]}"})

    server.call("PUT", name, {**template("prod"), "version": 1})
    refuses("is now at version 2")
    assert second["metadata"]["parameters"] == values
    server.call("DELETE", name)
    server.call("POST", f"{REGION}/workflowTemplates", template("prod"))
    refuses("deleted and made again")


def test_a_press_after_a_lost_answer_starts_nothing_more(server, cluster, page, tmp_path):
    def press_until_answered(label, collection, field):
        before = server.call("GET", collection).get(field, [])
        page.evaluate("""() => {
            const real = fetch;
            window.fetch = (url, options) => real(url, options).then((answer) => {
                if (options.method === "POST") throw new TypeError("Failed to fetch");
                return answer;
            });
        }""")
        act(page, label)
        expect(dialog(page).get_by_role("alert")).to_contain_text("does not answer")
        page.reload()
        address = page.url
        act(page, label)
        page.wait_for_url(lambda url: url != address)
        assert len(server.call("GET", collection)[field]) == len(before) + 1

    store_template(server, "once", [{"stepId": "only", **server.script("gate.py", tmp_path / "log")}])
    runs = f"{REGION}/operations?filter=operationType=WORKFLOW"
    for _ in range(2):
        visit(page, "templates/once")
        press_until_answered("Run", runs, "operations")
        expect(state(page)).to_have_text("Done")
    page.locator(".timeline").get_by_role("link", name="only").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("only-")
    press_until_answered("Run again", f"{REGION}/jobs", "jobs")

    batch = {"pysparkBatch": server.script("gate.py", tmp_path / "log")["pysparkJob"]}
    server.call("POST", f"{LOCATION}/batches?batchId=once", {**batch, "runtimeConfig": {"version": "1.2"}})
    visit(page, "batches/once")
    press_until_answered("Run again", f"{LOCATION}/batches", "batches")

    instance = create_instance(server, "lossy")
    create_application(server, instance, "once", IDLE)
    visit(page, "applications/lossy/once")
    press_until_answered("Run again", f"{instance}/sparkApplications", "sparkApplications")
    act(page, "Cancel", "Cancel application")


def test_an_action_does_not_reach_what_has_taken_its_resources_name(server, page, tmp_path):
    def refused_after(replace, label):
        page.get_by_role("button", name=label, exact=True).click()
        replace()
        dialog(page).get_by_role("button", name=label, exact=True).click()
        expect(dialog(page).get_by_role("alert")).to_contain_text("has been replaced")
        page.keyboard.press("Escape")

    def replace_template():
        server.send("DELETE", f"{REGION}/workflowTemplates/namesake")
        store_template(server, "namesake", [{"stepId": "only", **server.script("gate.py", tmp_path / "log")}])

    def replace_cluster():
        server.delete_cluster("namesake")
        server.create_cluster("namesake", SINGLE_NODE)

    replace_template()
    for label in ["Delete", "Run"]:
        visit(page, "templates/namesake")
        page.reload()
        refused_after(replace_template, label)

    server.create_cluster("namesake", SINGLE_NODE)
    job_id = server.submit("namesake", server.script("gate.py", tmp_path / "log"))
    visit(page, "clusters/namesake")
    refused_after(replace_cluster, "Delete")
    assert server.cluster("namesake")["status"]["state"] == "RUNNING"
    visit(page, f"jobs/{job_id}")
    page.get_by_role("button", name="Run again").click()
    expect(dialog(page)).to_contain_text("The cluster namesake that it ran on has been deleted")
    server.delete_cluster("namesake")


def test_a_link_works_once_and_a_session_has_its_tokens_rights_and_life(server, cluster, browser):
    url = link(server, server.new_token("looker", "--role", "local=viewer"))
    with opened(browser, url) as page, opened(browser, url.partition("?")[0]) as stranger:
        expect(page.get_by_role("banner")).to_contain_text("looker")
        assert "code=" not in page.url
        expect(stranger.get_by_role("main")).to_contain_text("Sign in from a terminal")
        stranger.goto(url)
        expect(stranger.get_by_role("main")).to_contain_text("for a new link")

        (cookie,) = page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
        shown = {
            "Cookie": f"{cookie['name']}={cookie['value']}",
            "x-hearth-key": page.evaluate("localStorage['hearth-key']"),
        }

        def status(path, headers):
            with contextlib.closing(http.client.HTTPConnection(server.address)) as connection:
                connection.request("GET", path, headers={"Host": urlsplit(url).netloc, **headers})
                return connection.getresponse().status

        jobs = f"/console/api/v1/{REGION}/jobs"
        assert status(jobs, shown) == 200
        assert (
            status(jobs, {"Cookie": shown["Cookie"]}) == status(jobs, {**shown, "Sec-Fetch-Site": "same-site"}) == 403
        )
        assert status(jobs, {"x-hearth-key": shown["x-hearth-key"]}) == 401
        assert status(jobs.replace("local", "another"), shown) == 403
        gateway, owner = f"/gateway/{cluster['clusterUuid']}/spark/", {"Authorization": f"Bearer {server.token}"}
        for path in [gateway, f"/console/api{gateway}", "/console/api/hearth/admin/tokens"]:
            assert status(path, shown | owner) == 501

        visit(page, "clusters/watched")
        act(page, "Delete")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("looker")
        server.hearth("tokens", "revoke", "looker")
        expect(page.get_by_role("main")).to_contain_text("Sign in from a terminal")
    assert cookie["value"] not in server.log() + json.dumps(server.call("GET", "/hearth/admin/audit"))


def test_signing_out_ends_the_session(page):
    (cookie,), key = page.context.cookies(), page.evaluate("localStorage['hearth-key']")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("main")).to_contain_text("You have signed out")
    page.context.add_cookies([cookie])
    page.evaluate("key => localStorage['hearth-key'] = key", key)
    page.reload()
    expect(page.get_by_role("main")).to_contain_text("for a new link")


def test_over_tls_the_console_has_a_name_of_its_own(browser, tmp_path):
    (port,), name = free_ports(1), "watch.localhost"
    flags = ["--advertise", f"https://localhost:{port}", "--console-host", name]
    with (
        contextlib.closing(Server(tmp_path, *flags, listen=f"127.0.0.1:{port}")) as server,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        authority = str(server.data_dir / "tls/ca.pem")
        trusting = ssl.create_default_context(cafile=authority)
        trusting.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname=name).close()
        env = {**server.env, "HEARTH_ENDPOINT": f"https://localhost:{port}", "SSL_CERT_FILE": authority}
        url = run([HEARTH, "console", "--print"], env).stdout.strip()
        assert url.startswith(f"https://{name}:{port}/")

        page = context.new_page()
        assert not page.goto(url.replace(name, "localhost").partition("#")[0]).ok
        page.goto(url)
        expect(page.get_by_role("main")).to_contain_text("No workflow has run yet")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
