import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("harness")

from harness.browsing import browse, browser, web  # noqa: E402, F401
from harness.receivers import certify, make_receiver  # noqa: E402, F401
from harness import ROOT, Daemon, Driver, Sysfs  # noqa: E402

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit. The workers inherit
# the change, and may not make it: they can load this file outside their main thread.
if "PYTEST_XDIST_WORKER" not in os.environ:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_ambient_daemon(monkeypatch):
    """Keeps the command away from a daemon that the developer's shell points at."""
    for name in ("GPUWATT_HOST", "GPUWATT_TOKEN", "GPUWATT_SOCKET"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def sysfs(tmp_path):
    """An empty tree: add cards to it."""
    return Sysfs(tmp_path / "sys")


@pytest.fixture
def make_daemon(tmp_path, sysfs):
    """Makes a Daemon that is not started yet, on `sysfs` unless `sysfs_root` or `demo` is given."""
    daemons = []

    def make(sysfs_root=sysfs.root, **options):
        daemons.append(Daemon(tmp_path / f"daemon{len(daemons)}", sysfs_root, **options))
        return daemons[-1]

    yield make
    for daemon in daemons:
        print(daemon.log)
        daemon.close()


@pytest.fixture
def start_daemon(make_daemon):
    return lambda *arguments, **options: make_daemon(*arguments, **options).start()


@pytest.fixture
def reference():
    """The folder of reference data: captures of real cards. Others own them, so they are not in the repository."""
    folder = Path(os.environ.get("GPUWATT_REFERENCE", ROOT.parent / "shared"))
    if not (folder / "captures").is_dir():
        pytest.skip("no reference data (GPUWATT_REFERENCE)")
    return folder


@pytest.fixture
def start_driver(tmp_path, make_daemon):
    """Mounts the model of the driver with the given cards. It goes before the daemons do, which frees hung reads."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("the model of the driver needs access to /dev/fuse")
    drivers = []

    def start(*models, asleep_reads="ebusy"):
        drivers.append(Driver(tmp_path / f"driver{len(drivers)}", models, asleep_reads))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.stop()


@pytest.fixture(scope="session")
def need():
    """Gives the path of a program, or skips the test."""
    path = os.pathsep.join([*os.get_exec_path(), str(ROOT / "build/unpacked/usr/bin")])  # See scripts/dependencies.
    return lambda program: shutil.which(program, path=path) or pytest.skip(f"{program} is not installed")
