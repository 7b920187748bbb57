"""Measures what abandoned guests cost, and how fast expired ones are deleted. It fails if a target is missed."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial

import guest_store
import names
import requests
import waiting_store
from measuring import WARM_UP_SECONDS, cpu_seconds
from support.deployment import ADMIN_TOKEN
from support.kedge import Kedge
from support.postgres import Postgres
from support.stage import Process, Stage
from support.web import Client, bearer

USERS: int = 200
SAMPLES: int = 200
# More than a node deletes while it is watched. To expire all would only make the seeding longer.
EXPIRING: int = 100_000
IDLE_PERCENT: int = 2
# A call may take this many times as long with the guests, and a millisecond more for noise.
SLOWDOWN: float = 1.5
SLOWEST_SIGN_IN_SECONDS: int = 1

Call = Callable[[], requests.Response]


def seconds_of(call: Call) -> float:
    start = time.monotonic()
    reply = call()
    assert reply.status_code == 200 and not reply.history, f"{reply.url} answered {reply.status_code}: {reply.text}"
    return time.monotonic() - start


def median_milliseconds(*series: list[Call]) -> list[float]:
    """Of each series. They take turns, so that a drift in the machine's speed slows all alike."""
    turns = [[seconds_of(call) for call in turn] for turn in zip(*series, strict=True)]
    return [statistics.median(times) * 1000 for times in zip(*turns, strict=True)]


class Bench:
    """One store, which has some users and live guests from the start."""

    def __init__(self, stage: Stage, database: str, seconds: int) -> None:
        # It makes a debug build read a file whenever it reads the time.
        del stage.environment["KEDGE_TEST_CLOCK"]
        self.database: str = database
        self.seconds: int = seconds
        self.node: Kedge = Kedge(stage)
        self.admin_url: str = f"http://{self.node.admin_address}"
        self.client: Client = Client()
        self.servers: list[Process] = []
        self.store: waiting_store.Store = waiting_store.SQLite(stage.folder / "kedge.sqlite")
        stage.write("keys.json", stage.run(self.node.program, "keys", "generate"))
        config: dict[str, object] = {
            "dataDir": str(stage.folder),
            "admin": {"listen": self.node.admin_address, "token": ADMIN_TOKEN},
            "providers": [{"type": "guest"}, {"type": "email"}],
            "limits": {"loginsPerMinute": 0},
        }
        if database == "postgres":
            postgres = Postgres(stage, durable=True)
            self.servers.append(postgres.process)
            config["database"] = postgres.url
            self.store = waiting_store.PostgreSQL(postgres.url)
        self.node.configure(config).start()
        people = names.sample(USERS)
        for number, name in enumerate(people):
            user = {"identities": [f"email:user{number}@example.com"], "displayName": name}
            self.client.post(f"{self.admin_url}/admin/users", json=user, headers=bearer(ADMIN_TOKEN)).raise_for_status()
        self.tokens: list[str] = [self.sign_in().json()["access_token"] for _ in range(SAMPLES)]
        self.search: str = people[0][:3]
        self.node.process.stop()

    def sign_in(self) -> requests.Response:
        form = {"grant_type": "urn:kedge:grant-type:guest", "client_id": "mobile"}
        return self.client.post(f"{self.node.url}/oauth/token", data=form)

    def note(self, measure: str, figure: str) -> None:
        print(f"| {measure} | {self.database} | {figure} |", flush=True)

    def seed(self, count: int) -> None:
        start = time.monotonic()
        guest_store.fill(self.store, count)
        os.sync()
        print(f"{self.database}: seeded in {time.monotonic() - start:.0f} s", flush=True)

    def idle_percent(self) -> float:
        """Kedge's and the database's CPU time together, as a share of one core."""
        servers = [self.node.process, *self.servers]
        time.sleep(WARM_UP_SECONDS)
        before, start = sum(map(cpu_seconds, servers)), time.monotonic()
        time.sleep(self.seconds)
        return (sum(map(cpu_seconds, servers)) - before) * 100 / (time.monotonic() - start)

    def calls(self) -> dict[str, list[Call]]:
        """What to time. The node has seen none of the sessions since its start, so each check has to ask the store."""
        console, check = f"{self.admin_url}/console", f"{self.node.url}/api/auth/session"
        calls: dict[str, list[Call]] = {
            "A session check, not cached": [
                partial(self.client.get, check, headers=bearer(token)) for token in self.tokens
            ],
            "A guest's sign-in": [self.sign_in] * SAMPLES,
        }
        self.client.post(f"{console}/sign-in", data={"token": ADMIN_TOKEN}).raise_for_status()
        for measure, url, content in (
            ("The user list", f"{console}/users", "/console/users/"),
            ("A search", f"{console}/users?q={self.search}", "/console/users/"),
            ("A search that every guest's ID would match", f"{console}/users?q=guest", "Users"),
            ("The console's overview", console, "New guests"),
        ):
            assert content in self.client.get(url).text, url
            calls[measure] = [partial(self.client.get, url)] * (SAMPLES // 4)
        return calls

    def stop(self) -> None:
        assert not self.node.events("chore_failed"), self.node.events("chore_failed")
        self.node.process.stop()

    def comparison(self, control: "Bench", count: int) -> bool:
        """With `control`, a like store that gets no abandoned guests."""
        self.seed(count)
        control.node.start()
        self.node.start()
        idle_without, idle_beside = control.idle_percent(), self.idle_percent()
        self.note("Idle CPU", f"{idle_without:.1f}% with none, {idle_beside:.1f}% with {count:,}")
        results = [idle_beside < IDLE_PERCENT]
        control_calls = control.calls()
        for measure, calls in self.calls().items():
            without, beside = median_milliseconds(control_calls[measure], calls)
            self.note(measure, f"{without:.1f} ms with none, {beside:.1f} ms with {count:,}")
            results.append(beside < without * SLOWDOWN + 1)
        control.stop()
        self.stop()
        return all(results)

    def deletion(self, count: int) -> bool:
        """New guests sign in all the while, one after another."""
        expiring = min(count, EXPIRING)
        guest_store.expire(self.store, expiring)
        before = guest_store.guests(self.store)
        self.node.start()
        times: list[float] = []
        start = time.monotonic()
        while time.monotonic() - start < self.seconds and guest_store.has_expired(self.store):
            times.append(seconds_of(self.sign_in))
            time.sleep(0.05)
        self.stop()
        seconds = time.monotonic() - start
        deleted = before + len(times) - guest_store.guests(self.store)
        assert times and 0 < deleted <= expiring, f"{deleted} were deleted during {len(times)} sign-ins."
        self.note("Expired guests deleted", f"{deleted / seconds:,.0f} a second ({deleted:,} in {seconds:.1f} s)")
        self.note("Sign-ins meanwhile", f"the slowest of {len(times)} took {max(times):.2f} s")
        return max(times) < SLOWEST_SIGN_IN_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guests", type=int, default=1_000_000, help="at least 1,000")
    parser.add_argument("--seconds", type=int, default=10, help="how long an idle node, or the deletion, is watched")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    arguments = parser.parse_args()
    results: list[bool] = []
    for database in [arguments.only] if arguments.only else ["sqlite", "postgres"]:
        with Stage() as stage, Stage() as control_stage:
            bench, control = (Bench(each, database, arguments.seconds) for each in (stage, control_stage))
            results += [bench.comparison(control, arguments.guests), bench.deletion(arguments.guests)]
    if not all(results):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
