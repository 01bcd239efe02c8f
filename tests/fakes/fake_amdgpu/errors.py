import os


def error(number: int) -> OSError:
    """What to raise so that the reader or writer of a file gets this errno."""
    return OSError(number, os.strerror(number))
