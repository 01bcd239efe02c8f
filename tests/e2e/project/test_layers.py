"""Each folder includes only what docs/architecture.md allows."""
import re

from harness import ROOT

BASE = ("common/", "protocol/")
CONTROL = (*BASE, "collectors/", "daemon/work/", "daemon/policy/", "daemon/state/", "daemon/history/",
           "daemon/tuning/", "daemon/control/")
DAEMON = (*CONTROL, "daemon/")
TOOLS = (*BASE, "collectors/", "client/")
MAY_INCLUDE = {
    "common/": (),
    "protocol/": BASE,
    "collectors/": BASE,
    "daemon/work/": BASE,
    "daemon/tuning/": BASE,
    "daemon/policy/": (*BASE, "daemon/tuning/", "daemon/work/"),
    "daemon/state/": (*BASE, "daemon/policy/"),
    "daemon/history/": BASE,
    "daemon/control/": CONTROL,
    "daemon/accounting/": CONTROL,
    "daemon/notify/": CONTROL,
    "web/": (),
    "api/http/": (*BASE, "daemon/control/worker.hpp"),
    "api/metrics/": DAEMON,
    "api/routes/": (*DAEMON, "api/", "web/"),
    "client/": BASE,
    "tools/loadgen/": (*BASE, "collectors/"),
    "tools/measure/": (*TOOLS, "tools/loadgen/"),
    "tools/doctor/": TOOLS,
    "tools/smi/": TOOLS,
    "tools/slurm/": (*TOOLS, "tools/measure/"),
    "apps/gpuwattd/": (*DAEMON, "api/"),
    "apps/gpuwatt/": (*TOOLS, "tools/"),
}


def sources(folder):
    return [file for file in (ROOT / folder).rglob("*.[ch]pp") if "node_modules" not in file.parts]


def test_includes_follow_the_layers():
    for folder, allowed in MAY_INCLUDE.items():
        assert sources(folder), folder
        for file in sources(folder):
            for included in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
                assert included.startswith((folder, *allowed)), f"{file.relative_to(ROOT)} includes {included}"


def test_only_the_control_layer_writes_a_cap():
    callers = {str(file.relative_to(ROOT)) for folder in MAY_INCLUDE for file in sources(folder)
               if folder != "collectors/" and "write_cap(" in file.read_text()}
    assert callers == {"daemon/control/device_call.hpp"}
