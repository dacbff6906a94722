import os
from pathlib import Path

_OF_A_REAL_INSTALLATION = [
    "DATABASE_URL",
    "STADTTOR_BASE_URL",
    "STADTTOR_EGRESS_PROXY",
    "STADTTOR_ENCRYPTION_KEYS",
    "STADTTOR_OLD_SECRET_KEY",
    "STADTTOR_SECRET_KEY",
    "STADTTOR_SMS_URL",
]


def set_apart() -> None:
    """Called before the settings load, so that the demo never touches a real database or sends real mail."""
    for name in _OF_A_REAL_INSTALLATION:
        os.environ.pop(name, None)
    data = Path(os.environ.get("STADTTOR_DATA_DIR") or "data")
    networks = os.environ.get("STADTTOR_ALLOWED_NETWORKS", "")
    os.environ.update(
        STADTTOR_DATA_DIR=str(data / "demo"),
        STADTTOR_ALLOWED_NETWORKS=f"127.0.0.0/8 {networks}",
        EMAIL_URL="consolemail://",
    )
