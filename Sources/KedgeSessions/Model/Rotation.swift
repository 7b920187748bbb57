import KedgeCore

/// Which generations of a session's token are live: the current one, and perhaps the one before it.
///
/// Apps refresh several times at once, get the replies out of order and lose some. So a generation never retires
/// with time alone, only once the app has shown, well after its last use, that it holds the next.
package struct Rotation: Sendable, Equatable, Codable {
    enum Standing { case ahead, current, previous, retired }

    package private(set) var generation: UInt32
    /// When the previous generation was last used to refresh. Nil once it has retired.
    package private(set) var previousRefreshedAt: Timestamp?
    private(set) var currentKeys: Set<String>
    private(set) var previousKeys: Set<String> = []

    package init(sealedUnder keyID: String) {
        generation = 1
        currentKeys = [keyID]
    }

    init(generation: UInt32, previousRefreshedAt: Timestamp?, currentKeys: Set<String>, previousKeys: Set<String>) {
        self.generation = generation
        self.previousRefreshedAt = previousRefreshedAt
        self.currentKeys = currentKeys
        self.previousKeys = previousKeys
    }

    func standing(of presented: UInt32) -> Standing {
        if presented > generation { return .ahead }
        if presented == generation { return .current }
        return presented == generation - 1 && previousRefreshedAt != nil ? .previous : .retired
    }

    mutating func present(_ token: SessionToken, at now: Timestamp, under policy: SessionPolicy) {
        switch standing(of: token.generation) {
        case .ahead:
            // Only Kedge seals tokens, so the store is behind: it was restored from a backup.
            generation = token.generation
            previousRefreshedAt = now
            previousKeys.formUnion(currentKeys)
            currentKeys.insert(token.keyID)
        case .current:
            if policy.rotates, let last = previousRefreshedAt, now - last >= policy.rotationGrace {
                previousRefreshedAt = nil
                previousKeys = []
            }
        case .previous, .retired:
            break
        }
    }

    /// Nil if presenting the token would change nothing, as it nearly always does.
    func changed(byPresenting token: SessionToken, at now: Timestamp, under policy: SessionPolicy) -> Rotation? {
        guard token.generation > generation || previousRefreshedAt != nil else { return nil }
        var presented = self
        presented.present(token, at: now, under: policy)
        return presented == self ? nil : presented
    }

    /// Refreshes with a live generation. The answer is then a token of `generation`, sealed under `keyID`.
    mutating func refresh(
        with token: SessionToken, at now: Timestamp, under policy: SessionPolicy, sealingUnder keyID: String
    ) {
        present(token, at: now, under: policy)
        if token.generation < generation {
            previousRefreshedAt = max(previousRefreshedAt ?? now, now)
        } else if policy.rotates, previousRefreshedAt == nil, generation < .max {
            generation += 1
            previousRefreshedAt = now
            previousKeys = currentKeys
            currentKeys = []
        }
        noteSealing(under: keyID)
    }

    mutating func noteSealing(under keyID: String) { currentKeys.insert(keyID) }
}

extension Rotation: Packable {
    func pack(into packer: inout Packer) {
        packer.add(generation)
        packer.add(previousRefreshedAt)
        packer.add(currentKeys)
        packer.add(previousKeys)
    }

    init(from unpacker: inout Unpacker) {
        generation = unpacker.next()
        previousRefreshedAt = unpacker.next()
        currentKeys = unpacker.next()
        previousKeys = unpacker.next()
    }
}
