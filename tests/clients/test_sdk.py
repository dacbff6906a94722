"""The JavaScript package, as an integrator gets it from an installation with its own brand."""

import io
import json
import re
import shutil
import subprocess
import tarfile

import pytest
import requests

from project import sdk
from tests.support.processes import free_port, is_listening, wait_for
from tests.support.webhooks import SESSION, VENDOR_SCOPES

# As a brand's manual would have it: the value of one header, in a handler that takes a `Request`.
ONE_HEADER = """
import { verifyWebhook } from "@ladehase/sdk";

export async function POST(request) {
  const text = await request.text();
  const signature = request.headers.get("ladehase-signature") ?? "";
  const isGenuine = await verifyWebhook(text, signature, process.env.WEBHOOK_SECRET);
  return new Response(null, { status: isGenuine ? 204 : 400 });
}
"""
SERVER = """
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

createServer(async (incoming, outgoing) => {
  const { POST } = await import(`.${incoming.url}.mjs`);
  const options = { method: "POST", headers: incoming.headers, body: await buffer(incoming) };
  outgoing.writeHead((await POST(new Request("http://receiver.test/", options))).status).end();
}).listen(process.env.PORT, "127.0.0.1");
"""
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def files_in(archive):
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as opened:
        return {entry.name: opened.extractfile(entry).read().decode() for entry in opened}


def npm_install(folder, *packages):
    (folder / "package.json").write_text("{}")
    options = ["--no-audit", "--no-fund", "--no-update-notifier", f"--cache={folder / 'cache'}", "--noproxy=127.0.0.1"]
    subprocess.run(["npm", "install", *options, *packages], cwd=folder, check=True, timeout=200)


def test_the_package_bears_only_the_installations_brand(client, settings):
    settings.STADTTOR_BRAND = "Lade-Hase"

    files = files_in(client.get("/api/sdk.tgz").content)

    manifest = json.loads(files["package/package.json"])
    assert (manifest["name"], "dependencies" in manifest) == ("@lade-hase/sdk", False)
    assert files.keys() == {f"package/{path.name}" for path in sdk.SOURCE.iterdir()}
    assert "Lade-Hase-Signature" in files["package/index.d.ts"]
    assert "stadttor" not in "".join(files.values()).lower()


def test_the_package_has_the_same_bytes_on_another_day(client, time_machine):
    first = client.get("/api/sdk.tgz").content
    sdk._archive.cache_clear()
    time_machine.move_to("2031-05-06")

    assert client.get("/api/sdk.tgz").content == first


@needs_npm
def test_installed_with_npm_it_verifies_real_deliveries_of_every_profile(installation, tmp_path):
    installation.environment["STADTTOR_BRAND"] = "Ladehase"
    installation.json("createcity", "altstadt")
    key = installation.json("issuekey", "altstadt", "Billing", *(f"--scope={scope}" for scope in VENDOR_SCOPES))["key"]
    server = installation.listen("serve")

    def api(method, path, **body):
        headers = {"Authorization": f"Bearer {key}"}
        response = requests.request(method, f"{server.url}/v1/{path}", json=body or None, headers=headers)
        assert response.ok, response.text
        return response.json()

    npm_install(tmp_path, f"{server.url}/api/sdk.tgz")
    readme = (tmp_path / "node_modules/@ladehase/sdk/README.md").read_text()
    (tmp_path / "readme.mjs").write_text(re.search(r"```js\n(.*?)```", readme, re.DOTALL)[1])
    (tmp_path / "one-header.mjs").write_text(ONE_HEADER)
    (tmp_path / "server.mjs").write_text(SERVER)
    installation.command = ["node"]
    paths = []
    for program, options in [
        ("one-header", {}),
        ("readme", {"profile": "simple"}),
        ("readme", {"profile": "cloudevents"}),
        ("readme", {"batch_size": 10}),
    ]:
        port = free_port()
        endpoint = api("POST", "webhook_endpoints", url=f"http://127.0.0.1:{port}/{program}", **options)
        installation.start("server.mjs", PORT=str(port), WEBHOOK_SECRET=endpoint["secret"])
        wait_for(lambda port=port: is_listening(port))
        paths.append(f"webhook_endpoints/{endpoint['id']}")

    api("POST", "events/batch", events=[{"type": "session.started", "data": {**SESSION, "place": "Łódź, 5 €"}}] * 2)

    for path in paths:
        api("POST", f"{path}/check")  # it also sends a wrong signature and a stale one
    for path in paths:
        wait_for(lambda path=path: api("GET", f"{path}/check")["status"] != "running", 60)
        wait_for(lambda path=path: all(one["attempts"] for one in api("GET", f"{path}/deliveries")["data"]), 60)
        assert api("GET", f"{path}/check")["status"] == "passed"
        assert [one["status"] for one in api("GET", f"{path}/deliveries")["data"]] == ["succeeded"] * 2


@needs_npm
@pytest.mark.package
def test_the_types_fit_its_uses_and_refuse_a_parsed_body(client, tmp_path):
    (tmp_path / "sdk.tgz").write_bytes(client.get("/api/sdk.tgz").content)
    npm_install(tmp_path, "./sdk.tgz", "typescript@5", "@types/node@20")
    (tmp_path / "uses.mts").write_text("""
        import type { IncomingMessage } from "node:http";
        import { verifyWebhook } from "@stadttor/sdk";
        declare const web: Request, node: IncomingMessage;
        const results: boolean[] = [
          await verifyWebhook(await web.text(), web.headers.get("stadttor-signature"), "secret"),
          await verifyWebhook(await web.arrayBuffer(), web.headers, ["new", "old"], { toleranceSeconds: 60 }),
          await verifyWebhook(Buffer.alloc(0), node.headers, "secret", { now: new Date() }),
          await verifyWebhook("", node.headers["stadttor-signature"], "secret"),
          // @ts-expect-error
          await verifyWebhook({ id: "evt_1" }, web.headers, "secret"),
        ];
    """)

    command = ["node_modules/.bin/tsc", "--strict", "--noEmit", "--module", "nodenext", "--types", "node", "uses.mts"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (result.returncode, result.stdout) == (0, "")
