import FoundationEssentials
import KedgeCore

/// The bytes that this process may use: the machine's, or less in a container or under systemd's `MemoryMax`.
///
/// - Parameter root: Where `proc` and `sys` are.
package func memoryLimit(root: String = "") -> Int {
    func text(of path: String) -> String { (try? Data(contentsOf: URL(filePath: root + path)).text.trimmed) ?? "" }

    var limit = Int(clamping: ProcessInfo.processInfo.physicalMemory)
    // Each line is `number:controllers:path`, with no controllers in version 2 (cgroups(7)).
    for line in text(of: "/proc/self/cgroup").split(ascii: "\n") {
        let fields = line.split(ascii: ":", maxSplits: 2)
        guard fields.count == 3, fields[1].isEmpty || fields[1] == "memory" else { continue }
        let files = fields[1].isEmpty ? ["memory.max", "memory.high"] : ["memory.limit_in_bytes"]
        // A parent's limit holds too. A container may see its own group as the root, whatever the path says.
        let steps = fields[2].split(separator: "/")
        for depth in 0...steps.count {
            let folder = "/sys/fs/cgroup/\(fields[1])/" + steps.prefix(depth).joined(separator: "/")
            for file in files { limit = min(limit, Int(text(of: "\(folder)/\(file)")) ?? limit) }
        }
    }
    return limit
}
