"""The web page, in Chromium, on the real daemon. What the browser does is in web/tests/."""
import gzip
import os
import re
import signal
import subprocess
from urllib.request import Request, urlopen

from harness import wait_for

PRICED = 'price_per_kwh = 0.30\ncurrency = "EUR"\ntime_zone = "Asia/Tokyo"\n'
MARKUP = "=<img src=x>"


def set_asleep(card, asleep):
    (card.device / "power").mkdir(exist_ok=True)
    (card.device / "power/runtime_status").write_text("suspended\n" if asleep else "active\n")


def add_process(sysfs, proc, card, name):
    """Shows a process on `card` as the compute driver does."""
    node, pid = sysfs.root / "class/kfd/kfd/topology/nodes/1", 4242
    files = {node / "gpu_id": "7", node / "properties": f"simd_count 128\nlocation_id {int(card.id[5:7], 16) << 8}",
             sysfs.root / f"class/kfd/kfd/proc/{pid}/vram_7": 2 << 30, proc / f"{pid}/comm": name}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")


def test_the_page_is_small_and_served_compressed(start_daemon):
    daemon = start_daemon()
    page = daemon.request("GET", "/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]

    def fetch(path, accepted):
        with urlopen(Request(f"{daemon.url}/{path}", headers={"Accept-Encoding": accepted})) as reply:
            return reply.headers["Content-Encoding"], reply.read()

    size = len(page.text)
    for path in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        plain = fetch(path, "identity")
        assert plain[0] is None and fetch(path, "br, gzip;q=0") == plain
        coding, content = fetch(path, "br, GZIP;q=0.5")
        assert path == "icon.svg" or (coding, gzip.decompress(content)) == ("gzip", plain[1])
        size += len(content)
    print(f"{size} bytes as served")
    assert size < 100_000


def test_logic(web):
    subprocess.run(["node", "--test", web / "out/units.js"], env={**os.environ, "TZ": "UTC"}, check=True)


def test_a_cap_is_set_refused_and_removed(sysfs, start_daemon, browse):
    card = sysfs.add()
    daemon = start_daemon()

    def run_line(line):
        # The tests' user owns the token, and may have no sudo.
        subprocess.run(["bash", "-c", 'sudo() { "$@"; }; ' + line], check=True, capture_output=True)

    browse("caps", daemon, cap=lambda: card.cap, set_load=card.set_load, set_range=card.set_range, run_line=run_line)


def test_policies_are_created_edited_and_removed(sysfs, start_daemon, browse):
    cards = [sysfs.add(), sysfs.add()]
    daemon = start_daemon(config='[policies.fixed]\ntype = "cap"\nwatts = 290\n')
    browse("policies", daemon, caps=lambda: [card.cap for card in cards])


def test_the_page_outlives_a_restart_and_a_freeze(sysfs, start_daemon, browse):
    card = sysfs.add()
    daemon = start_daemon()
    try:
        browse("restart", daemon, kill=daemon.kill, start=daemon.start, set_load=card.set_load, cap=lambda: card.cap,
               freeze=lambda: daemon.process.send_signal(signal.SIGSTOP),
               thaw=lambda: daemon.process.send_signal(signal.SIGCONT))
    finally:
        if daemon.process:
            daemon.process.send_signal(signal.SIGCONT)


def test_a_hidden_tab_is_silent(start_daemon, browse):
    browse("hiddenTab", start_daemon(demo=True))


def test_eight_cards_in_every_state(tmp_path, sysfs, start_daemon, browse):
    models = ["r9700", "r9700", "r9700", "rx7900xtx", "rx9070", "rx7600s", "phoenix", "r9700"]
    cards = [sysfs.add(model) for model in models]
    for card in cards:
        card.set_load(90, 100)
    add_process(sysfs, tmp_path / "proc", cards[0], MARKUP)
    daemon = start_daemon(config=PRICED, proc_root=tmp_path / "proc", interval="500ms")
    wait_for(lambda: [gpu["sample"]["power_watts"] for gpu in daemon.get("/gpus")["gpus"]] == [100] * len(cards))
    set_asleep(cards[1], True)
    cards[2].unplug()
    browse("states", daemon, wake=lambda: set_asleep(cards[1], False), caps=lambda: [cards[0].cap, cards[7].cap])


def test_history(sysfs, start_daemon, browse):
    card = sysfs.add()
    card.set_load(90, 200)
    daemon = start_daemon()

    def has_bucket(empty):
        # The newest bucket may be empty only because it has just begun.
        return (daemon.get("/gpus/0/series?from=-2s&step=1s")["series"]["power_watts"]["avg"][-2] is None) == empty

    for asleep in (False, True, False):
        set_asleep(card, asleep)
        wait_for(lambda: has_bucket(empty=asleep))
    browse("history", daemon)


def test_sweeps_jobs_and_events(start_daemon, browse):
    browse("records", start_daemon(demo=True, config=PRICED))


def test_a_read_token_opens_a_page_that_needs_one(sysfs, start_daemon, browse, tmp_path):
    sysfs.add()
    file = tmp_path / "read.token"
    daemon = start_daemon(config=f'read_access = "token"\n[tokens.viewer]\nfile = "{file}"\nrole = "read"\n')
    browse("readToken", daemon, token=file.read_text)
