"""The development tools of web/package.json, installed in the build folder."""
import fcntl
import filecmp
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT

FOLDER = BUILD / "web-tools"
OLDEST_NODE = 18  # Debian 12's. playwright-core asks for more from version 1.62 on.


def install():
    """Gives the folder of their programs, or skips the test. Tests in other processes may call it at the same time."""
    if not shutil.which("node") or not shutil.which("npm"):
        pytest.skip("node and npm are not installed")
    if int(subprocess.check_output(["node", "-p", "parseInt(process.versions.node)"])) < OLDEST_NODE:
        pytest.skip(f"the web page's test tools need Node {OLDEST_NODE}")
    FOLDER.mkdir(exist_ok=True)
    wanted, installed = ROOT / "web/package-lock.json", FOLDER / "installed-lock.json"
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or not filecmp.cmp(wanted, installed, shallow=False):
            for name in ("package.json", "package-lock.json"):
                shutil.copyfile(ROOT / "web" / name, FOLDER / name)
            subprocess.run(["npm", "ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"],
                           cwd=FOLDER, check=True)
            shutil.copyfile(wanted, installed)
    return FOLDER / "node_modules/.bin"


def workspace(folder):
    """Makes `folder` a place from which the packages can be imported, and gives the folder of their programs."""
    programs = install()
    (folder / "node_modules").symlink_to(programs.parent)
    return programs
