"""Mounts a model of the amdgpu driver's sysfs. Nothing read from it is a measurement."""
import argparse

from .card import Card
from .filesystem import serve
from .models import MODELS, OPTIONS, parse_spec

parser = argparse.ArgumentParser(prog="fake_amdgpu", description=__doc__)
parser.add_argument("mount")
parser.add_argument("cards", nargs="+", metavar="MODEL[+OPTION...]", type=parse_spec,
                    help=f"models: {', '.join(MODELS)}; options: {', '.join(OPTIONS)}, id=N")
parser.add_argument("--asleep-reads", choices=("wake", "eperm", "ebusy"), default="ebusy",
                    help="what a sensor read of a suspended card does: kernels to 6.12, from 6.13, from 6.18")
arguments = parser.parse_args()
cards: list[Card] = []
for spec in arguments.cards:
    serial = 1 + sum(card.model == spec.model for card in cards) if spec.serial is None else spec.serial
    cards.append(Card(spec, len(cards), arguments.asleep_reads, serial))
serve(cards, arguments.mount)
