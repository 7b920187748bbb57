import KedgeCore
import KedgeHarness
import KedgeSessions
import KedgeSimulation
import KedgeWebAuthn
import Synchronization
import Testing

@testable import KedgeStorage

@Suite(.needsPostgres, .timeLimit(.minutes(10))) struct CopyTests {
    @Test func everyRowOfEveryLastingTableIsCopied() async throws {
        try await withBoth { source, target, copy in
            try await source.withStore(fill)
            let reported = Mutex<[String: Int]>([:])
            try await copy { table, done, total in reported.withLock { $0[table] = done == total ? total : nil } }

            // Asking the database for its tables catches one that a later format adds and the copy forgets.
            let tables: [String] = try target.connect().run(PostgresDialect().tableNames).map { try $0.next() }
            // The counts are summed up again from the events and the deliveries.
            let leftBehind = ["nodes", "changes", "clock", "kedge_format", "event_counts", "backlog_changes"]
            for table in Set(tables).subtracting(leftBehind) {
                let all: SQL =
                    "SELECT * FROM \(SQL(stringLiteral: table)) ORDER BY 1\(table == "user_names" ? ", 2" : "" as SQL)"
                let (original, copied) = try (source.connect().run(all), target.connect().run(all))
                let isSame = !original.isEmpty && original.map(\.remaining) == copied.map(\.remaining)
                #expect(isSame, "\(table)")
                #expect(reported.withLock { $0[table] } == original.count)
            }
            let record = try #require(try await source.withStore { try await $0.session(a) })
            try await target.withStore { store throws in
                #expect(try await store.session(a) == record)
                #expect(try await store.ending(.one(a)) == [a])
                #expect(try await store.events(ofUser: nil, before: nil, limit: 1).items.map { $0["session"] } == ["a"])
                #expect(try await store.backlog(of: "hook") == Backlog(pending: 1, failed: 0, oldest: now))
            }
        }
    }

    @Test func aDatabaseWithSessionsIsLeftAlone() async throws {
        try await withBoth { source, target, copy in
            try await source.withStore { try await $0.add(.sample(a)) }
            try await target.withStore { store in
                try await store.add(.sample(b, user: "bob"))
                try await expectRefusal(saying: "already holds sessions") { try await copy { _, _, _ in } }
                #expect(try await store.sessions(ofUser: nil, limit: 9).map(\.hash) == [b])
            }
        }
    }

    @Test(arguments: ["connections", "linked identities", "bans"])
    func aDatabaseWhoseUsersAreOnlySignedOutIsLeftAlone(holding name: String) async throws {
        try await withBoth { source, target, copy in
            try await source.withStore { try await $0.add(.sample(a)) }
            try await target.withStore { store in
                try await store.add(.sample(b, user: "bob"))
                if name == "connections" { try await store.connect("api:bob", by: b) }
                if name == "linked identities" { try await store.link("work:bob", by: b) }
                if name == "bans" { _ = try await store.ban(.identity("bob"), now: now) }
                try await store.ending(.one(b))
                try await expectRefusal(saying: "already holds \(name)") { try await copy { _, _, _ in } }
            }
        }
    }

    @Test func aCopyThatFailsHalfwayLeavesNothing() async throws {
        try await withBoth { source, target, copy in
            try await source.withStore { try await $0.add(.sample(a)) }
            try source.connect().run("UPDATE grants SET version = 'not a number'")
            await #expect(throws: StoreUnavailable.self) { try await copy { _, _, _ in } }
            #expect(try !target.connect().finds(PostgresDialect().tableNames))
        }
    }

    private typealias Copy = (_ progress: @escaping @Sendable (String, Int, Int) -> Void) async throws -> Void

    private func withBoth(_ test: (DatabaseLocation, DatabaseLocation, Copy) async throws -> Void) async throws {
        try await Backend.sqlite.withLocation { source in
            try await KedgeHarness.Database.withPostgres {
                let url = Secret($0)
                try await test(source, .postgres(url: url)) {
                    try await Storage.copy(sqliteAt: source.description, toPostgres: url, progress: $0)
                }
            }
        }
    }

    /// More than one batch, with a row in every state.
    private func fill(_ store: any PersistentStore) async throws {
        try await store.subscribe(webhook: "hook", to: [.userBanned], isRenewal: false, now: now)
        _ = try await store.ban(.identity("mallory"), now: now)
        try await store.subscribe(webhook: "heir", to: [.userBanned], isRenewal: false, now: now + .hours(1))
        #expect(try await store.inheritQueues(for: ["heir"], now: now))
        try await store.add(.sample(a, user: "名前\0\u{1}", upstream: "sid"), .sample(b), .sample(c))
        try await store.link("work:alice", by: b)
        try await store.connect("api:alice", by: b)
        try await store.ending(.one(b))
        _ = try await store.create(NewUser(id: "other", identities: [.sample("other:alice")]), now: now)
        _ = try await store.merge("other", into: "alice", now: now)
        let link = PortableUser.Link(identity: .sample("old:gone"), linkedAt: now, credential: nil)
        let imported = PortableUser(user: User(id: "gone", createdAt: now), links: [link], mergedIDs: [])
        _ = try await store.prepareImport(of: [imported], at: 0.5, isDryRun: false, now: now)()
        _ = try await store.deleteUser("gone", now: now)
        try await store.record(
            RefusedSignIn(identity: "alice", provider: "atproto", app: "notes", reason: .banned, at: now))
        #expect(try await store.setRestoreKey(.sample(Base64URLBytes("key".data)), of: c, now: now))
        _ = try await store.charge([SharedLimit(of: Secret("mails"), most: 1, within: .hours(1))], amount: 1, now: now)
        try await store.lease(c, to: "one")
        try await store.releaseLease(
            on: c.grant, holder: "one", after: GrantFailure(count: 2, at: now), issuer: "issuer")
        try await store.lease(c, to: "two")
        for round in 0..<11 {
            try await concurrently(100) {
                try await store.insertSingleUse(
                    "\(round)-\($0)", box: $0 == 0 ? nil : .sample(), expiresAt: now, now: now)
            }
        }
        try await store.announce(.init(id: "node", keyIDs: ["storage-1"], activeKeyIDs: []), now: now)
        #expect(try await store.bind([IssuerBinding(provider: "atproto", issuer: "issuer")]) == nil)
    }
}
