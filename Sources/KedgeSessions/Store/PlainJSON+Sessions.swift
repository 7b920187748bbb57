import KedgeCore

// Only the members that are common are listed. A document with any other goes to `JSONDecoder` whole.

extension Profile: PlainlyReadable {
    package init(plain json: inout PlainJSON) throws {
        var profile = Profile(handle: "")
        var handle: String?
        try json.object { name, json in
            switch name {
            case "handle": handle = try json.text()
            case "displayName": profile.displayName = try json.text()
            case "avatar": profile.avatar = try json.text()
            case "email": profile.email = try json.text()
            case "pds": profile.pds = try json.text()
            case "groups": profile.groups = try json.texts()
            case "emailIsThirdParty": profile.emailIsThirdParty = try json.bool()
            case "includesUserinfo": profile.includesUserinfo = try json.bool()
            case "passkeyName": profile.passkeyName = try json.text()
            default: throw PlainJSON.NotPlain()
            }
        }
        profile.handle = try handle.required()
        self = profile
    }
}

extension Credentials: PlainlyReadable {
    package init(plain json: inout PlainJSON) throws {
        var rotation: Rotation?
        var code: CodeBinding?
        var deviceKey: String?
        try json.object { name, json in
            switch name {
            case "rotation": rotation = try Rotation(plain: &json)
            case "code": code = try CodeBinding(plain: &json)
            case "deviceKey": deviceKey = try json.text()
            default: throw PlainJSON.NotPlain()
            }
        }
        self.init(rotation: try rotation.required(), code: code, deviceKey: deviceKey)
    }
}

extension Rotation {
    fileprivate init(plain json: inout PlainJSON) throws {
        var generation: UInt32?
        var refreshedAt: Timestamp?
        var currentKeys: [String]?
        var previousKeys: [String]?
        try json.object { name, json in
            switch name {
            case "generation": generation = try json.number() as UInt32
            case "currentKeys": currentKeys = try json.texts()
            case "previousKeys": previousKeys = try json.texts()
            case "previousRefreshedAt": refreshedAt = Timestamp(milliseconds: try json.number())
            default: throw PlainJSON.NotPlain()
            }
        }
        try self.init(
            generation: generation.required(), previousRefreshedAt: refreshedAt,
            currentKeys: Set(currentKeys.required()), previousKeys: Set(previousKeys.required()))
    }
}

extension CodeBinding {
    fileprivate init(plain json: inout PlainJSON) throws {
        var (challenge, redirectURI, nonce, scope, redeemedCode): (String?, String?, String?, String?, String?)
        var (wantsIDToken, isRedeemed): (Bool?, Bool?)
        try json.object { name, json in
            switch name {
            case "challenge": challenge = try json.text()
            case "redirectURI": redirectURI = try json.text()
            case "nonce": nonce = try json.text()
            case "wantsIDToken": wantsIDToken = try json.bool()
            case "scope": scope = try json.text()
            case "isRedeemed": isRedeemed = try json.bool()
            case "redeemedCode": redeemedCode = try json.text()
            default: throw PlainJSON.NotPlain()
            }
        }
        try self.init(
            challenge: challenge.required(), redirectURI: redirectURI.required(), nonce: nonce,
            wantsIDToken: wantsIDToken.required())
        self.scope = scope
        self.isRedeemed = try isRedeemed.required()
        self.redeemedCode = redeemedCode
    }
}
