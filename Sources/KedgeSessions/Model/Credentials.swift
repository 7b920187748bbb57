import KedgeCore

/// Which tokens open a session. Its JSON is part of the database format.
package struct Credentials: Sendable, Equatable, Codable {
    package struct Confirmation: Sendable, Equatable, Codable {
        let at: Timestamp
        let olderSession: String
    }

    package var rotation: Rotation
    /// Present for the `code` hand-off.
    package var code: CodeBinding?
    /// The thumbprint of the key that must sign every refresh.
    package var deviceKey: String?
    /// Claims that the identity has from older sign-ins alone. This session does not get them, since it has no grant by
    /// which Kedge would learn that they have gone.
    package var unprovenClaims: [Profile.Claim]?
    /// Present if it was made with a fixed code, and so ends at that code's date.
    package var endsAt: Timestamp?
    /// Present if a passkey made it, to take an older session's place.
    package var confirmation: Confirmation?

    package init(rotation: Rotation, code: CodeBinding? = nil, deviceKey: String? = nil) {
        self.rotation = rotation
        self.code = code
        self.deviceKey = deviceKey
    }

    /// The session keys that live tokens may be sealed under, sorted.
    package var keyIDs: [String] { rotation.currentKeys.union(rotation.previousKeys).sorted() }

    var awaitsRedemption: Bool { code?.isRedeemed == false }
}

/// What an app asked for at the start of a `code` hand-off, and must repeat to redeem the code.
package struct CodeBinding: Sendable, Equatable, Codable {
    package let challenge: String
    package let redirectURI: String
    package let nonce: String?
    package let wantsIDToken: Bool
    /// What Kedge grants of the scope that the app asked for. Nil if it asked for none.
    package var scope: String?
    package var isRedeemed: Bool = false
    /// A session may have had several codes. This is the digest of the one that was redeemed.
    package var redeemedCode: String?

    package init(challenge: String, redirectURI: String, nonce: String?, wantsIDToken: Bool) {
        self.challenge = challenge
        self.redirectURI = redirectURI
        self.nonce = nonce
        self.wantsIDToken = wantsIDToken
    }
}

extension Credentials: Packable {
    func pack(into packer: inout Packer) {
        packer.add(rotation)
        packer.add(code)
        packer.add(deviceKey)
        packer.add(unprovenClaims)
        packer.add(endsAt)
        packer.add(confirmation)
    }

    init(from unpacker: inout Unpacker) {
        rotation = unpacker.next()
        code = unpacker.next()
        deviceKey = unpacker.next()
        unprovenClaims = unpacker.next()
        endsAt = unpacker.next()
        confirmation = unpacker.next()
    }
}

extension Credentials.Confirmation: Packable {
    func pack(into packer: inout Packer) {
        packer.add(at)
        packer.add(olderSession)
    }

    init(from unpacker: inout Unpacker) {
        at = unpacker.next()
        olderSession = unpacker.next()
    }
}

extension CodeBinding: Packable {
    func pack(into packer: inout Packer) {
        packer.add(challenge)
        packer.add(redirectURI)
        packer.add(nonce)
        packer.add(wantsIDToken)
        packer.add(scope)
        packer.add(isRedeemed)
        packer.add(redeemedCode)
    }

    init(from unpacker: inout Unpacker) {
        challenge = unpacker.next()
        redirectURI = unpacker.next()
        nonce = unpacker.next()
        wantsIDToken = unpacker.next()
        scope = unpacker.next()
        isRedeemed = unpacker.next()
        redeemedCode = unpacker.next()
    }
}
