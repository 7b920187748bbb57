import FoundationEssentials
import KedgeCore

/// A compact JWS (RFC 7515) that has been parsed and not yet believed. Its claims come only with a key that signed it.
package struct JWT: Sendable {
    package struct Header: Sendable, Codable {
        package let alg: String
        package let typ: String?
        package let kid: String?
        package let jwk: JWK?
        var crit: [String]?
    }

    /// A header beside its spelling. All of a device's proofs have the same one, which then need not be read again.
    package struct SpelledHeader: Sendable {
        package let spelling: String
        package let header: Header

        fileprivate init?(_ spelling: String) {
            guard let json = Data(base64URL: spelling), let header = try? JSON.decode(Header.self, from: json) else {
                return nil
            }
            self.spelling = spelling
            self.header = header
        }
    }

    package static let maximumSize: Int = 64 * 1024

    package let spelledHeader: SpelledHeader
    package let algorithm: SignatureAlgorithm
    private let signedPart: Data
    private let payload: Data
    private let signature: Data

    package var header: Header { spelledHeader.header }

    package init(_ text: String, likelyHeader: SpelledHeader? = nil) throws {
        guard text.utf8.count <= Self.maximumSize else { throw CryptoError("The JWT is too long.") }
        let parts = text.split(ascii: ".", maxSplits: 3)
        guard parts.count == 3, let payload = Data(base64URL: parts[1]), let signature = Data(base64URL: parts[2]),
            let spelled = likelyHeader?.spelling.isSpelled(parts[0]) == true ? likelyHeader : SpelledHeader(parts[0])
        else { throw CryptoError("It is not a JWT.") }
        let header = spelled.header
        guard let algorithm = SignatureAlgorithm(named: header.alg) else {
            throw CryptoError("The JWT's algorithm, \(Self.printable(algorithm: header.alg)), is not accepted.")
        }
        guard header.crit == nil else { throw CryptoError("The JWT depends on an extension.") }
        spelledHeader = spelled
        self.algorithm = algorithm
        signedPart = (parts[0] + "." + parts[1]).data
        self.payload = payload
        self.signature = signature
    }

    package func isSigned(by key: VerifyingKey) -> Bool {
        key.verifies(signature, of: signedPart, algorithm: algorithm)
    }

    package func claims<Claims: Decodable>(_ type: Claims.Type, signedBy key: VerifyingKey) throws -> Claims {
        guard isSigned(by: key) else { throw CryptoError("The JWT's signature is wrong.") }
        do {
            return try JSON.decode(type, from: payload)
        } catch let error as JSONValue.TooComplex {
            throw CryptoError("The JWT is too complex. \(error)")
        } catch {
            throw CryptoError("A claim of the JWT is missing or has the wrong type.")
        }
    }

    /// Anyone can write a header, and errors go on to logs and pages.
    private static func printable(algorithm name: String) -> String {
        let isPlain = name.utf8.allSatisfy { $0.isASCIIAlphanumeric || "+-".utf8.contains($0) }
        return isPlain && (1...24).contains(name.utf8.count) ? name : "which has no valid name"
    }
}

/// Signs JWTs under one header.
package struct JWTSigner: Sendable {
    private let signer: Signer
    private let encodedHeader: String

    /// `embeddingKey` puts the public key in the header, as a DPoP proof needs.
    package init(key: SigningKey, type: String?, keyID: String? = nil, embeddingKey: Bool = false) throws {
        signer = try Signer(key)
        let header = JWT.Header(
            alg: key.algorithm.rawValue, typ: type, kid: keyID, jwk: embeddingKey ? key.publicJWK : nil)
        encodedHeader = try JSON.encode(header).base64URL
    }

    package func sign(_ claims: some Encodable) throws -> String { try sign(json: JSON.encode(claims)) }

    package func sign(json claims: Data) throws -> String {
        let signedPart = encodedHeader + "." + claims.base64URL
        return signedPart + "." + (try signer.sign(signedPart.data).base64URL)
    }
}
