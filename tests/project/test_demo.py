"""The demo, tried as a new user would."""

import json
import re
import signal
import subprocess

import requests

from tests.support.processes import Processes, wait_for

OF_A_REAL_INSTALLATION = {
    "DATABASE_URL": "postgres://127.0.0.1:1/never-touched",
    "STADTTOR_EGRESS_PROXY": "http://127.0.0.1:1",
}


def start_demo(processes, **environment):
    demo = processes.listen("demo", **environment)
    wait_for(lambda: "/api/v1/events" in demo.log.read_text(), what="the welcome")
    return demo, demo.log.read_text()


def sign_in(url, name, password):
    browser = requests.Session()
    browser.get(url)
    form = {"username": name, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    return browser, browser.post(url, form)


def test_the_printed_logins_and_commands_work_and_again_after_a_restart(tmp_path):
    with Processes(tmp_path, STADTTOR_ALLOWED_NETWORKS="") as processes:
        for _start in range(2):
            demo, welcome = start_demo(processes, **OF_A_REAL_INSTALLATION)
            first, _second, operator = re.findall(r"login: (\S+)  password: (\S+)", welcome)

            me, event = (
                json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)
                for line in re.findall(r"curl .*", welcome)
            )

            assert me["municipality"]["slug"] == "musterstadt"
            arrival = f'Webhook for musterstadt, signature verified: {{"id":"{event["id"]}"'
            wait_for(lambda: arrival in demo.log.read_text(), what="the webhook")  # noqa: B023
            assert "Musterstadt" in sign_in(f"{demo.url}/admin/login/", *first)[1].text
            assert sign_in(f"{demo.url}/operator/login/", *operator)[1].url == f"{demo.url}/operator/"
            demo.send_signal(signal.SIGINT)
            assert demo.wait(60) == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["demo"]
