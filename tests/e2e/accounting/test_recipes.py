"""The recipes of docs/energy.md and examples/, as they stand there, with only their addresses changed."""
import http.server
import json
import os
import re
import subprocess
import threading
import time
import urllib.parse
import urllib.request

import jinja2
import pytest
import yaml

from harness import BIN, ROOT, wait_for

HOUR = 3600


def recipe(start):
    """The one block of code that starts like this."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/energy.md").read_text(), re.M | re.S)
    text, = (block for block in blocks if block.startswith(start))
    return text


def example(name, *replacements):
    text = (ROOT / "examples" / name).read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, str(new))
    return text


def shell(daemon, script, *arguments):
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "GPUWATT_SOCKET": str(daemon.socket)}
    return subprocess.run(["sh", "-c", script, "sh", *map(str, arguments)], env=env).returncode


class Market(http.server.BaseHTTPRequestHandler):
    """Like aWATTar, it knows 35 hours, and gives 24 unless it is asked for a range in milliseconds."""

    def do_GET(self):
        if self.server.per_mwh is None:
            return self.send_error(503)
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        hour = self.server.hour * 1000
        first = int(query.get("start", hour))
        end = int(query.get("end", first + 24 * HOUR * 1000))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"object": "list", "data": [
            {"start_timestamp": start, "end_timestamp": start + 900_000, "marketprice": self.server.per_mwh,
             "unit": "Eur/MWh"} for start in range(hour, hour + 35 * HOUR * 1000, 900_000) if first <= start < end]
        }).encode())


@pytest.fixture
def market():
    with http.server.HTTPServer(("127.0.0.1", 0), Market) as server:
        server.per_mwh, server.hour = None, int(time.time()) // HOUR * HOUR
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_day_ahead_tariff(need, sysfs, start_daemon, market):
    need("jq")
    card = sysfs.add()
    daemon = start_daemon(config=recipe("price_per_kwh"))
    fetch = example("awattar-prices", ("https://api.awattar.de", f"http://127.0.0.1:{market.server_port}"),
                    ("/run/gpuwatt/api.sock", daemon.socket))
    assert shell(daemon, fetch) != 0

    assert shell(daemon, recipe("gpuwatt policy")) == 0
    for market.per_mwh, per_kwh, cap in ((250, 0.4775, 210), (-200, -0.058, 300)):
        assert shell(daemon, fetch) == 0
        prices = daemon.get(f"/prices?from={market.hour + HOUR}")["prices"]
        assert [span["per_kwh"] for span in prices] == [pytest.approx(per_kwh)] * 34 * 4
        wait_for(lambda: card.cap == cap)


@pytest.fixture
def on_lowest_cap(sysfs, start_daemon):
    card = sysfs.add()
    card.set_load(100, 205.5)
    daemon = start_daemon()
    daemon.set_cap("min").expect(200)
    wait_for(lambda: (daemon.gpu()["sample"] or {}).get("power_watts") == 205.5)
    return card, daemon


def test_following_solar_surplus(need, on_lowest_cap):
    need("jq")
    card, daemon = on_lowest_cap
    for export, cap in ((-400, 210), (5000, 300), (40.2, 245)):
        assert (shell(daemon, example("solar-surplus"), export), card.cap) == (0, cap)
    assert (shell(daemon, example("solar-surplus"), "unavailable") != 0, card.cap) == (True, 245)

    assert shell(daemon, example("solar-surplus", ("--for 5m", "--for 1s")), 60) == 0
    wait_for(lambda: daemon.events("cap_expired") and card.cap == 210)
    card.set_load(0, 15)
    wait_for(lambda: not (daemon.gpu()["sample"] or {}).get("busy_percent"))
    assert (shell(daemon, example("solar-surplus"), 5000), card.cap) == (0, 210)


def test_following_solar_surplus_from_home_assistant(on_lowest_cap):
    """Plays Home Assistant's part: it renders the templates, and sends what they give."""
    card, daemon = on_lowest_cap
    config = yaml.safe_load(example("home-assistant.yaml", ("http://gpubox:10210", daemon.url),
                                    ("!secret gpuwatt_token", f"Bearer {daemon.token}")))
    (rest,), (automation,) = config["rest"], config["automation gpuwatt"]
    states = {}

    def render(template, **variables):
        return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(
            states=states.__getitem__, is_number=lambda state: bool(re.fullmatch(r"-?[\d.]+", str(state))),
            **variables).strip()

    def automate(export):
        with urllib.request.urlopen(urllib.request.Request(rest["resource"], headers=rest["headers"])) as reply:
            (sensor,), answer = rest["sensor"], json.load(reply)
        states["sensor.gpu_power"] = "unavailable"
        if render(sensor.get("availability", "True"), value_json=answer) == "True":
            # It raises an error for a power sensor whose state is no number.
            states["sensor.gpu_power"] = str(float(render(sensor["value_template"], value_json=answer)))
        states["sensor.grid_export"] = export
        for action in automation["actions"] if render(automation["conditions"]) == "True" else []:
            domain, name = action["action"].split(".")
            command = config[domain][name]
            payload = render(command["payload"], **{key: render(value) for key, value in action["data"].items()})
            urllib.request.urlopen(urllib.request.Request(
                command["url"], payload.encode(), command["headers"], method=command["method"].upper())).close()

    def cap_after(export):
        automate(export)
        return card.cap

    assert [cap_after(export) for export in ("-400", "5000", "40.2", "unavailable")] == [210, 300, 245, 245]
    assert (daemon.cap()["temporary"]["watts"], daemon.cap()["manual_watts"]) == (245, 210)
    card.set_load(0, 15)
    wait_for(lambda: not (daemon.gpu()["sample"] or {}).get("busy_percent"))
    assert cap_after("5000") == 245
    card.path("power1_average").write_text("\n")
    wait_for(lambda: daemon.gpu()["sample"]["power_watts"] is None)
    assert (cap_after("5000"), states["sensor.gpu_power"]) == (245, "unavailable")
    card.unplug()
    wait_for(lambda: daemon.gpu()["state"] == "gone")
    automate("5000")
    assert states["sensor.gpu_power"] == "unavailable"
