import FoundationEssentials
import KedgeCore
import KedgeSessions
import KedgeWebAuthn

/// One user of an export, in the words of the system that made it.
protocol ExportedUser: Decodable, Sendable {
    /// How to make the file.
    static var advice: String { get }
    /// From that system's name for a provider to Kedge's type, where both know a person by the same subject.
    static var providerTypes: [String: String] { get }
    /// The same where they do not, with the reason.
    static var foreignSubjects: [String: (type: String, reason: String)] { get }

    static func decode(_ json: Data) throws -> Self

    /// Throws `InvalidField`.
    func oldUser(now: Timestamp) throws -> OldUser
}

/// The same in any format. Its providers still have the old system's names.
struct OldUser {
    struct Account {
        let provider: String
        var subject: String?
        var email: String?
        var isEmailVerified: Bool = false
        var handle: String?
        var displayName: String?
        var avatar: String?
        var linkedAt: Timestamp?
        var passkey: Passkey?
    }

    struct Passkey: Codable {
        let name: String
        let rpId: String?
        let credential: CredentialRecord
    }

    var user: User
    var accounts: [Account] = []
    var mergedIDs: [UserID] = []
    var isMigrationClosed: Bool = false
    var needsSecondFactor: Bool = false
    let isDated: Bool

    /// - Parameter id: With the name of its field.
    init(
        id: (text: String, field: String), createdAt: ExportedTime?, now: Timestamp, displayName: String?,
        roles: JSONValue? = nil,
        metadata: JSONValue?, isBanned: Bool
    ) throws {
        var members: [String: JSONValue] = [:]
        members["displayName"] = displayName?.clipped(to: DisplayName.lengthLimit).map(JSONValue.string)
        members["roles"] = roles
        members["metadata"] = metadata
        user = try UserChange(members).applied(
            to: User(id: UserID(chosen: id.text, inField: id.field), createdAt: createdAt?.moment ?? now))
        user.isBanned = isBanned
        isDated = createdAt != nil
    }
}

/// Milliseconds or seconds since 1970, as a number or in a string, or a time as ISO 8601 or PostgreSQL writes it.
struct ExportedTime: Codable {
    /// The end of the year 9999.
    private static let latest: Int64 = 253_402_300_800_000

    /// As seconds these are the years 2001 to 2286, and as milliseconds a few weeks of 1970.
    private static let seconds: Range<Int64> = 1_000_000_000..<10_000_000_000

    let moment: Timestamp

    init(_ moment: Timestamp) { self.moment = moment }

    init?(number: Int64) {
        guard (0..<Self.latest).contains(number) else { return nil }
        moment = Self.seconds.contains(number) ? Timestamp(seconds: number) : Timestamp(milliseconds: number)
    }

    init(from decoder: any Decoder) throws {
        let value = try decoder.singleValueContainer()
        guard let number = try (try? value.decode(Int64.self)) ?? Self.milliseconds(in: value.decode(String.self)),
            let time = Self(number: number)
        else { throw DecodingError.dataCorruptedError(in: value, debugDescription: "It is not a time.") }
        self = time
    }

    func encode(to encoder: any Encoder) throws { try moment.encode(to: encoder) }

    private static func milliseconds(in text: String) -> Int64? {
        Int64(text)
            ?? (try? Date(text.replacing(" ", with: "T"), strategy: .iso8601)).flatMap {
                Int64(exactly: ($0.timeIntervalSince1970 * 1000).rounded())
            }
    }
}

extension ExportedUser {
    static func decode(_ json: Data) throws -> Self { try JSON.decode(Self.self, from: json) }

    /// Throws `InvalidField`. Its text never quotes a value, since the row may hold a password's hash.
    static func read(_ row: RowReader.Row, now: Timestamp) throws -> OldUser {
        guard let json = row.json else {
            throw InvalidField("The row", "is not a whole JSON object of up to \(RowReader.rowLimit >> 10) KB.")
        }
        do {
            return try decode(json).oldUser(now: now)
        } catch DecodingError.keyNotFound(let key, let context) {
            throw InvalidField((context.codingPath + [key]).spelled, "is missing.")
        } catch DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context),
            DecodingError.dataCorrupted(let context)
        {
            guard !context.codingPath.isEmpty else { throw InvalidField("The row", "is not valid JSON in UTF-8.") }
            throw InvalidField(context.codingPath.spelled, "has the wrong type or form.")
        } catch let error where error is JSONValue.TooComplex || error is WebAuthnError {
            throw InvalidField("The row", "cannot be read. \(error)")
        }
    }
}

extension [any CodingKey] {
    var spelled: String {
        map { key in key.intValue.map { "[\($0)]" } ?? ".\(key.stringValue)" }.joined().trimmingPrefix(".").description
    }
}
