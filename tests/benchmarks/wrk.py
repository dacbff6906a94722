import json
import re
import subprocess
import time
from contextlib import contextmanager

SCRIPT = """
local function lines_of(path)
  local lines = {}
  for line in io.lines(path) do table.insert(lines, line) end
  return lines
end
local authorizations, bodies, n = lines_of("FOLDER/authorizations"), lines_of("FOLDER/bodies"), 0

function request()
  n = n + 1
  local headers = {Authorization = authorizations[n % #authorizations + 1]}
  if #bodies == 0 then return wrk.format("GET", nil, headers) end
  headers["Content-Type"] = "application/json"
  return wrk.format("POST", nil, headers, bodies[n % #bodies + 1])
end
"""


def _command(folder, authorizations, bodies, connections):
    (folder / "authorizations").write_text("\n".join(authorizations))
    (folder / "bodies").write_text("\n".join(json.dumps(body) for body in bodies))
    (script := folder / "requests.lua").write_text(SCRIPT.replace("FOLDER", str(folder)))
    return ["wrk", "-t1", f"-c{connections}", "--timeout", "30s", "-s", str(script)]


def requests_per_second(folder, url, *authorizations, bodies=(), seconds=5, connections=16):
    """wrk's rate, after a warm-up. It takes the authorizations in turn, and posts `bodies` in turn if there are any."""
    command = _command(folder, authorizations, bodies, connections)
    for duration in (1, seconds):
        output = subprocess.run([*command, f"-d{duration}", url], capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


@contextmanager
def under_load(folder, url, *authorizations):
    """wrk sends requests as fast as it can for as long as the block runs."""
    with subprocess.Popen([*_command(folder, authorizations, (), 32), "-d300", url], stdout=subprocess.DEVNULL) as wrk:
        try:
            time.sleep(1)
            yield
            assert wrk.poll() is None, "the load ended early"
        finally:
            wrk.kill()
