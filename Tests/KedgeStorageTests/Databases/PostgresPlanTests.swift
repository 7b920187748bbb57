import KedgeCore
import KedgeHarness
import KedgeSessions
import Testing

@testable import KedgeStorage

@Suite(.needsPostgres, .timeLimit(.minutes(10))) struct PostgresPlanTests {
    /// Many rows, of which none is in a partial index that lists waiting work or imported users.
    private let settledRows: [SQL] = [
        "INSERT INTO users (id, created_at) SELECT md5(n::text), 0 FROM generate_series(1, 20000) AS n",
        """
        INSERT INTO grants (key, identity_id, provider, version, key_id, box, scope)
        SELECT id, id, 'google', 1, 'storage-1', '', '' FROM users
        """,
        "INSERT INTO single_use (name, expires_at) SELECT id, 1900000000000 FROM users",
        "ANALYZE users, grants, single_use",
    ]
    private let indexesInUse: SQL = """
        SELECT indexrelname::text FROM pg_stat_user_indexes JOIN pg_index USING (indexrelid)
        WHERE idx_scan > 0 AND relname IN ('users', 'grants', 'single_use') AND (indpred IS NOT NULL OR indisprimary)
        """
    private let otherConnections: SQL = """
        SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
        """

    /// Such an index can fill with a tenth of its table before the server counts again.
    @Test func noStepOnOneUserReadsAPartialIndexThatSeemsEmpty() async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { _ in }
            try location.connect().run(all: settledRows)
            try await location.withStore { try await takeSteps(in: $0) }

            // A connection reports what it has read when it closes.
            let observer = try location.connect()
            try await eventually { try !observer.finds(otherConnections) }
            let used: [String] = try observer.run(indexesInUse).map { try $0.next() }
            #expect(used.count == 3 && used.allSatisfy { $0.contains("_pkey") }, "\(used)")
        }
    }

    /// The server has no statistics on a queue's length, and takes it for far shorter than it is.
    @Test(arguments: [300, 3000, 6000])
    func aLookForDueGrantsReadsOnlyItsBatch(waiting: Int) async throws {
        try await Backend.postgres.withLocation { location in
            try await location.withStore { _ in }
            try location.connect().run(all: [
                """
                INSERT INTO grants (key, identity_id, provider, version, key_id, box, scope, issuer, work_at)
                SELECT md5(n::text), n, CASE WHEN n % 8 = 0 THEN 'atproto' ELSE 'corp' || n % 8 END, 1, 'storage-1', '',
                    repeat('x', 900), 'issuer', n * 7919 % 100003
                FROM generate_series(1, \(waiting * 8)) AS n
                """,
                "ANALYZE grants",
            ])
            try await location.withStore { store in
                for busy in [[], ["other"]] {
                    let due = try await store.due(for: .refresh, exceptIssuers: busy, limit: 32)
                    #expect(due.count == 32)
                }
            }

            let observer = try location.connect()
            try await eventually { try !observer.finds(otherConnections) }
            let rowsRead: Int = try observer.value(
                of: "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'grants'")
            #expect((64..<200).contains(rowsRead))
        }
    }

    private func takeSteps(in store: any PersistentStore) async throws {
        try await store.signIn(a, as: "google:alice", userID: "alice")
        try await store.signIn(b, as: "google:alice")
        #expect(try await store.connect("work:alice", by: a).kinds != nil)
        #expect(try await store.ending(.user("alice", except: nil)) == [a, b])
        #expect(try await store.keeping(a))
        try await store.deleteGrant(b.grant)
        try await store.deleting("alice")

        #expect(try await store.insertSingleUse("code", box: .sample(), expiresAt: now + .hours(1), now: now))
        #expect(try await store.claims("code"))

        var terms = SignInTerms()
        terms.oldToken = OldToken(userID: "bob", signedPart: Secret("token"), forgetAt: now + .hours(1))
        #expect(
            try await store.create(.sample(c), profile: .sample, grant: nil, terms: terms) == .refused(.notImported))
    }
}
