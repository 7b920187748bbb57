"""A Django project around django-oauth-toolkit. Arguments: port, database file, RSA key file, redirect URI."""

import secrets
import sys
from pathlib import Path

import waitress
from django.conf import settings
from django.contrib.auth import get_user_model, login
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, include, path

from providers.provider import CLIENT_ID, CLIENT_SECRET, EMAIL, TOKEN_SECONDS

PORT, DATABASE, KEY_FILE, REDIRECT_URI = sys.argv[1:]

settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "oauth2_provider"],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    # It hashes the client's secret at every request, and the default takes a second over it.
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": Path(KEY_FILE).read_text(),
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.ValidatorWithEmail",
        "SCOPES": {"openid": "Who you are", "email": "Your address"},
        "ACCESS_TOKEN_EXPIRE_SECONDS": TOKEN_SECONDS,
        # A replayed refresh token then ends the whole grant.
        "ROTATE_REFRESH_TOKEN": True,
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
    },
)
application = get_wsgi_application()

# Django allows these imports only once it is set up.
from oauth2_provider.models import Application, RefreshToken  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402


class ValidatorWithEmail(OAuth2Validator):
    def get_additional_claims(self, request: HttpRequest) -> dict[str, object]:
        return {"email": request.user.email}


def sign_in(request: HttpRequest) -> HttpResponse:
    login(request, get_user_model().objects.get_or_create(username="alice", email=EMAIL)[0])
    return HttpResponse()


def withdraw(_: HttpRequest) -> HttpResponse:
    for token in RefreshToken.objects.all():
        token.revoke()
    return HttpResponse()


urlpatterns: list[URLPattern | URLResolver] = [
    path("o/", include("oauth2_provider.urls")),
    path("sign-in", sign_in),
    path("withdraw", withdraw),
]

if not Path(DATABASE).exists():
    call_command("migrate", verbosity=0)
    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        client_type=Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        algorithm=Application.RS256_ALGORITHM,
        redirect_uris=REDIRECT_URI,
        skip_authorization=True,
    )
# One thread, since SQLite lacks the row locks by which the toolkit keeps a refresh token to a single use.
waitress.serve(application, listen=f"127.0.0.1:{PORT}", threads=1)
