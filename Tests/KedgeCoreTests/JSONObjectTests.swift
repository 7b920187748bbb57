import KedgeCore
import Testing

@Suite(.timeLimit(.minutes(10))) struct JSONObjectTests {
    @Test func everyTextStaysText() throws {
        let texts = (0...0x80).compactMap(Unicode.Scalar.init).map { "a\($0)" } + ["", "é🙂\u{2028}", #"","admin":""#]
        for text in texts {
            var object = JSONObject()
            try object.add("one", text)
            try object.add("absent", nil)
            try object.add("list", [text, text])
            object.add("number", Int64.min / 4096)
            object.add("flag", false)
            let expected: [String: JSONValue] = [
                "one": .string(text), "list": .array([.string(text), .string(text)]),
                "number": try JSON.decode(JSONValue.self, from: "\(Int64.min / 4096)".data), "flag": .bool(false),
            ]
            let json = object.encoded()
            #expect(try JSON.decode([String: JSONValue].self, from: json) == expected)
        }
    }
}
