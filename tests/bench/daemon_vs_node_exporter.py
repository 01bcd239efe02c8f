#!/usr/bin/env python3
"""Measures gpuwattd beside prometheus-node-exporter, and with a year of history. No real card is read or written.

    tests/bench/daemon_vs_node_exporter.py [--build build] [--update docs/benchmarks.md] [PART...]

It needs a release build, wrk, prometheus-node-exporter and 1 GB of disk, and takes about 5 minutes. It prints a
Markdown table for each part. For a quick look at the CPU time alone: cpu --seconds 20
"""
import argparse
import json
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from daemon_rig import Client, Server, card_ids, find, hold_cards, make_tree, serve, timed_ms

PEER = "prometheus-node-exporter"
HOUR, DAY = 3600, 86400
CHART_METRICS = "power_watts,power_cap_watts,temperature_celsius.junction,busy_percent"
ALL_METRICS = (f"{CHART_METRICS},memory_busy_percent,energy_joules,temperature_celsius.edge,temperature_celsius.memory,"
               "core_clock_mhz,memory_clock_mhz,fan_rpm,voltage_volts,vram_used_bytes")
# These include the longest range that each resolution serves, which is its slowest.
CHART_SPANS = {"3 hours": 3 * HOUR, "9 hours": 9 * HOUR, "a day": DAY, "a week": 7 * DAY, "10 days": 10 * DAY,
               "30 days": 30 * DAY, "89 days": 89 * DAY, "a year": 365 * DAY}
REPLAYED_HOURS = 6
COSTS = (("CPU a second", "ms"), ("Resident memory", "MB"))


@dataclass
class Row:
    what: str
    figure: str
    against: str = ""

    def __str__(self) -> str:
        return f"| {self.what} | {self.figure} | {self.against} |"


class Bench:
    def __init__(self, build: Path, disk: Path, memory: Path, seconds: int) -> None:
        self.build, self.disk, self.memory, self.seconds = build, disk, memory, seconds
        self.tree = make_tree(memory / "8", 8)
        self.minimal_tree = make_tree(memory / "minimal", 8, minimal=True)
        self.large_tree = make_tree(memory / "80", 80, minimal=True)

    def daemon(self, state: str, tree: Path | None = None) -> AbstractContextManager[Server]:
        flags = [f"--state-dir={self.disk / state}", f"--sysfs-root={tree or self.tree}", "--config=/dev/null"]
        return serve(lambda address: [str(self.build / "bin/gpuwattd"), f"--listen={address}", "--socket", "", *flags],
                     self.disk / f"{state}.log", "gpuwatt_power_watts", 80 if tree == self.large_tree else 8)

    def peer(self, tree: Path) -> AbstractContextManager[Server]:
        flags = ["--collector.disable-defaults", "--collector.drm", "--collector.hwmon",
                 "--web.disable-exporter-metrics", f"--path.sysfs={tree}"]
        return serve(lambda address: [PEER, f"--web.listen-address={address}", *flags],
                     self.disk / "peer.log", "node_hwmon_power_average_watt", 8)

    def make_history(self, mode: str, state: str, amount: int, cards: int) -> str:
        subprocess.run(["cmake", "--build", self.build, "--target", "make_history"], check=True,
                       stdout=subprocess.DEVNULL)
        (self.disk / state).mkdir(exist_ok=True)
        return subprocess.check_output([self.build / "tests/make_history", mode, self.disk / state / "gpuwatt.db",
                                        str(amount), *card_ids(cards)], text=True)

    def pace(self, what: str, state: str, start: float, end: float) -> Row:
        """From the samples that a daemon, now stopped, stored between two times."""
        with closing(sqlite3.connect(self.disk / state / "gpuwatt.db")) as database:
            gap, = database.execute(
                "SELECT max(gap) FROM (SELECT time - lag(time) OVER (PARTITION BY card ORDER BY time_us) "
                "AS gap FROM samples WHERE time_us BETWEEN ? AND ?)", (int(start * 1e6), int(end * 1e6))).fetchone()
        return Row(f"Longest time between samples {what}", f"{gap:.3f} s", "the interval: 1 s")

    def costs(self, *servers: Server) -> list[tuple[float, float]]:
        """Scrapes the servers in turn, each once a second. Gives each one's CPU in ms a second, and memory in MB."""
        def scrape_for(seconds: int) -> None:
            start = time.monotonic()
            for turn in range(seconds * len(servers)):
                servers[turn % len(servers)].scrape()
                time.sleep(max(0.0, start + (turn + 1) / len(servers) - time.monotonic()))

        scrape_for(10)
        before = [server.cpu_seconds() for server in servers]
        scrape_for(self.seconds)
        return [((server.cpu_seconds() - was) * 1000 / self.seconds, server.megabytes())
                for server, was in zip(servers, before)]

    def cpu(self) -> Iterator[Row]:
        with self.daemon("cpu", self.minimal_tree) as daemon, self.peer(self.minimal_tree) as peer:
            ours, theirs = self.costs(daemon, peer)
        for (what, unit), own, other in zip(COSTS, ours, theirs):
            yield Row(f"{what}, 8 GPUs", f"{own:.3g} {unit}",
                      f"{own / other:.2f} of node_exporter's {other:.3g} {unit}")

    def scale(self) -> Iterator[Row]:
        with self.daemon("many", self.large_tree) as many, self.daemon("few", self.minimal_tree) as few:
            of_many, of_few = self.costs(many, few)
        for (what, unit), large, small in zip(COSTS, of_many, of_few):
            yield Row(f"{what}, 80 GPUs", f"{large:.3g} {unit}", f"{large / small:.1f} times that of 8")

    def holders(self) -> Iterator[Row]:
        few, many = (make_tree(self.memory / name, 8, minimal=True) for name in ("held", "crowded"))
        with (hold_cards(few, 8, 16), hold_cards(many, 8, 160),
              self.daemon("held", few) as held, self.daemon("crowded", many) as crowded):
            usual, tenfold = self.costs(held, crowded)
        for (what, unit), small, large in zip(COSTS, usual, tenfold):
            yield Row(f"{what}, 8 GPUs with 16 holders", f"{small:.3g} {unit}", f"with 160: {large:.3g} {unit}")

    def rate(self) -> Iterator[Row]:
        def wrk(server: Server) -> float:
            report = subprocess.check_output(["wrk", "-t1", "-c8", "-d10s", f"http://127.0.0.1:{server.port}/metrics"],
                                             text=True)
            if "Non-2xx" in report or "Socket errors" in report:
                raise RuntimeError(report)
            return float(find(r"Requests/sec:\s*(\S+)", report))

        with self.peer(self.tree) as peer:
            theirs = wrk(peer)
        with self.daemon("rate") as daemon:
            start = time.time()
            ours = wrk(daemon)
            end = time.time()
        yield Row("Scrapes a second", f"{ours:,.0f}", f"node_exporter, reading the files: {theirs:,.0f}")
        yield self.pace("under wrk", "rate", start, end)

    def year(self) -> Iterator[Row]:
        self.make_history("fill", "year", 365, 8)
        os.sync()
        yield from self.start_up()
        with self.daemon("year") as daemon:
            yield from self.charts(Client(daemon.port))
            yield Row("Resident memory after those", f"{daemon.megabytes():.1f} MB")
            start = time.time()
            yield from self.caps_beside_queries(daemon)
            end = time.time()
            Client(daemon.port).request(f"/api/v1/gpus/3/series?metrics={ALL_METRICS}&from=-9999m&step=1m")
            time.sleep(2)
            yield Row("Resident memory after the largest reply", f"{daemon.megabytes():.1f} MB",
                      f"at the peak: {daemon.megabytes('VmHWM'):.1f} MB")
        yield self.pace("during long queries", "year", start, end)
        written = int(self.make_history("replay", "year", REPLAYED_HOURS, 8)) * 24 / REPLAYED_HOURS / 1e6
        if written == 0:
            raise RuntimeError(f"the kernel counted no writes: is {self.disk} on a disk?")
        yield Row("Written a day, 8 GPUs", f"{written:.0f} MB")

    def start_up(self) -> Iterator[Row]:
        runs: dict[str, list[tuple[float, float]]] = {"empty": [], "year": []}
        for _ in range(9):
            for state, figures in runs.items():
                with self.daemon(state) as daemon:
                    figures.append((daemon.start_seconds * 1000, daemon.megabytes()))
        for column, (what, unit) in enumerate((("Start to first scrape", "ms"), ("Resident memory at start", "MB"))):
            empty, year = (statistics.median(run[column] for run in figures) for figures in runs.values())
            yield Row(f"{what}, with a year", f"{year:.1f} {unit}", f"empty file: {empty:.1f} {unit}")

    @staticmethod
    def charts(client: Client) -> Iterator[Row]:
        def draw(span: int, step: str = "") -> tuple[float, int]:
            path = f"/api/v1/gpus/3/series?metrics={CHART_METRICS}&from=-{span}s{step}"
            means = json.loads(client.request(path))["series"]["power_watts"]["avg"]
            if means.count(None) > len(means) / 10:
                raise RuntimeError(f"{path} is mostly gaps")
            return statistics.median(timed_ms(lambda: client.request(path)) for _ in range(15)), len(means)

        hour, points = draw(HOUR)
        yield Row("Chart of the last hour", f"{hour:.1f} ms", f"{points:,} points")
        for name, span in CHART_SPANS.items():
            ms, points = max(draw(span), draw(span, f"&step={span // 1000}s"))
            yield Row(f"Chart of {name}", f"{ms:.1f} ms", f"{points:,} points; {ms / hour:.1f} times the hour")

    def caps_beside_queries(self, daemon: Server) -> Iterator[Row]:
        token = (self.disk / "year/token").read_text().strip()
        client, done = Client(daemon.port), threading.Event()

        def set_caps() -> float:
            times = []
            for watts in range(210, 260):
                body = json.dumps({"watts": watts})
                times.append(timed_ms(lambda: client.request("/api/v1/gpus/0/power-cap", "PUT", body, token)))
                time.sleep(0.2)
            return statistics.median(times)

        def query() -> list[float]:
            """A step of 61 s cannot come from the minutes, so this reads every sample of nearly a week."""
            reader, times = Client(daemon.port), []
            while not done.is_set():
                times.append(timed_ms(
                    lambda: reader.request(f"/api/v1/gpus/3/series?metrics={CHART_METRICS}&from=-167h&step=61s")))
            return times

        quiet = set_caps()
        with ThreadPoolExecutor() as pool:
            queries = pool.submit(query)
            try:
                busy = set_caps()
            finally:
                done.set()
        yield Row("Longest kind of query: a week of samples", f"{statistics.median(queries.result()):.0f} ms")
        yield Row("Setting a cap during long queries", f"{busy:.1f} ms", f"without them: {quiet:.1f} ms")

    def size(self) -> Iterator[Row]:
        def used_megabytes() -> float:
            with closing(sqlite3.connect(self.disk / "size/gpuwatt.db")) as database:
                pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0]
                                     for name in ("page_count", "freelist_count", "page_size"))
            return float((pages - free) * size / 1e6)

        self.make_history("fill", "size", 365, 1)
        before = used_megabytes()
        self.make_history("jobs", "size", 100, 1)
        # A running daemon's log takes up to this much more.
        megabytes = ((self.disk / "size/gpuwatt.db").stat().st_size + 1.25 * 2**20) / 1e6
        yield Row("One GPU's first year, with the log", f"{megabytes:.1f} MB")
        yield Row("Its accounts, at 100 jobs a day on that GPU", f"{used_megabytes() - before:.1f} MB")

    def accounts(self) -> Iterator[Row]:
        self.make_history("fill", "accounts", 365, 8)
        usual, tenfold = self.reports(100), self.reports(1000)
        for what, figure in usual.items():
            yield Row(what, figure, f"at 1,000 jobs a day: {tenfold[what]}")

    def reports(self, jobs_a_day: int) -> dict[str, str]:
        self.make_history("jobs", "accounts", jobs_a_day, 8)
        with self.daemon("accounts") as daemon:
            client, token = Client(daemon.port), (self.disk / "accounts/token").read_text().strip()
            end = int(time.time()) // DAY * DAY + 2 * DAY

            def set_prices(step: int) -> None:
                spans = [{"from": start, "to": start + step, "per_kwh": (start // step % 97 - 5) / 200}
                         for start in range(end - 368 * DAY, end, step)]
                for first in range(0, len(spans), 700):
                    client.request("/api/v1/prices", "PUT", json.dumps({"prices": spans[first:first + 700]}), token)

            def report(query: str) -> str:
                path = f"/api/v1/energy?from=-365d&by=month&{query}"
                return f"{statistics.median(timed_ms(lambda: client.request(path)) for _ in range(5)):,.0f} ms"

            set_prices(368 * DAY)
            users = json.loads(client.request("/api/v1/energy?from=-365d&by=month&group=user"))["groups"]
            if sum(user["kind"] == "named" for user in users) != 20:
                raise RuntimeError(f"the year has not 20 users: {users}")
            figures = {"A year by user": report("group=user")}
            set_prices(HOUR // 4)
            figures["The same, with a price for each quarter of an hour"] = report("group=user")
            figures["Resident memory at the peak of those"] = f"{daemon.megabytes('VmHWM'):.1f} MB"
            figures["Every job of that year, in CSV"] = report("group=job&format=csv")
            figures["Resident memory at the peak of that"] = f"{daemon.megabytes('VmHWM'):.1f} MB"
        return figures


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "cpu": Bench.cpu, "scale": Bench.scale, "holders": Bench.holders, "rate": Bench.rate, "year": Bench.year,
    "size": Bench.size, "accounts": Bench.accounts}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {os.uname().release.partition('-')[0]}, SQLite {sqlite3.sqlite_version}, "
            f"load average {os.getloadavg()[0]:.1f} at the start:")


def update(page: Path, part: str, text: str) -> None:
    before, start, rest = page.read_text().partition(f"<!-- {part} -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise RuntimeError(f"{page} has no place for the figures of {part}")
    page.write_text(f"{before}{start}{text}\n\n{end}{after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder, on a disk")
    parser.add_argument("--seconds", type=int, default=64, help="how long cpu, scale and holders measure")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also put the tables into this page")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    needed = [str(options.build / "bin/gpuwattd"), *([PEER] if {"cpu", "rate"} & set(parts) else []),
              *(["wrk"] if "rate" in parts else [])]
    if missing := [program for program in needed if not shutil.which(program)]:
        parser.error(f"cannot find {', '.join(missing)}")

    with (tempfile.TemporaryDirectory(prefix="bench-", dir=options.build) as disk,
          tempfile.TemporaryDirectory(prefix="gpuwatt-bench-", dir="/dev/shm") as memory):
        bench = Bench(options.build.resolve(), Path(disk).resolve(), Path(memory), options.seconds)
        for part in parts:
            rows = [f"{machine()}\n\n| Measure | gpuwattd | Compared with |\n|---|---|---|", *PARTS[part](bench)]
            table = "\n".join(map(str, rows))
            print(table, end="\n\n", flush=True)
            if options.update:
                update(options.update, part, table)


if __name__ == "__main__":
    main()
