"""Stands in for PyTorch 2.13, with what the step counter depends on."""
from types import SimpleNamespace

cuda = SimpleNamespace(is_initialized=lambda: True, is_current_stream_capturing=lambda: False)


def _disable_dynamo(function):
    return lambda *args, **kwargs: function(*args, **kwargs)


from torch import compiler, optim  # noqa: E402, F401
