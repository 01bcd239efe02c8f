"""The dashboards and alert rules, against Grafana's schema and a real Prometheus that scrapes over TLS."""
import json
import math
import re
import subprocess
import sys
import time
import urllib.parse
import urllib.request

from harness import node_tools
import pytest
import yaml
from harness import ROOT, Sysfs, free_port, wait_for
from harness.holders import NOBODY, Holders

GRAFANA = ROOT / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))}
RULES = yaml.safe_load((GRAFANA / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
RULE_TESTS = ROOT / "tests/e2e/deploy/alerts_test.yml"
RANGE_SECONDS = 600
# They need a learned curve or a long rest, so they get known series in place of a daemon's.
SLOW_PANELS = re.compile("estimate|Held but idle")
READ_TOKEN = "a-token-that-only-prometheus-has"


class Prometheus:
    """Runs on the example configuration, with other targets, a faster scrape, TLS and a token."""

    def __init__(self, program, folder, daemons):
        config = yaml.safe_load((GRAFANA / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(GRAFANA / "prometheus" / name) for name in config["rule_files"]]
        config["scrape_configs"][0].update(
            static_configs=[{"targets": [host_of(daemon) for daemon in daemons]}], scheme="https",
            tls_config={"ca_file": "box.crt"}, authorization={"credentials_file": "read.token"})
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.address = f"127.0.0.1:{free_port()}"
        self.process = subprocess.Popen([program, "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                                         f"--web.listen-address={self.address}", "--log.level=warn"], cwd=folder)

    def call(self, endpoint, **parameters):
        body = urllib.parse.urlencode(parameters).encode()
        with urllib.request.urlopen(f"http://{self.address}/api/v1/{endpoint}", body, timeout=30) as reply:
            return json.load(reply)["data"]

    def is_ready(self):
        assert self.process.poll() is None
        try:
            return self.call("query", query="1")
        except OSError:
            return False

    def values(self, query, instant=True):
        """The latest value of each series, with its labels."""
        now = time.time()
        data = (self.call("query", query=query) if instant
                else self.call("query_range", query=query, start=now - 60, end=now, step=1))
        return [(series["metric"], float((series["value"] if instant else series["values"][-1])[1]))
                for series in data["result"]]

    def panel(self, dashboard, title, **variables):
        """The values of a panel's first query."""
        target = panel_of(dashboard, title)["targets"][0]
        return [value for _, value in self.values(interpolate(target["expr"], **variables), target["instant"])]

    def by_legend(self, dashboard, title, query=0, legend="", **variables):
        target = panel_of(dashboard, title)["targets"][query]
        return {fill(legend or target["legendFormat"], labels): value
                for labels, value in self.values(interpolate(target["expr"], **variables), target["instant"])}

    def annotations(self, dashboard, **variables):
        [mark] = DASHBOARDS[dashboard]["annotations"]["list"]
        series = self.values(interpolate(mark["expr"], **variables), instant=False)
        return [fill(mark["textFormat"], labels) for labels, _ in series]

    def alerts(self):
        """Those that fire, and those that wait out their `for`."""
        return {(labels["alertname"], labels["instance"], labels.get("gpu")) for labels, _ in self.values("ALERTS")}


def host_of(daemon):
    return "127.0.0.1:" + re.search(r"https://\S+:(\d+)/", daemon.log)[1]


def panel_of(dashboard, title):
    return next(panel for panel in DASHBOARDS[dashboard]["panels"] if panel["title"] == title)


def fill(legend, labels):
    return re.sub(r"{{(\w+)}}", lambda match: labels.get(match[1], ""), legend)


def interpolate(query, host=".+", gpu=".+"):
    """Fills in the variables as Grafana does. The default is their value for All."""
    values = {"host": host, "gpu": gpu, "__range": f"{RANGE_SECONDS}s", "__range_s": str(RANGE_SECONDS),
              "__rate_interval": "1m", "__interval": "1s"}
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], query)


def queries_without_data(prometheus, dashboard, **variables):
    missing = []
    for panel in DASHBOARDS[dashboard]["panels"]:
        for target in [] if SLOW_PANELS.search(panel["title"]) else panel["targets"]:
            values = prometheus.values(interpolate(target["expr"], **variables), target["instant"])
            named = re.findall(r"{{(\w+)}}", target["legendFormat"])
            if not any(math.isfinite(value) and set(named) <= set(labels) for labels, value in values):
                missing.append((panel["title"], target["refId"]))
    return missing


def choices(prometheus, dashboard, name, **variables):
    variable = next(item for item in DASHBOARDS[dashboard]["templating"]["list"] if item["name"] == name)
    query = re.fullmatch(r"query_result\((.*)\)", variable["query"])[1]
    lines = [f'{{{key}="{value}"}} 1' for labels, _ in prometheus.values(interpolate(query, **variables))
             for key, value in labels.items()]
    return {re.search(variable["regex"].strip("/"), line)[1] for line in lines}


@pytest.fixture
def start_box(need, tmp_path, start_daemon):
    """Starts a daemon with TLS, and with a token of the role `read`."""
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", "90", "-subj", "/CN=box", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "box.crt",
                    "-keyout", "box.key"], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "read.token").touch(0o600)
    (tmp_path / "read.token").write_text(READ_TOKEN)
    token = f'[tokens.prometheus]\nfile = "{tmp_path}/read.token"\nrole = "read"\n'
    return lambda *root, config="", **flags: start_daemon(
        *root, config=config + token, tls_listen="127.0.0.1:0", tls_cert=tmp_path / "box.crt",
        tls_key=tmp_path / "box.key", **flags)


@pytest.fixture
def start_prometheus(need, tmp_path):
    program, started = need("prometheus"), []

    def start(*daemons):
        started.append(Prometheus(program, tmp_path, daemons))
        wait_for(started[-1].is_ready, "Prometheus", every=0.2)
        return started[-1]

    yield start
    for prometheus in started:
        prometheus.process.kill()
        prometheus.process.wait()


def test_prometheus_answers_every_panel_and_alert(sysfs, tmp_path, start_box, start_prometheus):
    busy, sleeper, integrated = sysfs.add(), sysfs.add(), sysfs.add("phoenix")
    busy.set_load(95, 200)
    integrated.set_load(10, 40)
    other_tree = Sysfs(tmp_path / "other")
    other = other_tree.add()
    other.set_load(95, 100)
    demo = start_box(demo=True, config='price_per_kwh = 0.25\ncurrency = "EUR"\n')
    holders = Holders(tmp_path / "proc", sysfs)
    holders.describe(100, NOBODY, ["python3", "train.py"], "/system.slice/slurmstepd.scope/job_4242/step_0")
    holders.hold(100)
    box = start_box(proc_root=holders.root, config='price_per_kwh = 0.5\ncurrency = "USD"\n')
    third = start_box(other_tree.root)

    demo.put("/policies/office", {"type": "cap", "watts": 250}).expect(200)
    job = demo.post("/jobs", {"kind": "run", "name": "train.py", "gpus": [0], "unit": "steps"}).expect(201)
    nameless = third.post("/jobs", {"kind": "run", "name": "", "gpus": [0], "throughput": 2}).expect(201)
    (sleeper.device / "power").mkdir()
    (sleeper.device / "power/runtime_status").write_text("suspended\n")
    wait_for(lambda: box.gpu(1)["state"] == "asleep")
    box.put("/policies/all", {"type": "cap", "watts": 250}).expect(200)
    assert box.metric("power_cap_in_force", gpu=sleeper.id) == 0
    wait_for(lambda: box.metric("power_cap_in_force", gpu=busy.id) == 1)

    def report(**more):
        demo.put(f"/jobs/{job['id']}", {"throughput": 50, "throughput_per_watt": 0.2, **more}).expect(200)

    report()
    prometheus = start_prometheus(demo, box, third)
    wait_for(lambda: len(prometheus.values("count_over_time(gpuwatt_build_info[1m]) >= 3")) == 3, every=0.5, timeout=60)
    report()

    # Nobody holds a simulated card, so the panels by job have their data from the other box.
    assert queries_without_data(prometheus, "gpuwatt-box", host=host_of(demo)) == [("Energy by job", "A"),
                                                                                   ("Cost by job", "A")]
    assert list(prometheus.by_legend("gpuwatt-box", "Energy by job", host=host_of(box))) == ["slurm:4242, nobody"]
    assert list(prometheus.by_legend("gpuwatt-box", "Cost by job", host=host_of(box))) == ["slurm:4242, nobody, USD"]
    assert queries_without_data(prometheus, "gpuwatt-fleet") == []
    for dashboard in DASHBOARDS:
        assert choices(prometheus, dashboard, "host") == {host_of(demo), host_of(box), host_of(third)}
        assert choices(prometheus, dashboard, "gpu", host=host_of(box)) == {busy.id, sleeper.id, integrated.id}

    # The integrated GPU is in no total, and the sleeping card is no fault.
    real = f"({host_of(box)}|{host_of(third)})"
    assert prometheus.panel("gpuwatt-box", "Power", host=host_of(box)) == [200]
    assert prometheus.panel("gpuwatt-fleet", "Power", host=real) == [300]
    assert prometheus.panel("gpuwatt-fleet", "Power", host=real, gpu=sleeper.id) == []
    assert prometheus.panel("gpuwatt-fleet", "Caps out of force") == [0]
    assert prometheus.panel("gpuwatt-fleet", "Not answering") == [0]
    assert prometheus.panel("gpuwatt-fleet", "Simulated") == [1]
    assert len(prometheus.panel("gpuwatt-fleet", "Cost")) == 2
    assert prometheus.panel("gpuwatt-box", "Mean load", host=host_of(box)) == [0.95]
    assert prometheus.panel("gpuwatt-box", "Mean load", host=host_of(box), gpu=integrated.id) == [0.1]
    assert prometheus.values("count_over_time(ALERTS[10m])") == []

    # Legends name the card and the job, and a change of a cap is marked.
    card = "GPU 0 AI PRO R9700"
    assert prometheus.by_legend("gpuwatt-box", "Power against cap", host=host_of(third)) == {card: 100}
    assert prometheus.by_legend("gpuwatt-box", "Throughput", host=host_of(third)) == {
        f"job {nameless['id']} (units/s), {card}": 2}
    [legend] = prometheus.by_legend("gpuwatt-box", "Throughput", host=host_of(demo))
    assert legend.startswith(f"job {job['id']} train.py (steps/s), GPU 0 ")
    assert prometheus.annotations("gpuwatt-fleet", host=real) == []
    third.put("/gpus/0/power-cap", {"watts": 220}).expect(200)
    assert wait_for(lambda: prometheus.annotations("gpuwatt-box", host=host_of(third)), every=0.5) == [f"{card}: 220 W"]

    # The daemon started within the range, so the figures are its counters. They go on rising meanwhile.
    counter = f'gpuwatt_energy_joules_total{{instance="{host_of(box)}", gpu="{busy.id}"}}'
    [(_, earlier_joules)] = prometheus.values(counter)
    per_kwh = {"Energy": 1, "Energy by user": 1, "Cost": 0.5, "Cost by user": 0.5}
    kwh = [sum(prometheus.panel("gpuwatt-box", title, host=host_of(box))) / price for title, price in per_kwh.items()]
    later_joules = box.metric("energy_joules_total", gpu=busy.id)
    assert all(0.95 * earlier_joules < each * 3.6e6 < 1.05 * later_joules for each in kwh), kwh

    # Each fault that plain files can show starts its own alert, by the daemon's real metrics.
    report(stalled=True)
    demo.reload(demo.config_file.read_text() + '[policies.circuit]\ntype = "budget"\nwatts = 100\n')
    busy.write(temp2_input=108_000)
    integrated.unplug()
    third.stop()
    expected = {("GpuwattJobStalled", host_of(demo), demo.gpu()["id"]),
                ("GpuwattBudgetUnreachable", host_of(demo), None),
                ("GpuwattNearCriticalTemperature", host_of(box), busy.id),
                ("GpuwattGpuUnresponsive", host_of(box), integrated.id),
                ("GpuwattDaemonDown", host_of(third), None)}
    wait_for(lambda: expected <= prometheus.alerts(), "the alerts", every=0.5)
    assert prometheus.panel("gpuwatt-fleet", "Daemons down") == [1]

    # The box that is down says so, and its card stays listed.
    assert host_of(third) in choices(prometheus, "gpuwatt-box", "host")
    assert prometheus.panel("gpuwatt-box", "Daemon", host=host_of(third)) == [0]
    assert prometheus.by_legend("gpuwatt-fleet", "Hosts", legend="{{instance}}")[host_of(third)] == 0
    assert prometheus.by_legend("gpuwatt-fleet", "GPUs", 1, "{{gpu}} {{state}}", host=host_of(third)) == {
        f"{other.id} daemon down": 1}
    for metric in {name for rule in RULES for name in re.findall(r"gpuwatt_\w+", rule["expr"])}:
        assert prometheus.values(metric), metric


def test_energy_and_cost_are_exact_for_known_counters(need, tmp_path):
    """A scrape each minute for 20 minutes, of which the panels see the last ten."""
    def box(name, start, scrapes="1x20"):
        return {f'start_time_seconds{{instance="{name}"}}': scrapes.replace("1x", f"{start}x"),
                f'energy_price_per_kwh{{instance="{name}", currency="EUR"}}': scrapes}

    def used(kind, labels, kwh, cost, credit):
        joules = re.sub(r"(?<![x\d])\d+", lambda number: str(int(number[0]) * 3_600_000), kwh)
        return {f'{kind}_energy_{name}_total{{gpu="0", {labels}}}': values
                for name, values in (("joules", joules), ("cost", cost), ("credit", credit))}

    brief = ("_x14 7x6", "_x14 5x6", "_x14 0x6")  # All within one scrape.
    series = {
        **box("a", 0), **box("b", 0), **box("late", 0, "_x15 1x5"), **box("new", 870, "_x15 1x5"), **box("token", 0),
        **used("user", 'instance="a", user="steady"', "0+2x20", "0+3x20", "0+1x20"),
        **used("user", 'instance="a", user="brief"', *brief),
        **used("user", 'instance="late", user="before"', "_x15 900x5", "_x15 900x5", "_x15 0x5"),
        **used("user", 'instance="new", user="since"', "_x15 1+1x5", "_x15 2+2x5", "_x15 0x5"),
        **used("user", 'instance="token", user="(private)"', "900x14", "900x14", "0x14"),
        **used("user", 'instance="token", user="named"', "_x15 900x5", "_x15 900x5", "_x15 0x5"),
        **used("user", 'instance="b", user="cpu"', *brief),
        'gpu_info{instance="b", gpu="0", integrated="true"}': "1x20",
    }
    for host in ("a", "new"):
        for job in ("slurm:1", "run:1/x"):
            series.update(used("job", f'instance="{host}", user="u", job_name="{job}"', *brief))
    expected = {
        ("Energy by user", "user"): {"steady": 20, "brief": 7, "since": 6},
        ("Cost by user", "user"): {"steady": 20, "brief": 5, "since": 12},
        ("Cost by host", "instance"): {"a": 25, "new": 12},
        ("Energy by job", "job_name"): {"slurm:1": 14, "run:1/x on a": 7, "run:1/x on new": 7},
        ("Cost by job", "job_name"): {"slurm:1": 10, "run:1/x on a": 5, "run:1/x on new": 5},
    }
    queries = {title: interpolate(panel_of("gpuwatt-fleet", title)["targets"][0]["expr"]) for title, _ in expected}
    checks = [{"expr": f"round(sum by ({label}) ({queries[title]})) > 0", "eval_time": "20m",
               "exp_samples": [{"labels": f'{{{label}="{name}"}}', "value": value} for name, value in values.items()]}
              for (title, label), values in expected.items()]
    check_queries(need("promtool"), tmp_path, series, checks)


def check_queries(promtool, folder, series, checks):
    inputs = [{"series": f"gpuwatt_{name}", "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (folder / "panels.yml").write_text(yaml.safe_dump({"tests": [case]}))
    subprocess.run([promtool, "test", "rules", folder / "panels.yml"], check=True)


@pytest.mark.parametrize("dashboard", DASHBOARDS)
def test_savings_and_idle_holders_are_exact_for_known_series(need, tmp_path, dashboard):
    series = {'start_time_seconds{instance="a"}': "0x20", 'energy_price_per_kwh{instance="a", currency="EUR"}': "1x20"}
    for name, each_minute in {"estimated_saved_joules": 1_080_000, "estimated_extra_joules": 360_000,
                              "estimated_saved_cost": 5, "estimated_extra_cost": 1, "estimated_lost_seconds": 3,
                              "estimate_covered_joules": 600, "energy_joules": 800}.items():
        series[f'{name}_total{{instance="a", gpu="0"}}'] = f"0+{each_minute}x20"
    for gpu in (0, 1):  # Someone else works on the second.
        holder = f'{{instance="a", gpu="{gpu}", user="ada", program="ollama"}}'
        series.update({f'working{{instance="a", gpu="{gpu}"}}': f"{gpu}x20", f"holder_memory_bytes{holder}": "4096x20",
                       f"holder_idle_since_timestamp_seconds{holder}": "300x20"})
    expected = {"Energy saved (estimate)": ("{}", [2]), "Money saved (estimate)": ('{currency="EUR"}', [40]),
                "Time lost (estimate)": ("{}", [30]), "Energy that the estimates cover": ("{}", [0.75]),
                "Held but idle": (holder.replace('"1"', '"0"'), [300_000, 900, 4096])}
    assert set(expected) == set(filter(SLOW_PANELS.search, (each["title"] for each in DASHBOARDS[dashboard]["panels"])))
    check_queries(need("promtool"), tmp_path, series, [
        {"expr": f"round({interpolate(target['expr'], host='a')}, 0.25)", "eval_time": "20m",
         "exp_samples": [{"labels": labels, "value": value}]}
        for title, (labels, values) in expected.items()
        for target, value in zip(panel_of(dashboard, title)["targets"], values, strict=True)])


@pytest.mark.parametrize("dashboard", DASHBOARDS)
def test_watts_are_whole_and_heat_has_a_colour(dashboard):
    assert '"unit": "watt"' not in json.dumps(DASHBOARDS[dashboard])
    steps = panel_of(dashboard, "Hottest")["fieldConfig"]["defaults"]["thresholds"]["steps"]
    assert [step["color"] for step in steps] == ["green", "orange", "red"]


def test_every_alert_fires_and_stays_quiet(need):
    subprocess.run([need("promtool"), "check", "config", GRAFANA / "prometheus/prometheus.yml"], check=True)
    subprocess.run([need("promtool"), "test", "rules", RULE_TESTS], check=True)
    checks = [check for case in yaml.safe_load(RULE_TESTS.read_text())["tests"]
              for check in case.get("alert_rule_test", [])]
    covered = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert covered == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_the_dashboards_fit_grafanas_schema(tmp_path):
    tsc = node_tools.workspace(tmp_path) / "tsc"
    (tmp_path / "schema.ts").write_text((ROOT / "tests/e2e/deploy/schema.ts").read_text())
    texts = {name: json.dumps(dashboard, indent=1) for name, dashboard in DASHBOARDS.items()}
    spoilers = {"unknown-key": ('"spanNulls"', '"spanNull"'), "unknown-value": ('"bottom"', '"below"'),
                "missing-key": ('"schemaVersion": 39,', "")}
    texts.update({name: texts["gpuwatt-box"].replace(*change, 1) for name, change in spoilers.items()})
    for name, text in texts.items():
        source = f'import type {{ DashboardJson }} from "./schema";\nexport const dashboard: DashboardJson = {text};\n'
        (tmp_path / f"{name}.ts").write_text(source)
    report = subprocess.run([tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "preserve",
                             *(f"{name}.ts" for name in texts)], cwd=tmp_path, capture_output=True, text=True)
    assert set(re.findall(r"^(\S+)\.ts\(", report.stdout, re.MULTILINE)) == set(spoilers), report.stdout


def test_the_dashboards_are_what_their_source_makes(tmp_path):
    subprocess.run([sys.executable, "-B", GRAFANA / "source/generate.py", tmp_path], check=True)
    made = {path.stem: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert made == DASHBOARDS, "run grafana/source/generate.py"


def test_the_compose_file_mounts_what_the_provisioning_names():
    services = yaml.safe_load((GRAFANA / "compose.yml").read_text())["services"]
    mounts = [volume.split(":")[:2] for service in services.values() for volume in service["volumes"]]
    folders = {inside: GRAFANA / outside for outside, inside in mounts if outside.startswith("./")}
    assert all(folder.is_dir() for folder in folders.values())
    [provider] = yaml.safe_load((GRAFANA / "provisioning/dashboards/gpuwatt.yml").read_text())["providers"]
    assert folders[provider["options"]["path"]] == GRAFANA / "dashboards"
    [source] = yaml.safe_load((GRAFANA / "provisioning/datasources/prometheus.yml").read_text())["datasources"]
    assert "--web.listen-address=" + source["url"].removeprefix("http://") in services["prometheus"]["command"]
