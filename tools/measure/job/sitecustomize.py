"""Counts a PyTorch job's optimizer steps for gpuwatt, which puts this folder on the job's PYTHONPATH.

Every Python that the job starts runs this file, however old, so its types are in comments. It waits for the job to
import torch. A step then costs one write to shared memory, which step_counter.cpp reads.
"""
import os
import sys
import time

FOLDER = os.path.dirname(os.path.abspath(__file__))
RECORD_BYTES = 32
MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


class Steps:
    """This process's count."""

    def __init__(self):  # type: () -> None
        self.now = time.monotonic
        self.hooked = False
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self):  # type: () -> None
        self.started = self.first = self.now()
        self.count = 0
        self.calls = self.calls_seen = 0
        self.record = None  # type: Any

    def open(self):  # type: () -> None
        """The file says that steps are to be expected, for as long as it is locked."""
        if self.record is not None:
            return
        import fcntl
        import mmap
        import struct
        import weakref
        self.pack = struct.Struct("4d").pack
        self.latest = weakref.WeakKeyDictionary()  # type: Any
        self.record = bytearray(RECORD_BYTES)
        with open(os.path.join(FOLDER, "counts", os.urandom(8).hex()), "x+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.write(self.pack(self.started, 0, 0, 0))
            self.record = mmap.mmap(file.fileno(), RECORD_BYTES)

    def give_up(self):  # type: () -> None
        """Steps have become part of a graph, which runs without the hooks."""
        self.open()
        self.record[:] = self.pack(self.started, 0, 0, -1)
        self.record = bytearray(RECORD_BYTES)

    def before(self, optimizer):  # type: (object) -> None
        self.calls += 1

    def after(self, optimizer):  # type: (object) -> None
        """Optimizers share a step until one of them steps again."""
        if 0 < self.calls == self.calls_seen:  # This one only wraps another, or calls its base class.
            return
        self.calls_seen = self.calls
        self.open()
        step, had_rested = self.latest.get(optimizer, (0, False))
        if self.latest and step != self.count:
            self.latest[optimizer] = self.count, step < self.count - 1
            return
        now = self.now()
        if not self.count:
            self.first = now
        # One that has rested and now steps twice in a row has taken over, so the first was a step of its own.
        self.count += 2 if had_rested else 1
        self.latest[optimizer] = self.count, False
        self.record[:] = self.pack(self.started, self.first, now, self.count)


def never_failing(function):  # type: (Any) -> Any
    def call(*arguments):  # type: (object) -> None
        try:
            function(*arguments)
        except Exception:
            pass

    return call


def add_hooks(steps):  # type: (Steps) -> None
    if steps.hooked:
        return
    steps.hooked = True
    import functools
    import importlib

    torch = sys.modules["torch"]
    optim = importlib.import_module("torch.optim.optimizer")
    # The hooks came with PyTorch 2.0, and these later.
    is_traced = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", lambda: False)
    without_tracing = getattr(torch, "_disable_dynamo", lambda function: function)

    def may_break_graph():  # type: () -> bool
        try:
            tracer = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx()
            if not tracer.one_graph and not getattr(tracer, "error_on_graph_break", False):
                return True
        except Exception:
            pass
        never_failing(steps.give_up)()
        return False

    setattr(may_break_graph, "_dynamo_marked_constant", True)  # So torch.compile calls it, and does not trace it.

    def hook_for(method):  # type: (Any) -> Any
        # Traced by torch.compile, a growing count would have it compile again at every step.
        untraced = without_tracing(never_failing(method))

        def hook(optimizer, args, kwargs):  # type: (Any, object, object) -> None
            if not is_traced() or may_break_graph():
                untraced(optimizer)

        return hook

    def count(optimizer):  # type: (object) -> None
        steps.after(optimizer)
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            steps.give_up()

    optim.register_optimizer_step_post_hook(hook_for(count))
    optim.register_optimizer_step_pre_hook(hook_for(steps.before))
    initialise = optim.Optimizer.__init__

    @functools.wraps(initialise)
    def expect_steps(*args, **kwargs):  # type: (object, object) -> None
        initialise(*args, **kwargs)
        never_failing(steps.open)()

    optim.Optimizer.__init__ = expect_steps


class TorchFinder:
    """Lets the other finders find torch, and adds the hooks once it has loaded."""

    def __init__(self, steps):  # type: (Steps) -> None
        self.steps = steps

    def find_spec(self, name, path=None, target=None):  # type: (str, Any, Any) -> Any
        if name != "torch" or name in sys.modules:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1:]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                never_failing(self.follow)(spec.loader)
                return spec
        return None

    def follow(self, loader):  # type: (Any) -> None
        load = loader.exec_module

        def exec_module(module):  # type: (Any) -> None
            loader.exec_module = load
            load(module)
            never_failing(add_hooks)(self.steps)

        loader.exec_module = exec_module


def install():  # type: () -> None
    if "torch" in sys.modules:  # From a .pth file.
        add_hooks(Steps())
    else:
        sys.meta_path.insert(0, TorchFinder(Steps()))


never_failing(install)()

# The one that this hides takes its place. If there is none, the site module ignores the ImportError.
sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
