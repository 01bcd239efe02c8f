"""One budget for several hosts."""
import json
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager

import pytest

from harness import BIN, Sysfs, wait_for


class Room:
    """Boxes with the given cards. An R9700 takes 210 to 300 W, and an RX 7900 XTX 261 to 333 W."""

    def __init__(self, folder, start_daemon, *models):
        trees = [Sysfs(folder / f"box{number}") for number in range(len(models))]
        self.cards = [tree.add(model) for tree, own in zip(trees, models) for model in own.split()]
        self.boxes = [start_daemon(tree.root) for tree in trees]
        self.hosts = [f"unix:{box.socket}" for box in self.boxes]

    def policy(self, words, status=0):
        done = subprocess.run([BIN / "gpuwatt", "policy", *words.split(), *(f"--host={host}" for host in self.hosts)],
                              capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def budgets(self):
        return [box.request("GET", "/policies/room").json.get("watts") for box in self.boxes]

    def caps(self):
        return [wait_for(lambda: card.cap) for card in self.cards]


@contextmanager
def killed_at_its_change(box):
    """Gives an address that leads to the box, which is killed as the first real change arrives."""
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(65536)
            if request.startswith(b"PUT") and b"dry_run" not in request:
                return box.kill()
            while request.startswith(b"PUT") and not request.endswith(b"}"):
                request += self.request.recv(65536)
            with socket.socket(socket.AF_UNIX) as daemon:
                daemon.connect(str(box.socket))
                daemon.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                self.request.sendall(daemon.makefile("rb").read())

    path = box.socket_folder / "relay"
    with socketserver.UnixStreamServer(str(path), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"unix:{path}"
        finally:
            server.shutdown()


def test_a_budget_on_several_hosts_says_what_it_comes_to(tmp_path, start_daemon):
    room = Room(tmp_path, start_daemon, "r9700", "r9700", "r9700")
    assert "2300 W on each, 6900 W together (--split" in room.policy("set room --budget 2300")
    assert "2300 W on each, 6900 W together." in room.policy("list")
    assert json.loads(room.policy("show room --json"))["totals"]["budget_watts"] == {"room": 6900}
    assert "together" not in room.policy("disable room").splitlines()[-1]


def test_a_split_gives_each_box_its_floors_and_the_rest_by_range(tmp_path, start_daemon):
    room = Room(tmp_path, start_daemon, "r9700 r9700", "rx7900xtx", "r9700 phoenix")
    assert "nothing was saved" in room.policy("set room --budget 1062 --split --dry-run")
    assert "under the 891 W" in room.policy("set room --budget 890 --split", status=5)
    assert "only a budget" in room.policy("set room --cap 250 --split", status=2)
    room.hosts.append(f"unix:{tmp_path}/none")
    assert "nothing was changed" in room.policy("set room --budget 1062 --split", status=3)
    assert room.budgets() == [None, None, None]

    room.hosts[-1] = room.hosts[0].replace("api.sock", "./api.sock")  # A second name gets no second share.
    assert "room allows 1062 W together" in room.policy("set room --budget 1062W --split")
    assert room.budgets() == [420 + 90, 261 + 36, 210 + 45]
    room.cards.pop()
    assert room.caps() == [255, 255, 290, 255]  # A budget raises no card over its own cap.
    assert "nothing changed" in room.policy("set room --budget 1062 --split")
    room.policy("set room --budget 1000 --split")
    assert sum(room.budgets()) == 1000


@pytest.mark.parametrize("victim, caps", [(2, [260, 210, 300]), (1, [260, 210, 260])], ids=["lowering", "raising"])
def test_the_sum_holds_when_a_box_is_killed_halfway(tmp_path, start_daemon, victim, caps):
    room = Room(tmp_path, start_daemon, "r9700", "r9700", "r9700")
    for box, watts in zip(room.boxes, (270, 210, 300)):
        box.put("/policies/room", {"type": "budget", "watts": watts}).expect(200)
    direct = room.hosts[victim]
    with killed_at_its_change(room.boxes[victim]) as room.hosts[victim]:
        assert "not complete" in room.policy("set room --budget 780 --split", status=3)
    assert room.caps() == caps
    room.boxes[victim].start()
    assert room.budgets() == caps and sum(caps) <= 780

    room.hosts[victim] = direct
    room.policy("set room --budget 780 --split")
    assert room.budgets() == room.caps() == [260, 260, 260]


def test_no_share_is_raised_while_a_card_refuses_to_come_down(tmp_path, start_daemon, start_driver):
    room = Room(tmp_path, start_daemon, "r9700")
    room.boxes[0].put("/policies/room", {"type": "budget", "watts": 210}).expect(200)
    driver = start_driver("r9700")
    room.hosts.append(f"unix:{start_daemon(driver.root).socket}")
    driver.cards[0].event("reject-writes")
    assert "not known to be in force" in room.policy("set room --budget 510 --split --request-timeout 2s", status=5)
    assert (room.caps(), driver.cards[0].cap) == ([210], 300)
