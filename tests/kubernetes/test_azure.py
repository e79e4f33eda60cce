"""Azure clusters, which are real Kubernetes control planes, and their node pools."""

import base64
import http.server
import json
import shlex
import socket
import ssl
import threading

import grpc
import psutil
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from google.api_core import exceptions
from google.cloud import gke_multicloud_v1 as multicloud

from ..support.azure import CLUSTER, OWNER, PARENT, POOL, REQUESTS, SPEC, Kubernetes, wait_for_state
from ..support.harness import HEARTH, processes_of, run, wait_for

OLD = f"{PARENT}/azureClusters/old"
POOLS = f"{OLD}/azureNodePools"
# Reserved for documentation. It is only ever checked in certificates and objects, and never called.
ADVERTISED = "198.51.100.7"


class Logs(http.server.BaseHTTPRequestHandler):
    """Stands for a kubelet's port."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} for {self.connection.getpeercert()['subject']}".encode())


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


def daemon(server, program):
    processes = processes_of(server.call("GET", CLUSTER)["uid"])
    return next(process for process in processes if (process.info["cmdline"] or [""])[0].endswith(f"/{program}"))


def check_etcd_is_closed_to_the_clusters_own_certificates(server, pki):
    def handshake(name, port):
        context = ssl.create_default_context(cafile=pki / "etcd-ca.crt")
        context.load_cert_chain(pki / f"{name}.crt", pki / f"{name}.key")
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as tls:
            tls.sendall(b"GET /version HTTP/1.0\r\n\r\n")
            return tls.recv(100)

    ports = [it.laddr.port for it in daemon(server, "etcd").net_connections() if it.status == psutil.CONN_LISTEN]
    assert len(ports) == 2
    for port in ports:
        assert b"200" in handshake("etcd", port)
        with pytest.raises(OSError):
            handshake("hearth", port)


def test_a_cluster_is_real_kubernetes_through_upgrade_restart_and_revocation(own_server, tmp_path):
    server = own_server
    operation = server.succeeded(server.call("POST", f"{PARENT}/azureClusters?azureClusterId=real", SPEC))
    assert "not in Azure Key Vault" in operation["metadata"]["statusDetail"]
    folder = server.data_dir / "clusters" / operation["response"]["uid"]
    server.env["KUBECONFIG"] = str(tmp_path / "kubeconfig")

    def has_credentials():
        # gcloud leaves its own name out if it takes five seconds to start, as it can on a busy machine.
        server.gcloud("container azure clusters get-credentials real --private-endpoint")
        lines = (tmp_path / "kubeconfig").read_text().splitlines()
        return any("command:" in line and "gcloud" in line for line in lines)

    wait_for(has_credentials, "a kubeconfig that names gcloud")
    env = server.env

    def kubectl(command, check=True):
        return run(["kubectl", f"--cache-dir={tmp_path / 'cache'}", *command.split()], env, check)

    def read(command):
        return json.loads(kubectl(f"{command} -o json").stdout)

    assert read("auth whoami")["status"]["userInfo"]["username"] == OWNER
    assert read("get service kubernetes")["spec"]["clusterIP"] == "10.32.0.1"
    kubectl("create secret generic kept --from-literal=word=hidden-marker")
    kubectl("create configmap control --from-literal=word=plain-marker")
    stored = b"".join(file.read_bytes() for file in (folder / "etcd").rglob("*") if file.is_file())
    assert b"plain-marker" in stored and b"hidden-marker" not in stored
    check_etcd_is_closed_to_the_clusters_own_certificates(server, folder / "pki")

    (tmp_path / "node.json").write_text(json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}))
    kubectl(f"create -f {tmp_path / 'node.json'}")
    assert wait_for(lambda: read("get node n")["spec"].get("podCIDR"), "the node's range") == "10.200.0.0/24"

    status, openid = server.send("GET", f"{CLUSTER}/.well-known/openid-configuration", token="none")
    (key,) = server.send("GET", openid["jwks_uri"].removeprefix(server.endpoint), token="none")[1]["keys"]
    token = kubectl("create token default").stdout.strip()
    assert status == 200 and json.loads(unpadded(token.split(".")[1]))["iss"] == openid["issuer"]
    assert json.loads(unpadded(token.split(".")[0]))["kid"] == key["kid"]
    signed, _, signature = token.rpartition(".")
    numbers = rsa.RSAPublicNumbers(*(int.from_bytes(unpadded(key[part])) for part in "en"))
    numbers.public_key().verify(unpadded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())

    server.gcloud("container azure clusters update real --cluster-version 1.34.3-gke.100")
    port = int(operation["response"]["endpoint"].removeprefix("127.0.0.1:"))

    def restart(host, bind, *flags):
        server.kill()
        server.flags = flags
        server.start(server.address)
        wait_for(lambda: server.call("GET", CLUSTER)["endpoint"] == f"{host}:{port}", "the new endpoint")
        wait_for_state(server, "RUNNING")
        assert f"--bind-address={bind}" in daemon(server, "kube-apiserver").info["cmdline"]

    def handshake(name):
        context = ssl.create_default_context(cadata=operation["response"]["clusterCaCertificate"])
        context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname=name).close()

    restart(ADVERTISED, "0.0.0.0", "--advertise", f"https://{ADVERTISED}:7470")
    handshake(ADVERTISED)
    assert read("get endpointslice kubernetes")["endpoints"][0]["addresses"] == [ADVERTISED]
    restart("127.0.0.1", "127.0.0.1")
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(ADVERTISED)

    daemon(server, "etcd").kill()
    assert wait_for_state(server, "DEGRADED")["errors"]
    wait_for_state(server, "RUNNING")
    assert read("version")["serverVersion"]["gitVersion"].startswith("v1.34.3")
    assert kubectl("get secret kept -o go-template={{.data.word|base64decode}}").stdout == "hidden-marker"

    server.gcloud("container azure clusters update real --admin-users someone@example.com")
    assert f'User "{OWNER}" cannot get resource "secrets"' in kubectl("get secret kept", check=False).stderr

    assert server.refusal("DELETE", f"{CLUSTER}?etag={operation['response']['etag']}")[0] == "ABORTED"
    server.gcloud("container azure clusters delete real")
    assert not processes_of(server.data_dir / "units") and not folder.exists()


@pytest.fixture(scope="module")
def old(server):
    """A cluster of the oldest version, with a client."""
    client = f"{PARENT}/azureClients/held"
    server.gcloud("container azure clients create held --tenant-id t --application-id a")
    oldest = server.call("GET", f"{PARENT}/azureServerConfig")["validVersions"][-1]["version"]
    spec = {**SPEC, "azureServicesAuthentication": None, "azureClient": client}
    spec["controlPlane"] = {**SPEC["controlPlane"], "version": oldest}
    create = f"{PARENT}/azureClusters?azureClusterId=old"

    assert server.call("POST", f"{create}&validateOnly=true", spec)["done"]
    assert server.call("DELETE", f"{OLD}?allowMissing=true")["done"] and server.refusal("GET", OLD)[0] == "NOT_FOUND"
    yield server.succeeded(server.call("POST", create, spec))["response"]
    server.succeeded(server.call("DELETE", OLD))
    server.succeeded(server.call("DELETE", client))


def test_the_oldest_version_runs_and_holds_its_client(server, old):
    # Where no connection takes it while the cluster is down.
    assert 12000 <= int(old["endpoint"].rpartition(":")[2]) < 18000
    assert old["state"] == "RUNNING"
    assert ssl.PEM_cert_to_DER_cert(server.call("GET", old["azureClient"])["pemCertificate"])
    assert server.refusal("DELETE", old["azureClient"])[0] == "FAILED_PRECONDITION"
    assert "'azureRegion'" in server.refusal("PATCH", f"{OLD}?updateMask=azureRegion", {})[1]
    assert server.send("POST", "/hearth/token-reviews/a/b", {})[0] == 401


def test_the_node_pool_api(server, old):
    name, create = f"{POOLS}/a", f"{POOLS}?azureNodePoolId=a"
    assert "azure_node_pool.subnet_id is required" in server.refusal("POST", create, {})[1]
    assert "no newer than" in server.refusal("POST", create, {**POOL, "version": "1.33.4-gke.100"})[1]
    assert server.refusal("POST", create.replace("/old/", "/absent/"), POOL)[0] == "NOT_FOUND"
    assert server.call("POST", f"{create}&validateOnly=true", POOL)["done"]
    assert server.call("DELETE", f"{name}?allowMissing=true")["done"]
    assert server.refusal("DELETE", name)[0] == "NOT_FOUND"

    pool = server.succeeded(server.call("POST", create, POOL))["response"]
    assert pool["state"] == "RUNNING" and "0 of its minimum of 1" in pool["errors"][0]["message"]
    assert server.refusal("POST", create, POOL)[0] == "ALREADY_EXISTS"
    assert server.refusal("DELETE", OLD)[0] == "FAILED_PRECONDITION"
    assert "'subnetId'" in server.refusal("PATCH", f"{name}?updateMask=subnetId", POOL)[1]
    resize, larger = f"{name}?updateMask=autoscaling.maxNodeCount", {"autoscaling": {"maxNodeCount": 3}}
    server.call("PATCH", f"{resize}&validateOnly=true", larger)
    server.call("DELETE", f"{name}?validateOnly=true")
    assert server.call("GET", name)["etag"] == pool["etag"]
    server.gcloud("container azure node-pools update a --cluster old --max-nodes 2")
    assert server.call("GET", name)["autoscaling"] == {"minNodeCount": 1, "maxNodeCount": 2}
    assert server.refusal("PATCH", resize, {**larger, "etag": pool["etag"]})[0] == "ABORTED"
    assert server.refusal("DELETE", f"{name}?etag={pool['etag']}")[0] == "ABORTED"

    kind = "urn:ietf:params:oauth:token-type:access_token"
    exchange = {"nodePoolId": "a", "version": POOL["version"], "subjectToken": "other", "subjectTokenType": kind}
    assert server.refusal("POST", f"{OLD}:generateAzureClusterAgentToken", exchange)[0] == "PERMISSION_DENIED"
    server.gcloud("container azure node-pools delete a --cluster old")
    assert server.refusal("GET", name)[0] == "NOT_FOUND"


def test_googles_client_over_grpc(server, old):
    token = grpc.access_token_call_credentials(server.token)
    channel = grpc.secure_channel(
        server.address, grpc.composite_channel_credentials(grpc.local_channel_credentials(), token)
    )
    client = multicloud.AzureClustersClient(
        transport=multicloud.AzureClustersClient.get_transport_class("grpc")(channel=channel)
    )
    assert client.get_azure_cluster(name=OLD).endpoint == old["endpoint"]
    wanted = multicloud.AzureNodePool.from_json(json.dumps(POOL))
    creations = [
        client.create_azure_node_pool(parent=OLD, azure_node_pool=wanted, azure_node_pool_id=it) for it in "bc"
    ]
    pools = [creation.result() for creation in creations]
    pages = client.list_azure_node_pools({"parent": OLD, "page_size": 1}).pages
    assert [list(page.azure_node_pools) for page in pages] == [[pool] for pool in pools]
    pools[0].annotations["note"] = "new"
    update = client.update_azure_node_pool(azure_node_pool=pools[0], update_mask={"paths": ["annotations"]})
    assert update.result().annotations == {"note": "new"} and update.metadata.verb == "update"
    for deletion in [client.delete_azure_node_pool(name=pool.name) for pool in pools]:
        deletion.result()
    with pytest.raises(exceptions.NotFound):
        client.get_azure_node_pool(name=pools[0].name)


def test_a_node_joins_with_its_pools_token_and_leaves_with_the_pool(server, old, tmp_path, request):
    name, folder = f"{POOLS}/edge", tmp_path / "a node's"
    server.succeeded(server.call("POST", f"{POOLS}?azureNodePoolId=edge", POOL))
    command = run([HEARTH, "node-config", "edge", "--cluster", "old", "--output", folder], server.env).stdout
    assert shlex.split(command)[:3] == ["kubelet", "--config", str(folder / "kubelet-config.json")]
    modes = {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}
    assert modes == dict.fromkeys(["bootstrap-kubeconfig", "ca.crt", "kubelet-config.json"], 0o600)
    config, authority = json.loads((folder / "kubelet-config.json").read_text()), folder / "ca.crt"
    assert (config["maxPods"], config["authentication"]["x509"]["clientCAFile"]) == (30, str(authority))

    token = json.loads((folder / "bootstrap-kubeconfig").read_text())["users"][0]["user"]["token"]
    stranger = Kubernetes(old["endpoint"], authority, token)
    admin = Kubernetes(old["endpoint"], authority, server.call("GET", f"{OLD}:generateAzureAccessToken")["accessToken"])
    wait_for(lambda: stranger.send("GET", REQUESTS).ok, "the token to be known", seconds=60)
    assert stranger.send("GET", "/api/v1/secrets").status_code == 403
    key = ec.generate_private_key(ec.SECP256R1())
    identity = stranger.save_certificate(stranger.request_certificate(key, "n1"), key, tmp_path / "client.pem")
    assert "is full" in stranger.denial(stranger.request_certificate(key, "n2"))

    kubelet = http.server.HTTPServer(("127.0.0.1", 0), Logs)
    request.addfinalizer(kubelet.server_close)
    node, path = Kubernetes(old["endpoint"], authority, certificate=identity), "/api/v1/nodes/n1"
    status = {
        "addresses": [{"type": "Hostname", "address": "n1"}, {"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.server_port}},
        "nodeInfo": {"kubeletVersion": "v1.32.3"},
        "conditions": [{"type": "Ready", "status": "False", "message": "no network yet"}],
    }
    node.call("POST", "/api/v1/nodes", {"metadata": {"name": "n1"}, "status": status})
    marked = wait_for(
        lambda: (now := node.call("GET", path))["metadata"].get("labels", {}).get("disk") and now, "labels"
    )
    assert marked["metadata"]["labels"]["cloud.google.com/gke-nodepool"] == "edge"
    assert {"key": "only", "value": "spark", "effect": "NoSchedule"} in marked["spec"]["taints"]
    pool = server.call("GET", name)
    assert (pool["state"], pool["errors"]) == ("DEGRADED", [{"message": "Node n1 is not Ready: no network yet"}])
    node.call("PATCH", f"{path}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    assert "errors" not in wait_for(lambda: (now := server.call("GET", name))["state"] == "RUNNING" and now, "RUNNING")

    foreign = node.request_certificate(key, "n1", ADVERTISED)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(
        node.save_certificate(node.request_certificate(key, "n1", "127.0.0.1"), key, tmp_path / "serving.pem")
    )
    assert node.call("GET", foreign)["status"] == {}
    kubelet.socket = context.wrap_socket(kubelet.socket, server_side=True)
    threading.Thread(target=kubelet.handle_request, daemon=True).start()
    pod = {"metadata": {"name": "p"}, "spec": {"nodeName": "n1", "containers": [{"name": "c", "image": "i"}]}}
    admin.call("POST", "/api/v1/namespaces/default/pods", pod)
    logs = admin.send("GET", "/api/v1/namespaces/default/pods/p/log").text
    assert logs.startswith("/containerLogs/default/p/c") and "kube-apiserver" in logs

    server.succeeded(server.call("DELETE", name))
    assert admin.call("GET", "/api/v1/nodes")["items"] == []
    assert admin.call("GET", "/api/v1/namespaces/kube-system/secrets")["items"] == []
