import CKedgeTransport
import Glibc

/// Lifts the limit on open files, often 1,024, to the most that this process may ask for.
package func raiseOpenFileLimit() {
    let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    var limit = rlimit()
    guard getrlimit(resource, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(resource, &limit)
}

/// An allocator keeps what a thread has freed for that thread. Work that moves between threads would hold its memory
/// several times over.
package func releaseFreeMemory() { kedge_release_free_memory() }
