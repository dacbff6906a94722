"""The lines of docs/adopting.md go at the end."""

import os

import environ

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "fleet.urls"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "fleet"]
AUTH_USER_MODEL = "fleet.Clerk"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": environ.Env.db_url_config(os.environ.get("DATABASE_URL", "sqlite:///fleet.sqlite3"))}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "stadttor_client.django.rest_framework.StadttorAuthentication",
        "rest_framework.authentication.BasicAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "NUM_PROXIES": environ.Env().int("NUM_PROXIES", None),
}
