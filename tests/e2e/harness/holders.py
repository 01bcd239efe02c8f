"""A procfs of plain files, and KFD's list of the processes that hold a card."""
import os
import shutil
import subprocess
import sys

GIB = 1 << 30
DAEMON, BIN_USER, NOBODY = 1, 2, 65534  # Users that every Debian has: daemon, bin and nobody.


class Holders:
    def __init__(self, proc_root, sysfs=None):
        self.root, self.kfd = proc_root, sysfs and sysfs.root / "class/kfd/kfd"
        if not proc_root.exists():
            proc_root.mkdir()
        for number, card in enumerate(sysfs.cards if sysfs else [], 1):
            node = self.kfd / f"topology/nodes/{number}"
            node.mkdir(parents=True)
            (node / "gpu_id").write_text(f"{number}\n")
            (node / "properties").write_text(f"simd_count 128\nlocation_id {int(card.id[5:7], 16) << 8}\n")

    def describe(self, pid, uid, command, cgroup="/user.slice/user-1000.slice/session-3.scope", parent=1):
        folder = self.root / str(pid)
        folder.mkdir()
        (folder / "comm").write_text(command[0].split(":")[0][:15] + "\n")
        (folder / "cmdline").write_text("\0".join(command) + "\0")
        (folder / "status").write_text(f"PPid:\t{parent}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n")
        (folder / "cgroup").write_text(f"0::{cgroup}\n")

    def hold(self, pid, gpu=0, vram_bytes=GIB):
        staged = self.kfd / "staged"
        staged.mkdir()
        (staged / f"vram_{gpu + 1}").write_text(f"{vram_bytes}\n")
        (self.kfd / "proc").mkdir(exist_ok=True)
        os.rename(staged, self.kfd / f"proc/{pid}")

    def draw(self, pid, card_id, vram_bytes=GIB):
        """Opens the card as a graphics program does. Its engine time stands still."""
        for folder in ("fd", "fdinfo"):
            (self.root / f"{pid}/{folder}").mkdir()
        (self.root / f"{pid}/fd/5").symlink_to("/dev/dri/renderD128")
        (self.root / f"{pid}/fdinfo/5").write_text(
            f"drm-driver:\tamdgpu\ndrm-pdev:\t{card_id}\ndrm-client-id:\t{pid}\n"
            f"drm-memory-vram:\t{vram_bytes >> 10} KiB\ndrm-engine-gfx:\t7000000 ns\n")

    def release(self, pid):
        shutil.rmtree(self.kfd / f"proc/{pid}")


class LiveHolder:
    """A real process that runs `script` and holds a card of the driver model, for a daemon that reads the real /proc.

    It takes CPU time while it works or polls, and none while it rests. The test sets the card's load itself.
    """
    SOURCE = """import select, sys, time
mode = "rest"
while True:
    if select.select([sys.stdin], [], [], None if mode == "rest" else 0.02)[0]:
        mode = sys.stdin.readline().strip() or sys.exit()
    until = time.thread_time() + 0.01
    while mode != "rest" and time.thread_time() < until:
        pass
"""

    def __init__(self, card, script, vram_bytes=GIB):
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(self.SOURCE)
        self.card, self.process = card, subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        card.event(f"process {self.pid} {vram_bytes}")

    def does(self, mode):
        """`mode` is work, poll or rest. The first two take a third of a core."""
        print(mode, file=self.process.stdin, flush=True)

    def end(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.communicate()
            self.card.event(f"exit {self.pid}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()


def groups(daemon, group, more="", **options):
    """The groups by name, after checking that they add up to the total."""
    report = daemon.get(f"/energy?group={group}{more}", **{"unix": True, **options})
    rounding = 1e-9 * (len(report["groups"]) + 1)
    assert abs(sum(each["kwh"] for each in report["groups"]) - (report["total_kwh"] or 0)) < rounding
    if report["total_cost"] is not None:
        assert abs(sum(each["cost"] for each in report["groups"]) - report["total_cost"]) < rounding
    return {each["name"]: each for each in report["groups"]}
