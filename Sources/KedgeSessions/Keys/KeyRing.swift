import FoundationEssentials
import KedgeCore
import KedgeCrypto

/// A key file's keys, parsed and ready for use.
package final class KeyRing: Sendable {
    /// The keys of one use. All are accepted; one is used for anything new.
    package struct Keys<Key: Sendable>: Sendable {
        package let activeID: String
        package let active: Key
        package let all: [String: Key]

        fileprivate init(_ use: KeyFile.Use, in file: KeyFile, parse: (Secret) throws -> Key) throws {
            let entries = file.keys.filter { $0.use == use }
            let actives = entries.filter { $0.state == .active }
            guard actives.count == 1 else { throw KeyFile.Invalid("It needs exactly one active \(use) key.") }
            activeID = actives[0].id
            active = try parse(actives[0].secret)
            all = Dictionary(try entries.map { ($0.id, try parse($0.secret)) }) { first, _ in first }
        }
    }

    /// A row or a token names a key that this node lacks.
    package struct MissingKey: Error, CustomStringConvertible {
        package let id: String

        package init(id: String) { self.id = id }

        package var description: String { "The key \(id) is not in this node's key file." }
    }

    package let session: Keys<SealingKey>
    package let storage: Keys<SealingKey>
    /// Each is derived from a storage key, and has its ID. They authenticate the log's event lines.
    let log: Keys<HMACKey>
    package let client: Keys<SigningKey>
    package let signing: Keys<SigningKey>
    /// A key file from format 1 has none until one is added, and that one is published before it is active.
    package let rsa: [String: SigningKey]
    package let activeRSAKeyID: String?
    /// A key file from before version 3 has none until one is added.
    package let jwt: Keys<SigningKey>?
    package let ids: Set<String>
    package let retired: Set<String>
    /// Staged keys are not among them: a node that is behind must not undo the work of one that has promoted.
    let supersededStorageKeys: [String]

    package init(_ file: KeyFile) throws {
        func sealingKey(_ secret: Secret) throws -> SealingKey {
            try SealingKey(Data(base64URL: secret.reveal()) ?? Data())
        }
        session = try Keys(.session, in: file, parse: sealingKey)
        storage = try Keys(.storage, in: file, parse: sealingKey)
        log = try Keys(.storage, in: file) { HMACKey(HMACKey($0.reveal().data).authenticate("event lines".data)) }
        client = try Keys(.client, in: file, parse: SigningKey.init(exported:))
        signing = try Keys(.signing, in: file, parse: SigningKey.init(exported:))
        let rsaKeys = file.keys.filter { $0.use == .rsa }
        rsa = Dictionary(try rsaKeys.map { ($0.id, try SigningKey(exported: $0.secret)) }) { first, _ in first }
        activeRSAKeyID = rsaKeys.first { $0.state == .active }?.id
        jwt = file.keys.contains { $0.use == .jwt } ? try Keys(.jwt, in: file, parse: SigningKey.init(exported:)) : nil
        ids = Set(file.keys.map(\.id))
        retired = Set(file.retired)
        supersededStorageKeys = file.keys.filter { $0.use == .storage && $0.state == .previous }.map(\.id)
    }

    var activeIDs: Set<String> {
        Set([session.activeID, storage.activeID, client.activeID, signing.activeID])
            .union([activeRSAKeyID, jwt?.activeID].compactMap { $0 })
    }

    /// Seals a value for one row. It opens in no other.
    package func seal(_ value: some Encodable, row: String) throws -> SealedBox {
        let bytes = try storage.active.seal(JSON.encodeRevealingSecrets(value), context: row)
        return SealedBox(keyID: storage.activeID, bytes: bytes)
    }

    package func open<Value: Decodable>(_ box: SealedBox, as type: Value.Type, row: String) throws -> Value {
        guard let key = storage.all[box.keyID] else { throw MissingKey(id: box.keyID) }
        guard let plaintext = key.open(box.bytes, context: row), let value = try? JSON.decode(type, from: plaintext)
        else { throw StoreUnavailable("A sealed row is damaged.") }
        return value
    }

    /// Seals a value that someone else carries, and brings back.
    package func sealedText(_ value: some Encodable, row: String) throws -> String {
        let box = try seal(value, row: row)
        return "\(box.keyID).\(box.bytes.base64URL)"
    }

    /// Nil unless `sealedText` made the text for this row.
    package func open<Value: Decodable>(text: String, as type: Value.Type, row: String) -> Value? {
        let parts = text.split(separator: ".", omittingEmptySubsequences: false)
        guard parts.count == 2, let bytes = Data(base64URL: parts[1]) else { return nil }
        return try? open(SealedBox(keyID: String(parts[0]), bytes: bytes), as: type, row: row)
    }

    /// Throws if live sessions need a key that this ring neither holds nor has retired.
    package func requireMatch(with store: some ClusterStore, now: Timestamp) async throws {
        let missing = Set(try await store.announcedKeys().keys).subtracting(ids).subtracting(retired)
        guard !missing.isEmpty else { return }
        let needed = try await store.keyUsage(now: now).filter { missing.contains($0.key) && $0.value > 0 }
        guard let most = needed.values.max() else { return }
        throw KeyFile.Invalid(
            """
            It does not match the database: \(most) session(s) need \(needed.keys.sorted().joined(separator: ", ")). \
            Restore the key file that belongs to this database.
            """)
    }
}

extension KeyRing.Keys where Key == SigningKey {
    package var published: JWKSet {
        JWKSet(keys: all.sorted { $0.key < $1.key }.map { $0.value.publicJWK.published(as: $0.key) })
    }
}
