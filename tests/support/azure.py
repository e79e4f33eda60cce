"""An Azure cluster and a node pool to ask for, and a caller of the cluster's API server."""

import base64
import ipaddress

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from .harness import wait_for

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
POOL = {
    "version": "1.32.3-gke.100",
    "subnetId": "/subscriptions/s/subnets/s",
    "autoscaling": {"minNodeCount": 1, "maxNodeCount": 1},
    "maxPodsConstraint": {"maxPodsPerNode": 30},
    "config": {
        "sshConfig": {"authorizedKey": "ssh-ed25519 AAAA"},
        "labels": {"disk": "fast"},
        "taints": [{"key": "only", "value": "spark", "effect": "NO_SCHEDULE"}],
    },
}
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


class Kubernetes:
    """One caller of an API server."""

    def __init__(self, endpoint, authority, token=None, certificate=None):
        self.url, self.session = f"https://{endpoint}", requests.Session()
        self.session.trust_env, self.session.verify, self.session.cert = False, str(authority), certificate
        self.session.headers.update({"Authorization": f"Bearer {token}"} if token else {})

    def send(self, verb, path, body=None):
        headers = {"Content-Type": "application/merge-patch+json"} if verb == "PATCH" else {}
        return self.session.request(verb, self.url + path, json=body, headers=headers)

    def call(self, verb, path, body=None):
        answer = self.send(verb, path, body)
        assert answer.ok, answer.text
        return answer.json()

    def request_certificate(self, key, node, *addresses):
        """Asks as a kubelet does: for its own port if there are addresses, and else for its calls."""
        builder = x509.CertificateSigningRequestBuilder(
            x509.Name.from_rfc4514_string(f"CN=system:node:{node},O=system:nodes")
        )
        if addresses:
            names = [x509.DNSName(node), *(x509.IPAddress(ipaddress.ip_address(it)) for it in addresses)]
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        spec = {
            "request": base64.b64encode(pem).decode(),
            "signerName": f"kubernetes.io/{'kubelet-serving' if addresses else 'kube-apiserver-client-kubelet'}",
            "usages": ["digital signature", "server auth" if addresses else "client auth"],
        }
        name = self.call("POST", REQUESTS, {"metadata": {"generateName": "csr-"}, "spec": spec})["metadata"]["name"]
        return f"{REQUESTS}/{name}"

    def save_certificate(self, request, key, path):
        signed = wait_for(lambda: self.call("GET", request)["status"].get("certificate"), request, seconds=60)
        encoding = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(base64.b64decode(signed) + key.private_bytes(*encoding))
        return str(path)

    def denial(self, request):
        (condition,) = wait_for(lambda: self.call("GET", request)["status"].get("conditions"), request, seconds=60)
        assert condition["type"] == "Denied"
        return condition["message"]


def wait_for_state(server, state):
    return wait_for(lambda: (cluster := server.call("GET", CLUSTER))["state"] == state and cluster, state)
