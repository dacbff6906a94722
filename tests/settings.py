"""The product's settings on a throwaway data folder. DATABASE_URL selects PostgreSQL, as it does in production."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="stadttor-tests-")
_owner = os.getpid()
atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_folder, ignore_errors=True))

for _name in [name for name in os.environ if name.startswith("STADTTOR_") or name == "EMAIL_URL"]:
    del os.environ[_name]
os.environ.update(STADTTOR_DATA_DIR=_folder, STADTTOR_ALLOWED_NETWORKS="127.0.0.0/8")

from project.settings import *  # noqa: E402, F403
from project.settings import DATABASES  # noqa: E402

_database = DATABASES["default"]
# A file and not memory, so that real processes can share it. A name of its own lets several runs share a server.
_database["TEST"] = {
    "NAME": f"{_folder}/test.sqlite3" if "sqlite" in _database["ENGINE"] else f"test_stadttor_{os.getpid()}"
}
STADTTOR_DATABASE_TIMEOUT = 300  # a test is one transaction, which is idle while the test does something else
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
