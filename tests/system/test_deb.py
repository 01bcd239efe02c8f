import os

import pytest

from installed import check_fresh_install, check_upgrade
from machine import run

MAKE_NEWER = """dpkg-deb -R /opt/gpuwatt.deb /opt/newer; sed -i 's/^Version: .*/&+1/' /opt/newer/DEBIAN/control
dpkg-deb -Znone -b /opt/newer /opt/newer.deb"""


def test_lintian_finds_no_error_and_no_warning(deb):
    run("lintian", "--allow-root", "--fail-on", "error,warning", str(deb))


def test_an_upgrade_from_the_last_release_closes_the_configuration(machine, card, deb):
    old = os.environ.get("GPUWATT_OLD_DEB") or pytest.skip("GPUWATT_OLD_DEB names no package")
    machine.copy_in(old, "/opt/old.deb")
    machine.copy_in(deb, "/opt/gpuwatt.deb")
    machine.run_unbooted("apt-get update && apt-get install -y --download-only /opt/gpuwatt.deb")
    machine.boot(card)
    machine.sh(f"apt-get install -y /opt/old.deb; {MAKE_NEWER}")
    check_upgrade(machine, card, "apt-get install -y -o Dpkg::Options::=--force-confold /opt/newer.deb")
    assert machine.sh("find /etc/gpuwatt -type f -perm /o=r") == ""


def test_install_upgrade_remove_and_purge(box, card):
    check_fresh_install(box, card, "/usr")
    box.sh(MAKE_NEWER)
    check_upgrade(box, card, "apt-get install -y /opt/newer.deb")

    box.sh("systemctl disable --now gpuwatt; dpkg -i /opt/newer.deb")
    assert (box.unit("ActiveState"), box.unit("UnitFileState")) == ("inactive", "disabled")

    box.sh("systemctl enable --now gpuwatt; apt-get remove -y gpuwatt")
    assert box.attempt("pgrep gpuwattd").stdout == ""
    box.sh("ls /var/lib/gpuwatt/state.json /etc/gpuwatt/gpuwatt.toml")
    assert card.cap == 210
    box.sh("dpkg -i /opt/newer.deb")
    assert box.gpu()["power_cap"]["manual_watts"] == 210

    box.sh("apt-get purge -y gpuwatt")
    assert box.sh("find /etc /usr /var/lib /run -xdev -iname '*gpuwatt*'") == ""
