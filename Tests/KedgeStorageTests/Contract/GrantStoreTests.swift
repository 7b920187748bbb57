import KedgeCore
import KedgeSessions
import Testing

/// A lease of two minutes is live on any store's clock, and one of minus a second has lapsed.
@Suite(.timeLimit(.minutes(10))) struct GrantStoreTests {
    @Test(arguments: Backend.available)
    func aLeaseHasOneHolder(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            let leased = try await store.takeLease(
                on: a.grant, holder: "one", for: .minutes(2), replacing: nil, now: now)
            #expect(try await leased == store.session(a)?.grant)
            #expect(try await !store.lease(a, to: "two"))
            #expect(try await !store.lease(b, to: "two"))
            #expect(try await !store.renewLease(on: a.grant, holder: "two", for: .minutes(2), now: now))
            try await store.releaseLease(
                on: a.grant, holder: "two", after: GrantFailure(count: 1, at: now), issuer: "issuer")
            #expect(try await store.lease(on: a)?.hasLapsed == false)
            #expect(try await store.grant(a)?.failure == nil)
            try await store.releaseLease(on: a.grant, holder: "one")
            #expect(try await store.lease(a, to: "two"))
        }
    }

    @Test(arguments: Backend.available)
    func aLapsedLeaseIsTakenOverOnlyAsItWasSeen(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            try await store.lease(a, to: "one", for: .hours(-1))
            let seen = try #require(try await store.lease(on: a))
            #expect(seen.hasLapsed)
            #expect(try await !store.lease(a, to: "two"))
            #expect(try await store.renewLease(on: a.grant, holder: "one", for: .seconds(-1), now: now))
            #expect(try await !store.lease(a, to: "two", replacing: seen))
            #expect(try await store.lease(a, to: "two", replacing: store.lease(on: a)))
            #expect(try await !store.renewLease(on: a.grant, holder: "one", for: .minutes(2), now: now))
        }
    }

    @Test(arguments: Backend.available)
    func aCommitReplacesOneVersionAndClearsLeaseAndFailure(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            let failure = GrantFailure(count: 4, at: now)
            try await store.lease(a, to: "one")
            try await store.releaseLease(on: a.grant, holder: "one", after: failure, issuer: "issuer")
            #expect(try await store.grant(a)?.failure == failure)
            #expect(try await store.grant(a)?.sealed.workAt == failure.retryAt)
            try await store.lease(a, to: "two")
            let renewed = SealedGrant(
                box: .sample("new"), issuer: "other", clientKeyID: nil, scope: "", dueAt: nil, workAt: now + .days(3),
                scheduledAt: now)
            #expect(try await store.commit(renewed, to: a.grant, replacing: 1))
            #expect(try await !store.commit(.sample(), to: a.grant, replacing: 1))
            let (grant, lease) = try #require(try await store.grant(a.grant, now: now))
            #expect(grant.version == 2 && grant.sealed == renewed && grant.failure == nil && lease == nil)
        }
    }

    @Test(arguments: Backend.available)
    func anOrphanTakesNewTokensAndStaysDueUntilDeleted(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b))
            try await store.ending(.one(a))
            #expect(try await store.commit(.sample(keyID: "new", workAt: now + .days(3)), to: a.grant, replacing: 1))
            #expect(try await store.grant(a)?.sealed == .sample(keyID: "new", workAt: now, scheduledAt: now))
            for key in [a, b] { try await store.deleteGrant(key.grant) }
            #expect(try await store.grant(a) == nil)
            #expect(try await store.grant(b) != nil)
        }
    }

    @Test(arguments: Backend.available)
    func workIsListedLongestOverdueFirstUnlessLeased(on backend: Backend) async throws {
        try await backend.withStore { store in
            let (leased, later, never) = (SessionHash("leased"), SessionHash("later"), SessionHash("never"))
            for (key, minutes) in [(a, 0), (b, -2), (c, -1), (leased, -3), (later, 1)] {
                try await store.add(.sample(key), grant: .sample(workAt: now + .minutes(minutes)))
            }
            try await store.add(.sample(never))
            try await store.lease(leased, to: "one")
            try await store.lease(c, to: "one", for: .seconds(-1))
            #expect(try await store.due(for: .refresh) == [b, c, a])
            #expect(try await store.due(for: .refresh, limit: 1) == [b])
        }
    }

    @Test(arguments: Backend.available)
    func resealingNeverUndoesACommit(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b))
            #expect(try await store.grants(sealedUnder: "storage-1", limit: 1).count == 1)
            let grants = try await store.grants(sealedUnder: "storage-1", limit: 9)
            try await store.lease(a, to: "one")
            #expect(try await store.commit(.sample(keyID: "committed"), to: b.grant, replacing: 1))
            try await store.reseal(grants)
            #expect(try await store.grants(sealedUnder: "resealed", limit: 9).map(\.id) == [a.grant])
            #expect(try await store.lease(on: a)?.holder == "one")
            #expect(try await store.grant(b)?.sealed.box == .sample("committed"))
            #expect(try await store.grants(sealedUnder: "storage-1", limit: 9) == [])
        }
    }

    @Test(arguments: Backend.available)
    func workIsListedByProviderAndPassesOverBusyIssuers(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b), .sample(c, provider: "work"), grant: .sample(workAt: now))
            let failure = GrantFailure(count: 1, at: now - .hours(1), refusedSince: now - .days(1))
            try await store.lease(b, to: "one")
            try await store.releaseLease(on: b.grant, holder: "one", after: failure, issuer: "slow")
            #expect(try await store.grant(b)?.failure == failure)
            #expect(try await store.due(for: .refresh) == [b, a])
            #expect(try await store.due(for: .refresh, exceptIssuers: ["slow", "other"]) == [a])
        }
    }

    @Test(arguments: Backend.available)
    func refreshesAndRevocationsWaitInSeparateQueues(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b), grant: .sample(workAt: now))
            _ = try await store.end(.one(b), reason: .logout, now: now)
            for busy in [[], ["other"]] {
                #expect(try await store.due(for: .refresh, exceptIssuers: busy) == [a])
                #expect(try await store.due(for: .revocation, exceptIssuers: busy) == [b])
            }
        }
    }

    @Test(arguments: Backend.available)
    func whateverWasScheduledByAClockThatWasAheadIsBroughtForward(on backend: Backend) async throws {
        try await backend.withStore { store in
            let ahead = now + .minutes(10)
            let (signedIn, refreshed) = (SessionHash("signed in"), SessionHash("refreshed"))
            let (failed, ended, sound) = (SessionHash("failed"), SessionHash("ended"), SessionHash("sound"))
            let misdated: SealedGrant = .sample(workAt: ahead + .minutes(15), scheduledAt: ahead)
            try await store.add(.sample(signedIn), grant: misdated)
            try await store.add(
                .sample(refreshed), .sample(failed), .sample(ended), .sample(sound),
                grant: .sample(workAt: now + .days(7), scheduledAt: now))
            #expect(try await store.commit(misdated, to: refreshed.grant, replacing: 1))
            try await store.lease(failed, to: "one")
            try await store.releaseLease(
                on: failed.grant, holder: "one", after: GrantFailure(count: 600, at: ahead), issuer: "issuer")
            _ = try await store.end(.one(ended), reason: .logout, now: ahead)

            #expect(try await store.bringForwardGrants(of: ["atproto"], scheduledAfter: now, now: now))
            #expect(try await Set(store.due(for: .refresh)) == [signedIn, refreshed, failed])
            #expect(try await store.due(for: .revocation) == [ended])
            #expect(try await store.grant(failed)?.failure?.count == 1)
            #expect(try await store.grant(signedIn)?.failure == nil)
            #expect(try await !store.bringForwardGrants(of: ["atproto"], scheduledAfter: now, now: now))
        }
    }

    @Test(arguments: Backend.available)
    func aClockThatIsBehindDoesNotAgeTheOrphansOfOtherProviders(on backend: Backend) async throws {
        try await backend.withStore { store in
            let behind = now - .days(31)
            try await store.add(.sample(a, provider: "gone"), .sample(b))
            for ended in [a, b] { try await store.ending(.one(ended)) }

            #expect(try await !store.bringForwardGrants(of: [], scheduledAfter: behind, now: behind))
            #expect(try await store.bringForwardGrants(of: ["atproto", "other"], scheduledAfter: behind, now: behind))
            #expect(try await !store.bringForwardGrants(of: ["atproto"], scheduledAfter: behind, now: behind))
            #expect(try await store.deleteOrphans(dueBy: now - .days(7), exceptProviders: ["atproto"]) == 0)
            #expect(try await store.owners(of: a.grant) == [.nobody])
        }
    }

    @Test(arguments: Backend.available)
    func theIssuersThatAreNotBusyTakeTurns(on backend: Backend) async throws {
        try await backend.withStore { store in
            let overdueSeconds: KeyValuePairs<String, [Int]> = [
                "a": [7, 3, -1], "busy": [99, 98, 97, 96], "c": [-5], "d": [9, 8, 1], "e": [5], "f": [2],
            ]
            for (issuer, spans) in overdueSeconds {
                for seconds in spans {
                    var grant = SealedGrant.sample(workAt: now - .seconds(seconds))
                    grant.issuer = issuer
                    try await store.add(.sample(SessionHash("\(issuer)\(seconds)")), grant: grant)
                }
            }
            try await store.add(.sample(a, provider: "other"), grant: .sample(workAt: now - .hours(1)))
            for leased in ["d9", "e5"] { try await store.lease(SessionHash(leased), to: "one") }
            let due = ["d8", "a7", "f2", "a3", "d1"].map(SessionHash.init)
            for limit in 1...6 {
                #expect(
                    try await store.due(for: .refresh, exceptIssuers: ["busy"], limit: limit)
                        == Array(due.prefix(limit)))
            }
        }
    }

    @Test(arguments: Backend.available)
    func onlyGrantsThatNoProviderWillRevokeAreAbandoned(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(
                .sample(a, provider: "gone"), .sample(b), .sample(c, provider: "gone"), grant: .sample(workAt: now))
            for ended in [a, b] { try await store.ending(.one(ended)) }
            let unfinished = try await store.hold("gone:alice", until: now)
            #expect(try await store.deleteOrphans(dueBy: now - .seconds(1), exceptProviders: []) == 0)
            #expect(try await store.deleteOrphans(dueBy: now, exceptProviders: ["atproto"]) == 2)
            #expect(try await store.owners(of: a.grant, b.grant, c.grant, unfinished) == [nil, .nobody, .session, nil])
        }
    }

    @Test(arguments: Backend.available)
    func anIdentityKeepsOneGrantUntilItIsErased(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b), .sample(c))
            for ended in [a, b] {
                try await store.ending(.one(ended))
                try await store.lease(ended, to: "one")
                #expect(try await store.keeping(ended))
            }
            #expect(try await !store.keeping(c))
            try await store.deleteGrant(b.grant)
            #expect(try await store.deleteOrphans(dueBy: now + .days(9), exceptProviders: []) == 0)
            #expect(try await store.owners(of: a.grant, b.grant, c.grant) == [nil, .identity, .session])
            #expect(try await store.due(for: .revocation) == [])

            try await store.deleting("alice")
            #expect(try await Set(store.due(for: .revocation)) == [b, c])
            #expect(try await !store.keeping(b))
        }
    }

    @Test(arguments: Backend.available)
    func anOlderGrantDoesNotDisplaceTheOneThatIsKept(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a), .sample(b))
            try await store.ending(.user("alice", except: nil))
            #expect(try await store.keeping(b, unlessKept: b))
            #expect(try await store.keeping(a, unlessKept: b))
            #expect(try await store.owners(of: a.grant, b.grant) == [nil, .identity])
        }
    }

    @Test(arguments: Backend.available)
    func sessionsConnectionsAndWaitingLinksAreLiveGrants(on backend: Backend) async throws {
        try await backend.withStore { store in
            try await store.add(.sample(a))
            try await store.connect("api:alice", by: a)
            _ = try await store.hold("work:alice", until: now + .minutes(1))
            for id: IdentityID in ["alice", "api:alice", "work:alice"] {
                #expect(try await store.hasLiveGrant(identityID: id, now: now))
            }
            try await store.deleting("alice")
            for id: IdentityID in ["alice", "api:alice", "work:alice"] {
                #expect(try await !store.hasLiveGrant(identityID: id, now: now + .minutes(1)))
            }
        }
    }
}
