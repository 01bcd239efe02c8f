"""The configuration file, and reloading it."""
import subprocess

import pytest

from harness import BIN, ROOT, wait_for

GOOD = """# Mine
interval = "200ms"
price_per_kwh = 0.31
currency = "€"

[policies.low]
type = "cap"
watts = 240
"""


def check(tmp_path, content, *flags):
    file = tmp_path / "gpuwatt.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return subprocess.run([BIN / "gpuwattd", "--check-config", "--config", file, *flags],
                          capture_output=True, text=True)


@pytest.mark.parametrize("content", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")], ids=["unix", "windows"])
def test_the_file_is_read_and_flags_win(sysfs, make_daemon, content):
    card = sysfs.add()
    daemon = make_daemon(interval=None, price_per_kwh=0.5)
    daemon.config_file.write_bytes(content.encode())
    settings = daemon.start().get("/daemon")
    assert (settings["interval_seconds"], settings["price_per_kwh"], settings["currency"]) == (0.2, 0.5, "€")
    wait_for(lambda: card.cap == 240)


@pytest.mark.parametrize("content, cause", [
    ('\nintervall = "1s"', "line 2: unknown key 'intervall': did you mean 'interval'?"),
    ("interval = 1s", "line 1"),
    ('interval\u00a0= "1s"', "no-break space"),
    ("interval = “1s”", "curly quotes"),
    ('# Mine\rinterval = "1s"\r', "CR alone"),
    ("interval = 1", "with its unit"),
    ('interval = "10ms"', "the least is 100ms"),
    ('listen = "10210"', "HOST:PORT"),
    ('read_only = "no"', "true or false"),
    ("price_per_kwh = 0,31", "line 1"),
    ("price_per_kwh = nan", "expected a number"),
    ('collectors = ["amdgpu", "rocm"]', "rocm"),
    ('time_zone = "CEST"', "unknown time zone"),
    ('max_history_size = "2"', "MB"),
    ('[[policies]]\ntype = "cap"', "[policies.office]"),
    ('[policies.a]\ntype = "cap"\nwatts = 210000000', "line 3: policy a: watts: 210000000 looks like microwatts"),
    ('[policies.a]\ntype = "cap"\nwatts = 210\ngpus = [0]', "line 4: policy a: gpus: '0' is not an id"),
    ('[policies.a]\ntype = "cap"\nwatts = 210\n[policies.a.when]\ndays = "workdays"', "line 5"),
    ('[policies.a]\ntype = "cap"\nwatts = 210\nfor = "1h"', "line 4: policy a: for: a policy cannot remove itself"),
    ('[policies.a]\ntype = "cap"\nwatts = 210\nwhen.process = "/bin/python3"', "line 4: policy a: when: process"),
    pytest.param("\n" + "a." * 200_000 + "a = 1", "line 2: a key has at most 16 parts", id="deep key"),
    pytest.param("[" + '"a=".' * 100_000 + "a]", "line 1: a key has at most 16 parts", id="deep table"),
    pytest.param("a" * 2_000_000 + " = 1", "over the limit of 1 MiB", id="long key"),
    ('[policies.a]\ntype = "cap"\nwatts = 210\ninterval = "1s"', "must come before the first [table]"),
    (GOOD.encode("utf-16"), "UTF-16"),
])
def test_a_bad_line_is_named(tmp_path, content, cause):
    result = check(tmp_path, content)
    assert result.returncode == 2 and cause in result.stderr


def test_a_bad_flag_or_a_missing_file_is_named(tmp_path):
    assert "--interval: 'fast' is not a duration" in check(tmp_path, "", "--interval", "fast").stderr
    missing = subprocess.run([BIN / "gpuwattd", "--config", tmp_path / "none"], capture_output=True, text=True)
    assert missing.returncode == 2 and "No such file" in missing.stderr


def test_file_policies_reload_and_a_bad_file_leaves_them_in_force(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon(config=GOOD)
    assert daemon.get("/policies/low")["origin"] == "file"
    daemon.put("/policies/low", {"type": "cap", "watts": 300}).expect(409, "read_only")
    daemon.delete("/policies/low").expect(409, "read_only")

    daemon.reload(GOOD.replace("240", "230"))
    wait_for(lambda: card.cap == 230)
    assert "line 8" in daemon.reload(GOOD.replace("240", "-1"))["message"]
    assert daemon.problems() == ["config_rejected"] and daemon.cap()["target_watts"] == 230
    assert "keep_awake changes at the next restart" in daemon.reload("keep_awake = true")["message"]
    wait_for(lambda: card.cap == 300)
    assert daemon.problems() == []


def test_the_manual_lists_every_setting_and_its_examples_are_valid(tmp_path):
    manual = (ROOT / "docs/configuration.md").read_text()
    for word in subprocess.check_output([BIN / "gpuwattd", "--help"], text=True).split():
        if word.startswith("--") and word not in ("--version", "--config", "--check-config"):
            assert f"`{word[2:].replace('-', '_')}`" in manual
    for page in (manual, (ROOT / "docs/policies.md").read_text()):
        for block in page.split("```toml\n")[1:]:
            assert check(tmp_path, block.partition("```")[0]).returncode == 0, block
