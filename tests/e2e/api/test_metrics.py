"""The text of /metrics, against Prometheus's linter and the manual."""
import re
import subprocess

import pytest

from harness import ROOT, wait_for
from harness.holders import GIB, NOBODY, Holders, LiveHolder


@pytest.fixture
def exposition(start_daemon):
    """From a daemon that has a series in every family, and a label that needs escaping."""
    daemon = start_daemon(demo=True, config='price_per_kwh = 0.25\ncurrency = "EUR"\n')
    daemon.put("/policies/office", {"type": "cap", "watts": 250}).expect(200)
    job = daemon.post("/jobs", {"kind": "run", "name": 'a "b" \\ {c} é', "gpus": [0], "unit": "steps"}).expect(201)
    daemon.put(f"/jobs/{job['id']}", {"throughput": 50, "throughput_per_watt": 0.2}).expect(200)
    daemon.reload("not toml")
    wait_for(lambda: daemon.metric("problem", code="config_rejected") and daemon.metric("energy_joules_total"))
    return daemon.request("GET", "/metrics").text


def test_promtool_finds_nothing(need, exposition):
    assert r'name="a \"b\" \\ {c} é"' in exposition
    report = subprocess.run([need("promtool"), "check", "metrics"], input=exposition, capture_output=True, text=True)
    assert (report.returncode, report.stdout + report.stderr) == (0, "")


def tuned_box_metrics(start_driver, start_daemon, certificate, tmp_path):
    """From a daemon with TLS, on whose card a tuned program works as an observed job."""
    driver = start_driver("r9700")
    daemon = start_daemon(driver.root, config='long_job = "1s"', price_per_kwh=0.25, tls_listen="127.0.0.1:0",
                          tls_cert=certificate, tls_key=certificate.with_suffix(".key"))
    points = [{"cap_watts": watts, "speed": speed, "power_watts": watts} for watts, speed in ((300, 1), (210, 0.9))]
    daemon.post("/curves", {"gpu": "0", "program": "train.py", "points": points})
    daemon.put("/policies/eco", {"type": "tune", "max_slowdown": 0.2}).expect(200)
    with LiveHolder(driver.cards[0], tmp_path / "train.py") as trainer:
        trainer.does("work")
        driver.cards[0].set("load", 100)
        wait_for(lambda: daemon.metric("estimated_lost_seconds_total") and daemon.metric("job_used_joules"))
        return daemon.request("GET", "/metrics").text


def test_the_manual_lists_exactly_the_metrics_that_are_served(
        exposition, sysfs, start_daemon, start_driver, certify, tmp_path):
    sysfs.add("phoenix").write(mem_info_gtt_total=16 << 30, mem_info_gtt_used=1 << 30)
    with_apu = start_daemon()
    wait_for(lambda: with_apu.metric("gtt_used_bytes") == 1 << 30)
    exposition += with_apu.request("GET", "/metrics").text
    driver, holders = start_driver("rx7900xtx+overdrive"), Holders(tmp_path / "proc")
    holders.describe(100, NOBODY, ["ollama"], "/system.slice/ollama.service")
    driver.cards[0].event(f"process 100 {GIB}")
    with_job = start_daemon(driver.root, proc_root=holders.root, clock_limits="all", price_per_kwh=0.25)
    with_job.put("/gpus/0/clock-limit", {"mhz": 1800}).expect(200)
    wait_for(lambda: with_job.metric("job_energy_cost_total") and with_job.metric("clock_limit_hertz"))
    exposition += with_job.request("GET", "/metrics").text
    exposition += tuned_box_metrics(start_driver, start_daemon, certify(), tmp_path)
    tables = (ROOT / "docs/metrics.md").read_text().partition("## /healthz")[0]
    first_cells = " ".join(re.findall(r"^\| (`[^|]*)\|", tables, re.MULTILINE))
    served = re.findall(r"^# TYPE gpuwatt_(\w+)", exposition, re.MULTILINE)
    assert sorted(set(served)) == sorted(re.findall(r"`(\w+)`", first_cells))
