"""Log lines: one JSON object each, without secrets or personal data.

Such values hide in paths, queries, exception messages and whatever libraries put into their own messages. So a
line names a request by its route and an exception by its type and place, and gives a library's wording unfilled.
"""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.db import OperationalError
from django.http import HttpRequest

from tenants.db.limits import cause_of
from tenants.times import rfc3339

request_id: ContextVar[str] = ContextVar("request_id", default="")

OWN_LOGGERS = ("project", "webhooks", "apikeys", "tenants")

_SECRET = re.compile(r"(?<=_[0-9a-f]{16}_)[0-9A-Za-z]{43}|(?<=whsec_)[0-9A-Za-z+/=]+")
_FRAME = re.compile(r'^ +File "(.+)", line (\d+), in (.+)\n(?: .*\n)*?(?=( +File)|([\w.]+))', re.MULTILINE)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": rfc3339(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "logger": record.name,
            **_content(record),
        }
        if request_id.get():
            line["request_id"] = request_id.get()
        if isinstance(request := getattr(record, "request", None), HttpRequest):
            line |= _about(request)
        if status := getattr(record, "status_code", None):
            line["status"] = status
        if (duration := getattr(record, "duration_ms", None)) is not None:
            line["duration_ms"] = duration
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.walk_tb(error.__traceback__)
            line["exception"] = type(error).__qualname__
            if isinstance(error, OperationalError):
                line["cause"] = cause_of(error)
            line["stack"] = [f"{frame.f_code.co_filename}:{number} {frame.f_code.co_name}" for frame, number in frames]
        return _SECRET.sub("***", json.dumps(line))


def _content(record: logging.LogRecord) -> dict[str, Any]:
    if record.name.startswith(OWN_LOGGERS):
        return {"message": record.getMessage()}
    if record.name.startswith("django.security"):  # these arrive filled in, and the logger's name says it all
        return {"message": "A suspicious request was refused"}
    if record.name == "django.request":
        return {"message": "The request failed"}
    message = str(record.msg)
    if frames := _FRAME.findall(message):  # django-q2 and granian print the exception into the message
        return {
            "message": re.split(r" - |\n", message)[0],
            "exception": frames[-1][4],
            "stack": [f"{file}:{number} {function}" for file, number, function, *_next in frames],
        }
    return {"message": message}


def _about(request: HttpRequest) -> dict[str, Any]:
    about = {"method": request.method, "route": request.resolver_match and request.resolver_match.url_name}
    if caller := getattr(request, "auth", None):
        about |= caller.for_log
    return about
