"""Settings. The defaults are safe for production; docs/configuration.md lists the environment variables."""

import secrets
from datetime import timedelta
from email.utils import formataddr
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from cryptography.fernet import Fernet

from project import environment as env
from project import products
from project.logs import OWN_LOGGERS

django_stubs_ext.monkeypatch()

BASE_DIR = Path(__file__).resolve().parent.parent

# The installation

STADTTOR_DATA_DIR = env.read("STADTTOR_DATA_DIR", Path, Path("data")).resolve()
STADTTOR_BASE_URL = env.read("STADTTOR_BASE_URL", env.base_url, "")
STADTTOR_BRAND = env.read(
    "STADTTOR_BRAND",
    env.matching(r"[A-Za-z][A-Za-z0-9-]{0,39}", "ASCII letters, digits and hyphens, as it names HTTP headers"),
    "Stadttor",
)
STADTTOR_TITLE = env.read(
    "STADTTOR_TITLE", env.matching(r".{1,100}", "one line of up to 100 characters"), STADTTOR_BRAND
)
STADTTOR_LOGO = env.read("STADTTOR_LOGO", env.image, None)
STADTTOR_IMPRINT_URL = env.read("STADTTOR_IMPRINT_URL", env.link, "")
STADTTOR_PRIVACY_URL = env.read("STADTTOR_PRIVACY_URL", env.link, "")
STADTTOR_ACCESSIBILITY_URL = env.read("STADTTOR_ACCESSIBILITY_URL", env.link, "")
STADTTOR_DEFAULT_PROFILE = env.read(
    "STADTTOR_DEFAULT_PROFILE",
    env.matching(r"timestamped|simple|cloudevents", "timestamped, simple or cloudevents"),
    "timestamped",
)
STADTTOR_KEY_PREFIX = env.read(
    "STADTTOR_KEY_PREFIX", env.matching(r"[A-Za-z0-9]{1,16}", "1 to 16 ASCII letters or digits"), "st"
)
STADTTOR_ALLOWED_NETWORKS = env.read("STADTTOR_ALLOWED_NETWORKS", env.networks, ())
STADTTOR_CA_BUNDLE = env.read("STADTTOR_CA_BUNDLE", env.ca_bundle, "")
STADTTOR_EGRESS_PROXY = env.read("STADTTOR_EGRESS_PROXY", env.proxy, "")
STADTTOR_SENDER_ADDRESSES = env.read("STADTTOR_SENDER_ADDRESSES", env.addresses, ())
STADTTOR_PRODUCTS = env.read("STADTTOR_PRODUCTS", products.select, None) or products.built_in()
STADTTOR_CATALOG_DIR = env.read("STADTTOR_CATALOG_DIR", env.folder, None)
STADTTOR_SMS_URL = env.read("STADTTOR_SMS_URL", env.sms_url, "")
STADTTOR_RETENTION_DAYS = env.read("STADTTOR_RETENTION_DAYS", env.positive, 30)
STADTTOR_SIGN_IN_RETENTION_DAYS = env.read("STADTTOR_SIGN_IN_RETENTION_DAYS", env.positive, 90)
STADTTOR_METRICS_TOKEN = env.read(
    "STADTTOR_METRICS_TOKEN", env.matching(r"[!-~]{16,}", "at least 16 ASCII characters, without spaces"), ""
)

STADTTOR_SECRET_KEY_FILE = None
if not (SECRET_KEY := env.read("STADTTOR_SECRET_KEY", str, "")):
    STADTTOR_SECRET_KEY_FILE = env.private_file(STADTTOR_DATA_DIR / "secret_key", lambda: secrets.token_urlsafe(50))
    SECRET_KEY = env.first_line(STADTTOR_SECRET_KEY_FILE)
# An old key only finds stored digests. It is not among Django's SECRET_KEY_FALLBACKS: a leaked key must sign nothing.
STADTTOR_OLD_SECRET_KEY = env.read("STADTTOR_OLD_SECRET_KEY", str, "")
# The keys, or the file that holds them.
STADTTOR_ENCRYPTION_KEYS = env.read("STADTTOR_ENCRYPTION_KEYS", env.encryption_keys, None) or env.private_file(
    STADTTOR_DATA_DIR / "encryption_keys", lambda: Fernet.generate_key().decode()
)

STADTTOR_DATABASE_TIMEOUT = env.read("STADTTOR_DATABASE_TIMEOUT", env.positive, 15)
_database = env.read("DATABASE_URL", env.database, None)
DATABASES = {
    "default": {
        **(_database or env.sqlite(STADTTOR_DATA_DIR / "stadttor.sqlite3")),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The web

_public = urlsplit(STADTTOR_BASE_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [STADTTOR_BASE_URL]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^(api/(operator/)?)?v1(/|$)", r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

ROOT_URLCONF = "project.urls"
WSGI_APPLICATION = "project.wsgi.application"

# The project's own apps come first, so that their commands replace Django's.
INSTALLED_APPS = [
    "project",
    *(product.app for product in STADTTOR_PRODUCTS if product.app),
    "webhooks",
    "apikeys",
    "tenants",
    "django.contrib.admin.apps.SimpleAdminConfig",  # the URLs load the pages, so commands and workers need not
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "project.middleware.identify_request",
    "django.middleware.security.SecurityMiddleware",
    "apikeys.api.middleware.serve_api",  # API requests end here; the rest is for browsers
    "project.monitoring.answer_probes",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "tenants.admin.repeated_forms.OncePerForm",  # outside the session, so that it sees the answer's cookies
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_otp.middleware.OTPMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "project.transit.middleware.refuse_large_uploads",
    "tenants.admin.access.enter_city",
    "axes.middleware.AxesMiddleware",
]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **dict.fromkeys(["default-src", "base-uri", "frame-ancestors"], ("'none'",)),
        **dict.fromkeys(["script-src", "style-src", "connect-src", "form-action"], ("'self'",)),
        "img-src": ("'self'", "data:"),
    }
}

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Served from the installed packages, so there is no collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"  # they name things; a cookie travels

LANGUAGE_CODE = "en"
LANGUAGES = [("de", "Deutsch"), ("en", "English")]
TIME_ZONE = "UTC"

# Signing in

AUTH_USER_MODEL = "tenants.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "admin:login"
SESSION_COOKIE_AGE = 12 * 3600
PASSWORD_RESET_TIMEOUT = 2 * 3600

AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # both together: a town hall shares one address
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = False
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_CLIENT_IP_CALLABLE = "tenants.accounts.sign_in.client_address"
AXES_LOCKOUT_TEMPLATE = "tenants/locked_out.html"

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apikeys.api.authentication.KeyAuthentication"],
    "DEFAULT_PAGINATION_CLASS": "apikeys.api.pagination.CursorPagination",
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["apikeys.api.media.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "apikeys.api.media.AlwaysJSON",
    "EXCEPTION_HANDLER": "apikeys.api.errors.handle_exception",
    "DEFAULT_SCHEMA_CLASS": "project.reference.annotations.Annotations",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/",
    "POSTPROCESSING_HOOKS": [],  # leaves each enum with its field
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SORT_OPERATIONS": False,
}

# Mail and background work

_email = env.read("EMAIL_URL", env.email, None)
globals().update(_email or {})
STADTTOR_SENDS_MAIL = bool(_email)
EMAIL_TIMEOUT = 20
_host = (_public.hostname or "localhost").encode("idna").decode()
DEFAULT_FROM_EMAIL = env.read("STADTTOR_MAIL_FROM", str, formataddr((STADTTOR_TITLE, f"noreply@{_host}")))

Q_CLUSTER = {
    "name": "stadttor",
    "orm": "default",
    "broker_class": "tenants.jobs.Queue",
    "poll": 0,  # the broker does its own waiting
    "queue_limit": 1,
    "save_limit": -1,
    "ack_failures": True,
    "catch_up": False,
    "timeout": 3600,
    "retry": 3660,
    "max_rss": 200_000,  # kB; a process that a large import has grown is replaced
    "log_level": "WARNING",
}

_log_level = env.read(
    "STADTTOR_LOG_LEVEL", env.matching(r"(?i)info|warning|error", "info, warning or error"), "warning"
)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "project.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": _log_level.upper()} for name in OWN_LOGGERS},
        "apprise": {"level": "CRITICAL"},  # its warnings name the recipient
        "axes": {"level": "ERROR"},  # the record of sign-ins logs failures and lockouts itself
        "django": {"handlers": [], "level": "ERROR"},
    },
}
