"""The live view, on a pseudo-terminal, and what `status` says of work."""
import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import wait_for
from harness.holders import GIB, LiveHolder

LEAVES_SCREEN = b"\x1b[?25h\x1b[?1049l"


class Terminal:
    def __init__(self, command, rows, columns):
        self.master, self.slave = pty.openpty()
        self.modes, self.received = termios.tcgetattr(self.slave), b""
        self.resize(rows, columns)
        self.process = subprocess.Popen(command, stdin=self.slave, stdout=self.slave, stderr=self.slave,
                                        env={"TERM": "xterm"}, start_new_session=True,
                                        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.received += os.read(self.master, 65536)
        return self.received

    def screen(self):
        """The latest whole frame, without its codes."""
        frames = [frame for frame in self.read().decode(errors="replace").split("\x1b[H") if "q quits" in frame]
        return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]|\r", "", frames[-1]) if frames else ""

    def shows(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.M)).string
        except AssertionError:
            pytest.fail(f"no {pattern} on the screen:\n{self.screen() or self.received}")

    def ends_with(self, status):
        wait_for(lambda: self.read() and self.process.poll() is not None)
        assert self.process.returncode == status
        assert self.read().endswith(LEAVES_SCREEN) and termios.tcgetattr(self.slave) == self.modes


@contextmanager
def watching(daemon, *words, rows=24, columns=80):
    terminal = Terminal(daemon.cli_command(*(words or ["top"]), "--interval", "200ms"), rows, columns)
    try:
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.master)
        os.close(terminal.slave)


def size(screen):
    return screen.count("\n") + 1, max(map(len, screen.split("\n")))


def test_top_and_status_tell_who_works_from_who_only_holds(start_driver, start_daemon, tmp_path):
    driver = start_driver("r9700", "r9700")
    daemon = start_daemon(driver.root, config='price_per_kwh = 0.3\ncurrency = "EUR"')
    with (LiveHolder(driver.cards[0], tmp_path / "train.py", 9 * GIB) as trainer,
          LiveHolder(driver.cards[1], tmp_path / "serve.py", 20 * GIB), watching(daemon) as terminal):
        trainer.does("work")
        driver.cards[0].set("load", 100)
        terminal.shows(r"^ works  train\.py \(\w+\)  9\.0 GiB")
        terminal.shows(r"^ holds  serve\.py \(\w+\)  20\.0 GiB  idle since \d\d:\d\d")
        status = daemon.cli("status").stdout
        assert re.search(r"9\.0 GiB +train\.py +working", status) and "python" not in status, status
        assert re.search(r"^GPU 1 is held by serve\.py \(\w+\), but idle since \d\d:\d\d", status, re.M), status
        assert "GPU 0 is held" not in status and "SET BY" not in status

        daemon.set_cap(210).expect(200)
        job = daemon.post("/jobs", {"kind": "run", "name": "a\u202elora", "gpus": [0], "unit": "steps"}).expect(201)
        daemon.put(f"/jobs/{job['id']}", {"throughput": 3.5}).expect(200)
        terminal.shows(r"^GPU 0 .* working  2\d\d W of 210 W")
        terminal.shows(r"^ +0 W │ +█+")
        terminal.shows(r"today .* kWh, [\d.]+ EUR")
        screen = terminal.shows(r"^ +job  a.*lora  3\.500 steps/s")
        assert size(screen) == (24, 80) and "cap  manual" in screen and "\u202e" not in screen
        assert "SET BY" in daemon.cli("status").stdout


def test_top_follows_a_resize_scrolls_and_quits(sysfs, start_daemon):
    for _ in range(8):
        sysfs.add()
    with watching(start_daemon(), "status", "--watch", rows=40, columns=120) as terminal:
        terminal.shows("^GPU 7")
        wait_for(lambda: size(terminal.screen()) == (40, 120))
        terminal.resize(10, 40)
        wait_for(lambda: size(terminal.screen()) == (10, 40))
        assert "GPU 7" not in terminal.shows("scroll")
        terminal.type("\x1b[6~" * 5)
        terminal.shows("^GPU 7")
        terminal.resize(1, 1)
        wait_for(lambda: terminal.read().endswith("…".encode()))
        terminal.type("q")
        terminal.ends_with(0)


def test_top_shows_no_old_figures_while_the_daemon_is_away(sysfs, start_daemon):
    sysfs.add(), sysfs.add()
    daemon = start_daemon()
    with watching(daemon, "top", "--gpu", "1") as terminal:
        assert "GPU 0" not in terminal.shows("^GPU 1")
        daemon.stop()
        assert "GPU 1" not in terminal.shows("no daemon answers")
        daemon.start()
        terminal.shows("^GPU 1")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert "GPU 1" not in terminal.shows("^! ")
            terminal.type("q")
            terminal.ends_with(0)
        finally:
            daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_top_gives_the_terminal_back_on_a_signal(sysfs, start_daemon, ending):
    sysfs.add()
    with watching(start_daemon()) as terminal:
        terminal.shows("^GPU 0")
        if "libtsan" in Path(f"/proc/{terminal.process.pid}/maps").read_text():
            pytest.skip("ThreadSanitizer blocks every signal in a handler, so this one cannot be raised again")
        terminal.process.send_signal(ending)
        terminal.ends_with(-ending)


def test_status_names_changes_that_wait_for_a_restart(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    assert "restart" not in daemon.cli("status").stdout
    daemon.reload("read_only = true")
    assert "Waiting for a restart: read_only" in daemon.cli("status").stdout
    assert json.loads(daemon.cli("status", "--json").stdout)["restart_needed"] == ["read_only"]
