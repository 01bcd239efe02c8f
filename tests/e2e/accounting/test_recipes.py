"""The recipes of docs/energy.md, as they stand there, with only their addresses changed."""
import json
import os
import re
import subprocess
import time
import urllib.request

import jinja2
import pytest
import yaml

from harness import BIN, ROOT, wait_for


def recipe(start, *replacements):
    """The one block of code that starts like this."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/energy.md").read_text(), re.M | re.S)
    text, = (block for block in blocks if block.startswith(start))
    for old, new in replacements:
        assert old in text
        text = text.replace(old, str(new))
    return text


def shell(daemon, script, *arguments):
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "GPUWATT_SOCKET": str(daemon.socket)}
    return subprocess.run(["sh", "-ec", script, "sh", *map(str, arguments)], env=env).returncode


def test_a_day_ahead_tariff(need, sysfs, start_daemon, tmp_path):
    need("jq")
    card, market = sysfs.add(), tmp_path / "marketdata"
    daemon = start_daemon(config=recipe("price_per_kwh"))
    fetch = recipe("curl -fsS https", ("https://api.awattar.de/v1/marketdata", market.as_uri()),
                   ("/run/gpuwatt/api.sock", daemon.socket))
    assert shell(daemon, fetch) != 0

    assert shell(daemon, recipe("gpuwatt policy")) == 0
    this_hour = int(time.time()) // 3600 * 3600
    for per_mwh, per_kwh, cap in ((250, 0.4775, 210), (-200, -0.058, 300)):
        market.write_text(json.dumps({"object": "list", "data": [
            {"start_timestamp": start * 1000, "end_timestamp": (start + 900) * 1000, "marketprice": per_mwh,
             "unit": "Eur/MWh"} for start in range(this_hour, this_hour + 86400, 900)]}))
        assert shell(daemon, fetch) == 0
        assert [span["per_kwh"] for span in daemon.get("/prices")["prices"]] == [pytest.approx(per_kwh)] * 96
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
        assert (shell(daemon, recipe("watts="), export), card.cap) == (0, cap)
    assert (shell(daemon, recipe("watts="), "unavailable") != 0, card.cap) == (True, 245)

    assert shell(daemon, recipe("watts=", ("--for 5m", "--for 1s")), 60) == 0
    wait_for(lambda: daemon.events("cap_expired") and card.cap == 210)
    card.set_load(0, 15)
    wait_for(lambda: not (daemon.gpu()["sample"] or {}).get("busy_percent"))
    assert (shell(daemon, recipe("watts="), 5000), card.cap) == (0, 210)


def test_following_solar_surplus_from_home_assistant(on_lowest_cap):
    """Plays Home Assistant's part: it renders the templates, and sends what they give."""
    card, daemon = on_lowest_cap
    config = yaml.safe_load(recipe("rest:", ("http://gpubox:10210", daemon.url),
                                   ("!secret gpuwatt_token", f"Bearer {daemon.token}")))
    (rest,), (automation,) = config["rest"], config["automation gpuwatt"]
    states = {}

    def render(template, **variables):
        return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(
            states=states.__getitem__, is_number=lambda state: bool(re.fullmatch(r"-?[\d.]+", state)),
            **variables).strip()

    def cap_after(export):
        with urllib.request.urlopen(urllib.request.Request(rest["resource"], headers=rest["headers"])) as reply:
            states["sensor.gpu_power"] = render(rest["sensor"][0]["value_template"], value_json=json.load(reply))
        states["sensor.grid_export"] = export
        for action in automation["actions"] if render(automation["conditions"]) == "True" else []:
            domain, name = action["action"].split(".")
            command = config[domain][name]
            payload = render(command["payload"], **{key: render(value) for key, value in action["data"].items()})
            urllib.request.urlopen(urllib.request.Request(
                command["url"], payload.encode(), command["headers"], method=command["method"].upper())).close()
        return card.cap

    assert [cap_after(export) for export in ("-400", "5000", "40.2", "unavailable")] == [210, 300, 245, 245]
    assert (daemon.cap()["temporary"]["watts"], daemon.cap()["manual_watts"]) == (245, 210)
    card.set_load(0, 15)
    wait_for(lambda: not (daemon.gpu()["sample"] or {}).get("busy_percent"))
    assert cap_after("5000") == 245
