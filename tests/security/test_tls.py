"""`hearth serve`: TLS, `--advertise` and the Kubernetes flags. Every server here listens on loopback."""

import datetime
import socket
import ssl

import grpc
import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from google.cloud import dataproc_v1

from ..support.harness import HEARTH, OUTSIDE, REGION, Server, run, wait_for

PEM = serialization.Encoding.PEM


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with two authorities, `ca` and `other`, and `leaf`, which `ca` signed for localhost."""
    folder, now = tmp_path_factory.mktemp("certificates"), datetime.datetime.now(datetime.UTC)
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ["ca", "other"]}
    keys["leaf"] = rsa.generate_private_key(65537, 2048)
    for name, issuer in [("ca", "ca"), ("other", "other"), ("leaf", "ca")]:
        key, day = keys[name], datetime.timedelta(days=1)
        names = [x509.Name.from_rfc4514_string(f"CN={each}") for each in (issuer, name)]
        builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number(), now - day, now + day)
        for extension in [
            x509.BasicConstraints(name == issuer, None),
            x509.KeyUsage(True, False, False, False, False, name == issuer, False, False, False),
            x509.SubjectAlternativeName([x509.DNSName("localhost")]),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(keys[issuer].public_key()),
        ]:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        (folder / f"{name}.pem").write_bytes(builder.sign(keys[issuer], hashes.SHA256()).public_bytes(PEM))
        secret = key.private_bytes(PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        (folder / f"{name}.key").write_bytes(secret)
    (folder / "huge").write_bytes(b"\n" * (1 << 20))
    return folder


@pytest.fixture
def serve(tmp_path):
    servers = []
    yield lambda *flags: servers.append(Server(tmp_path, *flags)) or servers[-1]
    for server in servers:
        server.close()


def start_up_lines(server):
    return wait_for(lambda: "hearth env" in (log := (server.folder / "server.log").read_text()) and log, "start-up")


def negotiated(server, host, authority, protocols):
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(protocols)
    with (
        socket.create_connection(("127.0.0.1", server.port)) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return secure.selected_alpn_protocol()


def use_every_protocol(server, host, authority):
    assert negotiated(server, host, authority, ["http/1.1", "h2"]) == "h2"
    target, bearer = f"{host}:{server.port}", f"Bearer {server.token}"
    origin = f"https://{target}"
    with requests.Session() as web:
        web.trust_env, web.verify = False, str(authority)
        assert web.get(f"{origin}/v1/{REGION}/clusters").status_code == 401
        web.headers["Authorization"] = bearer
        job = {"stepId": "one", "sparkSqlJob": {"queryList": {"queries": ["SELECT 1"]}}}
        template = {"id": "secure", "placement": {"clusterSelector": {"clusterLabels": {"a": "b"}}}, "jobs": [job]}
        name = web.post(f"{origin}/v1/{REGION}/workflowTemplates", json=template).json()["name"]

        web.post(f"{origin}/storage/v1/b?project=local", json={"name": "secure"}).raise_for_status()
        upload = web.post(f"{origin}/upload/storage/v1/b/secure/o?uploadType=resumable&name=o").headers["Location"]
        assert upload.startswith(f"{origin}/")
        first = web.put(upload, b"x" * 262144, headers={"Content-Range": "bytes 0-262143/*"}, allow_redirects=False)
        assert first.status_code == 308
        link = web.put(upload, b"y", headers={"Content-Range": "bytes 262144-262144/262145"}).json()["mediaLink"]
        assert link.startswith(f"{origin}/")
        assert web.get(link).content == b"x" * 262144 + b"y"
    assert server.call("GET", "/storage/v1/b/secure/o/o")["mediaLink"].startswith(f"http://127.0.0.1:{server.port}/")

    with grpc.secure_channel(target, grpc.ssl_channel_credentials(authority.read_bytes())) as channel:
        service = dataproc_v1.WorkflowTemplateServiceClient
        client = service(transport=service.get_transport_class("grpc")(channel=channel))
        assert client.get_workflow_template(name=name, metadata=[("authorization", bearer)]).id == "secure"


def test_hearths_authority_outlasts_a_restart_and_a_change_of_host(serve):
    server = serve("--advertise", "https://127.0.0.1:0")
    authority, lines = server.data_dir / "tls/ca.pem", start_up_lines(server)
    assert str(authority) in lines and f"https://127.0.0.1:{server.port}\n" in lines
    assert {file.stat().st_mode & 0o777 for file in authority.parent.iterdir()} == {0o600}
    use_every_protocol(server, "127.0.0.1", authority)

    trusted = server.folder / "trusted.pem"
    trusted.write_bytes(authority.read_bytes())
    server.kill()
    server.flags = ["--advertise", "https://hearth.invalid"]
    server.start(server.listen)
    assert negotiated(server, "hearth.invalid", trusted, ["http/1.1"]) == "http/1.1"
    with pytest.raises(ssl.SSLCertVerificationError):
        negotiated(server, "127.0.0.1", trusted, ["h2"])


def test_the_users_certificate_is_served(serve, files):
    flags = ["--tls-cert", files / "leaf.pem", "--tls-key", files / "leaf.key", "--tls-ca", files / "ca.pem"]
    server = serve("--advertise", "https://localhost:0", *flags)
    use_every_protocol(server, "localhost", files / "ca.pem")
    assert not (server.data_dir / "tls").exists()


def test_targets_without_an_advertised_address_get_a_warning(serve, tmp_path):
    (tmp_path / "kubeconfig").write_text(
        """
        current-context: closed
        contexts: [{name: closed, context: {cluster: closed}}]
        clusters: [{name: closed, cluster: {server: "http://127.0.0.1:1"}}]
        """
    )
    assert "Pods will not reach gs://" in start_up_lines(serve("--kubernetes", f"prod={tmp_path}/kubeconfig"))


LEAF = "--tls-cert leaf.pem --tls-key leaf.key"


@pytest.mark.parametrize(
    ("flags", "flag", "reason"),
    [
        ("--advertise http://hearth.invalid", "--advertise", "use https://, or add --allow-plaintext"),
        ("--advertise hearth.invalid:7470", "--advertise", "must start with https://"),
        ("--advertise https://hearth.invalid/api", "--advertise", "path"),
        ("--tls-cert leaf.pem", "--tls-key", "required"),
        ("--tls-ca ca.pem", "--tls-cert", "required"),
        ("--tls-cert absent --tls-key leaf.key", "--tls-cert absent", "No such file"),
        ("--tls-cert huge --tls-key leaf.key", "--tls-cert huge", "larger than 512 KiB"),
        ("--tls-cert leaf.key --tls-key leaf.key", "--tls-cert leaf.key", "no valid certificate"),
        ("--tls-cert leaf.pem --tls-key leaf.pem", "--tls-key leaf.pem", "private key"),
        ("--tls-cert leaf.pem --tls-key other.key", "--tls-key other.key", "not the key"),
        (f"{LEAF} --advertise https://hearth.invalid", "--tls-cert leaf.pem", "not for hearth.invalid"),
        (f"{LEAF} --tls-ca ca.key", "--tls-ca ca.key", "no valid certificate"),
        (f"{LEAF} --tls-ca other.pem", "--tls-ca other.pem", "did not sign"),
        ("--trusted-proxy balancer", "--trusted-proxy", "a range such as"),
        ("--kubernetes prod", "--kubernetes", "must be NAME=KUBECONFIG"),
        ("--kubernetes prod=absent", "--kubernetes", "No such file"),
        ("--kubernetes prod=leaf.pem", "--kubernetes prod", "could not use the kubeconfig"),
        ("--kubernetes a/b=huge", "--kubernetes", "NAME must be"),
        ("--kubernetes prod=huge --kubernetes prod=huge", "--kubernetes", "'prod' twice"),
        ("--batch-target prod/Data", "--batch-target", "NAMESPACE must be"),
        ("--spark-image docker://spark", "--spark-image", "image reference"),
    ],
)
def test_a_bad_flag_is_refused_by_name(files, tmp_path, flags, flag, reason):
    command = [HEARTH, "serve", "--data-dir", tmp_path, "--listen", "127.0.0.1:0", *flags.split()]
    refusal = run(command, OUTSIDE, check=False, cwd=files)
    assert refusal.returncode in (1, 2) and flag in refusal.stderr and reason in refusal.stderr, refusal.stderr
