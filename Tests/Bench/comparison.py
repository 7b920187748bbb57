"""The loads that take turns, and the targets that are ratios of their rates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import large_store
import servers
from measuring import LOAD_CORE, SERVER_CORE, Load, Run, Server
from open_sockets import SilentUpstream
from servers import SeededStore, public
from support.kedge import Kedge, Sandbox
from support.postgres import Postgres
from support.stage import Stage
from support.web import Site
from turns import run_in_turns

SESSION: str = "/api/auth/session"
XRPC: str = "/xrpc/com.example.get"
SMALL_CACHE_BYTES: int = 64 << 20

FIXED: str = "nginx, fixed reply"
CHECK: str = "Kedge, session check"
FORWARD: str = "Kedge, forward authentication"
NGINX_PROXY: str = "nginx, proxied"
BEARER: str = "Kedge, proxied with a bearer token"
PLAIN_PROXY: str = "oauth2-proxy, proxied"
DPOP: str = "Kedge, proxied with a DPoP proof"
IDENTITY: str = "Kedge, proxied on an `identity` route"
RELAY: str = "libmicrohttpd and libcurl alone, proxied"
POSTGRES: str = "Kedge, session check, PostgreSQL"
WARM: str = "Kedge, large store, all cached"
MISSES: str = "Kedge, large store, 64 MiB of cache"
POSTGRES_MISSES: str = "Kedge, large store, 64 MiB of cache, PostgreSQL"
LOOK_UP: str = "libmicrohttpd and SQLite alone, large store"
COOKIE_CHECK: str = "oauth2-proxy, `/oauth2/auth`"
LOGGED: str = "Kedge, session check, request log on"
BESIDE_SOCKETS: str = "Kedge, session check, beside 5,000 WebSockets"


@dataclass(frozen=True)
class Target:
    name: str
    load: str
    reference: str
    ratio: float


TARGETS: list[Target] = [
    Target("Checks over the large store, all cached, of oauth2-proxy's", WARM, COOKIE_CHECK, 2),
    Target("The same with 64 MiB of cache", MISSES, COOKIE_CHECK, 1),
    Target("Proxied with a bearer token, of the libraries alone", BEARER, RELAY, 0.7),
    Target("Proxied on an `identity` route, of the same", IDENTITY, RELAY, 0.65),
    Target("Proxied with a DPoP proof, of oauth2-proxy's plain proxying", DPOP, PLAIN_PROXY, 2.2),
    Target("Session check, of nginx's fixed reply", CHECK, FIXED, 0.6),
    Target("Forward authentication, of the same", FORWARD, FIXED, 0.5),
    Target("Beside 5,000 WebSockets, of the rate without", BESIDE_SOCKETS, CHECK, 0.9),
    Target("PostgreSQL, of SQLite's rate", POSTGRES, CHECK, 0.7),
    Target("Request log on, of the rate without", LOGGED, CHECK, 0.8),
]


class Comparison:
    """Starts every server."""

    def __init__(self, stage: Stage, sandbox: Sandbox, many: int) -> None:
        self.stage: Stage = stage
        self.sandbox: Sandbox = sandbox
        site = Site.create(stage, "localhost")
        upstream = servers.nginx(stage, LOAD_CORE, servers.fixed_reply(1024))
        secure_upstream = servers.nginx(stage, LOAD_CORE, servers.fixed_reply(1024), tls=site)
        fixed = servers.nginx(stage, SERVER_CORE, servers.fixed_reply(256))
        relay = servers.nginx(stage, SERVER_CORE, "proxy_pass http://upstream", upstream=upstream)
        plain, plain_cookies = servers.oauth2_proxy(stage, sandbox, upstream.url, "--session-cookie-minimal")
        passing, passing_cookies = servers.oauth2_proxy(stage, sandbox, upstream.url, "--pass-access-token")

        # A virtual machine may drop its page cache within seconds, and a read would then measure the disk.
        memory = Path(stage.enter_context(TemporaryDirectory(prefix="kedge-", dir="/dev/shm")))
        memory.chmod(0o755)
        self.database: Postgres = Postgres(stage, folder=memory)
        self.upstream: Server = upstream
        self.small: SeededStore = SeededStore(stage, memory / "small", 100_000, upstream.url)
        self.large: SeededStore = SeededStore(stage, memory / "large", many, upstream.url)
        self.shared: SeededStore = SeededStore(stage, memory / "shared", many, upstream.url, self.database)
        small, secure = self.small, SeededStore(stage, memory / "secure", 20_000, secure_upstream.url)

        self.checking: Kedge = self.start(small)
        self.proxying: Kedge = self.start(small)
        self.on_large: Kedge = self.start(self.large)
        self.on_postgres: Kedge = self.start(self.shared)
        self.missing: Kedge = self.start(self.large, cacheBytes=SMALL_CACHE_BYTES)
        missing_on_postgres = self.start(self.shared, cacheBytes=SMALL_CACHE_BYTES)
        gate, bearing, identifying = (self.start(small) for _ in range(3))
        over_tls = self.start(secure, outbound={"allow": ["127.0.0.0/8"], "caFile": str(site.ca)})
        logging = self.start(small, log={"requests": True})
        chat = SilentUpstream(stage)
        chatting = self.start(small, routes=[chat.route])
        chat.open_through(chatting, small.ids[:5000])
        one, two = (self.start(small, (SERVER_CORE, LOAD_CORE), threads=count) for count in (1, 2))
        self.bystanders: list[Kedge] = [gate, bearing, identifying, over_tls, logging, chatting, one, two]
        self.bystanders += [self.missing, missing_on_postgres]

        admin = Server(f"http://{gate.admin_address}", gate.process)
        checks = {
            FIXED: Load(fixed, "/", small.atproto),
            "libmicrohttpd alone, in C": Load(servers.libraries_alone(stage), "/", small.atproto),
            CHECK: Load(public(self.checking), SESSION, small.atproto),
            FORWARD: Load(admin, "/verify/web", small.atproto),
            BESIDE_SOCKETS: Load(public(chatting), SESSION, small.atproto),
            POSTGRES: Load(public(self.on_postgres), SESSION, self.shared.atproto),
            LOGGED: Load(public(logging), SESSION, small.atproto),
        }
        file = memory / "large/kedge.sqlite"
        hashes = servers.headers_file(stage, "hashes", large_store.hashes(file), prefix="Session: ")
        large = {
            WARM: Load(public(self.on_large), SESSION, self.large.all, order="random"),
            MISSES: Load(public(self.missing), SESSION, self.large.all, order="random"),
            POSTGRES_MISSES: Load(public(missing_on_postgres), SESSION, self.shared.all, order="random"),
            LOOK_UP: Load(servers.libraries_alone(stage, str(file)), "/", hashes, order="random"),
            COOKIE_CHECK: Load(plain, "/oauth2/auth", plain_cookies),
        }
        proxies = {
            NGINX_PROXY: Load(relay, "/api/x", small.oidc),
            RELAY: Load(servers.libraries_alone(stage, upstream.url), "/api/x", small.oidc),
            f"{RELAY} with Kedge's headers": Load(
                servers.libraries_alone(stage, upstream.url, "headers"), "/api/x", small.oidc
            ),
            IDENTITY: Load(public(identifying), "/backend/x", small.oidc),
            BEARER: Load(public(bearing), "/api/x", small.oidc),
            "oauth2-proxy, proxied with the access token": Load(passing, "/api/x", passing_cookies),
            DPOP: Load(public(self.proxying), XRPC, small.atproto),
            PLAIN_PROXY: Load(plain, "/api/x", plain_cookies),
            f"{DPOP}, to https": Load(public(over_tls), XRPC, secure.atproto),
            f"{DPOP}, one thread on both cores": Load(public(one), XRPC, small.atproto),
            f"{DPOP}, two threads on both cores": Load(public(two), XRPC, small.atproto),
        }
        self.groups: list[dict[str, Load]] = [checks, large, proxies]

    def start(self, store: SeededStore, cores: tuple[int, ...] = (SERVER_CORE,), **keys: object) -> Kedge:
        return servers.kedge(self.stage, dict(self.sandbox.config), store.config, keys, cores=cores)

    def warm_up(self, load: Load) -> None:
        """Until a run has come round to its first session, so that all are read, or has filled a small cache."""
        if load.order == "random":
            load.run(self.stage, 8)
            return
        sessions = len(load.headers.read_text().splitlines())
        assert any(load.run(self.stage, seconds).requests > sessions for seconds in (1, 3, 6, 12))

    def run(self, rounds: int, seconds: int) -> dict[str, list[Run]]:
        runs: dict[str, list[Run]] = {name: [] for group in self.groups for name in group}
        for group in self.groups:
            for load in group.values():
                self.warm_up(load)
            for _ in range(rounds):
                p99s = [load.run(self.stage, 1).p99_ms for load in group.values()]
                results = run_in_turns(self.stage, list(group.values()), seconds)
                for name, run, p99 in zip(group, results, p99s, strict=True):
                    runs[name].append(replace(run, p99_ms=p99))
        return runs


def print_runs(runs: Mapping[str, list[Run]]) -> None:
    print("| Work | Requests/s | Range | CPU for each | p99 |\n|---|--:|--:|--:|--:|")
    for name, results in runs.items():
        rates = [run.rate for run in results]
        cpu, p99 = median(run.cpu_microseconds for run in results), median(run.p99_ms for run in results)
        print(f"| {name} | {median(rates):,.0f} | {min(rates):,.0f}–{max(rates):,.0f} | {cpu:.0f} µs | {p99:.1f} ms |")


def ratios(target: Target, runs: Mapping[str, list[Run]]) -> list[float]:
    """One for each round."""
    return [run.rate / reference.rate for run, reference in zip(runs[target.load], runs[target.reference], strict=True)]
