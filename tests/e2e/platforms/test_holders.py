"""Who holds a card, and under which name, where the driver or the system makes that hard to find out."""
import subprocess

from harness import holds_for_samples, wait_for
from harness.holders import GIB, NOBODY, Holders, groups

SLOW_LOOKUPS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>
int getpwuid_r(uid_t id, struct passwd* entry, char* text, size_t size, struct passwd** found) {
  while (id == 65534 && access(getenv("SLOW_WHILE"), F_OK) == 0) usleep(20000);
  return ((typeof(&getpwuid_r))dlsym(RTLD_NEXT, "getpwuid_r"))(id, entry, text, size, found);
}
"""


def names(daemon, gpu=0):
    return [(process["script"], process["user"]) for process in daemon.get(f"/gpus/{gpu}", unix=True)["processes"]]


def named(daemon, group):
    return sorted(name for name, each in groups(daemon, group).items() if each["kind"] == "named")


def test_a_name_service_that_hangs_renames_nobody(start_driver, start_daemon, tmp_path):
    library, slow = tmp_path / "slow.so", tmp_path / "slow"
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library], input=SLOW_LOOKUPS, text=True, check=True)
    driver, holders = start_driver("r9700"), Holders(tmp_path / "holders")
    card, = driver.cards
    card.set("load", 100)
    holders.describe(101, NOBODY, ["python3", "train.py"])
    card.event(f"process 101 {GIB}")
    daemon = start_daemon(driver.root, proc_root=holders.root, env={
        "LD_PRELOAD": str(library), "SLOW_WHILE": str(slow), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    daemon.put("/policies/theirs", {"type": "cap", "watts": 220, "when": {"user": "nobody"}})
    wait_for(lambda: card.cap == 220)

    slow.touch()
    (holders.root / "101/cmdline").unlink()
    holders.describe(102, NOBODY, ["python3", "eval.py"])
    card.event(f"process 102 {GIB}")
    wait_for(lambda: len(names(daemon)) == 2 and names(daemon)[1][0])
    holds_for_samples(daemon, lambda: names(daemon) == [("train.py", "nobody"), ("eval.py", "nobody")], count=10)
    assert [int(write["text"]) // 10**6 for write in card.truth["writes"]] == [220]
    assert wait_for(lambda: named(daemon, "user")) == ["nobody"]


def test_in_a_pod_without_the_device_rocm_is_still_billed_and_the_note_says_what_is_missing(
        start_driver, start_daemon, tmp_path):
    driver, holders = start_driver("r9700"), Holders(tmp_path / "holders")
    card, = driver.cards
    holders.describe(101, NOBODY, ["python3", "train.py"])
    for event in ("deny-device", f"process 101 {8 * GIB}"):
        card.event(event)
    card.set("load", 100)
    daemon = start_daemon(driver.root, proc_root=holders.root)
    assert wait_for(lambda: named(daemon, "program")) == ["train.py"]
    listing = daemon.get("/gpus", unix=True)
    assert "device cgroup" in listing["collectors"][0]["note"]
    assert (listing["gpus"][0]["runtime_index"], listing["gpus"][0]["unseen"]) == (None, None)


def test_a_card_that_moves_keeps_its_uuid(start_driver, start_daemon):
    driver = start_driver("r9700")
    daemon = start_daemon(driver.root)
    uuid = wait_for(lambda: daemon.get("/gpus")["gpus"])[0]["uuid"]
    driver.cards[0].event("move 2a")
    moved = wait_for(lambda: [gpu for gpu in daemon.get("/gpus")["gpus"] if gpu["pci_address"] == "0000:2a:00.0"])
    assert moved[0]["uuid"] == uuid and uuid.endswith(driver.cards[0].truth["unique_id"])
