"""Handing an event to the local receiver, signed like a real webhook."""

import os
import time
from contextlib import closing
from dataclasses import dataclass

import requests
from requests.adapters import HTTPAdapter

from project.listen.client import RETRY_SECONDS
from project.listen.output import note, say
from webhooks.destinations.http.profiles import Profile, Secret, Signing
from webhooks.destinations.interface import Message

_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Forwarder:
    url: str
    profile: Profile
    brand: str
    secret: Secret
    insists: bool
    """Whether only a 2xx ends an event's turn. If not, it waits only for a receiver that is down."""

    def forward(self, message: Message) -> None:
        wait = RETRY_SECONDS
        while not self._try(message):
            note(f"Trying {message.id} again in {wait} s.")
            time.sleep(wait)
            if self.insists:
                wait = min(wait * 2, _LONGEST_WAIT_SECONDS)

    def _try(self, message: Message) -> bool:
        """Whether the next event may follow."""
        try:
            status = self._post(message)
            result, is_taken = str(status), 200 <= status < 300
        except requests.ReadTimeout:
            result, is_taken = f"no answer within {self.profile.deadline:g} s", False
        except requests.RequestException as error:
            note(f"The receiver cannot be reached ({type(error).__name__}).")
            return False
        say(f"{message.created_at} {message.id} {message.type} -> {result}")
        return is_taken or not self.insists

    def _post(self, message: Message) -> int:
        body = self.profile.body(message)
        headers = self.profile.headers(message, body, Signing(self.brand, [self.secret], int(time.time())))
        request = requests.Request("POST", self.url, headers, data=body).prepare()
        roots = os.environ.get("REQUESTS_CA_BUNDLE") or True
        # Not a session: that would use the proxy which leads to the API, and read the whole body of a redirect.
        with closing(HTTPAdapter()) as adapter:
            answer = adapter.send(request, stream=True, timeout=self.profile.deadline, verify=roots)
            with answer:
                return answer.status_code
