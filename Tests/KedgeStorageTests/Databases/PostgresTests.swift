import Foundation
import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSessions
import Testing

@testable import KedgeStorage

@Suite(.needsPostgres, .timeLimit(.minutes(10))) struct PostgresTests {
    private let killOthers: SQL = """
        SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
        """

    @Test func noCallerNoticesThatIdleConnectionsWereKilled() async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { store in
                let cursor = try await store.changes(since: nil).cursor
                for round in 0..<3 {
                    let keys = (0..<20).map { SessionHash("key\(round)-\($0)") }
                    try await concurrently(keys.count) { try await store.add(.sample(keys[$0])) }
                    #expect(try location.administer(killOthers).count > 0)
                    let found = try await concurrently(keys.count) { try await store.session(keys[$0])?.session.hash }
                    #expect(found == keys)
                    #expect(try location.administer(killOthers).count > 0)
                }
                try await store.ending(.one(SessionHash("key0-0")))
                #expect(try await store.changes(since: cursor).sessions == [SessionHash("key0-0")])
            }
        }
    }

    @Test func aStepThatIsKilledHalfwayHappensOnce() async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { store in
                try await store.add(.sample(a))
                let blocker = try location.connect()
                // The commit updates the grant, then waits here to note the change.
                try blocker.run(all: ["BEGIN", "LOCK TABLE changes"])
                async let isCommitted = store.commit(.sample(keyID: "new"), to: a.grant, replacing: 1)
                let killWaiter: SQL = """
                    SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = 'changes'::regclass AND NOT granted
                    """
                try await eventually { try blocker.finds(killWaiter) }
                try blocker.run("ROLLBACK")
                #expect(try await isCommitted)
                #expect(try await store.grant(a)?.version == 2)
            }
        }
    }

    @Test func theChangeFeedAndLeasesNeverWaitBehindRequests() async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { store in
                try await store.add(.sample(a))
                _ = try await store.takeLease(on: a.grant, holder: "me", for: .seconds(15), replacing: nil, now: now)
                let cursor = try await store.changes(since: nil).cursor
                let blocker = try location.connect()
                try blocker.run(all: ["BEGIN", "LOCK TABLE sessions"])
                // Enough of them that, in one queue with these, a step would run out of time.
                let requests = (0..<60).map { index in Task { try await store.session(SessionHash("\(index)")) } }
                let waiting: SQL = "SELECT count(*) FROM pg_locks WHERE relation = 'sessions'::regclass AND NOT granted"
                try await eventually { try blocker.value(Int.self, of: waiting) >= 7 }
                #expect(try await store.changes(since: cursor).sessions == [])
                #expect(try await store.renewLease(on: a.grant, holder: "me", for: .seconds(15), now: now))
                try blocker.run("ROLLBACK")
                for request in requests { _ = await request.result }
            }
        }
    }

    @Test func leasesRunOnTheDatabasesClock() async throws {
        try await Backend.postgres.withStore { store in
            try await store.add(.sample(a))
            _ = try await store.takeLease(
                on: a.grant, holder: "slow", for: .minutes(2), replacing: nil, now: now - .days(9999))
            #expect(try await store.grant(a.grant, now: now + .days(9999))?.lease?.hasLapsed == false)
        }
    }

    @Test func aChangeThatCommitsLateIsStillListed() async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { store in
                let late = try location.connect()
                try late.run(all: ["BEGIN", "INSERT INTO changes (session_hash, changed_at) VALUES (\(a), 0)"])
                try await store.add(.sample(b))
                try await store.ending(.one(b))
                let changed = try await store.changes { try late.run("COMMIT") }
                #expect(changed == [a])
            }
        }
    }

    @Test func everyStepRunsUnderKedgesSettingsWhateverTheServersAre() async throws {
        try await KedgeHarness.Database.withPostgres { url in
            let hostile = "-c synchronous_commit=off -c default_transaction_isolation=serializable"
            let address = try PostgresAddress(
                Secret("\(url)&client_encoding=LATIN1&options=\(hostile.percentEncoded())"))
            let connection = try PostgresConnection(address)
            func settings(_ access: Access, _ names: String...) throws -> [String] {
                var values: [String] = []
                try connection.perform(access) {
                    values = try names.map { try connection.value(of: "SELECT current_setting(\($0))") }
                }
                return values
            }
            let (statement, idle) = ("statement_timeout", "idle_in_transaction_session_timeout")
            #expect(try settings(.migrate, statement, idle, "search_path") == ["30min", "30min", "kedge"])
            #expect(try settings(.read, statement, "search_path", "client_encoding") == ["3s", "kedge", "UTF8"])
            #expect(
                try settings(.write, statement, idle, "synchronous_commit", "transaction_isolation")
                    == ["3s", "5s", "on", "read committed"])
        }
    }

    @Test func statementsArePreparedWhereThereIsNoPooler() async throws {
        try await Backend.postgres.withLocation { location in
            let connection = try location.connect()
            for _ in 0..<3 { try connection.run("SELECT 'repeated'") }
            let copies: SQL = "SELECT count(*) FROM pg_prepared_statements WHERE statement = \("SELECT 'repeated'")"
            #expect(try connection.value(Int.self, of: copies) == 1)
        }
    }

    @Test func aReadThatWaitsIsEndedByTheServer() async throws {
        try await KedgeHarness.Database.withPostgres { url in
            let connection = try PostgresConnection(PostgresAddress(Secret(url)))
            let error = #expect(throws: StoreUnavailable.self) { try connection.run("SELECT pg_sleep(60)") }
            #expect("\(try #require(error))".contains("statement timeout"))
        }
    }

    @Test func anEncodingThatCannotHoldEveryNameIsRefused() async throws {
        try await KedgeHarness.Database.withPostgres(options: "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0") {
            url in
            try await expectRefusal(saying: "LATIN1") { _ = try await Storage.open(.postgres(url: Secret(url))) }
        }
    }
}

@Suite(.timeLimit(.minutes(10))) struct PostgresAddressTests {
    @Test(arguments: ["hunter@two", "hunter/two", "hunter%two", "hunter/two?x", "hunter/?password=two"])
    func anUnencodedPasswordIsRefusedAndNeverQuoted(_ password: String) throws {
        let url = Secret("postgres://kedge:\(password)@127.0.0.1/kedge")
        let error = try #require(throws: StorageError.self) { try PostgresAddress(url) }
        #expect(!"\(error) \(DatabaseLocation.postgres(url: url))".contains("hunter"))
    }

    @Test(arguments: ["pgbouncer=true", "sslmode=require&pgbouncer=true&connection_limit=1"])
    func anUnknownParameterIsNamed(in query: String) throws {
        let url = Secret("postgres://kedge:hunter@127.0.0.1/kedge?\(query)")
        let error = try #require(throws: StorageError.self) { try PostgresAddress(url) }
        #expect(error.description == "The URL has the parameter `pgbouncer`, which libpq does not know. Remove it.")
    }

    @Test(arguments: ["kedge:a?hunter=b@127.0.0.1/%", "kedge:a/?hunter=b@127.0.0.1", "127.0.0.1?password=a&hunter=b"])
    func theRestOfAPasswordIsNotNamedAsAParameter(_ rest: String) throws {
        let error = try #require(throws: StorageError.self) { try PostgresAddress(Secret("postgres://\(rest)")) }
        #expect(!error.description.contains("hunter"))
    }

    /// Nothing connects: the URLs are only read.
    @Test(arguments: [
        "db.example/kedge?", "127.0.0.1,db.example/kedge?", "127.0.0.1.example/kedge?", "/kedge?host=db.example&",
        "localhost/kedge?hostaddr=192.0.2.1&", "/kedge?service=kedge&",
    ])
    func aURLToAnotherMachineMustStateItsSSLMode(_ rest: String) throws {
        let error = try #require(throws: StorageError.self) {
            try PostgresAddress(Secret("postgres://\(rest)user=kedge"), environment: [:])
        }
        #expect(error.description.contains("sslmode=verify-full"))
        _ = try PostgresAddress(Secret("postgres://\(rest)sslmode=disable"), environment: [:])
    }

    @Test func aURLToThisMachineNeedsNoSSLMode() throws {
        for rest in ["localhost/kedge", "127.0.0.1:5433/kedge", "[::1]/kedge", "/kedge", "/kedge?host=/run/postgresql"]
        {
            _ = try PostgresAddress(Secret("postgres://\(rest)"), environment: [:])
        }
        #expect(throws: StorageError.self) {
            try PostgresAddress(Secret("postgres:///kedge"), environment: ["PGHOST": "db.example"])
        }
    }

    @Test func anAddressIsShownWithoutItsCredentials() {
        let url = Secret("postgres://kedge:hunter%40two@127.0.0.1:5433/sessions?sslmode=verify-full")
        #expect(DatabaseLocation.postgres(url: url).description == "postgres://127.0.0.1:5433/sessions")
    }
}
