"""Kedge and its sandbox, as processes."""

import json
import re
import signal
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from support.stage import BINARIES, Process, Stage
from support.web import Client, session_id

Config = Mapping[str, object]

CODE_REDIRECT: str = "com.example.app:/callback"
APPS: list[Config] = [
    {"id": "classic", "handoff": "token", "redirectUris": ["anchor-app://auth-callback"]},
    {"id": "mobile", "handoff": "code", "redirectUris": [CODE_REDIRECT]},
]


class Sandbox:
    """It consents at once, as the account that a sign-in names."""

    def __init__(self, stage: Stage, binaries: Path = BINARIES) -> None:
        process = stage.start(binaries / "kedge-sandbox", "--port", "0")
        line = process.wait_until("it printed its origins", lambda: re.search(r"\{.*\}\n", process.output))
        self.origins: dict[str, str] = json.loads(line[0])
        for provider in ("atproto", "oidc"):
            self.control(f"{provider}/settings", consentsAutomatically=True)
        directory = self.origins["directory"]
        corp = {"issuer": self.origins["oidc"], "clientId": "kedge", "clientSecret": "sandbox+secret"}
        self.config: Config = {
            "providers": [
                {"id": "atproto", "type": "atproto", "plcUrl": directory, "handleResolver": directory},
                {"id": "corp", "type": "oidc", "revokesAllDevices": False, **corp},
            ],
            "outbound": {"allow": ["127.0.0.0/8"]},
        }

    def control(self, name: str, **body: object) -> None:
        Client().post(f"{self.origins['directory']}/_control/{name}", json=body).raise_for_status()

    def sign_with_es256(self) -> None:
        """Spares the OIDC server the making of an RSA key."""
        self.control("oidc/rotate-key", algorithm="ES256")

    def email_provider(self) -> dict[str, object]:
        return Client().get(f"{self.origins['directory']}/_control/mail/config").json()

    def mail(self, address: str, after: int = 0) -> dict[str, object]:
        """Waits for a mail whose `number` is above `after`."""
        query = {"email": address, "after": after, "wait": 60}
        reply = Client().get(f"{self.origins['directory']}/_control/mail/latest", params=query)
        reply.raise_for_status()
        return reply.json()

    def counters(self, provider: str = "atproto") -> dict[str, int]:
        return Client().get(f"{self.origins['directory']}/_control/{provider}/counters").json()


class Kedge:
    """One node. It keeps its ports when it is started again."""

    def __init__(self, stage: Stage, binaries: Path = BINARIES) -> None:
        self.stage: Stage = stage
        self.program: Path = binaries / "kedge"
        self.port: int = stage.port()
        self.address: str = f"127.0.0.1:{self.port}"
        self.admin_address: str = f"127.0.0.1:{stage.port()}"
        self.url: str = f"http://{self.address}"
        self.config_file: Path = stage.folder / f"kedge-{self.port}.json5"
        self.process: Process

    def configure(self, *parts: Config, **keys: object) -> "Kedge":
        config = {"listen": self.address, "admin": {"listen": self.admin_address}, "apps": APPS}
        for part in (*parts, keys):
            config.update(part)
        self.config_file.write_text(json.dumps(config))
        return self

    def start(self, **environment: str) -> "Kedge":
        self.process = self.stage.start(self.program, "serve", "--config", self.config_file, **environment)
        self.process.wait_until("it was serving", lambda: "Kedge serves" in self.process.output)
        return self

    def reload(self) -> None:
        before = len(self.events("reloaded"))
        self.process.child.send_signal(signal.SIGHUP)
        self.process.wait_until("it reloaded", lambda: self.events("reloaded")[before:] or self.events("reload_failed"))
        assert not self.events("reload_failed")

    def command(self, *arguments: str, status: int = 0) -> str:
        return self.stage.run(self.program, *arguments, "--config", self.config_file, status=status)

    def events(self, name: str) -> list[str]:
        return [line for line in self.process.output.splitlines() if f"event={name}" in line.split()]


@cache
def key_file() -> str:
    """Made once, since its RSA keys take longer than most tests do."""
    return subprocess.check_output([BINARIES / "kedge", "keys", "generate"], text=True)


def provide_keys(stage: Stage) -> None:
    (stage.folder / "data").mkdir(exist_ok=True)
    stage.write("data/keys.json", key_file())


def sign_in(browser: Client, origin: str, handle: str = "alice.test") -> str:
    """Signs the `token` app in to one of the sandbox's AT Protocol accounts, and returns the session token."""
    return session_id(browser.get(f"{origin}/mobile-auth", params={"provider": "atproto", "handle": handle}))
