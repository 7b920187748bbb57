"""Reverse proxies, run from the files in Config/ with other addresses and paths."""

import re
from collections.abc import Sequence
from pathlib import Path

import requests

from support.kedge import Kedge
from support.stage import ROOT, Process, Stage, substituted
from support.web import ORIGIN, Client, Site

AUDIENCE: str = f"{ORIGIN}/backend/"


def from_conda(name: str, version: str) -> Path:
    """Where Tests/Interop/install installs it."""
    return ROOT / f".build/conda/{name}-{version}/bin/{name}"


def nginx(stage: Stage, site: Site, nodes: Sequence[Kedge], backend_port: int) -> None:
    lines = [
        _localized(line, site, node, backend_port)
        for line in (ROOT / "Config/nginx.conf").read_text().splitlines(keepends=True)
        for node in (nodes if line.lstrip().startswith("server 127.") else nodes[:1])
    ]
    changes = {"listen 443": f"listen 127.0.0.1:{site.port}", "/var/log/nginx": str(stage.folder)}
    shipped = stage.write("kedge.conf", substituted("".join(lines), changes))
    buffers = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {buffers} include {shipped}; }}"
    _wait(stage.start("nginx", "-e", "stderr", "-p", stage.folder, "-c", stage.write("nginx.conf", main)), site)


def caddy(stage: Stage, site: Site, nodes: Sequence[Kedge], backend_port: int, program: str | Path = "caddy") -> None:
    shipped = _localized((ROOT / "Config/Caddyfile").read_text(), site, nodes[0], backend_port)
    start_caddy(stage, site, shipped, program)


def start_caddy(stage: Stage, site: Site, caddyfile: str, program: str | Path = "caddy") -> None:
    options = f"{{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\nhttps_port {site.port}\n"
    # There can be only one block of global options.
    merged, blocks = re.subn(r"^\{\n", options, caddyfile, flags=re.MULTILINE)
    text = merged if blocks else f"{options}}}\n{caddyfile}"
    _wait(stage.start(program, "run", "--config", stage.write("Caddyfile", text)), site)


def traefik(stage: Stage, site: Site, nodes: Sequence[Kedge], backend_port: int, program: Path) -> None:
    shipped = _localized((ROOT / "Config/traefik.yml").read_text(), site, nodes[0], backend_port)
    process = stage.start(
        program,
        "--global.checkNewVersion=false",
        f"--entryPoints.websecure.address=127.0.0.1:{site.port}",
        f"--providers.file.filename={stage.write('kedge.yml', shipped)}",
    )
    _wait(process, site)


def _localized(text: str, site: Site, node: Kedge, backend_port: int) -> str:
    changes = {
        "127.0.0.1:8080": node.address,
        "127.0.0.1:8081": node.admin_address,
        "127.0.0.1:3000": f"127.0.0.1:{backend_port}",
        "/etc/ssl/kedge/fullchain.pem": str(site.certificate),
        "/etc/ssl/kedge/privkey.pem": str(site.key),
    }
    return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)


def _wait(process: Process, site: Site) -> None:
    def is_serving() -> bool:
        try:
            return Client(site).get(f"{ORIGIN}/health").ok
        except requests.ConnectionError:
            return False

    process.wait_until("it reached Kedge", is_serving)
