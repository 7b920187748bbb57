import KedgeCore
import KedgeHarness
import KedgeSessions
import Testing

@testable import KedgeStorage

@Suite(.timeLimit(.minutes(10))) struct SearchShardTests {
    /// The later a user is imported, the earlier they sort.
    private let numbers: [Int] = Array((10..<50).reversed())

    @Test(arguments: Backend.databases)
    func aSearchListsEveryShardInOneOrder(on backend: Backend) async throws {
        try await backend.withDatabase { store throws in
            try await importUsers(into: store)
            let everyone = numbers.sorted().map { "u\($0)" }
            for query in ["ada", "lovelace", "mail"] {
                for limit in [1, 7, 50] { #expect(try await store.search(query, limit: limit) == everyone, "\(query)") }
            }
            for number in numbers {
                #expect(try await store.providers(knowing: "mail\(number)@example.com") == ["old"])
            }
        }
    }

    @Test(arguments: Backend.databases)
    func aNameIsErasedFromAnyShard(on backend: Backend) async throws {
        try await backend.withLocation { location throws in
            func count(_ what: SQL) throws -> Int {
                try location.connect().value(of: "SELECT count(\(what)) FROM user_names")
            }
            try await location.withStore { store throws in
                try await importUsers(into: store)
                #expect(try count("DISTINCT search_shard") == SearchShard.all.count)

                _ = try await store.update("u10", with: UserChange(["displayName": "Zed"]), now: now)
                #expect(try await store.search("zed") == ["u10"])
                #expect(try await store.search("ada lovelace10") == [])
                for number in numbers { _ = try await store.deleteUser(UserID("u\(number)"), now: now) }
                #expect(try count("*") == 0)
            }
        }
    }

    @Test(arguments: Backend.databases)
    func repeatedTermsHideNobody(on backend: Backend) async throws {
        try await backend.withDatabase { store throws in
            let twice = (10..<20).map { "u\($0)" }
            for id in twice {
                try await store.signIn(SessionHash(id), as: IdentityID(id))
                let profile = Profile(handle: "h", displayName: "Ada", email: "mail@example.com")
                _ = try await store.replaceProfile(ofIdentity: IdentityID(id), with: profile, now: now)
                _ = try await store.update(UserID(id), with: UserChange(["displayName": "Ada"]), now: now)
                try await store.link("work:\(id)", email: "mail@example.com", by: SessionHash(id))
            }
            try await importUser("later", named: "Adam", email: "mail@example.org", at: 0.5, into: store)
            for query in ["ada", "mail"] { #expect(try await store.search(query, limit: 5) == twice + ["later"]) }
        }
    }

    private func importUsers(into store: any PersistentStore) async throws {
        for (index, number) in numbers.enumerated() {
            try await importUser(
                "u\(number)", named: "Ada Lovelace\(number)", email: "mail\(number)@example.com",
                at: Double(index) / Double(numbers.count - 1), into: store)
        }
    }

    private func importUser(
        _ id: String, named name: String, email: String, at progress: Double, into store: any PersistentStore
    ) async throws {
        var user = User(id: UserID(id), createdAt: now)
        user.displayName = name
        let identity = Identity(
            id: IdentityID("old:\(id)"), provider: "old", profile: Profile(handle: "h", email: email))
        let link = PortableUser.Link(identity: identity, linkedAt: now, credential: nil)
        let incoming = PortableUser(user: user, links: [link], mergedIDs: [])
        _ = try await store.prepareImport(of: [incoming], at: progress, isDryRun: false, now: now)()
    }
}
