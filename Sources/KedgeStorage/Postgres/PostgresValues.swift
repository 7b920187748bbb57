import CKedgePostgres
import FoundationEssentials
import KedgeCore

/// PostgreSQL's text cannot hold NUL. So NUL is stored as the bytes 1, 2 and the byte 1 as 1, 1, and no two texts
/// become one.
private enum StoredText {
    static func encode(_ text: String, into buffer: inout [UInt8]) {
        guard text.containsByte(where: { $0 <= 1 }) else {
            buffer += text.utf8
            return
        }
        buffer += text.utf8.flatMap { $0 <= 1 ? [1, 2 - $0] : [$0] }
    }

    static func decode(_ stored: UnsafeRawBufferPointer) -> String {
        guard stored.contains(1) else { return String(decoding: stored, as: UTF8.self) }
        var bytes: [UInt8] = []
        var rest = stored[...]
        while let byte = rest.popFirst() { bytes.append(byte == 1 && rest.popFirst() == 2 ? 0 : byte) }
        return String(decoding: bytes, as: UTF8.self)
    }
}

/// Values as libpq takes them. Bytes go as they are; the rest go as text, and the server infers their types.
struct PostgresParameters {
    enum Statement {
        case text(String)
        case prepared(name: String)
    }

    private var buffer: [UInt8] = []
    private var offsets: [Int?] = []
    private var lengths: [Int32] = []
    private var formats: [Int32] = []

    init(_ values: [SQLValue]) {
        for value in values {
            let start = buffer.count
            var isBinary = false
            switch value {
            case .null: break
            case .integer(let number): buffer += String(number).utf8
            case .text(let text): StoredText.encode(text, into: &buffer)
            case .bytes(let data):
                buffer += data
                isBinary = true
            }
            offsets.append(value == .null ? nil : start)
            lengths.append(Int32(clamping: buffer.count - start))
            formats.append(isBinary ? 1 : 0)
            buffer.append(0)
        }
    }

    /// Queues the statement, asking for binary results.
    func send(with statement: Statement, on handle: OpaquePointer) -> Bool {
        buffer.withUnsafeBytes { buffer in
            let base = buffer.bindMemory(to: CChar.self).baseAddress
            let pointers = offsets.map { $0.flatMap { base?.advanced(by: $0) } }
            let count = Int32(pointers.count)
            return switch statement {
            case .text(let text): PQsendQueryParams(handle, text, count, nil, pointers, lengths, formats, 1) == 1
            case .prepared(let name): PQsendQueryPrepared(handle, name, count, pointers, lengths, formats, 1) == 1
            }
        }
    }
}

extension Row {
    /// Type numbers from `pg_type`, which never change.
    private static let bytea: Oid = 17
    private static let bigint: Oid = 20

    /// From a binary result. Kedge reads `bytea`, `bigint` and text.
    convenience init(_ row: Int32, of result: OpaquePointer) {
        self.init(
            (0..<PQnfields(result)).map { column in
                guard PQgetisnull(result, row, column) == 0 else { return .null }
                let bytes = UnsafeRawBufferPointer(
                    start: PQgetvalue(result, row, column), count: Int(PQgetlength(result, row, column)))
                return switch PQftype(result, column) {
                case Self.bytea: .bytes(Data(bytes))
                case Self.bigint: .integer(bytes.reduce(0) { $0 << 8 | Int64($1) })
                default: .text(StoredText.decode(bytes))
                }
            })
    }
}
