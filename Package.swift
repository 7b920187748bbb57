// swift-tools-version: 6.2
import PackageDescription

let language: [SwiftSetting] = [
    // Keeps async helpers on the event loop that called them.
    .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    .enableUpcomingFeature("ExistentialAny"),
]
let strict: [SwiftSetting] = language + [.treatAllWarnings(as: .error)]

func module(_ name: String, _ dependencies: [Target.Dependency] = []) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: strict)
}

func program(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .executableTarget(name: name, dependencies: dependencies, swiftSettings: strict)
}

func tests(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .testTarget(name: name, dependencies: dependencies, swiftSettings: strict)
}

let package = Package(
    name: "Kedge", platforms: [.iOS(.v16), .macOS(.v13)],
    products: [.library(name: "KedgeClient", targets: ["KedgeClient"])])

// The server runs on Linux. Elsewhere the package is the app-side SDK alone, which there uses CryptoKit.
#if os(Linux)
let pageFiles: [String] = [
    "layout.html", "sign-in.html", "return.html", "error.html", "home.html", "confirm.html", "kedge.css",
    "email.html", "code.html", "account-exists.html", "mail.html", "mail.txt",
    "passkey.html", "passkey-form.html", "passkey.js",
    "messages.en.json", "messages.es.json", "messages.pt.json", "messages.fr.json", "messages.de.json",
    "messages.ja.json", "messages.ar.json",
    "Console/console-layout.html", "Console/console-sign-in.html", "Console/console-overview.html",
    "Console/console-users.html", "Console/console-user.html", "Console/console-confirm.html",
    "Console/console-form.html", "Console/console-notice.html", "Console/console.css",
]

package.targets += [
    // It reads JSON byte by byte. Unoptimized, that is a sixth of the tests' time.
    .target(name: "KedgeCore", swiftSettings: strict + [.unsafeFlags(["-O"], .when(configuration: .debug))]),
    module("KedgeHTTP", ["KedgeCore"]),
    .systemLibrary(name: "CKedgeOpenSSL"),
    module("KedgeCrypto", ["KedgeCore", "CKedgeOpenSSL"]),
    .systemLibrary(name: "CKedgeIDN"),
    module("KedgeMail", ["KedgeCore", "KedgeCrypto", "CKedgeIDN"]),
    .target(name: "CKedgeTransport", linkerSettings: ["microhttpd", "curl", "resolv"].map { .linkedLibrary($0) }),
    module("KedgeTransport", ["KedgeCore", "KedgeHTTP", "KedgeMail", "CKedgeTransport"]),
    .target(name: "CKedgeCBOR", linkerSettings: [.linkedLibrary("cbor")]),
    module("KedgeWebAuthn", ["KedgeCore", "KedgeCrypto", "CKedgeCBOR"]),
    module("KedgeSessions", ["KedgeCore", "KedgeCrypto", "KedgeMail", "KedgeWebAuthn"]),
    module("KedgeProviders", ["KedgeCore", "KedgeHTTP", "KedgeCrypto", "KedgeSessions"]),
    .target(name: "KedgePages", path: "Public", resources: pageFiles.map { .embedInCode($0) }, swiftSettings: strict),
    module("KedgeServer", ["KedgeCore", "KedgeHTTP", "KedgeCrypto", "KedgeSessions", "KedgeProviders", "KedgePages"]),
    module("KedgeWebhooks", ["KedgeCore", "KedgeHTTP", "KedgeCrypto", "KedgeSessions"]),
    module("KedgeAdmin", ["KedgeServer", "KedgeWebhooks"]),
    .systemLibrary(name: "CKedgeSQLite"),
    .systemLibrary(name: "CKedgePostgres"),
    module("KedgeStorage", ["KedgeCore", "KedgeCrypto", "KedgeSessions", "CKedgeSQLite", "CKedgePostgres"]),
    .executableTarget(
        name: "kedge", dependencies: ["KedgeServer", "KedgeAdmin", "KedgeWebhooks", "KedgeTransport", "KedgeStorage"],
        resources: [.embedInCode("kedge.json5"), .embedInCode("Config/presets.json5")], swiftSettings: strict),
    module("KedgeSandbox", ["KedgeCore", "KedgeHTTP", "KedgeTransport", "KedgeCrypto"]),
    program("kedge-sandbox", ["KedgeSandbox"]),
    module("KedgeClient", ["KedgeCrypto"]),

    .target(name: "KedgeSimulation", dependencies: ["KedgeSessions"], path: "Tests/Simulation", swiftSettings: strict),
    .executableTarget(
        name: "kedge-simulate", dependencies: ["KedgeSimulation"], path: "Tests/Simulate", swiftSettings: strict),
    tests("KedgeSimulationTests", ["KedgeSimulation", "KedgeServer", "KedgeWebhooks"]),
    tests("KedgeStorageTests", ["KedgeStorage", "KedgeSimulation", "KedgeHarness"]),
    tests("KedgeCoreTests", ["KedgeCore"]),
    tests("KedgeMailTests", ["KedgeMail"]),
    tests("KedgeWebAuthnTests", ["KedgeWebAuthn", "KedgeHarness"]),
    tests("KedgeHTTPTests", ["KedgeHTTP"]),
    tests("KedgeTransportTests", ["KedgeTransport", "KedgeHarness"]),
    tests("KedgeSandboxTests", ["KedgeSandbox"]),
    .target(name: "CKedgeSpawn", path: "Tests/Spawn"),
    .target(
        name: "KedgeHarness", dependencies: ["KedgeSandbox", "CKedgeSpawn"], path: "Tests/Harness",
        swiftSettings: strict),
    tests("KedgeProvidersTests", ["KedgeHarness", "KedgeProviders"]),
    tests("KedgeTests", ["KedgeHarness", "KedgeServer", "KedgeAdmin", "KedgeStorage"]),
    .executableTarget(
        name: "kedge-seed", dependencies: ["KedgeStorage"], path: "Tests/Bench/Seed", swiftSettings: strict),
    .executableTarget(
        name: "kedge-swift-driver", dependencies: ["KedgeClient", "KedgeCore"], path: "Tests/SwiftDriver",
        swiftSettings: strict),
    tests("KedgeClientTests", ["KedgeClient", "KedgeHarness"]),
]

// Scripts/fuzz sets this. The program has no `main` but libFuzzer's, so no other build could link it.
if Context.environment["KEDGE_FUZZ"] != nil {
    package.targets.append(
        .executableTarget(
            name: "kedge-fuzz", dependencies: ["KedgeProviders", "KedgeTransport", "KedgeWebAuthn"], path: "Tests/Fuzz",
            exclude: ["words.dict"], swiftSettings: strict))
}
#else
// A warning from a newer Apple SDK must not break an app's build.
package.targets = [.target(name: "KedgeClient", swiftSettings: language)]
#endif
