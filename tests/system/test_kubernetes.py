"""The chart on a real API server, and the image under runc as the chart would have it run. No kubelet takes part."""
import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import BUILD, ROOT, Driver, wait_for
from machine import run
from namespaces import Namespaces
from pod import Pod

TOOLS = Path(os.environ.get("GPUWATT_KUBERNETES", Path.home() / ".cache/gpuwatt/kubernetes")) / "bin"
CHART = ROOT / "deploy/helm/gpuwatt"
POD_UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
EVERYTHING = {
    "settings": {"read_access": "token", "price_per_kwh": 0.31, "currency": "EUR", "floor_percent": 60,
                 "time_zone": "Europe/Berlin"},
    "policies": {"quiet": {"type": "cap", "watts": 210}, "supply": {"type": "budget", "watts": 520},
                 "office": {"type": "cap", "watts": 250, "when": {"days": "mon-fri", "from": "09:00", "to": "18:00"}}},
    "tokenSecret": "tokens", "tokens": {"prometheus": "read", "operator": "admin"}, "tlsSecret": "tls",
    "podMonitor": {"enabled": True, "token": "prometheus", "serverName": "node"}}
# It stands in for the Prometheus Operator's, and checks no field.
POD_MONITOR_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "PodMonitor", "plural": "podmonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


class Cluster(Namespaces):
    def start_api_server(self):
        self.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", "/CN=node",
                 "-addext", "subjectAltName=DNS:node", "-out", "tls.crt", "-keyout", "tls.key")
        (self.folder / "users.csv").write_text("test,admin,1,system:masters\n")
        self.start(TOOLS / "etcd")
        self.start(TOOLS / "kube-apiserver", "--etcd-servers=http://localhost:2379", "--advertise-address=192.0.2.1",
                   "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=users.csv",
                   "--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key",
                   "--service-account-issuer=https://node", "--service-cluster-ip-range=10.0.0.0/24",
                   "--allow-privileged")
        self.kubectl("config", "set-cluster", "test", "--server=https://node:6443", "--certificate-authority=tls.crt")
        self.kubectl("config", "set-credentials", "test", "--token=test")
        self.kubectl("config", "set-context", "test", "--cluster=test", "--user=test", "--namespace=gpuwatt")
        self.kubectl("config", "use-context", "test")
        wait_for(lambda: self.attempt(TOOLS / "kubectl", "get", "--raw=/readyz").stdout == "ok", timeout=300, every=1)
        self.create(POD_MONITOR_DEFINITION)
        self.kubectl("create", "namespace", "gpuwatt")
        self.kubectl("label", "namespace", "gpuwatt", "pod-security.kubernetes.io/enforce=privileged")
        self.kubectl("create", "serviceaccount", "default")
        self.kubectl("create", "secret", "generic", "tokens",
                     "--from-literal=prometheus=r", "--from-literal=operator=a")
        self.kubectl("create", "secret", "tls", "tls", "--cert=tls.crt", "--key=tls.key")

    def kubectl(self, *arguments):
        return self.run(TOOLS / "kubectl", *arguments)

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--output=json"))

    def create(self, thing, *options):
        (self.folder / "object.json").write_text(json.dumps(thing))
        return json.loads(self.kubectl("create", "--filename=object.json", "--output=json", *options))

    def install(self, values):
        """Returns the spec of a pod of the DaemonSet, as the API server would admit it."""
        (self.folder / "values.json").write_text(json.dumps(values))
        (self.folder / "rendered.yaml").write_text(
            self.run(TOOLS / "helm", "template", "trial", CHART, "--values=values.json"))
        self.kubectl("create", "--filename=rendered.yaml", "--dry-run=server", "--validate=strict")
        self.run(TOOLS / "helm", "upgrade", "--install", "--reset-values", "gpuwatt", CHART, "--values=values.json")
        spec = self.get("daemonset", "gpuwatt")["spec"]["template"]["spec"]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "gpuwatt"}, "spec": spec}
        return self.create(pod, "--dry-run=server")["spec"]

    def request(self, pod, path, *options):
        """The status and the body, from the pod's port at an address other than loopback."""
        scheme = pod.container["livenessProbe"]["httpGet"]["scheme"].lower()
        port = pod.container["ports"][0]["containerPort"]
        body, _, status = self.run("curl", "--silent", "--cacert", "tls.crt", "--resolve", f"node:{port}:192.0.2.1",
                                   "--write-out", r"\n%{http_code}", *options,
                                   f"{scheme}://node:{port}{path}").rpartition("\n")
        return int(status), body


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster") / "node", {})
    try:
        cluster.start_api_server()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    run(str(ROOT / "deploy/image/build"), str(BUILD), str(folder / "image.tar"))
    run("tar", "-C", str(folder), "-xf", str(folder / "image.tar"))
    return folder


@pytest.fixture
def cards(tmp_path):
    (tmp_path / f"host/var/log/pods/research_trainer-0_{POD_UID}").mkdir(parents=True)
    driver = Driver(tmp_path / "host/sys", ["r9700", "r9700"])
    yield driver.cards
    driver.stop()


@pytest.fixture
def start_pod(cluster, image, cards, tmp_path):
    pods = []

    def start(values):
        spec = cluster.install(values)
        pods.append(Pod(tmp_path / f"pod{len(pods)}", image, spec, cluster.get, tmp_path / "host", cluster.init))
        pods[-1].start()
        return pods[-1]

    yield start
    for pod in pods:
        pod.stop()


@pytest.fixture
def trainer():
    """Another user's busy process, in a cgroup that is named as the kubelet names a pod's."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    group = Path(next(words[1] for words in mounts if words[2] == "cgroup2"),
                 f"kubepods-besteffort-pod{POD_UID.replace('-', '_')}.slice")
    group.mkdir()
    process = subprocess.Popen(["yes"], stdout=subprocess.DEVNULL, user="nobody")
    (group / "cgroup.procs").write_text(str(process.pid))
    yield process.pid
    process.kill()
    process.wait()
    group.rmdir()


def test_a_cap_is_set_and_outlives_the_pod(start_pod, cards):
    pod = start_pod({})
    assert pod.capabilities() == 1 << 2 | 1 << 19  # DAC_READ_SEARCH and SYS_PTRACE
    assert "Radeon AI PRO R9700" in pod.exec("gpuwatt", "cap", "210", "--gpu", "0")
    assert [card.cap for card in cards] == [210, 300]
    pod.stop()
    cards[0].event("reset")
    assert start_pod({"processes": False}).capabilities() == 0
    wait_for(lambda: cards[0].cap == 210)


def test_policies_tokens_and_tls_come_from_the_values(cluster, start_pod, cards):
    pod = start_pod(EVERYTHING)
    wait_for(lambda: [card.cap for card in cards] == [210, 210])
    for probe in ("startupProbe", "livenessProbe"):
        assert cluster.request(pod, pod.container[probe]["httpGet"]["path"])[0] == 200
    assert [cluster.request(pod, "/healthz")[0], cluster.request(pod, "/metrics")[0]] == [200, 401]

    [endpoint] = cluster.get("podmonitor", "gpuwatt")["spec"]["podMetricsEndpoints"]
    assert endpoint["authorization"]["credentials"] == {"name": "tokens", "key": "prometheus"}
    assert (endpoint["scheme"], endpoint["port"]) == ("https", pod.container["ports"][0]["name"])
    assert "gpuwatt_power_cap_watts" in cluster.request(pod, "/metrics", "--oauth2-bearer", "r")[1]
    change = ["/api/v1/gpus/0/power-cap", "-X", "PUT", "-d", '{"watts": 250}', "--oauth2-bearer"]
    assert [cluster.request(pod, *change, token)[0] for token in "ra"] == [403, 200]


def test_energy_and_metrics_name_the_pod(cluster, start_pod, cards, trainer):
    pod = start_pod(EVERYTHING)
    cards[0].set("load", 100)
    cards[0].event(f"process {trainer} {8 << 30}")

    def charged():
        said = pod.exec("gpuwatt", "energy", "--group", "job", "--name", "pod:research/*", "--json")
        groups = json.loads(said)["groups"]
        return any(group["name"] == "pod:research/trainer-0" and group["kwh"] > 0 for group in groups)

    wait_for(charged, timeout=90, every=1)
    metrics = cluster.request(pod, "/metrics", "--oauth2-bearer", "r")[1].splitlines()
    assert any('namespace="research"' in line and 'pod="trainer-0"' in line for line in metrics)


def test_the_port_answers_over_ipv6_too(cluster, start_pod):
    start_pod({})
    for address in ("[::1]", "192.0.2.1"):
        cluster.run("curl", "--fail", "--silent", f"http://{address}:10210/healthz?only=control")


def test_a_notifications_url_is_kept_closed(cluster, start_pod):
    pod = start_pod({"settings": {"notify": {"phone": {"url": "https://localhost:1/topic", "events": ["job_failed"]}}}})
    assert "config_open" not in cluster.request(pod, "/healthz")[1]
    assert "topic" not in cluster.kubectl("get", "configmap,daemonset", "--output=json")


def test_a_privileged_pod_is_admitted(cluster):
    assert cluster.install({"privileged": True})["containers"][0]["securityContext"]["privileged"]


def rendered(*options):
    text = run(str(TOOLS / "helm"), "template", str(CHART), *options).stdout
    return {thing["kind"]: thing for thing in yaml.safe_load_all(text)}


def test_the_rendered_configuration_is_a_closed_secret():
    things = rendered()
    assert 'listen = "[::]:10210"' in base64.b64decode(things["Secret"]["data"]["gpuwatt.toml"]).decode()
    assert things["DaemonSet"]["spec"]["template"]["spec"]["volumes"][0]["secret"] == {
        "secretName": things["Secret"]["metadata"]["name"], "defaultMode": 0o400}


@pytest.mark.parametrize("version, values, field, annotation", [
    ("1.30.0-gke.1", "processes=true", {"type": "Unconfined"}, None),
    ("1.29.4", "processes=true", None, "unconfined"),
    ("1.34.0", "processes=false", None, None),
    ("1.34.0", "podSecurityContext.appArmorProfile.type=RuntimeDefault", None, None),
])
def test_the_rendered_pod_leaves_apparmor_to_see_processes(version, values, field, annotation):
    pod = rendered("--kube-version", version, "--set", values)["DaemonSet"]["spec"]["template"]
    assert pod["spec"]["containers"][0]["securityContext"].get("appArmorProfile") == field
    assert pod["metadata"]["annotations"].get("container.apparmor.security.beta.kubernetes.io/gpuwatt") == annotation


def test_a_hung_card_fails_no_probe(cluster, start_pod, cards):
    pod = start_pod({})
    cards[0].event("hang")
    try:
        wait_for(lambda: "gpu_unresponsive" in cluster.request(pod, "/healthz")[1], every=0.5)
        probes = [probe for key, probe in pod.container.items() if key.endswith("Probe")]
        assert [cluster.request(pod, probe["httpGet"]["path"])[0] for probe in probes] == [200, 200]
        pod.exec("gpuwatt", "cap", "210", "--gpu", "1")
        assert cards[1].cap == 210
    finally:
        cards[0].event("unhang")


def test_a_read_only_pod_has_no_writable_sysfs(start_pod, cards):
    pod = start_pod({"settings": {"read_only": True}, "policies": {"quiet": {"type": "cap", "watts": 210}}})
    assert all(mount["readOnly"] for mount in pod.container["volumeMounts"] if "sys" in mount["mountPath"])
    assert "read-only" in pod.exec("gpuwatt", "cap", "210", "--gpu", "0", check=False) and cards[0].cap == 300


@pytest.mark.parametrize("values, message", [
    ("polices.quiet.type=cap", "polices"),
    ("settings.listen=0.0.0.0:80", "listen"),
    ("tokens.prometheus=read", "tokens needs tokenSecret"),
    ("tokenSecret=tokens", "tokenSecret needs tokens"),
    ("tokenSecret=tokens,tokens.prometheus=reader", "prometheus"),
    ("podMonitor.enabled=true,settings.read_access=token", "set podMonitor.token"),
    ("podMonitor.enabled=true,podMonitor.token=other", "must be a key of tokens"),
    ("podMonitor.enabled=true,tlsSecret=tls", "set podMonitor.serverName"),
])
def test_a_mistake_in_the_values_is_named(values, message):
    done = run(str(TOOLS / "helm"), "template", str(CHART), "--set", values, check=False)
    assert done.returncode != 0 and message in done.stdout
