"""All that one scenario takes place in."""

from urllib.parse import quote

import pytest
from requests import HTTPError
from support.gateway import Gateway
from support.kedge import Kedge, Sandbox, provide_keys
from support.stage import Stage
from support.web import Client, bearer

from harness.app import App
from harness.driver import Driver, Json
from harness.inbox import Inbox
from harness.person import Person

MINUTE: int = 60
HOUR: int = 60 * MINUTE
REFRESH: str = "/v1/auth/refresh"
SESSION: str = "/api/auth/session"
TOKEN: str = "/oauth/token"
ADMIN_TOKEN: str = "an-admin-token-for-the-scenarios"


def only(*kinds: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("kind", kinds)


class World:
    """Kedge has an app for each kind of session: `code`, `token`, and `bound`, which has `bindAccess`."""

    def __init__(self, stage: Stage, driver: Driver, *, has_passkeys: bool) -> None:
        self.stage: Stage = stage
        self.driver: Driver = driver
        self.sandbox: Sandbox = Sandbox(stage)
        self.sandbox.sign_with_es256()
        self.kedge: Kedge = Kedge(stage)
        self.gateway: Gateway = Gateway(stage, self.kedge.address)
        self.public_url: str = self.gateway.url
        self.person: Person = Person(stage, self.sandbox)
        self.inbox: Inbox = Inbox(stage)
        self.clock_error: float = 0

        atproto, corp = self.sandbox.config["providers"]
        self.providers: list[Json] = [
            atproto,
            {**corp, "signIn": True, "connect": {"scopes": ["calendar.read"]}},
            self.inbox.provider,
            {"type": "guest"},
        ]
        self.apps: dict[str, Json] = {
            "code": {"handoff": "code"},
            "token": {"handoff": "token"},
            "bound": {"handoff": "code", "bindAccess": True},
        }
        api = f"{self.sandbox.origins['oidc']}/api/"
        self.routes: list[Json] = [
            {"prefix": "/calendar/", "to": api, "send": "token", "providers": ["corp"], "scopes": ["calendar.read"]}
        ]
        self.further_config: dict[str, Json] = {}
        if has_passkeys:
            self.add_passkeys()
        provide_keys(stage)
        self.start_kedge()
        self.pass_time(0)

    def start_kedge(self) -> None:
        self.kedge.configure(
            self.sandbox.config,
            self.further_config,
            publicUrl=self.public_url,
            admin={"listen": self.kedge.admin_address, "token": ADMIN_TOKEN},
            accounts={"linking": True, "merging": True, "editName": True, "deletion": True},
            providers=self.providers,
            apps=[{"id": kind, "redirectUris": [redirect_uri(kind)], **app} for kind, app in self.apps.items()],
            routes=self.routes,
        ).start()

    def restart_kedge(self) -> None:
        """With `providers`, `apps`, `routes` and `further_config` as they now are."""
        self.kedge.process.stop()
        self.start_kedge()

    def offer_sheets(self) -> None:
        config = Client().get(f"{self.sandbox.origins['directory']}/_control/oidc/sheet-config").json()
        self.providers += config["providers"]
        for kind in ("code", "bound"):
            self.apps[kind]["native"] = config["native"]
        self.restart_kedge()

    def add_passkeys(self) -> None:
        """And restore keys, from Kedge's next start on."""
        self.providers.append({"type": "passkey"})
        for kind in ("code", "bound"):
            self.apps[kind]["restoreKeys"] = True

    def pass_time(self, seconds: float) -> None:
        """For Kedge, the sandbox and the device."""
        self.stage.advance_clock(seconds)
        self.set_clock_error(self.clock_error)

    def set_clock_error(self, seconds: float) -> None:
        self.clock_error = seconds
        self.driver.start("clock", offset=self.stage.clock_shift + seconds).wait()

    def launch(self, kind: str, *, storage: str | None = None, server: str | None = None, **members: object) -> App:
        client = self.driver.new_name("client")
        app = App(self.driver, client, storage or self.driver.new_name("storage"), server or self.public_url)
        app.do(
            "open",
            server=app.server,
            app=kind,
            redirectUri=redirect_uri(kind),
            handoff=self.apps[kind]["handoff"],
            storage=app.storage,
            person=self.person.url,
            **members,
        )
        return app

    def signed_in(self, kind: str, **members: object) -> App:
        app = self.launch(kind, **members)
        app.sign_in()
        return app

    def mailed_code(self, app: App, email: str = "ada@example.com", **members: object) -> dict[str, str]:
        """The members with which a command enters it."""
        request = app.do("requestEmailCode", email=email, **members)
        return {"request": request["kept"], "code": self.inbox.read()["code"]}

    def refreshes(self) -> int:
        """How many Kedge has granted. A first try that it answered with a nonce does not count."""
        return sum(1 for exchange in self.gateway.requests(REFRESH) if exchange.reply and exchange.reply.status == 200)

    def admin(self, method: str, user: str, rest: str = "", json: Json = None) -> Json:
        url = f"http://{self.kedge.admin_address}/admin/users/{quote(user, safe='')}{rest}"
        response = Client().request(method, url, headers=bearer(ADMIN_TOKEN), json=json)
        response.raise_for_status()
        return response.json()

    def user_id(self, handle: str = "alice.test") -> str:
        url = f"{self.sandbox.origins['directory']}/xrpc/com.atproto.identity.resolveHandle"
        return Client().get(url, params={"handle": handle}).json()["did"]

    def live_sessions(self, handle: str = "alice.test") -> int:
        """A user who has been deleted, or was never made, has none."""
        try:
            return len(self.admin("GET", self.user_id(handle), "/sessions")["sessions"])
        except HTTPError as error:
            if error.response.status_code != 404:
                raise
            return 0


def redirect_uri(kind: str) -> str:
    return f"com.example.{kind}:/callback"
