"""The dashboard for many boxes."""

from panels import COLORED_CELL, Column, Json, dashboard, graph, override, ranking, stat, table, timeline
from queries import (BARS, CARD, DAEMON_STATES, HEAT, KWH, MONEY, UNPRICED, WATT, WATTS, ZERO_IS_GOOD, Scope, accounts,
                     cap_changes, card_columns, headline, idle_holders, savings, throughput_per_watt, variables)

FLEET = Scope('instance=~"$host"', "{{instance}} " + CARD)
BOX_ADDRESS = "/d/gpuwatt-box?var-host=${__value.raw}&${datasource:queryparam}&${__url_time_range}"


def _power() -> list[Json]:
    by_host = {"{{instance}}": f"sum by (instance) ({FLEET.power()})"}
    caps = FLEET.discrete(FLEET.gpu("power_cap_watts"))
    total = {"draw": f"sum({FLEET.power()})", "caps": f"sum({caps})"}
    return [
        graph("Power by host", "Discrete cards, stacked.", WATT, by_host, stacked=True),
        graph("Power against caps", "The sums over the active discrete cards.", WATT, total, dashed="B"),
    ]


def _rankings() -> list[Json]:
    cost = FLEET.cost("instance")
    hottest = f"topk(10, {FLEET.named(FLEET.per_gpu('temperature_celsius'))})"
    heat = {**HEAT, "max": 110}
    return [
        ranking("Energy by host", "In the chosen time range.", "{{instance}}", FLEET.kwh("instance"), {**KWH, **BARS}),
        ranking("Cost by host", UNPRICED, "{{instance}}, {{currency}}", cost, {**MONEY, **BARS}),
        ranking("Hottest cards", "The ten highest, each by its hottest sensor.", FLEET.where, hottest, heat),
    ]


def _host_table(title: str, labels: dict[str, str], columns: list[Column]) -> Json:
    panel = table(title, "A host's name opens its own dashboard.", {"instance": "Host", **labels}, columns, "Host")
    link = {"links": [{"title": "Open this box", "url": BOX_ADDRESS}]}
    panel["fieldConfig"]["overrides"].append(override("byName", "Host", link))
    return panel


def _hosts() -> Json:
    state = Column("Daemon", FLEET.daemon_state(), {**DAEMON_STATES, **COLORED_CELL})
    return _host_table("Hosts", {}, [state, Column("Power", f"sum by (instance) ({FLEET.power()})", WATTS)])


def _cards() -> Json:
    labels = {"index": "Index", "gpu": "GPU", "name": "Name", "simulated": "Simulated", "state": "State"}
    return _host_table("GPUs", labels, card_columns(FLEET))


def _trouble() -> list[Json]:
    out_of_force = {"{{instance}}": f"sum by (instance) ({FLEET.caps_out_of_force()})"}
    return [
        graph("Caps out of force by host", "Active cards that are not at the wanted cap.", "short", out_of_force),
        timeline("Daemons", "", {"{{instance}}": FLEET.daemon_state()}, DAEMON_STATES),
    ]


def fleet_dashboard() -> Json:
    down = stat("Daemons down", "The present figures leave out their cards.", f"sum(1 - {FLEET.up()})", ZERO_IS_GOOD)
    rows = [
        (4, [down, *headline(FLEET)]),
        (9, [_hosts(), *_power()]),
        (9, _rankings()),
        (12, accounts(FLEET)),
        (4, savings(FLEET)),
        (10, [_cards()]),
        (8, [idle_holders(FLEET, {"instance": "Host"})]),
        (8, [throughput_per_watt(FLEET)]),
        (8, _trouble()),
    ]
    about = "Power, energy, cost and caps of many boxes."
    return dashboard("gpuwatt-fleet", "gpuwatt: fleet", about, variables(FLEET, True), cap_changes(FLEET), rows)
