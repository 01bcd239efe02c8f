"""The queries and panels that read the same for one box and for many."""

from dataclasses import dataclass

from panels import (COLORED_CELL, NEUTRAL, Column, Json, annotation, graph, label_variable, ranking, stat, table,
                    thresholds, words)

WATT = "suffix:W"  # Grafana's own unit would show 1,143 W as "1 kW".
WATTS: Json = {"unit": WATT, "decimals": 0}
HEAT: Json = {"unit": "celsius", "decimals": 0, **thresholds("green", orange=90, red=100)}
KWH: Json = {"unit": "kwatth", "decimals": 2}
MONEY: Json = {"decimals": 2}
BARS: Json = thresholds("blue")
ZERO_IS_GOOD: Json = {"decimals": 0, **thresholds("green", red=1)}
DAEMON_STATES = words((0, "down", "red"), (1, "failing", "orange"), (2, "ok", "green"))
UNPRICED = "Energy that had no price is left out."
CARD = "GPU {{index}} {{model}}"  # The legend of a query that has been through Scope.named().


def relabel(query: str, label: str, value: str, source: str, pattern: str) -> str:
    return f'label_replace({query}, "{label}", "{value}", "{source}", "{pattern}")'


def with_job_title(query: str) -> str:
    """Adds `title`: the job's number, and its name if the scraper may see that."""
    return relabel(f'label_join({query}, "title", " ", "job_id", "name")', "title", "$1", "title", "(.*?) ?")


@dataclass
class Scope:
    """What a dashboard's variables select."""

    hosts: str
    where: str  # The legend of a card.

    def daemon(self, metric: str) -> str:
        return f"gpuwatt_{metric}{{{self.hosts}}}"

    def gpu(self, metric: str, *matchers: str) -> str:
        selector = ", ".join([self.hosts, 'gpu=~"$gpu"', *matchers])
        return f"gpuwatt_{metric}{{{selector}}}"

    def per_gpu(self, metric: str) -> str:
        return f"max by (instance, gpu) ({self.gpu(metric)})"

    def named(self, query: str) -> str:
        """Adds each card's `index` and `model`, for legends."""
        model = relabel(self.gpu("gpu_info"), "model", "$1", "name", "(?:AMD |Radeon |NVIDIA |GeForce )*(.*)")
        return f"({query}) * on (instance, gpu) group_left (index, model) topk by (instance, gpu) (1, {model})"

    def job_rate(self, metric: str, per: str) -> dict[str, str]:
        """A legend and its query."""
        query = self.named(with_job_title(relabel(self.gpu(metric), "unit", "units", "unit", "")))
        return {"job {{title}} ({{unit}}/" + per + "), " + self.where: query}

    def up(self) -> str:
        """0 or 1 for each target of the scrape job `gpuwatt`, and for any other that was a daemon in the time range."""
        seen = f"last_over_time({self.daemon('build_info')}[$__range])"
        targets = f'up{{job="gpuwatt", {self.hosts}}} or (up{{{self.hosts}}} and on (job, instance) {seen})'
        return f"max by (instance) ({targets})"

    def daemon_state(self) -> str:
        """One of DAEMON_STATES."""
        return f"1 + max by (instance) ({self.daemon('healthy')}) or {self.up()}"

    def mean_load(self) -> str:
        """An integrated GPU counts only where there is no other."""
        cards = self.gpu("gpu_info", 'integrated="false"')
        busy = self.gpu("busy_ratio")
        return f"avg(({self.discrete(busy)}) or ({busy} unless on (instance) {cards}))"

    def discrete(self, query: str, seen_within: str = "") -> str:
        """Leaves out integrated GPUs, whose watts include the CPU."""
        integrated = self.gpu("gpu_info", 'integrated="true"')
        if seen_within:
            integrated = f"last_over_time({integrated}[{seen_within}])"
        return f"{query} unless on (instance, gpu) {integrated}"

    def power(self) -> str:
        return self.discrete(self.gpu("power_watts"))

    def growth(self, metric: str) -> str:
        """How far a counter of the discrete cards rose in the time range.

        increase() misses what a new series holds at its first scrape, which for a short job is all of it. So a series
        counts whole if it began in the range: the daemon did, or was scraped without it at the start. Where
        the scraper has been without a token, series also appear because it was given one.
        """
        counter = self.gpu(metric)
        start = self.daemon("start_time_seconds")
        watched = f"{start} offset $__range or last_over_time({start}[$__range]) > time() - $__range_s"
        nameless = self.gpu("user_energy_joules_total", 'user="(private)"')
        new = (f"last_over_time({counter}[$__range]) unless {counter} offset $__range"
               f" and ignoring (gpu, user, job_name, namespace, pod) ({watched})"
               f" unless resets({counter}[$__range]) > 0 unless on (instance) last_over_time({nameless}[$__range])")
        return self.discrete(f"({new} or increase({counter}[$__range]))", seen_within="$__range")

    def kwh(self, by: str, account: str = "") -> str:
        """`account` is "user_" or "job_"."""
        return f"sum by ({by}) ({self._told_apart(self.growth(account + 'energy_joules_total'), account)}) / 3.6e6"

    def cost(self, by: str, account: str = "user_") -> str:
        """Energy at the prices of its time, for each currency."""
        net = f"({self.growth(account + 'energy_cost_total')}) - ({self.growth(account + 'energy_credit_total')})"
        return f"sum by ({by}, currency) ({self._told_apart(self.in_currency(net), account)})"

    def in_currency(self, money: str) -> str:
        return f"({money}) * on (instance) group_left (currency) ({self._price()} ^ 0)"

    def saved(self, what: str) -> str:
        """`what` is "joules" or "cost". Under a cap that is too low, the same work takes more."""
        return f"({self.growth(f'estimated_saved_{what}_total')}) - ({self.growth(f'estimated_extra_{what}_total')})"

    def _price(self) -> str:
        price = self.daemon("energy_price_per_kwh")
        return f"topk by (instance) (1, {price} or on (instance) last_over_time({price}[$__range]))"

    @staticmethod
    def _told_apart(query: str, account: str) -> str:
        """Each box numbers its own runs, while a Slurm job or a pod has one name everywhere."""
        if account != "job_":
            return query
        placed = f'label_join({query}, "placed", " on ", "job_name", "instance")'
        return relabel(placed, "job_name", "$1", "placed", "(run:.*)")

    def caps_out_of_force(self) -> str:
        """0 or 1 for each managed card. A sleeping card takes its cap when it wakes, so it counts as 0."""
        active = self.gpu("gpu_state", 'state="active"')
        return f"(1 - {self.gpu('power_cap_in_force')}) * on (instance, gpu) {active}"


def variables(scope: Scope, several_hosts: bool) -> list[Json]:
    """A box that is down stays on offer, with the cards that it had."""
    boxes = 'up{job="gpuwatt"} or last_over_time(gpuwatt_build_info[$__range])'
    return [
        label_variable("host", "Host", "instance", boxes, several_hosts),
        label_variable("gpu", "GPU", "gpu", f"last_over_time({scope.daemon('gpu_info')}[$__range])", several=True),
    ]


def cap_changes(scope: Scope) -> Json:
    cap = scope.gpu("power_cap_watts")
    before = f"last_over_time({cap}[15m] offset $__interval)"
    changed = f'count_values by (instance, gpu) ("watts", {cap} != {before})'
    return annotation("Cap changes", scope.named(changed), scope.where + ": {{watts}} W")


def headline(scope: Scope) -> list[Json]:
    simulated = scope.gpu("gpu_info", 'simulated="true"')
    return [
        stat("Power", "All discrete cards whose daemon answers.", f"sum({scope.power()})", {**WATTS, **NEUTRAL}),
        stat("Energy", "In the chosen time range.", f"sum({scope.kwh('instance')})", {**KWH, **NEUTRAL}),
        stat(
            "Cost",
            f"In the chosen time range, at the prices of the time. {UNPRICED}",
            f"sum by (currency) ({scope.cost('instance')})",
            {**MONEY, **NEUTRAL},
            legend="{{currency}}",
        ),
        stat(
            "Hottest",
            "The highest reading of any sensor.",
            f"max({scope.gpu('temperature_celsius')})",
            HEAT,
        ),
        stat(
            "Caps out of force",
            "Active cards that are not at the cap that gpuwatt wants. Empty while no card is managed.",
            f"sum({scope.caps_out_of_force()})",
            ZERO_IS_GOOD,
        ),
        stat("Not answering", "Cards that hang or are gone.", f"sum(1 - {scope.gpu('gpu_up')})", ZERO_IS_GOOD),
        stat(
            "Simulated",
            "Cards of a daemon that runs with --demo. Their figures are not measurements.",
            f"count({simulated})",
            {"noValue": "0", **thresholds("text", purple=1)},
        ),
    ]


def accounts(scope: Scope) -> list[Json]:
    panels = []
    for kind, by, legend, names in (
        ("user", "user", "{{user}}", "Without a read token for Prometheus, all people are one user, (private)."),
        ("job", "job_name, user", "{{job_name}}, {{user}}", "Empty without a read token for Prometheus."),
    ):
        about = f"The 20 largest in the chosen time range. The split of a shared card is an estimate. {names}"
        kwh, cost = (f"topk(20, {figure(by, kind + '_')})" for figure in (scope.kwh, scope.cost))
        panels += [
            ranking(f"Energy by {kind}", about, legend, kwh, {**KWH, **BARS}),
            ranking(f"Cost by {kind}", f"{about} {UNPRICED}", legend + ", {{currency}}", cost, {**MONEY, **BARS}),
        ]
    return panels


def savings(scope: Scope) -> list[Json]:
    about = "In the chosen time range, from each program's learned curve. Empty where no curve is known."
    money = f"sum by (currency) ({scope.in_currency(scope.saved('cost'))})"
    lost = f"sum({scope.growth('estimated_lost_seconds_total')})"
    covered = f"sum({scope.growth('estimate_covered_joules_total')}) / sum({scope.growth('energy_joules_total')})"
    return [
        stat("Energy saved (estimate)", about, f"sum({scope.saved('joules')}) / 3.6e6", {**KWH, **NEUTRAL}),
        stat("Money saved (estimate)", f"{about} {UNPRICED}", money, {**MONEY, **NEUTRAL}, legend="{{currency}}"),
        stat("Time lost (estimate)", f"{about} The cards' times are added up.", lost, {"unit": "s", **NEUTRAL}),
        stat(
            "Energy that the estimates cover",
            "The rest went to idle cards, or to programs with no known curve.",
            covered,
            {"unit": "percentunit", "decimals": 0, **NEUTRAL},
        ),
    ]


def idle_holders(scope: Scope, labels: dict[str, str]) -> Json:
    by = "by (instance, gpu, user, program)"
    since = f"max {by} ({scope.gpu('holder_idle_since_timestamp_seconds')})"
    idle = f"{since} unless on (instance, gpu) {scope.gpu('working')} == 1"
    return table(
        "Held but idle",
        "Programs that hold a card on which nothing works. Without a read token for Prometheus, names are (private).",
        {**labels, "gpu": "GPU", "user": "User", "program": "Program"},
        [
            Column("Since", f"1000 * ({idle})", {"unit": "dateTimeAsIso"}),
            Column("Idle for", f"time() - ({idle})", {"unit": "s"}),
            Column("VRAM", f"sum {by} ({scope.gpu('holder_memory_bytes')}) and ({idle})", {"unit": "bytes"}),
        ],
        sort_by="Since",
    )


def card_columns(scope: Scope) -> list[Column]:
    """For a table with a row for each GPU, and the labels index, name, simulated and state."""
    in_force = {**words((0, "No", "red"), (1, "Yes", "green")), **COLORED_CELL}
    resting = scope.gpu("gpu_state", 'state=~"idle|asleep"')
    lost = f"last_over_time({scope.gpu('gpu_info')}[$__range]) and on (instance) {scope.up()} == 0"
    states = f"{scope.gpu('gpu_state')} == 1 or {relabel(lost, 'state', 'daemon down', 'state', '')}"
    return [
        Column("", f"max by (instance, gpu, index, name, simulated) ({scope.gpu('gpu_info')} or {lost})"),
        Column("", f"max by (instance, gpu, state) ({states})"),
        Column("Load", scope.per_gpu("busy_ratio"), {"unit": "percentunit", "decimals": 0}),
        Column("Power", scope.per_gpu("power_watts"), WATTS),
        Column("Cap", scope.per_gpu("power_cap_watts"), WATTS),
        Column("Wanted", scope.per_gpu("power_cap_target_watts"), WATTS),
        Column("In force", f"{scope.per_gpu('power_cap_in_force')} unless on (instance, gpu) {resting} == 1", in_force),
        Column("Hottest", scope.per_gpu("temperature_celsius"), {**HEAT, **COLORED_CELL}),
    ]


def throughput_per_watt(scope: Scope) -> Json:
    return graph(
        "Throughput per watt",
        "Work per joule of each job that `gpuwatt run`, `load` or `sweep` is measuring. Compare only like units.",
        "short",
        scope.job_rate("job_throughput_per_watt", "J"),
    )
