import Foundation
import KedgeCore
import KedgeHarness
import KedgeSessions
import Testing

@testable import KedgeStorage

/// From the store that the last release with format 1 wrote.
@Suite(.timeLimit(.minutes(10))) struct MigrationTests {
    private static let fixture: URL = URL(filePath: #filePath).deletingLastPathComponent()
        .appending(path: "../../Fixtures/format-1").standardized
    private let alice: UserID = "did:plc:alicealicealicealice2222"
    private let bob: UserID = "did:plc:bobbobbobbobbobbobbobbob"

    @Test(arguments: Backend.databases)
    func everySessionUserGrantAndPendingSignInIsIntact(on backend: Backend) async throws {
        try await withFormat1(on: backend) { location in
            let before = try location.lastingRows(users: "users", singleUse: "tickets")
            let keys = try KeyRing(
                KeyFile.parse(Secret(Data(contentsOf: Self.fixture.appending(path: "keys.json")).text)))
            try await location.withStore { store throws in
                #expect(try location.lastingRows(users: "identities", singleUse: "single_use") == before)
                let sessions = try await store.sessions(ofUser: nil, limit: 9)
                #expect(sessions.map(\.userID).sorted() == ["corp:alice", alice, alice])
                for session in sessions {
                    let grant = try #require(try await store.session(session.hash)?.grant)
                    #expect(grant.owner == .session && grant.identityID == session.identityID)
                    #expect(throws: Never.self) {
                        try keys.open(grant.sealed.box, as: Grant.self, row: "grant \(session.hash)")
                    }
                }
                #expect(try await store.due(for: .revocation, limit: 9).contains(SessionHash("orphan")))
                #expect(try await store.owners(of: GrantID("orphan")) == [.nobody])
                #expect(try await store.singleUse("pending", now: now) == .unclaimed(.sample()))
                #expect(try await store.singleUse("proof", now: now) == .spent)

                let accounts = try await store.accounts(matching: "", after: nil, limit: 9).items
                #expect(accounts.map(\.user.id) == ["corp:alice", alice, bob])
                #expect(accounts.flatMap(\.identities).map(\.provider) == ["corp", "atproto", "atproto"])
                #expect(accounts[1].user.createdAt == sessions.filter { $0.userID == alice }.map(\.createdAt).min())
                #expect(try await accounts[2].user.createdAt == store.announcedKeys().values.min())
                #expect(try await store.search("ALICE").sorted() == ["corp:alice", alice.description])
                #expect(try await store.events(ofUser: nil, before: nil, limit: 9).items == [])
            }
        }
    }

    @Test(arguments: Backend.databases)
    func whatAClockThatWasAheadHadScheduledIsBroughtForward(on backend: Backend) async throws {
        try await withFormat1(on: backend) { location in
            let today = Timestamp(milliseconds: Int64(Date.now.timeIntervalSince1970 * 1000))
            let ahead = today + .days(1)
            let grants: [(key: String, workAt: Timestamp, failedAt: Timestamp?, isOrphan: Int, isMisdated: Bool)] = [
                ("idle", ahead + .days(7), nil, 0, true), ("ended", ahead, nil, 1, true),
                ("failing", ahead + .minutes(15), ahead, 0, true), ("sound", today + .days(7), nil, 0, false),
                ("backing off", today + .minutes(15), today, 1, false),
            ]
            let box = SealedBox.sample()
            try location.connect().run(
                all: grants.map {
                    """
                    INSERT INTO grants (key, user_id, provider, version, key_id, box, scope, work_at, failed_at, is_orphan)
                    VALUES (
                        \($0.key), \(bob), 'atproto', 1, \(box.keyID), \(box.bytes), '', \($0.workAt), \($0.failedAt),
                        \($0.isOrphan))
                    """
                })
            try await location.withStore { store throws in
                #expect(try await store.bringForwardGrants(of: ["atproto"], scheduledAfter: today, now: today))
                for (key, workAt, _, _, isMisdated) in grants {
                    let grant = try await store.grant(GrantID(key), now: today)?.grant
                    #expect(grant?.sealed.workAt == (isMisdated ? today : workAt), "\(key)")
                }
            }
        }
    }

    @Test(arguments: Backend.databases)
    func oddProfilesStayWholeAndAreFound(on backend: Backend) async throws {
        try await withFormat1(on: backend) { location in
            let texts = ["\0", #"\u0000"#, "\\\0", "\u{1}\u{2}", "\"'\n", "É名前🛶", "\u{2028}\u{FFFF}"]
            let identities = texts.enumerated().map { number, text in
                let profile = Profile(
                    handle: "corp:\(number):\(text)", displayName: text, email: "Odd\(number)\(text)@x", groups: [text])
                return Identity(id: IdentityID(profile.handle), provider: "corp", profile: profile)
            }
            try location.connect().run(
                all: identities.map { try "INSERT INTO users VALUES (\($0.id), \(json: $0.profile))" })
            try await location.withStore { store throws in
                for identity in identities { #expect(try await store.identity(identity.id)?.identity == identity) }
                #expect(try await store.search("odd", limit: 2) == identities.map(\.id.description))
                #expect(try await store.search(#"odd1\u0000@"#) == [identities[1].id.description])
                #expect(try await store.search("é名") == [identities[5].id.description])
            }
        }
    }

    @Test(arguments: Backend.databases)
    func aProcessThatIsKilledHalfwayLosesNothing(on backend: Backend) async throws {
        try await withFormat1(on: backend) { location in
            let before = try location.lastingRows(users: "users", singleUse: "tickets")
            let blocker = try location.connect()
            try blocker.run(all: backend == .postgres ? Self.postgresStall : Self.sqliteStall)
            try await World.run { world in
                var config: World.Config = [
                    "dataDir": .string(URL(filePath: location.description).deletingLastPathComponent().path)
                ]
                if case .postgres(let url) = location { config = ["database": .string(url.reveal())] }
                let kedge = try world.launch(
                    ["serve"], environment: ["KEDGE_CONFIG_JSON": JSON.encode(world.config(config)).text])
                // By this step, columns have been renamed and the table of users is gone.
                try await eventually { kedge.errors.contains("name=grants") || !kedge.isRunning }
                try #require(kedge.isRunning, "\(kedge.errors)")
                await kedge.kill()
            }
            try blocker.run(backend == .postgres ? "ROLLBACK" : "DROP TRIGGER stall")

            try await eventually { try location.isUnlocked() }
            #expect(try blocker.value(of: "SELECT version FROM kedge_format") == 1)
            #expect(try location.lastingRows(users: "users", singleUse: "tickets") == before)
            #expect(try await location.withStore { try await $0.sessions(ofUser: nil, limit: 9).count } == 3)
        }
    }

    /// A statement that fails is an outage, to which every release answers 503.
    @Test(arguments: Backend.databases)
    func anEarlierKedgeCanNeitherReadSessionsNorTakeLeases(on backend: Backend) async throws {
        try await withFormat1(on: backend) { location in
            let ofEarlierFormats: [SQL] = [
                "SELECT s.device FROM sessions s", "SELECT key FROM changes", "SELECT lease_holder FROM grants",
            ]
            try location.connect().run(all: ofEarlierFormats)
            try await location.withStore { _ in }
            for statement in ofEarlierFormats {
                #expect(throws: (any Error).self) { try location.administer(statement) }
            }
        }
    }

    /// Each keeps the migration's last statement from finishing.
    private static let postgresStall: [SQL] = ["BEGIN", "SELECT 1 FROM kedge_format FOR UPDATE"]
    private static let sqliteStall: [SQL] = [
        """
        CREATE TRIGGER stall BEFORE UPDATE ON kedge_format BEGIN
            SELECT count(*) FROM (WITH RECURSIVE forever (n) AS (SELECT 1 UNION ALL SELECT n FROM forever) SELECT n FROM forever);
        END
        """
    ]

    /// The fixture, with the kinds of row that it lacks.
    private func withFormat1(on backend: Backend, _ test: (DatabaseLocation) async throws -> Void) async throws {
        try await backend.withLocation { location in
            switch location {
            case .sqlite(let path):
                try Data(contentsOf: Self.fixture.appending(path: "kedge.sqlite")).write(to: URL(filePath: path))
            case .postgres(let url):
                try await KedgeHarness.Database.execute("\\i \(Self.fixture.path)/postgres.sql", at: url.reveal())
            }
            let box = SealedBox.sample()
            try location.connect().run(all: [
                "INSERT INTO tickets VALUES ('pending', \(box.keyID), \(box.bytes), \(now + .minutes(1)))",
                "INSERT INTO tickets VALUES ('proof', NULL, NULL, \(now + .minutes(1)))",
                """
                INSERT INTO grants (key, user_id, provider, version, key_id, box, scope, work_at, is_orphan)
                VALUES ('orphan', \(bob), 'atproto', 3, \(box.keyID), \(box.bytes), 'atproto', 0, 1)
                """,
            ])
            try await test(location)
        }
    }
}

extension DatabaseLocation {
    /// What format 1 holds, whatever it is called now.
    fileprivate func lastingRows(users: SQL, singleUse: SQL) throws -> [[SQLValue]] {
        let selections: [(rows: SQL, columnCount: Int)] = [
            ("* FROM sessions", 13), ("* FROM grants", 10),
            ("key, failure_count, failed_at, lease_until FROM grants", 4),
            ("id, profile FROM \(users)", 2), ("name, key_id, box, expires_at FROM \(singleUse)", 4),
            ("* FROM issuers", 2), ("* FROM announced_keys", 2),
        ]
        let connection = try connect()
        return try selections.flatMap { rows, columnCount in
            try connection.run("SELECT \(rows) ORDER BY 1").map { Array($0.remaining.prefix(columnCount)) }
        }
    }

    /// PostgreSQL notices that a client is gone only when it next answers.
    fileprivate func isUnlocked() throws -> Bool { (try? connect().run("SELECT 1 FROM sessions")) != nil }
}
