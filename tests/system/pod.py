"""Does with runc what a kubelet would do with a pod's spec, for the fields that the chart uses."""
import base64
import json
import subprocess
from pathlib import Path

from harness import wait_for
from machine import run


def write_files(folder, files, mode):
    """As the kubelet lays them out: links into a folder that can be swapped whole."""
    (folder / "..data").mkdir(parents=True)
    for name, content in files.items():
        (folder / "..data" / name).write_bytes(content)
        (folder / "..data" / name).chmod(mode)
        (folder / name).symlink_to(f"..data/{name}")


class Pod:
    """`get(kind, name)` reads an object from the API server. A hostPath is taken under `host_root`. The pod joins the
    network of the process `network_of`."""

    def __init__(self, folder, layout, spec, get, host_root, network_of):
        self.folder, self.get, self.host_root = folder, get, host_root
        [self.container] = spec["containers"]
        run("umoci", "unpack", "--image", f"{layout}:{self.container['image'].rpartition(':')[2]}", str(folder))
        config = json.loads((folder / "config.json").read_text())
        security = self.container["securityContext"]
        assert security["capabilities"]["drop"] == ["ALL"] and not security.get("privileged")
        capabilities = ["CAP_" + name for name in security["capabilities"].get("add", [])]
        config["process"].update(terminal=False, user={"uid": security["runAsUser"], "gid": 0},
                                 noNewPrivileges=not security["allowPrivilegeEscalation"],
                                 capabilities=dict.fromkeys(["bounding", "effective", "permitted"], capabilities))
        config["root"]["readonly"] = security["readOnlyRootFilesystem"]
        own = ["mount", "ipc", "uts", "cgroup"] + ([] if spec.get("hostPID") else ["pid"])
        config["linux"]["namespaces"] = [{"type": "network", "path": f"/proc/{network_of}/ns/net"},
                                         *({"type": kind} for kind in own)]
        sources = {volume["name"]: self.source_of(volume) for volume in spec["volumes"]}
        config["mounts"] += [{"destination": mount["mountPath"], "source": str(sources[mount["name"]]),
                              "options": ["rbind", "ro" if mount.get("readOnly") else "rw"]}
                             for mount in self.container["volumeMounts"]]
        (folder / "config.json").write_text(json.dumps(config))
        self.runc, self.process = ["runc", "--root", str(folder / "runc")], None

    def source_of(self, volume):
        folder = self.folder / "volumes" / volume["name"]
        if host := volume.get("hostPath"):
            folder = self.host_root / host["path"].lstrip("/")
            if host["type"] == "DirectoryOrCreate":
                folder.mkdir(parents=True, exist_ok=True)
        elif source := volume.get("secret"):
            data = self.get("secret", source["secretName"])["data"]
            items = source.get("items", [{"key": key, "path": key} for key in data])
            write_files(folder, {item["path"]: base64.b64decode(data[item["key"]]) for item in items},
                        source["defaultMode"])
        else:
            assert "emptyDir" in volume
            folder.mkdir(parents=True)
        return folder

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen([*self.runc, "run", "--bundle", self.folder, "gpuwatt-test"],
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(lambda: "GPU 0 is" in self.log or self.process.poll() is not None, timeout=60)
        assert self.process.poll() is None, self.log

    def capabilities(self):
        """The mask that the kernel gives for the daemon."""
        pid = json.loads(run(*self.runc, "state", "gpuwatt-test").stdout)["pid"]
        return int(Path(f"/proc/{pid}/status").read_text().partition("CapBnd:")[2].split()[0], 16)

    def exec(self, *command, check=True):
        return run(*self.runc, "exec", "gpuwatt-test", *command, check=check).stdout

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.terminate()
            print(self.log)
            assert process.wait(60) == 0
