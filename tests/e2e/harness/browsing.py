"""Fixtures that run the scenarios of web/tests/ in Chromium."""
import json
import os
import shutil
import subprocess

from harness import node_tools
import pytest
from harness import ROOT


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    """A copy of web/ with its tools, and with its tests bundled in out/."""
    folder = tmp_path_factory.mktemp("web") / "web"
    shutil.copytree(ROOT / "web", folder, ignore=shutil.ignore_patterns("node_modules"))
    subprocess.run([node_tools.workspace(folder) / "esbuild", "tests/units.js", "tests/run.js", "tests/browser.js",
                    "--bundle", "--platform=node", "--format=esm", "--packages=external", "--outdir=out",
                    "--log-level=warning"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def browser(need, web):
    """The address of one Chromium for all tests. Each gets a profile of its own in it."""
    with subprocess.Popen(["node", web / "out/browser.js", need("chromium")], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as node:
        address = node.stdout.readline().strip()
        assert address, "Chromium did not start: see stderr"
        yield address


@pytest.fixture
def browse(web, browser):
    """Runs a scenario of web/tests/ against a daemon. Keyword arguments are the actions that it may ask for."""

    def run(scenario, daemon, **actions):
        env = {**os.environ, "URL": daemon.url, "TOKEN": daemon.token, "BROWSER": browser}
        with subprocess.Popen(["node", web / "out/run.js", scenario], env=env, text=True, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as node:
            try:
                for line in node.stdout:
                    action, *values = json.loads(line)
                    print(json.dumps(actions[action](*values), default=str), file=node.stdin, flush=True)
            except BaseException:
                node.terminate()
                raise
        assert node.returncode == 0, f"{scenario} failed: see its stderr"

    return run
