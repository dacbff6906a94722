import json
import re
import subprocess


def requests_per_second(folder, url, authorization, bodies=(), seconds=5, connections=16):
    """wrk's rate, after a warm-up. With `bodies` it posts them in turn."""
    command = ["wrk", "-t1", f"-c{connections}", "--timeout", "30s", "-H", f"Authorization: {authorization}"]
    if bodies:
        (folder / "bodies").write_text("\n".join(json.dumps(body) for body in bodies))
        (folder / "post.lua").write_text(
            f"local bodies, n = {{}}, 0 for line in io.lines('{folder}/bodies') do table.insert(bodies, line) end "
            "function request() n = n + 1 return wrk.format('POST', nil, nil, bodies[n % #bodies + 1]) end"
        )
        command += ["-H", "Content-Type: application/json", "-s", str(folder / "post.lua")]
    for duration in (1, seconds):
        output = subprocess.run([*command, f"-d{duration}", url], capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
