"""What `sandbox.run_trial` runs inside the namespaces."""

import json
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import django

django.setup()

from tests.faults.hosts.trial import Trial  # noqa: E402

folder, plan = sys.argv[1:]
broken = None
try:
    with redirect_stdout(StringIO()) as logs:
        figures, broken = Trial(**json.loads(plan)).run(Path(folder))
finally:
    if broken is None or any(broken.values()):
        print(logs.getvalue(), file=sys.stderr)
print(json.dumps([figures, broken]))
