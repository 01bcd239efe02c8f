"""Measures a GPU's energy and caps its power, through the gpuwatt daemon.

    with gpuwatt.cap(210), gpuwatt.measure("epoch") as m:
        train()
    print(m.joules, m.seconds, m.mean_watts)

Trouble with the daemon is logged once, as a warning of the logger "gpuwatt", and figures are None. Only a cap with
`strict=True` raises.
"""
from ._cap import Cap, cap
from ._energy import Energy
from ._errors import CapError
from ._measurement import Measurement, measure

__all__ = ["Cap", "CapError", "Energy", "Measurement", "cap", "measure"]
