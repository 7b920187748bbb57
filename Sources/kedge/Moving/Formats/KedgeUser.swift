import KedgeCore
import KedgeSessions

/// A line of Kedge's own format, which `kedge users export` writes.
struct KedgeUser: ExportedUser, Encodable {
    struct Account: Codable {
        enum CodingKeys: CodingKey, CaseIterable {
            case provider, subject, email, emailVerified, handle, displayName, avatar, linkedAt, passkey
        }

        var provider: String
        var subject: String?
        var email: String?
        /// Absent is true.
        var emailVerified: Bool?
        var handle: String?
        var displayName: String?
        var avatar: String?
        var linkedAt: ExportedTime?
        var passkey: OldUser.Passkey?
    }

    private enum CodingKeys: CodingKey, CaseIterable {
        case id, createdAt, displayName, roles, metadata, banned, guest, migrationClosed, mergedUsers, identities
    }

    static let advice: String = "Make it with `kedge users export`, or write one JSON object for each user."
    static let providerTypes: [String: String] = [:]
    static let foreignSubjects: [String: (type: String, reason: String)] = [:]

    var id: String
    var createdAt: ExportedTime?
    var displayName: String?
    var roles: JSONValue?
    var metadata: JSONValue?
    var banned: Bool?
    var guest: Bool?
    var migrationClosed: Bool?
    var mergedUsers: [String]?
    var identities: [Account]
}

extension KedgeUser {
    /// - Parameter relyingPartyIDs: By the `id` of a passkey provider.
    init(_ portable: PortableUser, relyingPartyIDs: [String: String]) throws {
        let user = portable.user
        id = user.id.description
        createdAt = ExportedTime(user.createdAt)
        displayName = user.displayName
        roles = user.roles.isEmpty ? nil : .array(user.roles.map(JSONValue.string))
        metadata = user.metadata == .empty ? nil : .object(try user.metadata.members)
        banned = user.isBanned ? true : nil
        guest = user.isGuest ? true : nil
        migrationClosed = portable.isMigrationClosed ? true : nil
        mergedUsers = portable.mergedIDs.isEmpty ? nil : portable.mergedIDs.map(\.description)
        identities = portable.links.map { Account($0, relyingPartyID: relyingPartyIDs[$0.identity.provider]) }
    }

    init(from decoder: any Decoder) throws {
        let members = try decoder.strictContainer(keyedBy: CodingKeys.self)
        id = try members.decode(String.self, forKey: .id)
        createdAt = try members.decodeIfPresent(ExportedTime.self, forKey: .createdAt)
        displayName = try members.decodeIfPresent(String.self, forKey: .displayName)
        roles = try members.decodeIfPresent(JSONValue.self, forKey: .roles)
        metadata = try members.decodeIfPresent(JSONValue.self, forKey: .metadata)
        banned = try members.decodeIfPresent(Bool.self, forKey: .banned)
        guest = try members.decodeIfPresent(Bool.self, forKey: .guest)
        migrationClosed = try members.decodeIfPresent(Bool.self, forKey: .migrationClosed)
        mergedUsers = try members.decodeIfPresent([String].self, forKey: .mergedUsers)
        identities = try members.decode([StrictAccount].self, forKey: .identities).map(\.account)
    }

    func oldUser(now: Timestamp) throws -> OldUser {
        var old = try OldUser(
            id: (id, "id"), createdAt: createdAt, now: now, displayName: displayName, roles: roles,
            metadata: metadata, isBanned: banned == true)
        old.user.isGuest = guest == true
        old.isMigrationClosed = migrationClosed == true
        old.mergedIDs = try (mergedUsers ?? []).map { try UserID(chosen: $0, inField: "mergedUsers") }
        old.accounts = identities.map {
            OldUser.Account(
                provider: $0.provider, subject: $0.subject, email: $0.email, isEmailVerified: $0.emailVerified != false,
                handle: $0.handle, displayName: $0.displayName, avatar: $0.avatar, linkedAt: $0.linkedAt?.moment,
                passkey: $0.passkey)
        }
        return old
    }
}

extension KedgeUser.Account {
    fileprivate init(_ link: PortableUser.Link, relyingPartyID: String?) {
        let (id, profile) = (link.identity.id, link.identity.profile)
        self.init(
            provider: link.identity.provider, email: profile.email,
            emailVerified: link.identity.isUnverifiedAddress ? false : nil,
            handle: profile.handle == id.description ? nil : profile.handle, displayName: profile.displayName,
            avatar: profile.avatar, linkedAt: ExportedTime(link.linkedAt))
        let parts = id.description.split(ascii: ":", maxSplits: 1)
        subject = id.isDID ? id.description : parts[0].hasSuffix(".utf8") ? parts.last?.percentDecoded() : parts.last
        if let name = profile.passkeyName, let credential = link.credential {
            passkey = OldUser.Passkey(name: name, rpId: relyingPartyID, credential: credential)
        }
    }
}

private struct StrictAccount: Decodable {
    let account: KedgeUser.Account

    init(from decoder: any Decoder) throws {
        _ = try decoder.strictContainer(keyedBy: KedgeUser.Account.CodingKeys.self)
        account = try KedgeUser.Account(from: decoder)
    }
}

extension Decoder {
    /// A misspelled `banned` or `emailVerified` would let in someone whom the file shuts out.
    fileprivate func strictContainer<Key: CodingKey & CaseIterable>(keyedBy: Key.Type) throws -> KeyedDecodingContainer<
        Key
    > {
        let strangers = try container(keyedBy: JSONValue.Name.self).allKeys.filter {
            Key(stringValue: $0.stringValue) == nil
        }
        if let unknown = strangers.min(by: { $0.stringValue < $1.stringValue }) {
            let nearest = unknown.stringValue.nearest(among: Key.allCases.map(\.stringValue))
            throw InvalidField((codingPath + [unknown]).spelled, "is not a key here. The nearest is \"\(nearest)\".")
        }
        return try container(keyedBy: Key.self)
    }
}
