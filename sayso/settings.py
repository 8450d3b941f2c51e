"""Everything that an operator can set comes from the environment."""

import ssl
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from . import datadir, keys
from .accounts.settings import *  # noqa: F403
from .environment import seconds, whole_number

env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent  # a wheel carries them inside
DATA_DIR = Path(env.str("SAYSO_DATA_DIR", "") or "sayso-data").expanduser().resolve()
try:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    SECRET_KEY = env.str("SAYSO_SECRET_KEY", "") or datadir.secret_key(DATA_DIR)
except OSError as error:
    raise ImproperlyConfigured(f"{DATA_DIR} cannot be used as SAYSO_DATA_DIR: {error.strerror}.") from None
ENCRYPTION_KEY, OLD_ENCRYPTION_KEYS = keys.encryption_keys(SECRET_KEY, DATA_DIR)
DEBUG = env.bool("SAYSO_DEBUG", False)

# Where people reach Sayso. Without it, `sayso serve` puts its own address here.
PUBLIC_URL = env.str("SAYSO_PUBLIC_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    public = urlsplit(PUBLIC_URL)
    if public.scheme not in ("http", "https") or not public.hostname or public.path:
        raise ImproperlyConfigured("SAYSO_PUBLIC_URL must look like https://sayso.example.com, with no path.")
    ALLOWED_HOSTS.append(f"[{public.hostname}]" if ":" in public.hostname else public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
# Behind a TLS proxy every request counts as secure, unless the proxy says that it came over plain HTTP.
BEHIND_TLS = urlsplit(PUBLIC_URL).scheme == "https"
if BEHIND_TLS:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, bind hosts that are not Sayso's. The domain's owner decides.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

DATABASE_URL = env.str("DATABASE_URL", "")
if DATABASE_URL and not DATABASE_URL.startswith(("postgres://", "postgresql://", "sqlite:///")):
    raise ImproperlyConfigured("DATABASE_URL must look like postgres://USER:PASSWORD@HOST/NAME.")
DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "sayso.sqlite3"}
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["ENGINE"] = "sayso.sqlite3"
    DATABASES["default"]["CONN_MAX_AGE"] = None
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        "transaction_mode": "IMMEDIATE",  # SQLite has no row locks: this is what `select_for_update` becomes
        "timeout": 30,
    }
    API_THREADS = 3  # two for any one agent: more would only queue for the one write lock
else:
    lock_ms = round(seconds("SAYSO_LOCK_TIMEOUT", 10) * 1000)
    given = DATABASES["default"].get("OPTIONS", {})
    DATABASES["default"]["ENGINE"] = "sayso.postgresql"
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "tcp_user_timeout": 30_000,
        **given,
        # A process that freezes loses its locks. Its other threads give up first, or each would inherit one.
        "options": f"-c lock_timeout={lock_ms} -c idle_in_transaction_session_timeout={lock_ms * 3 // 2} "
        + given.get("options", ""),
        # Giving up on a reconnection soon keeps its back-off short: the next request starts another.
        "pool": {"min_size": 2, "max_size": 16, "timeout": 10, "reconnect_timeout": 3},
    }
    API_THREADS = 8
PAGE_THREADS = 4
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = env.str("REDIS_URL", "")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("REDIS_URL must look like redis://:PASSWORD@HOST:6379/0 (or rediss://).")
CELERY_BROKER_URL = REDIS_URL or "memory://localhost"  # with no host, Celery warns at every start
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = (
    {"ack_emulation": False, "socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}
    if REDIS_URL
    else {}
)
if REDIS_URL.startswith("rediss://"):
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Celery's default is to check nothing
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
WORKER_THREADS = whole_number("SAYSO_WORKER_THREADS", 32, least=1, most=10**4)  # for attempts
THREADS_PER_CONNECTION = whole_number("SAYSO_THREADS_PER_CONNECTION", 4, least=1, most=10**4)
NOTIFIER_THREADS = 8
CELERY_WORKER_CONCURRENCY = WORKER_THREADS + NOTIFIER_THREADS + 1  # the last is for heartbeats
CELERY_WORKER_POOL = "threads"  # it enforces no Celery time limit: a connection's timeout ends an attempt
CELERY_WORKER_CONSUMER = "sayso.runtime.worker:Consumer"
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # no limit, or a slow connection's tasks would hide those behind them
CELERY_DB_REUSE_MAX = sys.maxsize  # or Celery closes the database connection before and after each task
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False  # access to Redis must not be enough to command a worker
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CHANNEL_LAYERS: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        # A web process listens on one connection for good, and a ping finds out when that has gone dead.
        "CONFIG": {"hosts": [{"address": REDIS_URL, "health_check_interval": 30}]},
    }
    if REDIS_URL
    else {
        "BACKEND": "channels.layers.InMemoryChannelLayer",
        # One listener takes every hint for the life of the process, and either expiry would unsubscribe it.
        "CONFIG": {"expiry": 10**9, "group_expiry": 10**9, "capacity": 10_000},
    }
}

# All in seconds.
SWEEP_INTERVAL = seconds("SAYSO_SWEEP_INTERVAL", 1)
REQUEUE_AFTER = seconds("SAYSO_REQUEUE_AFTER", 5)  # an idle action is queued again
BRANCH_CHECK_INTERVAL = seconds("SAYSO_BRANCH_CHECK_INTERVAL", 15)  # while a patch waits as a card
RESYNC_INTERVAL = seconds("SAYSO_RESYNC_INTERVAL", 5)  # whoever waits looks, even without a hint
GIT_FETCH_TIMEOUT = seconds("SAYSO_GIT_FETCH_TIMEOUT", 600)  # a fetch may outlast the action that began it
LEASE_GRACE = seconds("SAYSO_LEASE_GRACE", 15)  # a worker's lease is the connection's timeout plus this
CALLER_LEASE = seconds("SAYSO_CALLER_LEASE", 900)
UPSTREAM_IDLE = seconds("SAYSO_UPSTREAM_IDLE", 900)  # a worker closes an MCP server that nobody has called
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 2**20
RETENTION_DAYS = whole_number("SAYSO_RETENTION_DAYS", 0, most=36_500)  # 0: keep everything
RATE_LIMIT = whole_number("SAYSO_RATE_LIMIT", 60_000, most=10**9)  # requests a minute for a token; 0: none
# What an agent token and its sessions may have at one time.
MAX_CARDS = whole_number("SAYSO_MAX_CARDS", 250, most=10**6)
MAX_QUEUED = whole_number("SAYSO_MAX_QUEUED", 250, most=10**6)  # for each connection
MAX_WAITS = whole_number("SAYSO_MAX_WAITS", 500, most=10**6)  # long-polls, in each web process
# MCP servers that one worker keeps running, in all and for one agent's sessions.
MAX_PROCESSES = whole_number("SAYSO_MAX_PROCESSES", 100, most=10**4)
MAX_PROCESSES_PER_AGENT = whole_number("SAYSO_MAX_PROCESSES_PER_AGENT", 50, most=10**4)
METRICS_TOKEN = env.str("SAYSO_METRICS_TOKEN", "").strip()
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # an intent's form has a field for every operation

# One class for each type of connection: see docs/adding-a-connector.md.
CONNECTORS = [
    "actions.connectors.http.connector.HttpConnector",
    "actions.connectors.git.connector.GitConnector",
    "actions.connectors.mcp.connector.McpConnector",
    "actions.connectors.sql.connector.SqlConnector",
    *env.str("SAYSO_CONNECTORS", "").replace(",", " ").split(),
]

INSTALLED_APPS = [
    "sayso",
    "sayso.monitoring",
    "approvals",
    "actions",
    "intents",
    "audit",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "sayso.accounts",  # after allauth, whose admin pages it replaces
]
MIDDLEWARE = [
    "sayso.monitoring.probes.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "sayso.runtime.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "audit.acting.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "sayso.accounts.totp.Middleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "sayso.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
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
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # so that nobody has to run collectstatic
TIME_ZONE = "UTC"
USE_I18N = False

LOGIN_REDIRECT_URL = "/"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["actions.api.requests.StrictParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "actions.api.requests.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "actions.api.problems.handle",
    "UNICODE_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Sayso",
    "DESCRIPTION": "Agents propose actions. Policy and people decide. Each runs at most once.",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "ENUM_NAME_OVERRIDES": {"OutcomeEnum": ["succeeded", "failed"]},
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
}

LOG_FORMAT = env.str("SAYSO_LOG_FORMAT", "").strip().lower() or ("text" if sys.stderr.isatty() else "json")
LOG_LEVEL = env.str("SAYSO_LOG_LEVEL", "").strip().upper() or "INFO"
if LOG_FORMAT not in ("json", "text") or LOG_LEVEL not in ("INFO", "WARNING"):
    raise ImproperlyConfigured("SAYSO_LOG_FORMAT must be json or text, and SAYSO_LOG_LEVEL info or warning.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": f"sayso.monitoring.logs.{LOG_FORMAT.title()}"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"actions": {"level": LOG_LEVEL}, "django": {"handlers": [], "level": "ERROR"}},
}
