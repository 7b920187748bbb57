import KedgeCore
import KedgeSessions
import Testing

@Suite(.timeLimit(.minutes(10))) struct SessionStoreTests {
    @Test(arguments: Backend.available)
    func aSessionReadsBackAsItWasMade(on backend: Backend) async throws {
        try await backend.withStore { store in
            let (session, sealed) = (Session.sample(a, upstream: "sid"), SealedGrant.sample(workAt: now + .days(7)))
            try await store.add(session, grant: sealed)
            let grant = StoredGrant(
                id: a.grant, identityID: "alice", provider: "atproto", owner: .session, sealed: sealed)
            #expect(
                try await store.session(a)
                    == SessionRecord(
                        session: session, user: User(id: "alice", createdAt: now), revision: 1, profile: .sample,
                        grant: grant))
            #expect(try await store.session(b) == nil)
        }
    }

    @Test(arguments: Backend.available)
    func oddTextStaysWholeAndDistinct(on backend: Backend) async throws {
        try await backend.withStore { store in
            let users = ["", "x", "x\0", "x\0y", "x\u{1}", "x\u{1}\u{2}", "x\u{1}\0\u{2}", "'; --$1\\", "名前 🛶"]
            for user in users {
                let session = Session.sample(SessionHash("key\(user)"), user: IdentityID(user), upstream: user)
                #expect(try await store.creates(session, profile: Profile(handle: user), grant: .sample(), limit: 1))
            }
            for user in users {
                let sessions = try await store.sessions(ofUser: UserID(user), limit: 9)
                #expect(sessions == [.sample(SessionHash("key\(user)"), user: IdentityID(user), upstream: user)])
                #expect(try await store.session(SessionHash("key\(user)"))?.profile.handle == user)
            }
        }
    }

    @Test(arguments: Backend.available)
    func theLimitCountsUnexpiredSessionsAndRefusesWhole(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a, expiresAt: now), .sample(SessionHash("other"), user: "bob"))
            #expect(try await store.creates(.sample(b), profile: .sample, grant: .sample(), limit: 1))
            #expect(try await !store.creates(.sample(c), profile: Profile(handle: "new"), grant: .sample(), limit: 1))
            #expect(try await store.grant(c) == nil)
            #expect(try await store.identity("alice")?.identity.profile == .sample)
        }
    }

    @Test(arguments: Backend.available)
    func aRepeatedCreationChangesNothing(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            let before = try await store.session(a)
            #expect(
                try await store.creates(
                    .sample(a), profile: Profile(handle: "new"), grant: .sample(keyID: "x"), limit: 1))
            #expect(try await store.session(a) == before)
            try await store.ending(.one(a))
            try await store.add(.sample(a))
            #expect(try await store.session(a) == nil)
        }
    }

    @Test(arguments: Backend.available)
    func listsPutTheLastSeenFirst(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(
                .sample(a), .sample(b, seenAt: now + .seconds(2)), .sample(c, user: "bob", seenAt: now + .seconds(1)))
            #expect(try await store.sessions(ofUser: "alice", limit: 9).map(\.hash) == [b, a])
            #expect(try await store.sessions(ofUser: nil, limit: 2).map(\.hash) == [b, c])
        }
    }

    @Test(arguments: Backend.available)
    func credentialsAreReplacedAtOneRevision(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            let use = SessionUse(hash: a, at: now - .seconds(1), expiresAt: now + .days(9))
            #expect(try await store.replaceCredentials(of: a, revision: 1, with: .sample(keyID: "new"), use: use))
            #expect(try await !store.replaceCredentials(of: a, revision: 1, with: .sample(keyID: "late"), use: nil))
            let record = try #require(try await store.session(a))
            #expect(record.revision == 2 && record.session.credentials == .sample(keyID: "new"))
            #expect(record.session.lastSeenAt == use.at && record.session.expiresAt == use.expiresAt)
            try await store.ending(.one(a))
            #expect(try await !store.replaceCredentials(of: a, revision: 2, with: .sample(), use: nil))
        }
    }

    @Test(arguments: Backend.available)
    func onlyALaterUseIsRecorded(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b, seenAt: now + .seconds(9)))
            try await store.record(
                [a, b, c].map { SessionUse(hash: $0, at: now + .seconds(5), expiresAt: now + .days(2)) })
            #expect(
                try await store.session(a)?.session == .sample(a, seenAt: now + .seconds(5), expiresAt: now + .days(2)))
            #expect(try await store.session(b)?.session == .sample(b, seenAt: now + .seconds(9)))
            #expect(try await store.session(c) == nil)
        }
    }

    @Test(arguments: Backend.available)
    func endingLeavesAnOrphanUnderItsLease(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            try await store.lease(a, to: "first")
            try await store.releaseLease(
                on: a.grant, holder: "first", after: GrantFailure(count: 3, at: now), issuer: "issuer")
            try await store.lease(a, to: "second")
            #expect(try await store.ending(.one(a)) == [a])
            #expect(try await store.end(.one(a), reason: .logout, now: now + .hours(1)) == [])
            #expect(try await store.session(a) == nil)
            let grant = try #require(try await store.grant(a))
            #expect(grant.owner == .nobody && grant.failure == nil && grant.sealed.workAt == now)
            #expect(try await store.lease(on: a)?.holder == "second")
        }
    }

    @Test(arguments: Backend.available)
    func aConditionalEndSparesASessionThatMovedOn(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b))
            #expect(try await store.ending(.unused(a, since: now - .milliseconds(1))) == [])
            #expect(try await store.ending(.unused(a, since: now)) == [a])
            #expect(try await store.commit(.sample(), to: b.grant, replacing: 1))
            #expect(try await store.endingOwner(of: b, version: 1) == [])
            #expect(try await store.endingOwner(of: b, version: 2) == [b])
        }
    }

    @Test(arguments: Backend.available)
    func aUsersSessionsEndTogether(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b), .sample(c, user: "bob"))
            #expect(try await store.ending(.user("alice", except: a)) == [b])
            #expect(try await store.ending(.user("alice", except: nil)) == [a])
            #expect(try await store.identity("alice")?.identity.profile == .sample)
            #expect(try await store.deleting("bob") == [c])
            _ = try await store.replaceProfile(ofIdentity: "bob", with: .sample, now: now)
            #expect(try await store.identity("bob")?.identity.profile == nil)
        }
    }

    @Test(arguments: Backend.available)
    func anUpstreamSessionBelongsToItsProvider(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a, upstream: "sid"), .sample(b, provider: "other", upstream: "sid"), .sample(c))
            #expect(try await store.ending(.upstream(provider: "atproto", session: "sid")) == [a])
        }
    }

    @Test(arguments: Backend.available)
    func expiredSessionsEndInBatches(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a, expiresAt: now - .seconds(1)), .sample(b, expiresAt: now), .sample(c))
            let first = try await store.ending(.expired(by: now, limit: 1))
            #expect(first.count == 1)
            #expect(try await store.ending(.expired(by: now, limit: 9)).union(first) == [a, b])
            #expect(try await store.ending(.expired(by: now, limit: 9)) == [])
        }
    }

    @Test(arguments: Backend.available)
    func aCancelledCallerStillFinishesItsStep(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await Task {
                withUnsafeCurrentTask { $0?.cancel() }
                try await store.add(.sample(a))
            }.value
            #expect(try await store.session(a) != nil)
        }
    }

    @Test(arguments: Backend.available)
    func aSessionNeedsNoGrant(on backend: Backend) async throws {
        try await backend.withStore { store in
            for _ in 0..<2 { #expect(try await store.creates(.sample(a), profile: .sample, grant: nil, limit: 1)) }
            try await store.rename(a, to: "Tablet")
            let record = try #require(try await store.session(a))
            #expect(record.grant == nil && record.session.device == "Tablet")
            #expect(try await store.keyUsage(now: now) == ["session-1": 1])
            #expect(try await store.ending(.one(a)) == [a])
        }
    }

    @Test(arguments: Backend.available)
    func anAppsAProvidersOrAllSessionsEndInBatches(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(
                .sample(a, provider: "work"), .sample(b), .sample(c), .sample(SessionHash("d"), user: "bob"))
            #expect(try await store.nextBatches(of: .app("other"), limit: 9) == [])
            for (group, count) in [
                (SessionGroup.app("other"), 0), (.app("notes"), 4), (.provider("work"), 1), (.all, 4),
            ] {
                #expect(try await store.countSessions(in: group) == count)
            }
            #expect(try await store.nextBatches(of: .provider("work"), limit: 9) == [[a]])
            #expect(try await store.nextBatches(of: .appAndProvider(app: "notes", provider: "work"), limit: 9) == [[a]])
            #expect(try await store.nextBatches(of: .app("notes"), limit: 9).joined().count == 4)
            #expect(try await store.nextBatches(of: .all, limit: 3).joined().count == 3)

            #expect(try await store.ending(.batch([a, b])) == [a, b])
            #expect(try await store.ending(.batch([b, c])) == [c])
            #expect(try await Set(store.due(for: .revocation)) == [b, c])
            #expect(try await store.grant(a)?.sealed.workAt == now)
        }
    }

    @Test(arguments: Backend.available)
    func noUserHasSessionsInTwoBatches(on backend: Backend) async throws {
        try await backend.withStore { store in
            for user in 0..<30 {
                try await store.signIn(SessionHash("\(user) first"), as: "google:\(user)")
                try await store.link("apple:\(user)", by: SessionHash("\(user) first"))
                try await store.signIn(SessionHash("\(user) second"), as: "apple:\(user)")
            }
            let batches = try await store.nextBatches(of: .all, limit: 60)
            #expect(batches.joined().count == 60)
            let users = batches.map { Set($0.map { $0.description.prefix { $0 != " " } }) }
            #expect(users.map(\.count).reduce(0, +) == 30)
        }
    }
}
