import KedgeCore
import KedgeMail
import KedgeSessions

/// Renders `mail.txt` and `mail.html`, or the operator's files of the same names.
package final class CodeMail: Sendable {
    private let text: Template
    private let html: Template
    private let settings: ServerSettings

    package init(settings: ServerSettings) throws {
        self.settings = settings
        text = try Template(file: "mail.txt", in: settings)
        html = try Template(file: "mail.html", in: settings)
        for (name, template) in [("mail.txt", text), ("mail.html", html)] where !template.shows("code") {
            throw Application.Invalid(description: "branding.publicDir's \(name) lacks {{code}}.")
        }
    }

    /// Nothing in it is a stranger's choice but the address and the language.
    package func mail(_ code: Secret, to address: EmailAddress, appName: String?, in language: Language) -> Mail {
        let name = appName ?? settings.branding.name
        let subject = language.text(Message("mailSubject", ["appName": name]))
        let color = settings.pageStyle.color ?? .standard
        let values = Template.Values.texts([
            "code": code.reveal(), "email": address.description, "appName": name, "subject": subject,
            "minutes": "\(EmailCodes.lifetime.wholeSeconds / 60)", "lang": language.tag, "dir": language.direction,
            "color": color.hex, "onColor": color.label.hex,
        ])
        return Mail(
            to: address, code: code, language: language.tag, subject: subject,
            text: Secret(text.renderPlain(values, in: language)), html: Secret(html.render(values, in: language)))
    }
}
