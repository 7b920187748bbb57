import KedgeCore

package protocol SessionStore: Sendable {
    /// Stores the session and its grant, and sets the identity's profile. An unknown identity becomes a new user,
    /// with the session's `userID`. A refusal stores nothing. Repeating it for a stored session changes nothing, and has
    /// no event. The grant takes the place of one that is pending under the session's key.
    func create(_ session: Session, profile: Profile, grant: SealedGrant?, terms: SignInTerms) async throws
        -> SessionCreation

    /// Stores a further session of the old one's sign-in, if that still lives and has the restore key. Repeating it
    /// changes nothing.
    func create(_ session: Session, continuing old: SessionHash, as continuation: Continuation, terms: SignInTerms)
        async throws -> SessionCreation

    /// Does nothing unless both sessions still live, and the first is a guest's.
    func merge(guestHolding guest: SessionHash, intoHolderOf session: SessionHash, now: Timestamp) async throws
        -> [Event]

    /// Expired or not.
    func session(_ hash: SessionHash) async throws -> SessionRecord?

    /// Most recently seen first. Without a user, everyone's.
    func sessions(ofUser userID: UserID?, limit: Int) async throws -> [Session]

    /// Expired or not. It reads an index entry for each.
    func countSessions(in group: SessionGroup) async throws -> Int

    /// Up to `limit` of the group's sessions, in as many batches as the store can end at once. No user has sessions in
    /// two of them. The cost does not depend on how many sessions there are.
    func nextBatches(of group: SessionGroup, limit: Int) async throws -> [[SessionHash]]

    /// It reads an index entry for each session.
    func providersWithSessions() async throws -> [String]

    /// Replaces the credentials if the session is still at `revision`, and then also records `use`, if given,
    /// whatever its time.
    func replaceCredentials(
        of hash: SessionHash, revision: Int, with credentials: Credentials, use: SessionUse?
    ) async throws -> Bool

    func rename(_ hash: SessionHash, to device: String) async throws

    /// Sets `lastSeenAt` and `expiresAt`, where the use is later than the last one known. Returns the
    /// sessions that someone else kept locked, whose uses must be recorded again.
    @discardableResult
    func record(_ uses: [SessionUse]) async throws -> Set<SessionHash>

    /// Deletes the sessions and their restore keys. A grant whose last session goes becomes an orphan, with no failure
    /// and `workAt` at `now`; its lease is left alone. A guest is deleted with their last session.
    func end(_ selection: SessionSelection, reason: EndReason, now: Timestamp) async throws -> [Event]

    /// Without a cursor: no sessions, and a cursor for the present.
    func changes(since cursor: String?) async throws -> SessionChanges
}

/// What else the step that stores a session must check or do.
package struct SignInTerms: Sendable {
    /// How many unexpired sessions the user may have.
    package var sessionLimit: Int?
    package var proof: SingleUseName?
    /// The identity must have a user already.
    package var makesNoUser: Bool = false
    /// The new user is a guest.
    package var makesGuest: Bool = false
    /// If this session still lives and is a guest's, that guest gains the identity. If the identity has a user or is a
    /// DID, the guest is merged into its user instead.
    package var guest: SessionHash?
    /// The session is for the imported user whom this names, if they may still come that way.
    package var oldToken: OldToken?

    package init(sessionLimit: Int? = nil) { self.sessionLimit = sessionLimit }
}

package enum SessionCreation: Sendable, Equatable {
    case created(userID: UserID, events: [Event])
    case banned
    case tooManySessions
    case proofSpent
    /// The passkey, or the session that was to be continued, has gone meanwhile.
    case gone
    case refused(OldTokenRefusal)
}

/// Everything that a request needs to know of a session, read in one step.
package struct SessionRecord: Sendable, Equatable {
    package var session: Session
    package var user: User
    /// Starts at 1 and counts changes to the session's credentials.
    package var revision: Int
    /// That of the identity that signed in.
    package var profile: Profile
    /// Those of the user's other identities, oldest first. A store may leave them out if they would add no name and
    /// no picture.
    package var otherProfiles: [Profile] = []
    package var grant: StoredGrant?

    package init(session: Session, user: User, revision: Int, profile: Profile, grant: StoredGrant?) {
        self.session = session
        self.user = user
        self.revision = revision
        self.profile = profile
        self.grant = grant
    }
}

package struct SessionUse: Sendable, Equatable {
    package let hash: SessionHash
    package let at: Timestamp
    package let expiresAt: Timestamp

    package init(hash: SessionHash, at: Timestamp, expiresAt: Timestamp) {
        self.hash = hash
        self.at = at
        self.expiresAt = expiresAt
    }
}

package enum SessionSelection: Sendable {
    case one(SessionHash)
    /// That session, unless it has been used after this moment.
    case unused(SessionHash, since: Timestamp)
    case user(UserID, except: SessionHash?)
    case identity(IdentityID)
    /// Every session of the sign-in that began with this one.
    case signIn(SessionHash, identity: IdentityID)
    case upstream(provider: String, session: String)
    /// One of `nextBatches`.
    case batch([SessionHash])
    /// Up to `limit` sessions whose `expiresAt` is at or before this moment.
    case expired(by: Timestamp, limit: Int)
}

extension Session {
    package var wholeSignIn: SessionSelection { .signIn(firstSession, identity: identityID) }
}

/// Sessions that may be too many to end in one step.
package enum SessionGroup: Sendable {
    case app(String)
    case provider(String)
    case appAndProvider(app: String, provider: String)
    case all
}

/// The sessions whose record has changed, `lastSeenAt` and `expiresAt` aside, since a cursor was taken.
package struct SessionChanges: Sendable {
    /// How long a store keeps a change. A reader that falls further behind than half of this starts afresh.
    package static let retention: Duration = .minutes(5)

    package let cursor: String
    /// May repeat some or name too many, and never misses one. Nil when there were too many to list.
    package let sessions: [SessionHash]?

    package init(cursor: String, sessions: [SessionHash]?) {
        self.cursor = cursor
        self.sessions = sessions
    }
}
