"""Mounts a model of the amdgpu driver's sysfs. Nothing read from it is a measurement."""
import argparse

from .card import Card
from .filesystem import serve
from .models import MODELS, OPTIONS, parse_spec

parser = argparse.ArgumentParser(prog="fake_amdgpu", description=__doc__)
parser.add_argument("mount")
parser.add_argument("cards", nargs="+", metavar="MODEL[+OPTION...]", type=parse_spec,
                    help=f"models: {', '.join(MODELS)}; options: {', '.join(OPTIONS)}")
parser.add_argument("--asleep-reads", choices=("wake", "eperm", "ebusy"), default="ebusy",
                    help="what a sensor read of a suspended card does: kernels to 6.12, from 6.13, from 6.18")
arguments = parser.parse_args()
serve([Card(spec, slot, arguments.asleep_reads) for slot, spec in enumerate(arguments.cards)], arguments.mount)
