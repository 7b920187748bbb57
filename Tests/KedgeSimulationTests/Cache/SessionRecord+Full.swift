import KedgeCore

@testable import KedgeSessions
@testable import KedgeSimulation

extension SessionRecord {
    /// With a value in every field, and no two texts or times alike.
    static func full(_ dice: Dice) -> SessionRecord {
        func text() -> String { "t\(dice.roll(0...1 << 40))" + dice.text(upTo: 60) }
        func time() -> Timestamp { Timestamp(milliseconds: Int64(dice.roll(1...1 << 44))) }

        var code = CodeBinding(challenge: text(), redirectURI: text(), nonce: text(), wantsIDToken: true)
        (code.scope, code.isRedeemed, code.redeemedCode) = (text(), true, text())
        let rotation = Rotation(
            generation: .max, previousRefreshedAt: time(), currentKeys: [text(), text()], previousKeys: [text()])
        var credentials = Credentials(rotation: rotation, code: code, deviceKey: text())
        (credentials.unprovenClaims, credentials.endsAt) = ([.groups, .email], time())
        credentials.confirmation = Credentials.Confirmation(at: time(), olderSession: text())
        var session = Session(
            hash: SessionHash(text()), userID: UserID(text()), identityID: IdentityID(text()), provider: text(),
            app: text(), device: text(), upstreamSession: text(), createdAt: time(), authenticatedAt: time(),
            lastSeenAt: time(), expiresAt: Timestamp(milliseconds: .max), credentials: credentials)
        session.signIn = SessionHash(text())

        var user = User(id: session.userID, createdAt: Timestamp(milliseconds: -1))
        (user.displayName, user.roles, user.metadata) = (text(), [text(), text()], UserMetadata(stored: text()))
        (user.isBanned, user.isGuest, user.mergedAt) = (true, true, time())

        var profile = Profile(
            handle: text(), displayName: text(), avatar: text(), email: text(), pds: text(), groups: [text(), text()])
        (profile.emailIsUnverified, profile.emailIsThirdParty, profile.includesUserinfo) = (true, true, true)
        (profile.omittedClaims, profile.groupsUnconfirmedSince) = ([.email], time())
        (profile.passkeyName, profile.isOfOldSystem, profile.isUnindexed) = (text(), true, true)

        let sealed = SealedGrant(
            box: SealedBox(keyID: text(), bytes: dice.bytes(40)), issuer: text(), clientKeyID: text(), scope: text(),
            dueAt: time(), workAt: time(), scheduledAt: time())
        let grant = StoredGrant(
            id: session.grantID, identityID: session.identityID, provider: text(), owner: .connection, version: 300,
            sealed: sealed, failure: GrantFailure(count: 1, at: time(), refusedSince: nil))
        var record = SessionRecord(session: session, user: user, revision: 7, profile: profile, grant: grant)
        record.otherProfiles = [Profile(handle: text())]
        return record
    }
}
