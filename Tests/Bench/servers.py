"""The servers that the benchmark compares, each on the server's core."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import large_store
from measuring import LOAD_CORE, SERVER_CORE, Server
from support.kedge import Kedge, Sandbox
from support.postgres import Postgres
from support.stage import BINARIES, Stage
from support.web import Client, Site


@contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """A process that is started meanwhile inherits them."""
    os.sched_setaffinity(0, cores)
    yield
    os.sched_setaffinity(0, [LOAD_CORE])


def headers_file(stage: Stage, name: str, values: Sequence[str], prefix: str = "Authorization: Bearer ") -> Path:
    return stage.write(name, "".join(f"{prefix}{value}\n" for value in values))


def nginx(stage: Stage, core: int, answer: str, tls: Site | None = None, upstream: Server | None = None) -> Server:
    """`answer` is the directive that handles every request. It may pass them to `http://upstream`."""
    port = stage.port()
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    secure = f" ssl; ssl_certificate {tls.certificate}; ssl_certificate_key {tls.key}" if tls else ""
    pool = ""
    if upstream:
        address = upstream.url.removeprefix("http://")
        pool = f"upstream upstream {{ server {address}; keepalive 128; keepalive_requests 100000000; }}"
    config = f"""
        daemon off; master_process off; pid {port}.pid; events {{ worker_connections 8192; }}
        http {{
            access_log off; keepalive_requests 100000000; default_type application/json; {folders}
            proxy_http_version 1.1; proxy_set_header Connection ""; {pool}
            server {{ listen 127.0.0.1:{port}{secure}; location / {{ {answer}; }} }}
        }}"""
    with on_cores(core):
        process = stage.start("nginx", "-e", "stderr", "-p", stage.folder, "-c", stage.write(f"{port}.conf", config))
    process.wait_for_port(port)
    return Server(f"https://localhost:{port}" if tls else f"http://127.0.0.1:{port}", process)


def libraries_alone(stage: Stage, *source: str) -> Server:
    """`source` is what floor.c takes after its port."""
    port = stage.port()
    program = stage.folder / f"floor-{port}"
    stage.run("cc", "-O2", "-o", program, Path(__file__).with_name("floor.c"), "-lmicrohttpd", "-lcurl", "-lsqlite3")
    with on_cores(SERVER_CORE):
        process = stage.start(program, str(port), *source)
    process.wait_for_port(port)
    return Server(f"http://127.0.0.1:{port}", process)


def fixed_reply(size: int) -> str:
    return f"""return 200 '"{"x" * (size - 2)}"'"""


def oauth2_proxy(stage: Stage, sandbox: Sandbox, upstream: str, *options: str) -> tuple[Server, Path]:
    """Returns it and some sessions. They are kept in cookies, so their number does not matter."""
    port = stage.port()
    origin = f"http://127.0.0.1:{port}"
    with on_cores(SERVER_CORE):
        process = stage.start(
            "oauth2-proxy",
            *(f"--http-address=127.0.0.1:{port}", f"--redirect-url={origin}/oauth2/callback", f"--upstream={upstream}"),
            *("--provider=oidc", f"--oidc-issuer-url={sandbox.origins['oidc']}", "--code-challenge-method=S256"),
            *("--client-id=kedge", "--client-secret=sandbox+secret", "--email-domain=*", "--api-route=.*"),
            *(f"--cookie-secret={secrets.token_hex(16)}", "--cookie-secure=false"),
            *("--request-logging=false", "--auth-logging=false", *options),
        )
    process.wait_for_port(port)
    cookies: list[str] = []
    for _ in range(20):
        browser = Client()
        browser.get(f"{origin}/oauth2/start").raise_for_status()
        cookies.append(f"_oauth2_proxy={browser.cookies['_oauth2_proxy']}")
    return Server(origin, process), headers_file(stage, f"cookies-{port}", cookies, prefix="Cookie: ")


class SeededStore:
    """Sessions whose PDS and API are at `upstream`. Loads on `atproto` and `oidc` each take 10,000 of them."""

    SIGN_INS: int = 20_000

    def __init__(self, stage: Stage, folder: Path, count: int, upstream: str, postgres: Postgres | None = None) -> None:
        folder.mkdir()
        keys = folder / "keys.json"
        keys.write_text(stage.run(BINARIES / "kedge", "keys", "generate"))
        keys.chmod(0o600)
        store = postgres.url if postgres else folder / "kedge.sqlite"
        with on_cores(SERVER_CORE, LOAD_CORE):
            ids = stage.run(BINARIES / "kedge-seed", keys, store, str(self.SIGN_INS), upstream).split()
        assert len(ids) == self.SIGN_INS
        self.atproto: Path = headers_file(stage, f"{folder.name}-atproto", ids[::2])
        self.oidc: Path = headers_file(stage, f"{folder.name}-oidc", ids[1::2])
        self.ids: list[str] = ids + (large_store.grow(folder, count - len(ids), postgres) if count > len(ids) else [])
        self.all: Path = headers_file(stage, f"{folder.name}-all", self.ids)
        self.config: dict[str, object] = {
            "dataDir": str(folder),
            "routes": [
                {"prefix": "/api/", "to": upstream, "send": "token", "providers": ["corp"]},
                {"prefix": "/backend/", "to": upstream, "send": "identity"},
            ],
            "forwardAuth": [{"id": "web"}],
        } | ({"database": postgres.url} if postgres else {})


def kedge(stage: Stage, *parts: dict[str, object], cores: Sequence[int] = (SERVER_CORE,)) -> Kedge:
    with on_cores(*cores):
        return Kedge(stage).configure({"threads": 1, "log": {"requests": False}}, *parts).start()


def public(node: Kedge) -> Server:
    return Server(node.url, node.process)


def metric(node: Kedge, series: str) -> int:
    lines = Client().get(f"http://{node.admin_address}/metrics").text.splitlines()
    return next(int(line.split()[-1]) for line in lines if line.startswith(f"{series} "))


def miss_rate(node: Kedge) -> float:
    hits, misses = (metric(node, f'kedge_session_cache_total{{result="{result}"}}') for result in ("hit", "miss"))
    return misses / (hits + misses)


def milliseconds_until_ready(node: Kedge) -> float:
    """Restarts it."""
    node.process.stop()
    start = time.monotonic()
    with on_cores(SERVER_CORE):
        node.process = node.stage.start(node.program, "serve", "--config", node.config_file)
    while "Kedge serves" not in node.process.output:
        assert node.process.child.poll() is None, node.process.output
        time.sleep(0.001)
    Client().get(f"{node.url}/ready").raise_for_status()
    return (time.monotonic() - start) * 1000
