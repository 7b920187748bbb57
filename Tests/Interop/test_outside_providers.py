"""Kedge as a client of providers that others wrote. Tokens expire by Kedge's clock, which the tests put forward."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import pytest
import requests
from providers.django_toolkit import DjangoToolkit
from providers.glewlwyd import Glewlwyd
from providers.lemonldap import LemonLDAP
from providers.provider import CLIENT_ID, CLIENT_SECRET, TOKEN_SECONDS, OutsideProvider
from support.kedge import Config, Kedge, provide_keys
from support.stage import Stage, eventually
from support.web import Client, app_link, bearer, session_id


@dataclass(frozen=True)
class SignedIn:
    provider: OutsideProvider
    kedge: Kedge
    entry: Config
    session: str

    def send(self, method: str, path: str) -> requests.Response:
        return Client().request(method, self.kedge.url + path, headers=bearer(self.session))

    def call_api(self) -> requests.Response:
        return self.send("GET", "/corp/me")

    def let_token_expire(self) -> None:
        self.kedge.stage.advance_clock(TOKEN_SECONDS + 1)


@pytest.fixture(params=[Glewlwyd, DjangoToolkit, LemonLDAP])
def user(request: pytest.FixtureRequest, stage: Stage) -> SignedIn:
    provide_keys(stage)
    kedge = Kedge(stage)
    provider: OutsideProvider = request.param(stage, f"{kedge.url}/v1/auth/corp/callback")
    entry = {"id": "corp", "type": "oidc", "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET, **provider.settings}
    kedge.configure(
        providers=[entry], routes=[{"prefix": "/corp/me", "to": provider.userinfo, "send": "token"}]
    ).start()
    browser = Client()
    start = browser.get(f"{kedge.url}/v1/auth/corp?platform=mobile", allow_redirects=False)
    return SignedIn(provider, kedge, entry, session_id(provider.consent(browser, app_link(start))))


def test_a_token_route_calls_as_the_user_who_signed_in(user: SignedIn) -> None:
    claims = user.provider.claims(user.call_api())
    assert claims["email"] == user.provider.email
    [created] = eventually("the audit event", lambda: user.kedge.events("user.created"))
    user_id = user.send("GET", "/api/auth/session").json()["userId"]
    assert f"user={user_id} " in created and f"corp:{claims['sub']}" in created
    assert user.provider.refresh_tokens() == [True]


@pytest.mark.parametrize("user", [LemonLDAP], indirect=True)
def test_the_profile_comes_from_signed_userinfo(user: SignedIn) -> None:
    """This provider's ID tokens have no name."""
    assert user.call_api().headers["Content-Type"] == "application/jwt"
    assert user.send("GET", "/api/auth/session").json()["displayName"] == "Doctor Who"


def test_fifty_calls_at_once_share_one_refresh(user: SignedIn) -> None:
    together = Barrier(50)

    def call(_: int) -> int:
        together.wait()
        return user.call_api().status_code

    for expiries in (1, 2, 3):
        user.let_token_expire()
        with ThreadPoolExecutor(together.parties) as pool:
            assert set(pool.map(call, range(together.parties))) == {200}
        assert user.provider.refreshes() == expiries
        assert user.provider.refresh_tokens().count(True) == 1


def test_an_outage_signs_nobody_out(user: SignedIn) -> None:
    user.provider.process.stop()
    user.let_token_expire()
    assert user.send("GET", "/mobile/refresh-token").status_code == 200
    eventually("a failed refresh", lambda: user.kedge.events("refresh_failed"))
    assert user.send("GET", "/api/auth/session").status_code == 200

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(user.call_api)
        # Each step runs down the call's timeout.
        eventually("the call to give up", lambda: user.kedge.stage.advance_clock(1) or waiting.done())
    assert (waiting.result().status_code, "Retry-After" in waiting.result().headers) == (503, True)

    user.provider.start()
    user.kedge.stage.advance_clock(60)
    assert user.call_api().status_code == 200
    assert (user.provider.refreshes(), user.provider.refresh_tokens()[-1]) == (1, True)


@pytest.mark.parametrize("user", [Glewlwyd, DjangoToolkit], indirect=True)
def test_signing_out_revokes_the_grant(user: SignedIn) -> None:
    assert user.send("POST", "/api/auth/logout").json()["success"]
    assert user.call_api().status_code == 401
    eventually("the revocation", lambda: user.provider.refresh_tokens() == [False])


def test_the_check_tells_a_wrong_secret_from_the_right_one(user: SignedIn) -> None:
    assert "ok      provider corp" in user.kedge.command("check")
    user.kedge.configure(providers=[{**user.entry, "clientSecret": "mistyped"}])
    assert "The provider refuses this client" in user.kedge.command("check", status=1)


def test_a_revoked_grant_ends_the_session(user: SignedIn) -> None:
    user.provider.withdraw_consent()
    user.let_token_expire()
    for reply in (user.call_api(), user.send("GET", "/api/auth/session")):
        assert (reply.status_code, reply.json()["error"]) == (401, "invalid_session")
    assert "reason=grant_" in eventually("the audit event", lambda: user.kedge.events("session.ended"))[0]
