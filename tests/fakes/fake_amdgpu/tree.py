"""Where the cards' files are in /sys, and the links between them."""
from dataclasses import dataclass, field

from .card import Card
from .control import control_files
from .files import Access, File, constants, device_files, kfd_files, kfd_table, under

KFD = "/class/kfd/kfd"
CPU_NODE = f"{KFD}/topology/nodes/0"
LASTING_FOLDERS = (f"{CPU_NODE}/io_links", "/class/drm", "/class/hwmon", f"{KFD}/proc")


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    names: set[str] = field(default_factory=set)


Node = File | Link | Folder


def build_tree(cards: list[Card]) -> dict[str, Node]:
    """Every node, by its path."""
    tree: dict[str, Node] = {path: Folder() for path in LASTING_FOLDERS}
    tree.update(constants(cards[0], {
        "/module/amdgpu/initstate": "live",
        f"{CPU_NODE}/gpu_id": 0,
        f"{CPU_NODE}/name": "",
        f"{CPU_NODE}/properties": kfd_table({"cpu_cores_count": 16, "simd_count": 0, "location_id": 0, "domain": 0}),
    }, Access.CONTROL))
    for card in cards:
        tree.update(under(f"/control/{card.slot}", control_files(card)))
        if card.bound:
            tree.update(device_nodes(card) | partition_nodes(card))
    for path in list(tree):
        while path != "/":
            parent, _, name = path.rpartition("/")
            path = parent or "/"
            folder = tree.setdefault(path, Folder())
            assert isinstance(folder, Folder)
            folder.names.add(name)
    return tree


def links(targets: dict[str, str]) -> dict[str, Node]:
    """Relative links, as sysfs has, so that they hold wherever the tree is mounted."""
    return {path: Link("../" * (path.count("/") - 1) + target[1:]) for path, target in targets.items()}


def device_nodes(card: Card) -> dict[str, Node]:
    device, driver = f"/devices/pci0000:00/{card.address}", f"/bus/pci/drivers/{card.model.driver}"
    drm, hwmon = f"drm/card{card.drm_number}", f"hwmon/hwmon{card.hwmon_number}"
    connector = f"card{card.drm_number}-DP-1"
    nodes = links({
        f"/class/{drm}": f"{device}/{drm}",
        f"/class/drm/{connector}": f"{device}/{drm}/{connector}",
        f"/class/{hwmon}": f"{device}/{hwmon}",
        f"{device}/{drm}/{connector}/device": f"{device}/{drm}",
        f"{device}/driver": driver,
        f"{device}/subsystem": "/bus/pci",
        f"/bus/pci/devices/{card.address}": device,
        f"{driver}/{card.address}": device,
    })
    nodes[f"{device}/{drm}/device"] = nodes[f"{device}/{hwmon}/device"] = Link(f"../../../{card.address}")
    nodes.update(under(device, device_files(card)))
    if card.model.driver == "amdgpu":
        nodes.update(under(KFD, kfd_files(card)))
    return nodes


def partition_nodes(card: Card) -> dict[str, Node]:
    """An Instinct card's further DRM nodes, which are not cards."""
    nodes: dict[str, Node] = {}
    for partition in range(1, card.model.partition_nodes + 1):
        device = f"/devices/platform/amdgpu_xcp_{card.slot * 7 + partition}"
        drm = f"drm/card{card.drm_number + partition}"
        nodes.update(constants(card, {f"{device}/uevent": "MODALIAS=platform:amdgpu_xcp"}))
        nodes.update(links({f"{device}/{drm}/device": device, f"/class/{drm}": f"{device}/{drm}"}))
    return nodes
