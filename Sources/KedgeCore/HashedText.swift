/// A key for large tables. It is hashed once, and told from other keys without a visit to their bytes, which lie in
/// memory that is slow to reach.
@usableFromInline package struct HashedText: Sendable, Hashable {
    @usableFromInline package let text: String
    @usableFromInline package let fingerprint: Int

    package init(_ text: String) {
        self.text = text
        fingerprint = text.hashValue
    }

    @inlinable package static func == (left: HashedText, right: HashedText) -> Bool {
        left.fingerprint == right.fingerprint && left.text == right.text
    }

    @inlinable package func hash(into hasher: inout Hasher) { hasher.combine(fingerprint) }
}
