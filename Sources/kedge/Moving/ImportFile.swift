import KedgeCore
import KedgeSessions

/// An export, read as users of this Kedge. It settles all that the file alone can: which provider takes an identity,
/// and which of two rows gets one that both claim.
struct ImportFile {
    /// What became of a row.
    struct Entry: Sendable {
        let line: Int
        var userID: UserID?
        /// Nil if the whole row is skipped.
        var user: PortableUser?
        var omissions: [Omission] = []
        /// How many identities the row has, with those that are left out.
        var identityCount: Int = 0
        /// All that it has is addresses that `allow` does not admit.
        var isRefusedByAllow: Bool = false
        /// An earlier row's user has one of its identities' IDs for their own. Once the identity exists, that ID is taken.
        var mustFollowEarlierRows: Bool = false
    }

    struct Omission: Sendable {
        /// Nil for the whole row.
        var identity: String?
        let cause: String
        var isFailure: Bool = true
    }

    let rowCount: Int
    /// What goes where, for the operator to read.
    let plan: [String]
    private let reader: RowReader
    private let format: any ExportedUser.Type
    private let map: ProviderMap
    private let now: Timestamp
    private let verifiedAddresses: Fingerprints
    private var rowsRead: Int = 0
    private var userIDs: Fingerprints = Fingerprints()
    private var identityIDs: Fingerprints = Fingerprints()

    /// Reads the whole file once, so that whatever stops the import does so before anything has changed.
    init(path: String, format: any ExportedUser.Type, map: ProviderMap, now: Timestamp, progress: (_ rows: Int) -> Void)
        async throws
    {
        (reader, self.format, self.map, self.now) = (try RowReader(path: path), format, map, now)
        guard try reader.rewind() else { throw Failure("\(path) is not JSON. \(format.advice)") }
        let survey = try await FileSurvey(of: reader, format: format, map: map, now: now, progress: progress)
        guard survey.goodRows > 0 else {
            let sentences = ["\(path) holds no user in that format.", survey.firstMistake?.printable, format.advice]
            throw Failure(sentences.compactMap(\.self).joined(separator: " "))
        }
        (rowCount, verifiedAddresses) = (survey.rows, survey.verifiedAddresses)
        plan = try map.plan(for: survey.identityCounts)
        _ = try reader.rewind()
    }

    /// From 0 to 1.
    var progress: Double { min(1, Double(rowsRead) / Double(rowCount)) }

    /// Nil at the end.
    mutating func next() throws -> Entry? {
        guard let row = try reader.next() else { return nil }
        rowsRead += 1
        var entry = Entry(line: row.line)
        do {
            let old = try format.read(row, now: now)
            (entry.userID, entry.identityCount) = (old.user.id, old.accounts.count)
            guard ([old.user.id] + old.mergedIDs).allSatisfy({ !identityIDs.contains($0) && userIDs.insert($0) }) else {
                throw InvalidField("The ID", "is in an earlier row too.")
            }
            try fill(&entry, from: old)
        } catch let mistake as InvalidField {
            entry.omissions = [Omission(cause: mistake.description)]
        }
        return entry
    }

    private mutating func fill(_ entry: inout Entry, from old: OldUser) throws {
        var mapped: [(name: String, link: PortableUser.Link)] = []
        var refusedAddresses: Set<IdentityID> = []
        for account in old.accounts {
            guard let provider = try map.provider(for: account.provider) else {
                entry.omissions.append(Omission(identity: account.provider, cause: "--map skips it.", isFailure: false))
                continue
            }
            do {
                let link = try provider.link(for: account, of: old.user)
                mapped.append((account.provider, link))
                if case .email = provider, !provider.policy.admits(link.identity.id, link.identity.profile) {
                    refusedAddresses.insert(link.identity.id)
                }
            } catch {
                entry.omissions.append(Omission(identity: account.provider, cause: "\(error)"))
            }
        }
        guard mapped.count <= User.identityLimit else {
            throw InvalidField("The user", "has over \(User.identityLimit) identities.")
        }

        var user = PortableUser(user: old.user, links: [], mergedIDs: old.mergedIDs)
        (user.isMigrationClosed, user.needsSecondFactor, user.isDated) = (
            old.isMigrationClosed, old.needsSecondFactor, old.isDated
        )
        // One that is skipped counts too: its owner has an account, and may have mistyped the address.
        let hasOthers = mapped.count(where: \.link.identity.isUnverifiedAddress) < old.accounts.count
        for (name, link) in mapped {
            if let omission = claim(link.identity, named: name, beside: user.links, hasOthers: hasOthers) {
                entry.omissions.append(omission)
                user.leftOut.append(link.identity.id)
            } else {
                user.links.append(link)
            }
        }
        entry.isRefusedByAllow =
            !user.links.isEmpty && user.links.allSatisfy { refusedAddresses.contains($0.identity.id) }
        let ownIDs = ([old.user.id] + old.mergedIDs).map(\.description)
        entry.mustFollowEarlierRows = user.links.contains {
            userIDs.contains($0.identity.id) && !ownIDs.contains($0.identity.id.description)
        }
        entry.user = user
    }

    /// Returns why the row does not get the identity.
    private mutating func claim(
        _ identity: Identity, named name: String, beside own: [PortableUser.Link], hasOthers: Bool
    ) -> Omission? {
        guard !own.contains(where: { $0.identity.id == identity.id }) else {
            return Omission(identity: name, cause: "It is the same as another of theirs.", isFailure: false)
        }
        if identity.isUnverifiedAddress {
            if hasOthers || !own.isEmpty {
                return Omission(
                    identity: name, cause: ImportObstacle.unverifiedBesideOthers.description, isFailure: false)
            }
            // Anyone can sign up with an address, and must not get it by coming first in the file.
            if verifiedAddresses.contains(identity.id) {
                return Omission(
                    identity: name, cause: "The address is unverified, and another user has verified it.",
                    isFailure: false)
            }
        }
        return identityIDs.insert(identity.id)
            ? nil : Omission(identity: name, cause: "An earlier row has \(identity.id).")
    }
}
