import KedgeCore

/// A value that can be kept as a run of bytes, which takes a fraction of the memory of its strings and arrays.
///
/// The bytes never leave the process. So they are no format, and only what `pack` wrote is ever unpacked.
protocol Packable {
    func pack(into packer: inout Packer)
    init(from unpacker: inout Unpacker)
}

struct Packer {
    private var bytes: [UInt8] = []

    init() { bytes.reserveCapacity(992) }

    /// A copy, with no room to spare.
    var packed: [UInt8] {
        var exact: [UInt8] = []
        exact.reserveCapacity(bytes.count)
        exact += bytes
        return exact
    }

    mutating func add(_ value: some Packable) { value.pack(into: &self) }

    /// Seven bits in each byte, whose top bit says that more follow.
    fileprivate mutating func add(number: UInt64) {
        var rest = number
        while rest >= 0x80 {
            bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
            rest >>= 7
        }
        bytes.append(UInt8(rest))
    }

    fileprivate mutating func add(text: String) {
        add(text.utf8.count)
        bytes.append(contentsOf: text.utf8)
    }
}

struct Unpacker {
    private let bytes: [UInt8]
    private var offset: Int = 0

    init(_ bytes: [UInt8]) { self.bytes = bytes }

    mutating func next<Value: Packable>(_ type: Value.Type = Value.self) -> Value { Value(from: &self) }

    fileprivate mutating func nextNumber() -> UInt64 {
        var number: UInt64 = 0
        var shift: UInt64 = 0
        while true {
            let byte = bytes[offset]
            offset += 1
            number |= UInt64(byte & 0x7f) << shift
            if byte < 0x80 { return number }
            shift += 7
        }
    }

    fileprivate mutating func nextText() -> String {
        let count = next(Int.self)
        defer { offset += count }
        return String(decoding: bytes[offset..<offset + count], as: UTF8.self)
    }
}

extension Packable where Self: FixedWidthInteger {
    func pack(into packer: inout Packer) { packer.add(number: UInt64(truncatingIfNeeded: self)) }
    init(from unpacker: inout Unpacker) { self.init(truncatingIfNeeded: unpacker.nextNumber()) }
}

extension Int: Packable {}
extension Int64: Packable {}
extension UInt32: Packable {}

extension Bool: Packable {
    func pack(into packer: inout Packer) { packer.add(self ? 1 : 0) }
    init(from unpacker: inout Unpacker) { self = unpacker.next(Int.self) == 1 }
}

extension String: Packable {
    func pack(into packer: inout Packer) { packer.add(text: self) }
    init(from unpacker: inout Unpacker) { self = unpacker.nextText() }
}

extension Timestamp: Packable {
    func pack(into packer: inout Packer) { packer.add(milliseconds) }
    init(from unpacker: inout Unpacker) { self.init(milliseconds: unpacker.next()) }
}

extension Optional: Packable where Wrapped: Packable {
    func pack(into packer: inout Packer) {
        packer.add(self != nil)
        self?.pack(into: &packer)
    }

    init(from unpacker: inout Unpacker) { self = unpacker.next(Bool.self) ? .some(unpacker.next(Wrapped.self)) : .none }
}

extension Array: Packable where Element: Packable {
    func pack(into packer: inout Packer) {
        packer.add(count)
        for element in self { packer.add(element) }
    }

    init(from unpacker: inout Unpacker) { self = (0..<unpacker.next(Int.self)).map { _ in unpacker.next() } }
}

extension Set: Packable where Element: Packable {
    func pack(into packer: inout Packer) { packer.add(Array(self)) }
    init(from unpacker: inout Unpacker) { self.init(unpacker.next([Element].self)) }
}
