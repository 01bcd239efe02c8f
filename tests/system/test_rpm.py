"""The rpm, in a Debian root that has the rpm program. Its database knows none of Debian's packages, hence --nodeps."""
from installed import check_fresh_install, check_upgrade
from machine import package, run

# What Fedora has under the same names.
SYSTEM_LIBRARIES = {"ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6",
                    "libsystemd.so.0", "libcurl.so.4", "libssl.so.3", "libcrypto.so.3"}


def test_it_requires_only_libraries_that_fedora_has_and_offers_none():
    rpm = package("rpm")

    def libraries(kind):
        return {line.split("(")[0] for line in run("rpm", "-qp", kind, str(rpm)).stdout.splitlines() if ".so" in line}
    assert {"libc.so.6", "libcurl.so.4", "libssl.so.3"} <= libraries("--requires") <= SYSTEM_LIBRARIES
    assert libraries("--provides") == set()


def test_install_upgrade_and_erase(machine, card):
    machine.copy_in(package("rpm"), "/opt/gpuwatt.rpm")
    machine.copy_in(package("rpm", "GPUWATT_RPM_RELEASE=2"), "/opt/newer.rpm")
    machine.run_unbooted("apt-get update && apt-get install -y --no-install-recommends rpm")
    machine.boot(card)
    machine.sh("rpm --force-debian --nodeps -i /opt/gpuwatt.rpm")
    check_fresh_install(machine, card, "/usr")
    assert machine.sh("rpm --nodeps --verify gpuwatt") == ""
    check_upgrade(machine, card, "rpm --force-debian --nodeps -U /opt/newer.rpm")
    assert machine.unit("UnitFileState") == "enabled"

    machine.sh("systemctl disable --now gpuwatt; rpm --force-debian --nodeps -U --oldpackage /opt/gpuwatt.rpm")
    assert (machine.unit("ActiveState"), machine.unit("UnitFileState")) == ("inactive", "disabled")

    machine.sh("systemctl enable --now gpuwatt; rpm --force-debian -e gpuwatt")
    assert machine.attempt("pgrep gpuwattd").stdout == ""
    assert machine.sh("find /usr /etc/systemd -iname '*gpuwatt*'") == ""
    machine.sh("ls /var/lib/gpuwatt/state.json /etc/gpuwatt/gpuwatt.toml.rpmsave")
    assert card.cap == 210
    machine.sh("rpm --force-debian --nodeps -i /opt/newer.rpm")
    assert machine.gpu()["power_cap"]["manual_watts"] == 210
