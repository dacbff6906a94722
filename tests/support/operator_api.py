"""Calling the operator API in this process."""

from apikeys.operator.keys import issue_operator_key
from tests.support.factories import ACTOR, Api


class OperatorApi(Api):
    base = "/api/operator/v1"

    def put(self, path, body=None):
        return self.request("PUT", path, body)

    def made(self, path, body=None, **options):
        """The answer to a POST that has to succeed."""
        response = self.post(path, body, **options)
        assert response.status_code < 300, response.json()
        return response.json()

    def listed(self, path, **query):
        return self.get(path, **query).json()["data"]


def make_operator_api(*scopes, name="Backend", **options):
    return OperatorApi(issue_operator_key(name, scopes or ["manage", "publish"], actor=ACTOR, **options))
