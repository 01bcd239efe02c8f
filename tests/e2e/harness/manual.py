"""The commands of the manual."""
import re

from harness import ROOT


def commands(page):
    """Each line of its shell blocks, with any here-document."""
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S))
    return re.findall(r"^.*<<'END'\n(?s:.*?)^END$|^.+$", blocks, re.M)
