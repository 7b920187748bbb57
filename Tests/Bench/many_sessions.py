"""One node with every session of a large store in use: its first minute, and its memory once all are cached."""

import time
from signal import SIGINT

import servers
from comparison import SESSION
from measuring import Load, cpu_seconds, megabytes, note
from servers import SeededStore, public
from support.kedge import Kedge
from support.postgres import Postgres
from support.stage import Stage
from turns import ENDLESS_SECONDS

CACHED: str = "kedge_cached_sessions"


def first_minute(stage: Stage, name: str, node: Kedge, store: SeededStore, database: Postgres | None = None) -> None:
    """For a node that has just started. A request that fails stops the benchmark."""
    assert servers.metric(node, CACHED) == 0
    busy = cpu_seconds(database.process) if database else 0
    run = Load(public(node), SESSION, store.all, order="random").run(stage, 60)
    figure = f"{run.rate:,.0f} checks/s, p99 {run.p99_ms:.0f} ms, {servers.miss_rate(node):.0%} misses, no failure"
    note(f"The first minute after a restart, {name}", figure)
    if database:
        cost = (cpu_seconds(database.process) - busy) * 1e6 / (run.requests * servers.miss_rate(node))
        note("PostgreSQL's CPU for each miss in it", f"{cost:.0f} µs")


def cache_all(stage: Stage, node: Kedge, store: SeededStore) -> None:
    wrk = Load(public(node), SESSION, store.all).start(stage, ENDLESS_SECONDS)
    deadline = time.monotonic() + 600
    while servers.metric(node, CACHED) < len(store.ids):
        assert time.monotonic() < deadline, "The default cache does not hold every session. It needs 3 GB of memory."
        time.sleep(1)
    wrk.child.send_signal(SIGINT)
    wrk.child.wait()


def bytes_per_session(node: Kedge) -> float:
    """All of the process's own memory, with every other cache and the allocator's waste."""
    return megabytes(node.process, "RssAnon") * 1e6 / servers.metric(node, CACHED)
