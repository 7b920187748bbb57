"""Readings of a process, and runs of wrk."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from support.stage import Process, Stage

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
# A node closes the connections that its start needed after 10 s, and is idle only then.
WARM_UP_SECONDS: int = 15


def megabytes(process: Process, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def descriptors(process: Process) -> int:
    return len(os.listdir(f"/proc/{process.child.pid}/fd"))


def cpu_seconds(process: Process) -> float:
    """With its children, running or ended, as PostgreSQL has many."""
    pid = process.child.pid
    ticks = 0
    for member in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def note(measure: str, figure: str) -> None:
    print(f"| {measure} | {figure} |", flush=True)


@dataclass(frozen=True)
class Server:
    url: str
    process: Process


@dataclass(frozen=True)
class Run:
    requests: int
    rate: float
    p99_ms: float
    cpu_microseconds: float


@dataclass(frozen=True)
class Load:
    server: Server
    path: str
    # As requests.lua reads them.
    headers: Path
    connections: int = 64
    order: Literal["turns", "random"] = "turns"
    pause_ms: int = 0

    def start(self, stage: Stage, seconds: int) -> Process:
        options = ["--threads=1", f"--connections={self.connections}", f"--duration={seconds}s", "--timeout=60s"]
        script = Path(__file__).with_name("requests.lua")
        url = self.server.url + self.path
        arguments = [self.headers, self.order, str(self.pause_ms)]
        return stage.start("wrk", *options, f"--script={script}", url, "--", *arguments)

    def run(self, stage: Stage, seconds: int) -> Run:
        before = cpu_seconds(self.server.process)
        process = self.start(stage, seconds)
        process.child.wait()
        return self.result(process, cpu_seconds(self.server.process) - before)

    def result(self, wrk: Process, busy_seconds: float) -> Run:
        """wrk counts a status from 400 up as a failure. No server here is set up to answer with a redirect."""
        requests, microseconds, p99, failures = map(int, wrk.output.rpartition("result")[2].split())
        assert requests and not failures, f"{self.server.url}{self.path} failed:\n{wrk.output}"
        return Run(requests, requests * 1e6 / microseconds, p99 / 1000, busy_seconds * 1e6 / requests)
