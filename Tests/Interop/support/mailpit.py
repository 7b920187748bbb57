"""Mailpit, a mail server that keeps what it is sent. `Tests/Interop/install` installs it."""

import email
import email.policy
from email.message import EmailMessage
from pathlib import Path
from typing import Literal

from support.stage import ROOT, Process, Stage, eventually
from support.web import Client, Site

PROGRAM: Path = ROOT / ".build/conda/mailpit-1.30.1/bin/mailpit"
# Kedge verifies TLS for every name but `localhost`, and libcurl resolves this one to loopback by itself.
HOST: str = "mail.localhost"
USER: str = "harbor@example.com"
PASSWORD: str = "s3cret/of+the=mail"

Security = Literal["starttls", "tls", "none"]


class Mailpit:
    """It takes mail only from USER with PASSWORD."""

    def __init__(self, stage: Stage, security: Security = "starttls") -> None:
        self.site: Site = Site.create(stage, HOST)
        self.scheme: str = "smtps" if security == "tls" else "smtp"
        self.origin: str = f"{self.scheme}://{HOST}:{self.site.port}"
        api_port = stage.port()
        self.api: str = f"http://127.0.0.1:{api_port}/api/v1"
        tls = [f"--smtp-tls-cert={self.site.certificate}", f"--smtp-tls-key={self.site.key}"]
        self.process: Process = stage.start(
            PROGRAM,
            *(f"--smtp=127.0.0.1:{self.site.port}", f"--listen=127.0.0.1:{api_port}", "--database=mailpit.db"),
            *("--disable-version-check", "--smtp-disable-rdns"),
            f"--smtp-auth-file={stage.write('passwords', f'{USER}:{PASSWORD}')}",
            # Without TLS it would take the password in the clear, so only Kedge can be what prevents that.
            *(["--smtp-auth-allow-insecure"] if security == "none" else [*tls, f"--smtp-require-{security}"]),
        )
        self.process.wait_for_port(api_port)
        self.process.wait_for_port(self.site.port)

    def url(self, password: str = PASSWORD, host: str = HOST) -> str:
        return f"{self.scheme}://{USER}:{password}@{host}:{self.site.port}"

    def summaries(self) -> list[dict[str, object]]:
        return Client().get(f"{self.api}/messages").json()["messages"]

    def only_message(self) -> EmailMessage:
        """Waits for it. Mailpit adds a `Bcc` field for any recipient that only the envelope names."""
        [summary] = eventually("a mail", self.summaries)
        assert summary["Username"] == USER
        return parsed(Client().get(f"{self.api}/message/{summary['ID']}/raw").content)


def parsed(raw: bytes) -> EmailMessage:
    """Fails at any defect."""
    message = email.message_from_bytes(raw, policy=email.policy.strict)
    assert [defect for value in message.values() for defect in value.defects] == []
    return message


def part(message: EmailMessage, subtype: str) -> str:
    return message.get_body([subtype]).get_content().replace("\r\n", "\n")
