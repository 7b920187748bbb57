import FoundationEssentials
import KedgeCore

// Only the members that are common are listed. A row with any other goes to `JSONDecoder` whole.

extension KedgeUser: PlainlyReadable {
    static func decode(_ json: Data) throws -> KedgeUser {
        try JSONWeight.check(json)
        return try String(validating: json, as: UTF8.self).flatMap { PlainJSON.read(Self.self, from: $0) }
            ?? JSON.decode(Self.self, from: json)
    }

    init(plain json: inout PlainJSON) throws {
        var user = KedgeUser(id: "", identities: [])
        var (id, identities): (String?, [Account]?)
        try json.object { name, json in
            switch name {
            case "id": try id.setOnce(to: json.text())
            case "createdAt": try user.createdAt.setOnce(to: ExportedTime(number: json.number()).required())
            case "displayName": try user.displayName.setOnce(to: json.text())
            case "identities": try identities.setOnce(to: json.array(of: Account.init(plain:)))
            case "roles": try user.roles.setOnce(to: .array(json.texts().map(JSONValue.string)))
            case "metadata": try user.metadata.setOnce(to: json.decoded())
            default: throw PlainJSON.NotPlain()
            }
        }
        (user.id, user.identities) = try (id.required(), identities.required())
        self = user
    }
}

extension KedgeUser.Account {
    fileprivate init(plain json: inout PlainJSON) throws {
        var account = Self(provider: "")
        var provider: String?
        try json.object { name, json in
            switch name {
            case "provider": try provider.setOnce(to: json.text())
            case "subject": try account.subject.setOnce(to: json.text())
            case "email": try account.email.setOnce(to: json.text())
            case "displayName": try account.displayName.setOnce(to: json.text())
            case "handle": try account.handle.setOnce(to: json.text())
            case "avatar": try account.avatar.setOnce(to: json.text())
            case "linkedAt": try account.linkedAt.setOnce(to: ExportedTime(number: json.number()).required())
            default: throw PlainJSON.NotPlain()
            }
        }
        account.provider = try provider.required()
        self = account
    }
}
