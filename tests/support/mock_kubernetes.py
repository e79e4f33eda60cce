"""As much of an API server as Hearth calls, on loopback. It runs nothing: the test plays the kubelet."""

import copy
import datetime
import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from .harness import wait_for


def matches(thing, selector):
    label, _, value = selector.partition("=")
    return not selector or thing["metadata"].get("labels", {}).get(label) == value


def state_of(pod, container):
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((status["state"] for status in statuses if status["name"] == container), {})


class MockKubernetes:
    def __init__(self):
        # Objects are keyed by their collection's path and their name. An event's index is its resource version.
        self.objects, self.events, self.logs = {}, [], {}
        self.changed, self.is_closed = threading.Condition(), False
        self.sidecar = None
        self.site = ThreadingHTTPServer(("127.0.0.1", 0), type("Bound", (Handler,), {"cluster": self}))
        threading.Thread(target=self.site.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self.site.server_port}"

    def close(self):
        with self.changed:
            self.is_closed = True
            self.changed.notify_all()
        self.site.shutdown()
        self.site.server_close()

    def note(self, collection, thing, event="MODIFIED"):
        with self.changed:
            metadata = thing["metadata"]
            if "deletionTimestamp" in metadata and not metadata.get("finalizers"):
                event = "DELETED"
                self.objects.pop((collection, metadata["name"]), None)
            metadata["resourceVersion"] = str(len(self.events) + 1)
            self.events.append((collection, {"type": event, "object": copy.deepcopy(thing)}))
            self.changed.notify_all()
        return thing

    def create(self, collection, thing):
        thing["metadata"] |= {"uid": str(uuid.uuid4()), "namespace": collection.split("/")[-2]}
        if self.sidecar and collection.endswith("/pods"):
            thing["spec"]["containers"].insert(0, {"name": self.sidecar})
        self.objects[collection, thing["metadata"]["name"]] = thing
        return self.note(collection, thing, "ADDED")

    def add_namespace(self, name):
        """It replaces any of that name."""
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def wait_for_pod(self, part):
        """The pod that has this in its name, once it may start."""

        def released():
            pods = [it for (path, name), it in list(self.objects.items()) if path.endswith("/pods") and part in name]
            return next((pod for pod in pods if not pod["spec"].get("schedulingGates")), None)

        return wait_for(released, f"the pod of {part}", seconds=60)

    def set_states(self, pod, **states):
        """A container is running, or has ended with a code."""
        statuses = [
            {"name": name, "state": {"running": {}} if code is None else {"terminated": {"exitCode": code}}}
            for name, code in states.items()
        ]
        pod["spec"]["nodeName"] = "node"
        pod["status"] = {"phase": "Running" if None in states.values() else "Failed", "containerStatuses": statuses}
        self.note(f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods", pod)

    def print(self, pod, container, lines):
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        with self.changed:
            self.logs.setdefault((pod["metadata"]["name"], container), []).extend(f"{now} {it}\n" for it in lines)
            self.changed.notify_all()

    def rotate_log(self, pod, container):
        """A kubelet serves only its current file."""
        self.logs[pod["metadata"]["name"], container] = []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, code=200):
        self.send_response(code)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def refuse(self, code, message):
        self.answer({"kind": "Status", "status": "Failure", "code": code, "message": message, "reason": ""}, code)

    def stream(self, items, start, render, is_over):
        self.answer(None)
        while True:
            with self.cluster.changed:
                self.cluster.changed.wait_for(lambda at=start: items[at:] or is_over() or self.cluster.is_closed)
                new = items[start:]
            if not new:
                return
            start += len(new)
            self.wfile.write("".join(map(render, new)).encode())

    def watch(self, path, query):
        def render(event):
            is_wanted = event[0] == path and matches(event[1]["object"], query["labelSelector"])
            return json.dumps(event[1]) + "\n" if is_wanted else ""

        self.stream(self.cluster.events, int(query["resourceVersion"]), render, lambda: False)

    def log(self, pod, query):
        lines = self.cluster.logs.setdefault((pod["metadata"]["name"], query["container"]), [])
        self.stream(lines, 0, str, lambda: "follow" not in query or "terminated" in state_of(pod, query["container"]))

    def route(self):
        url, cluster = urlsplit(self.path), self.cluster
        query, key = dict(parse_qsl(url.query)), tuple(url.path.removesuffix("/log").rsplit("/", 1))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.command == "POST":
            taken = (url.path, body["metadata"]["name"]) in cluster.objects
            return self.refuse(409, "already exists") if taken else self.answer(cluster.create(url.path, body))
        if "watch" in query:
            return self.watch(url.path, query)
        if "labelSelector" in query:
            with cluster.changed:
                inside = [it for (path, _), it in list(cluster.objects.items()) if path == url.path]
                items = [it for it in inside if matches(it, query["labelSelector"])]
                return self.answer({"metadata": {"resourceVersion": str(len(cluster.events))}, "items": items})
        if not (thing := cluster.objects.get(key)):
            return self.refuse(404, "not found")
        if url.path.endswith("/log"):
            return self.log(thing, query)
        if self.command == "DELETE":
            thing["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        elif self.command == "PATCH" and "spec" in body:
            thing["spec"]["schedulingGates"] = []
        elif self.command == "PATCH":
            thing["metadata"]["finalizers"] = []
        return self.answer(thing if self.command == "GET" else cluster.note(key[0], thing))

    def do_GET(self):
        with suppress(ConnectionError):
            self.route()

    do_POST = do_PATCH = do_DELETE = do_GET
