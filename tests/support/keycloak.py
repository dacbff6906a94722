"""A real Keycloak on loopback. `python -m tests.support.keycloak` installs it, with Maven and Java 17 or later."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

import requests

from tests.support.processes import Processes, free_port, is_listening, wait_for

VERSION = "26.5.6"
HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stadttor" / f"keycloak-{VERSION}"
CLIENT_ID, CLIENT_SECRET, PASSWORD = "stadttor", "a secret: 100% +/=", "the town hall's password"


def install():
    if HOME.exists():
        return
    HOME.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME.parent) as folder:
        artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
        subprocess.run(["mvn", "-q", "-B", "dependency:copy", artifact, "-DoutputDirectory=."], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        unpacked = Path(folder) / HOME.name
        subprocess.run([unpacked / "bin/kc.sh", "build", "--db=dev-mem"], check=True)  # halves each start
        unpacked.rename(HOME)


class Keycloak(Processes):
    """Keeps its data in memory."""

    command = (str(HOME / "bin/kc.sh"),)

    def serve(self):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        options = [f"--http-port={port}", "--http-host=127.0.0.1", "--http-enabled=true", f"--hostname={self.url}"]
        administrator = dict.fromkeys(["KC_BOOTSTRAP_ADMIN_USERNAME", "KC_BOOTSTRAP_ADMIN_PASSWORD"], "admin")
        quick = "-XX:TieredStopAtLevel=1"  # it ends before the optimising compiler would pay off
        process = self.start("start", "--optimized", "--cache=local", *options, JAVA_OPTS_APPEND=quick, **administrator)
        wait_for(lambda: is_listening(port) or process.poll() is not None, 240, "Keycloak")
        assert process.poll() is None, process.log.read_text()

    def add_realm(self, name, redirect_uri, people):
        """`people` gives each address its groups. Returns the issuer."""
        claim = {"claim.name": "groups", "full.path": "false", "id.token.claim": "true"}
        mapper = {"name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper"}
        client = {
            "clientId": CLIENT_ID,
            "secret": CLIENT_SECRET,
            "redirectUris": [redirect_uri],
            "attributes": {"pkce.code.challenge.method": "S256"},
            "protocolMappers": [mapper | {"config": claim}],
        }
        person = {"enabled": True, "emailVerified": True, "firstName": "Test", "lastName": "Account"}
        person["credentials"] = [{"type": "password", "value": PASSWORD}]
        realm = {
            "realm": name,
            "enabled": True,
            "clients": [client],
            "groups": [{"name": group} for group in set().union(*people.values())],
            "users": [
                person | {"username": email, "email": email, "groups": groups} for email, groups in people.items()
            ],
        }
        self._call("POST", "", json=realm)
        return f"{self.url}/realms/{name}"

    def leave_groups(self, realm, email):
        user = f"/{realm}/users/{self._call('GET', f'/{realm}/users', params={'email': email}).json()[0]['id']}"
        for group in self._call("GET", f"{user}/groups").json():
            self._call("DELETE", f"{user}/groups/{group['id']}")

    def _call(self, method, path, **options):
        login = {"grant_type": "password", "client_id": "admin-cli", "username": "admin", "password": "admin"}
        token = requests.post(f"{self.url}/realms/master/protocol/openid-connect/token", login, timeout=120).json()
        headers = {"Authorization": f"Bearer {token['access_token']}"}
        answer = requests.request(method, f"{self.url}/admin/realms{path}", headers=headers, timeout=120, **options)
        assert answer.ok, answer.text
        return answer


if __name__ == "__main__":
    install()
