"""What each further node costs PostgreSQL, while the cluster is idle and while it shares a fixed load."""

import time
from collections.abc import Iterator
from itertools import islice

import servers
from comparison import SESSION, Comparison
from measuring import Load, cpu_seconds
from support.kedge import Kedge

SECONDS: int = 10
# Between two requests to the cluster, whatever its size.
PAUSES_MS: dict[str, int] = {SESSION: 2, "/mobile/refresh-token": 10}


def measure(setup: Comparison) -> None:
    """No other node may be running on the database."""
    print("\n| Nodes | Idle: CPU | Connections | Loaded: CPU | Connections | Misses/s | Refreshes/s |")
    print("|--:" * 7 + "|")
    # Each token is used once, so that every check misses and every refresh rotates.
    tokens = iter(setup.shared.ids[setup.shared.SIGN_INS :])
    nodes: list[Kedge] = []
    for count in (1, 2, 4, 8):
        nodes += [setup.start(setup.shared) for _ in range(count - len(nodes))]
        time.sleep(2)
        busy = cpu_seconds(setup.database.process)
        time.sleep(SECONDS)
        idle = _cost(setup, busy)
        print(f"| {count} | {idle} | {_under_load(setup, nodes, tokens)} |", flush=True)
    for node in nodes:
        node.process.stop()


def _under_load(setup: Comparison, nodes: list[Kedge], tokens: Iterator[str]) -> str:
    loads: list[Load] = []
    for path, pause in PAUSES_MS.items():
        for node in nodes:
            share = list(islice(tokens, 2 * SECONDS * 1000 // (pause * len(nodes))))
            headers = servers.headers_file(setup.stage, f"share-{len(loads)}", share)
            loads.append(Load(servers.public(node), path, headers, connections=1, pause_ms=pause * len(nodes)))
    busy = cpu_seconds(setup.database.process)
    running = [load.start(setup.stage, SECONDS) for load in loads]
    rates = dict.fromkeys(PAUSES_MS, 0.0)
    for load, wrk in zip(loads, running, strict=True):
        wrk.child.wait()
        rates[load.path] += load.result(wrk, 0).rate
    return " | ".join([_cost(setup, busy), *(f"{rate:.0f}" for rate in rates.values())])


def _cost(setup: Comparison, busy_before: float) -> str:
    share = (cpu_seconds(setup.database.process) - busy_before) / SECONDS
    others = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    return f"{share:.1%} | {setup.database.query(f'SELECT count(*) {others}')}"
