import json
import re
import subprocess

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


def requests_per_second(folder, url, *authorizations, bodies=(), seconds=5, connections=16):
    """wrk's rate, after a warm-up. It takes the authorizations in turn, and posts `bodies` in turn if there are any."""
    (folder / "authorizations").write_text("\n".join(authorizations))
    (folder / "bodies").write_text("\n".join(json.dumps(body) for body in bodies))
    (script := folder / "requests.lua").write_text(SCRIPT.replace("FOLDER", str(folder)))
    command = ["wrk", "-t1", f"-c{connections}", "--timeout", "30s", "-s", str(script)]
    for duration in (1, seconds):
        output = subprocess.run([*command, f"-d{duration}", url], capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
