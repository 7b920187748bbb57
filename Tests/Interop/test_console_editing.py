"""The console's forms over HTTP: making, changing and merging users."""

import html
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote
from uuid import UUID

import pytest
from support.deployment import Deployment, Operator, text_of
from support.forms import Form
from support.kedge import Kedge, key_file
from support.postgres import Postgres
from support.stage import eventually
from support.web import Client, bearer


@pytest.fixture
def operator(deployment: Deployment) -> Operator:
    return Operator(deployment.start())


def test_a_new_user_is_ready_for_their_first_sign_in(deployment: Deployment, operator: Operator) -> None:
    page = operator.new_user().submit(
        identities="corp:alice, calendar:alice", displayName="Alice Ames", roles="staff admin", metadata='{"seats": 3}'
    )
    assert all(part in text_of(page.text) for part in ("Alice Ames", "admin staff", '{"seats":3}', "calendar:alice"))
    session = deployment.sign_in("alice")
    check = Client().get(f"{deployment.url}/api/auth/session", headers=bearer(session)).json()
    assert page.url == deployment.user_url(str(UUID(check["userId"])))
    assert (check["displayName"], check["roles"], check["metadata"]) == ("Alice Ames", ["admin", "staff"], {"seats": 3})

    operator.new_user().submit(identities="corp:bob", id="legacy/7")
    assert deployment.user_of(deployment.sign_in("bob")) == "legacy/7"


def test_name_roles_and_metadata_are_set_and_cleared(deployment: Deployment, operator: Operator) -> None:
    alice = deployment.user_of(deployment.sign_in("alice"))

    def attributes() -> list[object]:
        return [deployment.account(alice)[name] for name in ("displayName", "roles", "metadata")]

    typed = {"displayName": "Alice Ames", "roles": "admin, staff", "metadata": '{"plan":"pro"}'}
    assert "roles: admin, staff" in operator.form(alice, "edit").submit(**typed).text
    assert attributes() == ["Alice Ames", ["admin", "staff"], {"plan": "pro"}]
    form = operator.form(alice, "edit")
    assert typed.items() <= form.fields.items()
    form.submit(**dict.fromkeys(typed, ""))
    assert attributes() == ["Alice", [], {}]


def test_a_form_left_open_does_not_give_back_a_role(deployment: Deployment, operator: Operator) -> None:
    alice = deployment.user_of(deployment.sign_in("alice"))
    operator.form(alice, "edit").submit(roles="admin staff")
    left_open = operator.form(alice, "edit")
    Operator(deployment).form(alice, "edit").submit(roles="staff")

    left_open.submit(displayName="Alice Ames")
    account = deployment.account(alice)
    assert (account["displayName"], account["roles"]) == ("Alice Ames", ["staff"])

    # Nor does the form that comes back after a mistake.
    Form(operator, left_open.submit(metadata="{")).submit(metadata='{"plan": "pro"}')
    account = deployment.account(alice)
    assert (account["metadata"], account["roles"]) == ({"plan": "pro"}, ["staff"])


def test_a_form_left_open_does_not_overwrite_what_it_never_showed(deployment: Deployment, operator: Operator) -> None:
    alice = deployment.user_of(deployment.sign_in("alice"))
    operator.form(alice, "edit").submit(roles="admin staff")
    left_open = operator.form(alice, "edit")
    Operator(deployment).form(alice, "edit").submit(roles="staff")

    warning = left_open.submit(roles="admin, staff, editor")
    assert "Roles was changed meanwhile, to: staff." in text_of(warning.text)
    assert deployment.account(alice)["roles"] == ["staff"]
    Form(operator, warning).submit(roles="staff, editor")
    assert deployment.account(alice)["roles"] == ["editor", "staff"]


def test_a_thiefs_identity_is_detached_and_banned(deployment: Deployment, operator: Operator) -> None:
    stolen = deployment.sign_in("alice")
    alice = deployment.user_of(stolen)
    operator.form(alice, "detach-and-ban?identity=corp:alice").submit()
    assert not deployment.is_live(stolen) and not deployment.account(alice)["banned"]
    assert "corp:alice is banned" in text_of(operator.form(alice, "attach").submit(identity="corp:alice").text)


def test_an_identity_is_attached_and_the_first_one_detached(deployment: Deployment, operator: Operator) -> None:
    first = deployment.sign_in("alice")
    alice = deployment.user_of(first)
    operator.form(alice, "attach").submit(identity="calendar:alice")
    second = deployment.sign_in("alice", provider="calendar")
    assert deployment.user_of(second) == alice

    question = operator.form(alice, "detach?identity=corp%3Aalice")
    assert deployment.identities(alice) == {"corp:alice", "calendar:alice"}
    assert "Identity unlinked" in question.submit().text
    assert deployment.identities(alice) == {"calendar:alice"}
    assert deployment.is_live(second) and not deployment.is_live(first)
    assert deployment.user_of(deployment.sign_in("alice")) != alice


def test_the_did_that_names_a_user_stays_attached(deployment: Deployment, operator: Operator) -> None:
    did = deployment.user_of(deployment.sign_in("alice.test", provider="atproto"))
    page = operator.form(did, "attach").submit(identity="corp:alice").text
    assert 'aria-label="Detach corp:alice"' in page and f'aria-label="Detach {did}"' not in page
    assert operator.act(f"{deployment.user_url(did)}/detach", identity=did).status_code == 409
    assert deployment.identities(did) == {did, "corp:alice"}


def test_a_merge_asks_first_and_keeps_both_ids_working(deployment: Deployment, operator: Operator) -> None:
    staying, leaving = deployment.sign_in("alice"), deployment.sign_in("bob")
    alice, bob = deployment.user_of(staying), deployment.user_of(leaving)
    operator.form(alice, "edit").submit(roles="staff", metadata='{"plan": "pro"}')
    operator.form(bob, "edit").submit(roles="admin", metadata='{"plan": "free", "seats": 3}')

    question = operator.form(alice, "choose-merge").submit(**{"from": "corp:bob"})
    assert f"Stays alice@example.com ID {alice} Is merged bob@example.org ({bob})" in text_of(question.text)
    assert "with the roles admin" in question.text and operator.form_token not in question.url
    assert deployment.is_live(leaving)

    page = text_of(Form(operator, question).submit().text)
    assert "Another account merged into this one" in page and f"Also known as {bob}" in page
    [account] = deployment.accounts()
    assert (account["roles"], account["metadata"]) == (["admin", "staff"], {"plan": "pro", "seats": 3})
    assert deployment.is_live(staying) and not deployment.is_live(leaving)
    assert deployment.user_of(deployment.sign_in("bob")) == alice
    assert operator.get(deployment.user_url(bob)).url == deployment.user_url(alice)


def test_a_mistake_comes_back_with_what_was_typed(deployment: Deployment, operator: Operator) -> None:
    alice = deployment.user_of(deployment.sign_in("alice"))
    deployment.sign_in("bob")
    before = deployment.accounts()
    attributes = {"displayName": "Carol Cole", "roles": "staff", "metadata": '{\r\n  "plan": "pro"\r\n}'}
    creation = (operator.new_user(), {"identities": "corp:carol", "id": "carol", **attributes})
    editing = (operator.form(alice, "edit"), attributes)
    attaching = (operator.form(alice, "attach"), {})
    for (form, right), wrong, status, complaint in (
        (creation, {"identities": ""}, 400, "identities must name"),
        (creation, {"identities": "corp:carol, carol@example.com"}, 400, "identities must be"),
        (creation, {"identities": "corp:carol, corp:bob"}, 409, "identity corp:bob already belongs"),
        (creation, {"id": "two words"}, 400, "id must be"),
        (creation, {"id": alice}, 409, "id names someone else"),
        (creation, {"metadata": "[]"}, 400, "metadata must be"),
        (editing, {"displayName": "x" * 257}, 400, "displayName is over"),
        (editing, {"roles": "staff, admin!"}, 400, "roles[1] must be"),
        (editing, {"metadata": "{plan: pro"}, 400, "metadata must be"),
        (editing, {"metadata": json.dumps({"note": "x" * 2048})}, 400, "metadata is over"),
        (attaching, {"identity": "nowhere:carol"}, 400, "identity must be"),
        (attaching, {"identity": "corp:bob"}, 409, "identity corp:bob already belongs"),
    ):
        page = form.submit(**right | wrong)
        again = Form(operator, page)
        assert page.status_code == status and complaint in again.alert, wrong
        assert again.fields == form.fields | right | wrong
        assert deployment.accounts() == before, wrong

    for other, status, complaint in (("corp:nobody", 404, "No user has this ID"), ("corp:alice", 409, "the same user")):
        page = operator.form(alice, "choose-merge").submit(**{"from": other})
        assert page.status_code == status and complaint in Form(operator, page).alert
        assert operator.act(f"{deployment.user_url(alice)}/merge", **{"from": other}).status_code == status
    assert deployment.accounts() == before


def test_markup_that_an_operator_types_stays_text(deployment: Deployment, operator: Operator) -> None:
    markup = "\"'></textarea><b/id=x>{{formToken}}"
    user, identity, metadata = f"id{markup}", f"corp:{markup}", json.dumps({markup: markup}, separators=(",", ":"))
    typed = {"identities": identity, "id": user, "displayName": markup, "metadata": metadata}
    created = operator.new_user().submit(**typed)
    assert metadata in html.unescape(created.text) and identity in html.unescape(created.text)
    edit = operator.form(user, "edit")
    assert (edit.fields["displayName"], edit.fields["metadata"]) == (markup, metadata)
    refused = operator.new_user().submit(**typed)
    assert identity in Form(operator, refused).alert and typed.items() <= Form(operator, refused).fields.items()

    alice = deployment.user_of(deployment.sign_in("alice"))
    question = operator.form(alice, "choose-merge").submit(**{"from": user})
    paths = ("edit", "attach", "choose-merge", f"detach?identity={quote(identity, safe='')}")
    pages = [operator.get(f"{deployment.user_url(user)}/{path}") for path in paths]
    pages += [created, refused, question, operator.get(f"{deployment.admin_url}/console/users")]
    pages.append(Form(operator, question).submit())
    for page in pages:
        assert "<b/id" not in page.text and user in html.unescape(page.text), page.url
    assert deployment.account(alice)["mergedUsers"] == [user]


def test_each_form_needs_its_token(deployment: Deployment, operator: Operator) -> None:
    alice = deployment.user_of(deployment.sign_in("alice"))
    deployment.sign_in("bob")
    user = deployment.user_url(alice)
    others_token = Operator(deployment).form_token
    for url, fields in (
        (f"{deployment.admin_url}/console/new-user", {"identities": "corp:carol"}),
        (f"{user}/edit", {"roles": "admin", "was_roles": ""}),
        (f"{user}/attach", {"identity": "calendar:alice"}),
        (f"{user}/detach", {"identity": "corp:alice"}),
        (f"{user}/merge", {"from": "corp:bob"}),
    ):
        before, own = deployment.accounts(), fields | {"form_token": operator.form_token}
        assert Client().post(url, data=own).url == f"{deployment.admin_url}/console/sign-in"
        assert operator.get(url, params=own).status_code == 200
        for form in (fields, fields | {"form_token": others_token}):
            assert operator.post(url, data=form).status_code == 403
        assert operator.post(url, data=own, headers={"Origin": deployment.url}).status_code == 403
        assert deployment.accounts() == before, url
        # So the fields were right all along.
        operator.post(url, data=own).raise_for_status()
        assert deployment.accounts() != before, url


class _Upstream(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def test_a_role_opens_and_closes_a_route_on_another_node(deployment: Deployment) -> None:
    stage, other = deployment.stage, Kedge(deployment.stage)
    keys = stage.write("keys.json", key_file())
    route = {"prefix": "/staff/", "to": f"{stage.serve(_Upstream)}/", "send": "identity", "roles": ["staff"]}
    deployment.start(database=Postgres(stage).url, keysFile=str(keys), publicUrl=deployment.url, routes=[route])
    shared = json.loads(deployment.kedge.config_file.read_text())
    other.configure(shared, listen=other.address, admin={"listen": other.admin_address}).start()
    session, operator = deployment.sign_in("alice"), Operator(deployment)

    def status() -> int:
        return Client().get(f"{other.url}/staff/rota", headers=bearer(session)).status_code

    # The other node now has the session in its cache, without the role.
    assert status() == 403
    operator.form("corp:alice", "edit").submit(roles="staff")
    eventually("the route to open", lambda: status() == 204)
    operator.form("corp:alice", "edit").submit(roles="")
    eventually("the route to close", lambda: status() == 403)
