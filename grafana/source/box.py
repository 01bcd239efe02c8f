"""The dashboard for one box."""

from panels import NEUTRAL, Json, dashboard, graph, stat, table, timeline, words
from queries import (CARD, DAEMON_STATES, WATT, Scope, accounts, cap_changes, card_columns, headline, idle_holders,
                     savings, throughput_per_watt, variables)

BOX = Scope('instance="$host"', CARD)
STATES = [
    (1, "active", "green"),
    (2, "idle", "light-blue"),
    (3, "asleep", "blue"),
    (4, "unresponsive", "red"),
    (5, "gone", "dark-red"),
]


def _cards() -> Json:
    labels = {"index": "Index", "gpu": "GPU", "name": "Name", "simulated": "Simulated", "state": "State"}
    return table("GPUs", "A card that is idle or asleep has no readings.", labels, card_columns(BOX), sort_by="Index")


def _by_card(queries: dict[str, str]) -> dict[str, str]:
    """Each legend goes after the card's name."""
    return {f"{CARD} {legend}".strip(): BOX.named(query) for legend, query in queries.items()}


def _power() -> list[Json]:
    draw = _by_card({"": BOX.gpu("power_watts"), "cap": BOX.gpu("power_cap_watts")})
    heat = _by_card({"{{sensor}}": BOX.gpu("temperature_celsius")})
    return [
        graph("Power against cap", "The dashed line is the cap, as read from the card.", WATT, draw, dashed="B"),
        graph("Temperature", "Junction is the hottest spot on the die.", "celsius", heat),
    ]


def _activity() -> list[Json]:
    load = _by_card({"core": BOX.gpu("busy_ratio"), "memory": BOX.gpu("memory_busy_ratio")})
    vram = _by_card({"": BOX.gpu("vram_used_bytes"), "total": BOX.gpu("vram_total_bytes")})
    return [
        graph("Load", "Busy does not always mean useful work.", "percentunit", load),
        graph("VRAM", "The dashed line is the card's total.", "bytes", vram, dashed="B"),
        graph("Clocks", "", "rothz", _by_card({"{{clock}}": BOX.gpu("clock_hertz")})),
        graph("Fan", "", "rotrpm", _by_card({"": BOX.gpu("fan_rpm")})),
    ]


def _jobs() -> list[Json]:
    speed = BOX.job_rate("job_throughput", "s")
    return [
        graph("Throughput", "Of each job that `gpuwatt run`, `load` or `sweep` is measuring.", "short", speed),
        throughput_per_watt(BOX),
    ]


def _control() -> list[Json]:
    throttled = _by_card({"{{reason}}": f"avg_over_time({BOX.gpu('throttled')}[$__rate_interval])"})
    kinds = {"written": "writes", "put back": "reapplied", "failed": "write_errors"}
    writes = _by_card({
        word: f"60 * rate({BOX.gpu(f'power_cap_{metric}_total')}[$__rate_interval])" for word, metric in kinds.items()
    })
    return [
        graph("Throttling", "The share of scrapes in which a limit held the card back.", "percentunit", throttled),
        graph("Cap writes a minute", "A cap is put back after a reset or another tool changed it.", "short", writes),
    ]


def _timelines() -> list[Json]:
    numbered = [f"""{number} * ({BOX.gpu("gpu_state", f'state="{state}"')} == 1)""" for number, state, _ in STATES]
    state = _by_card({"": f"max by (instance, gpu) ({' or '.join(numbered)})"})
    policies = {"{{policy}}": f"{BOX.daemon('policy_active')} + {BOX.daemon('policy_unreachable')}"}
    phases = words((0, "waiting", "transparent"), (1, "active", "green"), (2, "cannot be met", "red"))
    health = {"daemon": BOX.daemon_state(), "storage": f"1 + {BOX.daemon('storage_up')}"}
    return [
        timeline("GPU state", "", state, words(*STATES)),
        timeline("Policies", "", policies, phases),
        timeline("Health", "/healthz says what is wrong.", health, DAEMON_STATES),
    ]


def box_dashboard() -> Json:
    busy = {"unit": "percentunit", "decimals": 0, **NEUTRAL}
    load = stat("Mean load", "Of the active cards. An integrated GPU counts only if alone.", BOX.mean_load(), busy)
    daemon = stat("Daemon", "While it is down, nothing is known of its cards.", BOX.daemon_state(), DAEMON_STATES)
    rows = [
        (4, [daemon, *headline(BOX), load]),
        (10, _power()),
        (7, [_cards()]),
        (6, [idle_holders(BOX, {})]),
        (8, _activity()),
        (8, _jobs()),
        (10, accounts(BOX)),
        (4, savings(BOX)),
        (7, _control()),
        (7, _timelines()),
    ]
    about = "Power, caps and sensors of one box's GPUs."
    return dashboard("gpuwatt-box", "gpuwatt: one box", about, variables(BOX, False), cap_changes(BOX), rows)
