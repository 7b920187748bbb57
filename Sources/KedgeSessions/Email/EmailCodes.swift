import KedgeCore
import KedgeCrypto
import KedgeMail

package enum EmailCodeError: Error, Equatable {
    case tooManyMails(retryAfter: Duration)
    case wrongCode(guessesLeft: Int)
    /// It has expired, has been used, has had too many wrong guesses, or never was.
    case expired
    /// The code is right. The address is new, and identities at these providers have it.
    case accountExists(providers: [String])
    case signUpClosed
    /// Whoever knows a fixed code must not get to keep its account beyond its date.
    case fixedCodeCannotLink
}

/// Makes codes, and judges guesses at them.
package struct EmailCodes: Sendable {
    /// What a code was asked for under. A code works only with its own, so one that is overheard opens nothing.
    package struct Request: Sendable {
        fileprivate let secret: Secret

        /// - Parameter holder: Who may use it, such as an app or one browser.
        package init(_ id: String, of holder: String) { secret = Secret("email code \(Secret(holder).digest) \(id)") }
    }

    package enum Purpose: Sendable, Equatable {
        /// - Parameter creating: The person wants a new account, although another has the same address.
        case signIn(creating: Bool)
        case link
    }

    /// It is stored sealed. Its JSON is part of the database format.
    private struct Challenge: Codable {
        let address: EmailAddress
        /// Nil for a fixed code, which is read from the config so that changing it there takes effect at once.
        let code: Secret?
    }

    package static let digits: Int = 8
    package static let lifetime: Duration = .minutes(10)
    private static let guesses: Int = 5

    let values: SingleUseValues
    let counters: any CounterStore
    let users: any UserStore
    let clock: any TimeSource

    /// Does the same work for every address, known or not. Returns the code to mail, or nil if the address has a fixed one.
    package func issue(_ request: Request, for address: EmailAddress, at provider: EmailProvider, client: String)
        async throws -> Secret?
    {
        let now = clock.now
        let limits = provider.sharedLimits(onMailsTo: address, from: client)
        if case .refused(let until) = try await counters.charge(limits, amount: 1, now: now) {
            throw EmailCodeError.tooManyMails(retryAfter: until - now)
        }
        let isFixed = provider.policy.fixedCode(of: provider.identity(of: address).id, at: now) != nil
        let code = isFixed ? nil : Secret(Random.digits(Self.digits))
        try await values.deposit(Challenge(address: address, code: code), as: request.secret, for: Self.lifetime)
        return code
    }

    /// False where the code could only be refused. Whoever asked for the mail must not learn the answer.
    package func deservesMail(_ address: EmailAddress, at provider: EmailProvider, isForLink: Bool) async throws -> Bool
    {
        let identity = provider.identity(of: address)
        guard provider.policy.admits(identity.id, identity.profile) else { return false }
        if provider.allowsSignUp || isForLink { return true }
        if try await users.identity(identity.id) != nil { return true }
        return try await !users.providers(knowing: address.description).isEmpty
    }

    /// A right code is not spent here, but in the step that makes the session or the link.
    package func authenticate(_ request: Request, typed: String, at provider: EmailProvider, for purpose: Purpose)
        async throws -> Authentication
    {
        guard let challenge = try await values.find(request.secret, as: Challenge.self) else {
            throw EmailCodeError.expired
        }
        let identity = provider.identity(of: challenge.address)
        let fixed = challenge.code == nil ? provider.policy.fixedCode(of: identity.id, at: clock.now) : nil
        guard let code = challenge.code ?? fixed?.code else { throw EmailCodeError.expired }
        try await judge(Self.digits(in: typed) == code, for: request)

        switch purpose {
        case .link: guard fixed == nil else { throw EmailCodeError.fixedCodeCannotLink }
        case .signIn(let creating):
            if fixed == nil {
                try await requireAccountOrRightToSignUp(challenge.address, at: provider, creating: creating)
            }
        }
        var authentication = Authentication(identity: identity, method: .email, grant: nil)
        authentication.proof = SingleUseName(request.secret)
        authentication.endsAt = fixed?.until
        return authentication
    }

    /// People type and paste spaces and hyphens, and some keyboards have digits of their own.
    package static func digits(in typed: String) -> Secret {
        let kept = typed.unicodeScalars.filter { scalar in
            !scalar.properties.isWhitespace && !scalar.properties.isDash && scalar.properties.generalCategory != .format
        }
        let plain = kept.map { scalar in
            guard scalar.properties.numericType == .decimal, let value = scalar.properties.numericValue else {
                return String(scalar)
            }
            return String(Int(value))
        }
        return Secret(plain.joined())
    }

    /// A right guess takes its turn in the store like a wrong one, so many at once get no more tries than five.
    private func judge(_ isRight: Bool, for request: Request) async throws {
        let limit = SharedLimit(of: request.secret, most: Self.guesses, within: Self.lifetime)
        guard case .accepted(let left) = try await counters.charge([limit], amount: isRight ? 0 : 1, now: clock.now)
        else { throw EmailCodeError.expired }
        guard isRight else { throw EmailCodeError.wrongCode(guessesLeft: left) }
    }

    /// The identity is looked for last. One that another request makes meanwhile is then not taken for another account.
    private func requireAccountOrRightToSignUp(_ address: EmailAddress, at provider: EmailProvider, creating: Bool)
        async throws
    {
        let others = creating ? [] : try await users.providers(knowing: address.description)
        guard try await users.identity(provider.identity(of: address).id) == nil else { return }
        guard others.isEmpty else { throw EmailCodeError.accountExists(providers: others) }
        guard provider.allowsSignUp else { throw EmailCodeError.signUpClosed }
    }
}
