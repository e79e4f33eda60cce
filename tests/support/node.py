"""A real Kubernetes node in namespaces of its own. It needs root, Debian and cgroup v1, and has no kube-proxy or DNS.

Each set of namespaces lasts as long as a process that reads a pipe from this one, so a killed test run ends them too.
"""

import contextlib
import fcntl
import hashlib
import io
import ipaddress
import json
import os
import platform
import random
import shutil
import socket
import subprocess
import tarfile
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil

from .harness import HEARTH, OUTSIDE, Server, run, wait_for
from .kubeconfig import write_kubeconfig

CACHE = Path(os.environ.get("HEARTH_CACHE_DIR") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hearth")
CACHE = CACHE.expanduser().absolute()
HOST_PACKAGES = ["busybox-static", "containernetworking-plugins", "runc"]
# Debian 12 has containerd 1.6.20, which drops the output that it has not yet read when a container exits.
CONTAINERD_RELEASE = "trixie"
SYSTEM = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
VERSION = "1.34.3"
PARENT = "projects/local/locations/us-central1"
CLUSTER = f"{PARENT}/azureClusters/edge"
PAUSE_IMAGE = "localhost/pause:1"

# Runs as PID 1 in the node's folder. The arguments are the host name, the cgroup controllers and the kubelet's command.
INIT = r"""
set -eu
echo "$1" > /proc/sys/kernel/hostname
# Covering the host's cgroup mounts is not enough: the JVM fails on any that it still sees in mountinfo.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controller in $2; do
    mkdir "/sys/fs/cgroup/${controller#name=}"
    case $controller in name=*) options=none,$controller ;; *) options=$controller ;; esac
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/${controller#name=}"
done
shift 2
mount -t tmpfs tmpfs /run
mkdir lib log
mount --bind lib /var/lib
mount --bind log /var/log
# The kubelet would set these for the whole machine, unless it reads the values that it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" > "$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
containerd --config containerd.toml > containerd.log 2>&1 &
ctr version
"$@" > kubelet.log 2>&1 &
echo started > started
read -r _
"""


def system(*command, **options):
    return run(command, SYSTEM, **options)


def host_release():
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def download_packages(releases, folder):
    """Each package comes from its own release, on the host's mirror. apt's own state is not used."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", f"Release: {host_release()}"]
    mirror = run(query, OUTSIDE).stdout.split()[0]
    (folder / "sources.list").write_text("".join(f"deb {mirror} {it} main\n" for it in set(releases.values())))
    (folder / "lists/partial").mkdir(parents=True)
    settings = [f"Dir::Etc::SourceList={folder}/sources.list", "Dir::Etc::SourceParts=-", "APT::Sandbox::User=root"]
    settings += [f"Dir::State::lists={folder}/lists", f"Dir::Cache={folder}"]
    apt = ["apt-get", *(f"-o{setting}" for setting in settings)]
    run([*apt, "update"], OUTSIDE)
    run([*apt, "download", *(f"{package}/{release}" for package, release in releases.items())], OUTSIDE, cwd=folder)
    return folder.glob("*.deb")


def debian_programs():
    """The folder into which the packages are unpacked, once. Nothing is installed."""
    releases = dict.fromkeys(HOST_PACKAGES, host_release()) | {"containerd": CONTAINERD_RELEASE}
    folder = CACHE / f"node-{hashlib.sha256(json.dumps(releases).encode()).hexdigest()[:12]}"
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / folder.name, "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                for package in download_packages(releases, Path(scratch)):
                    system("dpkg", "-x", package, f"{scratch}/root")
                Path(scratch, "root").rename(folder)
    return folder


def tar_of(entries):
    """Each entry is a file's bytes, a link's target as a `Path`, or a folder's mode."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, entry in entries.items():
            info = tarfile.TarInfo(name.lstrip("/"))
            if isinstance(entry, Path):
                info.type, info.linkname = tarfile.SYMTYPE, str(entry)
            elif isinstance(entry, int):
                info.type, info.mode = tarfile.DIRTYPE, entry
            else:
                info.size, info.mode = len(entry), 0o755
            archive.addfile(info, io.BytesIO(entry) if info.size else None)
    return buffer.getvalue()


class Network:
    """A network namespace whose only link goes to this machine. `pod_range` is a range that no other one offers."""

    def __init__(self):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo && read -r _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline(), "a network namespace needs root"
        self.enter = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.claim_link()
        system("ip", "address", "add", f"{self.host_ip}/30", "dev", self.link)
        system("ip", "link", "set", self.link, "up")
        system(*self.enter, "ip", "address", "add", f"{self.node_ip}/30", "dev", "eth0")
        for device in ["lo", "eth0"]:
            system(*self.enter, "ip", "link", "set", device, "up")

    def claim_link(self):
        """The link's name stands for its addresses, and the kernel gives a name to one caller only."""
        routes = [route["dst"] for route in json.loads(system("ip", "-json", "-4", "route").stdout)]
        taken = [ipaddress.ip_network(route) for route in routes if route != "default"]
        refusal = "every range is routed already"
        for number in random.SystemRandom().sample(range(128, 192), 64):
            self.link, self.pod_range = f"hearth{number}", f"10.{number}.0.0/16"
            self.host_ip, self.node_ip = f"172.29.{number}.1", f"172.29.{number}.2"
            wanted = map(ipaddress.ip_network, [self.pod_range, f"172.29.{number}.0/30"])
            if not any(mine.overlaps(other) for mine in wanted for other in taken):
                peer = ["peer", "name", "eth0", "netns", self.holder.pid]
                added = system("ip", "link", "add", self.link, "type", "veth", *peer, check=False)
                if added.returncode == 0:
                    return
                refusal = added.stderr
        raise AssertionError(f"no link could be added: {refusal}")

    def close(self):
        system("ip", "link", "delete", self.link)
        self.holder.communicate()


class Node:
    """containerd and a kubelet, started from what `hearth node-config` wrote to `config_dir`. Logs stay in `folder`."""

    def __init__(self, network, folder, config_dir, pod_range):
        self.name = f"node-{uuid.uuid4().hex[:8]}"
        self.folder, self.programs = Path(folder).absolute(), debian_programs()
        self.env = {"PATH": f"{self.programs}/usr/bin:{SYSTEM['PATH']}"}
        self.configure(pod_range)
        with contextlib.ExitStack() as undo:
            route = [pod_range, "via", network.node_ip]
            system("ip", "route", "add", *route)
            undo.callback(system, "ip", "route", "delete", *route, check=False)
            for state in ["lib", "log"]:
                undo.callback(shutil.rmtree, self.folder / state, ignore_errors=True)
            self.start(network, Path(config_dir).absolute(), undo)
            self.load_files(PAUSE_IMAGE, {}, command=["sleep", "2147483647"])
            self.load_files("localhost/busybox:1", {})
            self.undo = undo.pop_all()

    def configure(self, pod_range):
        addresses = {"type": "host-local", "subnet": pod_range, "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "hairpinMode": True, "ipam": addresses}
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            # Root in a container may neither lower its score nor raise its limits.
            "oomScoreAdj": 0,
            "maxOpenFiles": psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1],
            "makeIPTablesUtilChains": False,
            "volumePluginDir": "/var/lib/volume-plugins",
            # With no name server, a look-up fails at once.
            "resolvConf": "",
            "clusterDNS": [],
            # The disk is the host's, however full, and an image that is collected cannot be pulled again.
            "evictionHard": {"memory.available": "100Mi", "nodefs.available": "200Mi", "imagefs.available": "200Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        files = {
            "cni/pods.conflist": json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}),
            "kubelet.d/sandbox.conf": json.dumps(kubelet),
            "containerd.toml": f"""
                version = 2
                # It would create /opt/containerd on the host.
                disabled_plugins = ["io.containerd.internal.v1.opt"]
                [plugins."io.containerd.grpc.v1.cri"]
                sandbox_image = "{PAUSE_IMAGE}"
                restrict_oom_score_adj = true
                disable_apparmor = true
                cni.bin_dir = {json.dumps(str(self.programs / "usr/lib/cni"))}
                cni.conf_dir = {json.dumps(str(self.folder / "cni"))}
            """,
        }
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def start(self, network, config_dir, undo):
        cgroups = self.make_cgroups(undo)
        kubelet = [
            next(CACHE.glob(f"kubernetes-{VERSION}-*/.complete")).parent / "bin/kubelet",
            f"--config={config_dir}/kubelet-config.json",
            f"--config-dir={self.folder}/kubelet.d",
            f"--bootstrap-kubeconfig={config_dir}/bootstrap-kubeconfig",
            "--kubeconfig=/var/lib/kubelet/kubeconfig",
            "--cert-dir=/var/lib/kubelet/pki",
            f"--node-ip={network.node_ip}",
        ]
        # It waits for a line, because a cgroup namespace is rooted at the cgroups that its maker is in by then.
        command = ["sh", "-c", 'read -r _ && exec "$@"', "sh", *network.enter, "unshare", "--fork", "--kill-child"]
        command += ["--mount", "--pid", "--uts", "--ipc", "--cgroup", "--mount-proc", "--propagation=private"]
        command += ["bash", "-c", INIT, "init", self.name, " ".join(cgroups), *kubelet]
        with open(self.folder / "init.log", "w") as log:
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdin=subprocess.PIPE, stdout=log, stderr=log, bufsize=0
            )
        # The end of its input ends PID 1, and with it every daemon, pod and mount.
        undo.callback(self.process.communicate)
        for cgroup in cgroups.values():
            (cgroup / "cgroup.procs").write_text(str(self.process.pid))
        self.process.stdin.write(b"\n")
        wait_for(lambda: (self.folder / "started").exists() or self.process.poll() is not None, "containerd")
        assert self.process.poll() is None, self.logs()
        (self.init,) = psutil.Process(self.process.pid).children()

    def make_cgroups(self, undo):
        """A child of each of this process's cgroups, by controller."""
        cgroups = {}
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, own = line.split(":", 2)
            if controller:
                cgroup = Path("/sys/fs/cgroup", controller.removeprefix("name="), own.lstrip("/"), self.name)
                cgroup.mkdir()
                undo.callback(remove_cgroup, cgroup)
                for setting in ["cpuset.cpus", "cpuset.mems"] if controller == "cpuset" else []:
                    (cgroup / setting).write_text((cgroup.parent / setting).read_text())
                cgroups[controller] = cgroup
        assert cgroups, "the test node needs cgroup v1"
        return cgroups

    def logs(self):
        return "\n".join(f"{log.name}:\n{log.read_text()[-3000:]}" for log in sorted(self.folder.glob("*.log")))

    def check_running(self):
        assert {"containerd", "kubelet"} <= {child.name() for child in self.init.children()}, self.logs()

    def load(self, archive_path):
        enter = ["nsenter", f"--target={self.init.pid}", "--mount", "--pid"]
        run([*enter, "ctr", "--namespace=k8s.io", "images", "import", Path(archive_path).absolute()], self.env)

    def load_files(self, image_name, files, command=("sh",)):
        """Loads an image of busybox and `files`, which maps absolute paths to text."""
        busybox = self.programs / "bin/busybox"
        links = {f"/bin/{name}": Path("busybox") for name in system(busybox, "--list").stdout.split()}
        texts = {path: text.encode() for path, text in files.items()}
        base = {**links, "/bin/busybox": busybox.read_bytes(), "/usr/bin/env": Path("/bin/busybox"), "/tmp": 0o1777}
        layer = tar_of({**base, **texts})
        config = {
            "architecture": system("dpkg", "--print-architecture").stdout.strip(),
            "os": "linux",
            "config": {"Env": ["PATH=/bin"], "Cmd": command},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        manifest = [{"Config": "config.json", "RepoTags": [image_name], "Layers": ["layer.tar"]}]
        documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
        with tempfile.NamedTemporaryFile(dir=self.folder) as archive:
            Path(archive.name).write_bytes(tar_of({"layer.tar": layer, **documents}))
            self.load(archive.name)

    def close(self):
        self.undo.close()


def remove_cgroup(cgroup):
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


@dataclass
class Joined:
    server: Server
    network: Network
    node: Node
    kubeconfig: Path

    def kubectl(self, *args, check=True):
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig.parent / 'kubectl-cache'}"]
        return run(["kubectl", *flags, *args], {"PATH": os.environ["PATH"]}, check).stdout

    def is_ready(self):
        """Whether a pod can be made and scheduled, and its log read."""
        self.node.check_running()
        items = json.loads(self.kubectl("get", "nodes,serviceaccounts", "--output=json"))["items"]
        found = {item["metadata"]["name"]: item for item in items}
        if not {"default", self.node.name} <= found.keys():
            return False
        node = found[self.node.name]
        conditions = {condition["type"]: condition["status"] for condition in node["status"]["conditions"]}
        if conditions["Ready"] != "True" or node["spec"].get("taints"):
            return False
        # The kubelet answers only once its serving certificate has been approved.
        return self.kubectl("get", f"--raw=/api/v1/nodes/{self.node.name}/proxy/healthz", check=False) == "ok"


def create_cluster(server, pod_range):
    machine = {"version": f"{VERSION}-gke.100", "sshConfig": {"authorizedKey": "ssh-ed25519 AAAA"}}
    network = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v"
    cluster = {
        "azureRegion": "westus2",
        "resourceGroupId": "/subscriptions/s/resourceGroups/g",
        "azureServicesAuthentication": {"tenantId": "t", "applicationId": "a"},
        "authorization": {"adminUsers": [{"username": "admin@hearth.local"}]},
        "controlPlane": machine,
        "fleet": {"project": "projects/1"},
        "networking": {
            "virtualNetworkId": network,
            "podAddressCidrBlocks": [pod_range],
            "serviceAddressCidrBlocks": ["10.32.0.0/24"],
        },
    }
    pool = {
        "version": machine["version"],
        "config": {"sshConfig": machine["sshConfig"]},
        "subnetId": f"{network}/subnets/default",
        "autoscaling": {"minNodeCount": 1, "maxNodeCount": 1},
        "maxPodsConstraint": {"maxPodsPerNode": 110},
    }
    server.succeeded(server.call("POST", f"{PARENT}/azureClusters?azureClusterId=edge", cluster))
    server.succeeded(server.call("POST", f"{CLUSTER}/azureNodePools?azureNodePoolId=pool1", pool))


def admin_kubeconfig(server, config_dir, folder):
    endpoint = server.call("GET", CLUSTER)["endpoint"]
    token = server.call("GET", f"{CLUSTER}:generateAzureAccessToken")["accessToken"]
    return write_kubeconfig(folder, f"https://{endpoint}", config_dir / "ca.crt", {"token": token})


@contextlib.contextmanager
def joined(folder, *flags):
    """A server with `flags`, whose Azure cluster `edge` has one ready node in the pool `pool1`."""
    with contextlib.ExitStack() as undo:
        network = undo.enter_context(contextlib.closing(Network()))
        with socket.create_server((network.host_ip, 0)) as free:
            address = f"{network.host_ip}:{free.getsockname()[1]}"
        server = Server(folder, "--advertise", f"https://{address}", *flags, listen=address)
        undo.callback(server.close)
        create_cluster(server, network.pod_range)
        config_dir = folder / "node-config"
        where = ["--cluster", "edge", "--region", "us-central1"]
        run([HEARTH, "node-config", "pool1", *where, "--output", config_dir], server.env)
        node = undo.enter_context(contextlib.closing(Node(network, folder / "node", config_dir, network.pod_range)))
        cluster = Joined(server, network, node, admin_kubeconfig(server, config_dir, folder))
        wait_for(cluster.is_ready, f"the node, whose logs are in {node.folder}")
        yield cluster
