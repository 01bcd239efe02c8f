"""Serves the tree through FUSE, with the rules of sysfs: a read at offset 0 makes the text, and a write is whole."""
import errno
import itertools
import os
import stat
import threading
import time
from dataclasses import dataclass

try:
    from fusepy import FUSE, Operations  # type: ignore
except ImportError:  # Only Debian and Ubuntu rename the module.
    from fuse import FUSE, Operations  # type: ignore

from .card import Card
from .errors import error
from .files import Access, File
from .tree import Folder, Link, Node, build_tree

LONGEST_HANG_SECONDS = 60


@dataclass
class Handle:
    file: File
    binding: int
    content: bytes = b""

    def wait_for_card(self) -> None:
        """Blocks for as long as the access takes, so no lock may be held."""
        card, access = self.file.card, self.file.access
        self.check_bound()
        if access is Access.SLOW:
            card.slow_reads += 1
            time.sleep(1)
        if access is Access.FIRMWARE and not card.answering.wait(LONGEST_HANG_SECONDS):
            raise error(errno.ETIME)
        self.check_bound()

    def check_bound(self) -> None:
        if self.file.access is not Access.CONTROL and self.binding != self.file.card.binding:
            raise error(errno.ENODEV)

    def refresh(self, name: str) -> None:
        card = self.file.card
        card.advance()
        if self.file.access is Access.FIRMWARE:
            card.sensor_reads += 1
            card.reach_firmware()
        if self.file.access is Access.DEVICE and card.denied_by_cgroup:
            raise error(errno.EPERM)
        if name in card.errno_by_file:
            raise error(card.errno_by_file[name])
        self.content = f"{'' if name in card.blank_files else self.file.read()}\n".encode()


class Sysfs(Operations):  # type: ignore
    """fusepy calls these methods, from many threads."""

    def __init__(self, cards: list[Card]) -> None:
        self.cards, self.tree = cards, build_tree(cards)
        self.mutex = threading.Lock()
        self.handles: dict[int, Handle] = {}
        self.handle_numbers = itertools.count(1)

    def node(self, path: str) -> Node:
        node = self.tree.get(path)
        if node is None:
            raise error(errno.ENOENT)
        return node

    def getattr(self, path: str, fh: int | None = None) -> dict[str, int]:
        node = self.handles[fh].file if fh and fh in self.handles else self.node(path)
        # Whoever mounts the tree has root's place in it.
        common = {"st_nlink": 1, "st_uid": os.getuid(), "st_gid": os.getgid()}
        if isinstance(node, File):
            return common | {"st_mode": stat.S_IFREG | (0o644 if node.write else 0o444), "st_size": 4096}
        return common | {"st_mode": stat.S_IFLNK | 0o777 if isinstance(node, Link) else stat.S_IFDIR | 0o755}

    def readdir(self, path: str, fh: int) -> list[str]:
        folder = self.node(path)
        assert isinstance(folder, Folder)
        return [".", "..", *folder.names]

    def readlink(self, path: str) -> str:
        link = self.node(path)
        assert isinstance(link, Link)
        return link.target

    def truncate(self, path: str, length: int, fh: int | None = None) -> None:
        pass

    def open(self, path: str, flags: int) -> int:
        with self.mutex:
            file = self.node(path)
            assert isinstance(file, File)
            if flags & os.O_ACCMODE != os.O_RDONLY and not file.write:
                raise error(errno.EACCES)
            number = next(self.handle_numbers)
            self.handles[number] = Handle(file, file.card.binding)
            return number

    def release(self, path: str, fh: int) -> None:
        del self.handles[fh]

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        handle = self.handles[fh]
        if offset == 0:
            handle.wait_for_card()
            with self.mutex:
                handle.refresh(os.path.basename(path))
        return handle.content[offset:offset + size]

    def write(self, path: str, data: bytes, offset: int, fh: int) -> int:
        handle = self.handles[fh]
        assert handle.file.write
        if handle.file.card.hangs_at_commit and data.strip() == b"c":
            handle.file.card.hangs_at_commit = False
            handle.file.card.answering.clear()
        handle.wait_for_card()
        with self.mutex:
            handle.file.card.advance()
            handle.file.write(data.decode(errors="replace"))
            if path.endswith("/event"):
                self.tree = build_tree(self.cards)
        return len(data)


def serve(cards: list[Card], mount: str) -> None:
    """Returns when `mount` is unmounted. Only root may open a mount to other users."""
    FUSE(Sysfs(cards), mount, foreground=True, direct_io=True, allow_other=os.geteuid() == 0, default_permissions=True,
         entry_timeout=0.05, attr_timeout=0.05)
