import FoundationEssentials
import KedgeCore
import KedgeHTTP
import KedgePages
import KedgeProviders

/// A question, whose one button posts a form to Kedge.
struct Confirmation {
    let title: Message
    let message: Message
    let button: Message
    let action: String
    let fields: Form
    var cancelURL: String?
    var asksForHandle: Bool = false
    /// What was wrong with the handle.
    var mistake: Problem?
}

/// Renders `Public/`, or the operator's files of the same names, in the person's language.
final class Pages: Sendable {
    enum Page: String, CaseIterable {
        case signIn = "sign-in"
        case accountExists = "account-exists"
        case passkeyForm = "passkey-form"
        case `return`, error, home, confirm, email, code, passkey
    }

    let assets: Assets
    let languages: Languages
    /// Where a browser signs in, if it may.
    let signInURL: String?
    private let layout: Template
    private let templates: [Page: Template]
    private let branding: Branding
    private let passkeySources: String
    private let customSources: String?

    init(settings: ServerSettings) throws {
        let files = publicFiles.mapValues { Data($0) }.merging(settings.publicFiles) { $1 }
        func template(_ name: String) throws -> Template { try Template(file: "\(name).html", in: settings) }
        layout = try template("layout")
        templates = Dictionary(uniqueKeysWithValues: try Page.allCases.map { ($0, try template($0.rawValue)) })
        languages = try Languages(settings: settings)
        assets = try Assets(files: files, style: settings.pageStyle)
        signInURL = settings.allowsBrowsers ? "/login" : nil
        branding = settings.branding
        // Not 'self': what a PDS answers is served from this origin too.
        let scriptSource = "; script-src \(settings.publicURL.at(Assets.path))"
        // A sign-in page that stays open fetches a new challenge.
        passkeySources = "\(scriptSource); connect-src \(settings.publicURL.at(PasskeyPageRoutes.path))"
        customSources = settings.publicFiles.isEmpty ? nil : "\(scriptSource); font-src 'self'; connect-src 'self'"
    }

    /// - Parameter image: A picture that the page may load besides the logo.
    func render(
        _ page: Page, title: Message, status: Int = 200, image: HTTPURL? = nil, _ values: Template.Values,
        for call: Call
    ) -> Response {
        let language = languages.best(for: call)
        var values = values.merging(
            .texts([
                "name": branding.name, "logo": branding.logoURL?.description,
                "policyUrl": branding.policyURL?.description, "tosUrl": branding.termsURL?.description,
                "lang": language.tag, "dir": language.direction, "signInUrl": signInURL,
            ])
        ) { own, _ in own }
        values["title"] = .message(title)
        values["content"] = templates[page].map(Template.Value.template)
        let images = (["'self'"] + [branding.logoURL, image].compactMap { $0?.origin }).joined(separator: " ")
        // No form-action: browsers apply it to the redirects that follow, which lead to any provider and to the app.
        let policy = "default-src 'none'; style-src 'self'; img-src \(images); base-uri 'none'; frame-ancestors 'none'"
        let moreSources = customSources ?? (values["passkey"] == nil ? "" : passkeySources)
        var response = Response.html(
            layout.render(values, in: language), status: status, policy: policy + moreSources)
        response.headers.add("content-language", language.tag)
        return response
    }

    func partial(_ page: Page, _ values: Template.Values) -> Template.Value {
        templates[page].map { .partial($0, values) } ?? .text("")
    }

    func error(_ problem: Problem, restartURL: String?, for call: Call) -> Response {
        let message = languages.best(for: call).text(ofError: problem.code, english: problem.message)
        // A translation goes by the code alone, so the English still tells a developer which mistake it was.
        let detail = message == problem.message ? nil : problem.message
        return render(
            .error, title: problem.status >= 500 ? "errorTitleTemporary" : "errorTitle", status: problem.status,
            .texts(["message": message, "detail": detail, "restartUrl": restartURL, "requestId": call.requestID]),
            for: call)
    }

    func confirm(_ question: Confirmation, for call: Call) -> Response {
        var values = Template.Values.texts([
            "action": question.action, "cancelUrl": question.cancelURL,
            "asksForHandle": question.asksForHandle ? "yes" : nil,
        ])
        values["message"] = .message(question.message)
        values["button"] = .message(question.button)
        values["error"] = question.mistake.map { .error(code: $0.code, english: $0.message) }
        values["fields"] = .hiddenFields(question.fields)
        return render(.confirm, title: question.title, status: question.mistake == nil ? 200 : 400, values, for: call)
    }
}

extension Template {
    /// The operator's file of that name, or else Kedge's own.
    init(file name: String, in settings: ServerSettings) throws {
        let source = settings.publicFiles[name] ?? Data(publicFiles[name] ?? [])
        try self.init(String(source.text.trimmingPrefix("\u{FEFF}")), named: "branding.publicDir's \(name)")
    }
}

extension Response {
    /// - Parameter policy: Its Content Security Policy.
    package static func html(_ document: String, status: Int, policy: String) -> Response {
        let headers: Headers = [
            "content-type": "text/html; charset=utf-8", "content-security-policy": policy,
            "x-frame-options": "DENY", "referrer-policy": "same-origin",
        ]
        return Response(status: status, headers: headers, body: .bytes(document.data))
    }
}
