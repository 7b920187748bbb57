"""Measures Kedge, oauth2-proxy and nginx in turns, and prints Markdown tables."""

import argparse
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import bound_access
import comparison
import costly_inputs
import many_sessions
import nodes
import servers
from comparison import SESSION, Comparison
from measuring import LOAD_CORE, Load, cpu_seconds, megabytes, note
from servers import SeededStore, public
from support.kedge import Kedge, Sandbox, sign_in
from support.postgres import Postgres
from support.stage import Stage
from support.web import Client


def starting(name: str, node: Kedge) -> None:
    note(f"Start until ready, {name}", f"{median(servers.milliseconds_until_ready(node) for _ in range(5)):.0f} ms")
    time.sleep(2)
    resident, private = megabytes(node.process), megabytes(node.process, "RssAnon")
    note(f"Resident when idle, {name}", f"{resident:.0f} MB, of which {private:.0f} MB is not mapped files")


def rotations(stage: Stage, name: str, node: Kedge, store: SeededStore) -> None:
    run = Load(public(node), "/mobile/refresh-token", store.all).run(stage, 1)
    assert run.requests < len(store.ids), "A session came round twice, and did not rotate."
    note(f"Rotations, {name}", f"{run.rate:,.0f}/s")


def sign_ins(stage: Stage, sandbox: Sandbox, count: int = 1000) -> None:
    keys = {"limits": {"loginsPerMinute": 0, "sessionsPerUser": 0}, "dataDir": str(stage.folder / "sign-ins")}
    node = servers.kedge(stage, dict(sandbox.config), keys)
    start, busy = time.monotonic(), cpu_seconds(node.process)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: sign_in(Client(), node.url), range(count)))
    rate, cost = count / (time.monotonic() - start), (cpu_seconds(node.process) - busy) * 1000 / count
    note("AT Protocol sign-ins", f"{rate:,.0f}/s, at {cost:.1f} ms of Kedge's CPU each")


def flood(stage: Stage, node: Kedge, store: SeededStore, seconds: int) -> None:
    starts = Load(public(node), "/mobile-auth?handle=alice.test", store.atproto, connections=8).start(
        stage, seconds + 1
    )
    run = Load(public(node), SESSION, store.atproto).run(stage, seconds)
    starts.child.wait()
    refused = int(starts.output.rpartition("result")[2].split()[3]) / (seconds + 1)
    note(f"Session checks beside {refused:,.0f} refused sign-ins/s", f"{run.rate:,.0f}/s, p99 {run.p99_ms:.1f} ms")


def many_connections(stage: Stage, node: Kedge, store: SeededStore, rounds: int, seconds: int) -> list[float]:
    """Returns each round's p99. Each begins with all of its connections arriving at once."""
    runs = [Load(public(node), SESSION, store.atproto, connections=5000).run(stage, seconds) for _ in range(rounds)]
    memory = megabytes(node.process, "VmHWM")
    note("Session checks on 5,000 connections", f"{median(run.rate for run in runs):,.0f}/s, in {memory:.0f} MB")
    return [run.p99_ms for run in runs]


def verdict(name: str, target: str, measured: str, is_met: bool) -> None:
    print(f"| {name} | {target} | {measured} | {'Met' if is_met else 'Missed'} |")


def ratio_verdict(name: str, target: float, ratios: list[float]) -> None:
    measured = f"{median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
    verdict(name, f"{target:.2f}", measured, median(ratios) >= target)


def input_costs(stage: Stage) -> list[str]:
    """Returns the inputs that are over the limit."""
    costs = costly_inputs.measure(stage, Sandbox(stage))
    print("| Input | CPU time |\n|---|--:|")
    for name, milliseconds in costs.items():
        note(name, f"{milliseconds:.0f} ms")
    print()
    return [name for name, milliseconds in costs.items() if milliseconds > costly_inputs.LIMIT_MS]


def benchmark(stage: Stage, rounds: int, seconds: int, many: int) -> None:
    sandbox = Sandbox(stage)
    setup = Comparison(stage, sandbox, many)
    print("| Measure | Figure |\n|---|--:|")
    many_sessions.first_minute(stage, "PostgreSQL", setup.on_postgres, setup.shared, setup.database)
    many_sessions.first_minute(stage, "SQLite", setup.on_large, setup.large)
    many_sessions.cache_all(stage, setup.on_large, setup.large)
    print()
    runs = setup.run(rounds, seconds)
    comparison.print_runs(runs)

    print("\n| Measure | Figure |\n|---|--:|")
    peaks = {
        "session checks": setup.checking,
        f"{many:,} sessions, all cached": setup.on_large,
        f"{many:,} sessions, 64 MiB of cache": setup.missing,
        "proxying with DPoP proofs": setup.proxying,
    }
    for name, node in peaks.items():
        note(f"Peak resident, {name}", f"{megabytes(node.process, 'VmHWM'):.0f} MB")
    note("Checks that missed, with 64 MiB of cache", f"{servers.miss_rate(setup.missing):.0%}")
    session_bytes = many_sessions.bytes_per_session(setup.on_large)
    warm_megabytes = megabytes(setup.on_large.process, "VmHWM")
    note("Memory for a cached session", f"{session_bytes:,.0f} bytes")
    for node in (setup.proxying, setup.on_postgres, *setup.bystanders):
        node.process.stop()
    bound_ratios = bound_access.measure(stage, sandbox, SESSION)
    flood(stage, setup.checking, setup.small, seconds)
    p99s = many_connections(stage, setup.checking, setup.small, rounds, seconds * 2)
    starting("100,000 sessions", setup.checking)
    starting(f"{many:,} sessions", setup.on_large)
    on_disk = SeededStore(stage, stage.folder / "disk", 20_000, setup.upstream.url)
    rotations(stage, "SQLite", setup.start(on_disk), on_disk)
    durable = SeededStore(stage, stage.folder / "durable", 20_000, setup.upstream.url, Postgres(stage, durable=True))
    rotations(stage, "PostgreSQL", setup.start(durable), durable)
    sign_ins(stage, sandbox)
    nodes.measure(setup)

    print("\n| Work | Target | Measured | |\n|---|--:|--:|---|")
    for target in comparison.TARGETS:
        ratio_verdict(target.name, target.ratio, comparison.ratios(target, runs))
    ratio_verdict("With `bindAccess`, of OpenSSL's verifications", 0.5, bound_ratios)
    verdict("Memory for a cached session", "0.6 KB", f"{session_bytes / 1000:.2f} KB", session_bytes <= 600)
    verdict("Peak resident, all cached", "700 MB", f"{warm_megabytes:.0f} MB", warm_megabytes < 700)
    crowded = f"{median(p99s):.0f} ms ({min(p99s):.0f}–{max(p99s):.0f})"
    verdict("p99 of checks on 5,000 connections", "250 ms", crowded, median(p99s) <= 250)


def main() -> None:
    parser = argparse.ArgumentParser(prog="Scripts/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="for each load in a round")
    parser.add_argument("--many", type=int, default=1_000_000, help="sessions in the large store")
    parser.add_argument("--inputs", action="store_true", help="measure only the costliest inputs")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, [LOAD_CORE])
    with Stage() as stage:
        too_costly = input_costs(stage)
        if not options.inputs:
            benchmark(stage, options.rounds, options.seconds, options.many)
    if too_costly:
        raise SystemExit(f"These take over {costly_inputs.LIMIT_MS} ms: {'; '.join(too_costly)}")


if __name__ == "__main__":
    main()
