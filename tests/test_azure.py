"""Azure clusters, which are real Kubernetes control planes, with gcloud and kubectl."""

import base64
import json
import socket
import ssl

import psutil
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from .harness import processes_of, run, wait_for

PARENT = "projects/local/locations/us-central1"
CLUSTER = f"{PARENT}/azureClusters/real"
OWNER = "admin@hearth.local"
SPEC = {
    "azureRegion": "westus2",
    "resourceGroupId": "/subscriptions/s/resourceGroups/g",
    "azureServicesAuthentication": {"tenantId": "t", "applicationId": "a"},
    "authorization": {"adminUsers": [{"username": OWNER}]},
    "controlPlane": {
        "version": "1.33.4-gke.100",
        "sshConfig": {"authorizedKey": "ssh-ed25519 AAAA"},
        "databaseEncryption": {"keyId": "/subscriptions/s/keys/k"},
    },
    "fleet": {"project": "projects/1"},
    "networking": {
        "virtualNetworkId": "/subscriptions/s/virtualNetworks/v",
        "podAddressCidrBlocks": ["10.200.0.0/16"],
        "serviceAddressCidrBlocks": ["10.32.0.0/24"],
    },
}


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


def daemon(server, program):
    processes = processes_of(server.call("GET", CLUSTER)["uid"])
    return next(process for process in processes if (process.info["cmdline"] or [""])[0].endswith(f"/{program}"))


def wait_for_state(server, state):
    return wait_for(lambda: (cluster := server.call("GET", CLUSTER))["state"] == state and cluster, state)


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
    server.gcloud("container azure clusters get-credentials real --private-endpoint")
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
    server.kill()
    server.start(server.address)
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


def test_the_oldest_version_runs_and_holds_its_client(server):
    client = f"{PARENT}/azureClients/held"
    server.gcloud("container azure clients create held --tenant-id t --application-id a")
    assert ssl.PEM_cert_to_DER_cert(server.call("GET", client)["pemCertificate"])
    oldest = server.call("GET", f"{PARENT}/azureServerConfig")["validVersions"][-1]["version"]
    spec = {**SPEC, "azureServicesAuthentication": None, "azureClient": client}
    spec["controlPlane"] = {**SPEC["controlPlane"], "version": oldest}
    name, create = f"{PARENT}/azureClusters/old", f"{PARENT}/azureClusters?azureClusterId=old"

    assert server.call("POST", f"{create}&validateOnly=true", spec)["done"]
    assert server.call("DELETE", f"{name}?allowMissing=true")["done"] and server.refusal("GET", name)[0] == "NOT_FOUND"
    assert server.succeeded(server.call("POST", create, spec))["response"]["state"] == "RUNNING"
    assert server.refusal("DELETE", client)[0] == "FAILED_PRECONDITION"
    assert "'azureRegion'" in server.refusal("PATCH", f"{name}?updateMask=azureRegion", {})[1]
    assert server.refusal("POST", f"{name}/azureNodePools?azureNodePoolId=p", {})[0] == "UNIMPLEMENTED"
    assert server.send("POST", "/hearth/token-reviews/a/b", {})[0] == 401
    server.succeeded(server.call("DELETE", name))
    server.succeeded(server.call("DELETE", client))
