"""Steers the stand-in libraries of tests/fakes/stand_ins, whose script.hpp lists the keys."""
import os

import pytest

from harness import BUILD

FOLDER = BUILD / "tests/stand_ins"


def hip_library(variant="hip"):
    library = FOLDER / variant / "libamdhip64.so"
    if not library.exists():
        pytest.skip("the HIP stand-in needs the headers of libamdhip64-dev")
    return library


def real_hip_libraries():
    """Parameters for the real runtimes. GPUWATT_TEST_ROCM is a prefix that holds conda-forge's hip-runtime-amd."""
    def case(name, path, missing):
        reason = "this box has an AMD GPU" if os.path.exists("/dev/kfd") or os.path.exists("/dev/dxg") else (
            "" if path and os.path.exists(path) else missing)
        return pytest.param(path, id=name, marks=pytest.mark.skipif(bool(reason), reason=reason))

    return [case("debian", "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5", "libamdhip64-5 is not installed"),
            case("conda", os.environ.get("GPUWATT_TEST_ROCM"), "GPUWATT_TEST_ROCM is not set")]


class StandIns:
    def __init__(self, folder, *libraries):
        assert FOLDER.is_dir(), "build the target stand_ins"
        self.folder, self.values = folder / "stand_ins", {}
        self.folder.mkdir()
        self.env = {"GPUWATT_STAND_INS": str(self.folder),
                    "LD_LIBRARY_PATH": ":".join(str(FOLDER / library) for library in libraries),
                    # conda's libstdc++ is preloaded, ahead of a sanitizer's runtime. A stand-in's crash is meant.
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0:handle_segv=0",
                    "TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", "") + ":handle_segv=0"}

    def set(self, values=(), **more):
        """Takes effect at the libraries' next call. None removes a key."""
        self.values.update(values, **more)
        draft = self.folder / "draft"
        draft.write_text("".join(f"{key}={value}\n" for key, value in self.values.items() if value is not None))
        draft.replace(self.folder / "script")
        return self

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().split() if log.exists() else []
