import FoundationEssentials

// Every request runs through these. Across modules, only `@inlinable` code is specialized for its types.

extension Data {
    /// Unpadded base64url (RFC 7515, section 2).
    @inlinable package var base64URL: String {
        base64EncodedString(options: [.base64URLAlphabet, .omitPaddingCharacter])
    }

    /// Accepts only the one spelling that `base64URL` produces, so that no token has a twin.
    package init?(base64URL text: some StringProtocol) {
        let spelling = String(text)
        // Foundation writes this alphabet, and does not read it.
        var standard = Array(spelling.utf8)
        for index in standard.indices {
            if standard[index] == UInt8(ascii: "-") { standard[index] = UInt8(ascii: "+") }
            if standard[index] == UInt8(ascii: "_") { standard[index] = UInt8(ascii: "/") }
        }
        standard += repeatElement(UInt8(ascii: "="), count: (4 - standard.count % 4) % 4)
        guard let decoded = Data(base64Encoded: Data(standard)), decoded.base64URL == spelling else { return nil }
        self = decoded
    }

    /// In lower case.
    package var hex: String {
        func digit(_ value: UInt8) -> UInt8 { value + (value < 10 ? UInt8(ascii: "0") : UInt8(ascii: "a") - 10) }
        var digits: [UInt8] = []
        for byte in self {
            digits.append(digit(byte >> 4))
            digits.append(digit(byte & 15))
        }
        return String(decoding: digits, as: UTF8.self)
    }

    package var text: String { String(decoding: self, as: UTF8.self).streamSafe }
}

extension StringProtocol {
    @inlinable package var data: Data { Data(utf8) }

    @inlinable package var trimmed: String {
        let start = drop(while: \.isWhitespace)
        guard let last = start.lastIndex(where: { !$0.isWhitespace }) else { return "" }
        return String(start[...last])
    }

    @inlinable package var asciiLowercased: String { String(self).asciiLowercased }

    @inlinable package var nonEmpty: String? { isEmpty ? nil : String(self) }
}

extension String {
    /// Lowercases A to Z alone. Unicode's rules would turn the Kelvin sign into a `k`.
    @inlinable package var asciiLowercased: String {
        guard containsByte(where: \.isASCIIUppercase) else { return self }
        return String(decoding: utf8.map { $0.isASCIIUppercase ? $0 | 0x20 : $0 }, as: UTF8.self)
    }

    /// True for nearly every header, which then needs no closer look.
    package var isPrintableASCII: Bool { !containsByte { !$0.isInRange(" ", "~") } }

    /// Quicker than `utf8.contains(where:)`. It never stops early, so a test for one range compiles to vector code.
    @inlinable @inline(__always) package func containsByte(where matches: (UInt8) -> Bool) -> Bool {
        let bytes = utf8.span
        var found: UInt8 = 0
        for index in 0..<bytes.count { found |= matches(bytes[index]) ? 1 : 0 }
        return found != 0
    }

    @inlinable package func contains(ascii character: Unicode.Scalar) -> Bool {
        let byte = UInt8(ascii: character)
        return containsByte { $0 == byte }
    }

    /// Tells most texts of another length apart without a call, which `==` does not. For ASCII they agree.
    @inlinable package func isSpelled(_ ascii: String) -> Bool { utf8.count == ascii.utf8.count && self == ascii }

    /// Unlike `hasPrefix`, this holds even where a combining mark follows.
    package func starts(withBytesOf prefix: String) -> Bool {
        let bytes = utf8.span
        let wanted = prefix.utf8.span
        guard wanted.count <= bytes.count else { return false }
        for index in wanted.indices where bytes[index] != wanted[index] { return false }
        return true
    }

    /// The text at these offsets in its UTF-8, or nothing if they cut a character.
    package func text(inBytes range: Range<Int>) -> String {
        let bytes = utf8.span
        do { return String(copying: try UTF8Span(validating: bytes.extracting(range))) } catch { return "" }
    }
}

extension UInt8 {
    /// In one comparison.
    @inlinable package func isInRange(_ first: Unicode.Scalar, _ last: Unicode.Scalar) -> Bool {
        self &- UInt8(ascii: first) <= UInt8(ascii: last) - UInt8(ascii: first)
    }

    @inlinable package var isASCIIUppercase: Bool { isInRange("A", "Z") }
    @inlinable package var isASCIILowercase: Bool { isInRange("a", "z") }
    @inlinable package var isASCIIDigit: Bool { isInRange("0", "9") }
    @inlinable package var isASCIILetter: Bool { isASCIILowercase || isASCIIUppercase }
    @inlinable package var isASCIIAlphanumeric: Bool { isASCIILetter || isASCIIDigit }
    @inlinable package var isASCIIControl: Bool { self < 0x20 || self == 0x7f }
    /// Printable, and not a space.
    @inlinable package var isASCIIVisible: Bool { isInRange("!", "~") }

    @inlinable package var hexValue: UInt8? {
        switch Unicode.Scalar(self) {
        case "0"..."9": self - UInt8(ascii: "0")
        case "a"..."f": self - UInt8(ascii: "a") + 10
        case "A"..."F": self - UInt8(ascii: "A") + 10
        default: nil
        }
    }
}
