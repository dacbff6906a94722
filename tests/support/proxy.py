"""nginx with the configuration of docs/deployment.md."""

import re
import shutil

import trustme

from tests.support import guides
from tests.support.processes import is_listening, wait_for

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def start_nginx(processes, port, upstream):
    folder, authority = processes.folder, trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
    certificate.private_key_pem.write_to_path(folder / "privkey.pem")
    [site] = guides.blocks("deployment.md", "TLS proxy", "nginx")
    site = site.replace("443", f"127.0.0.1:{port}").replace("http://127.0.0.1:8000", upstream)
    run_nginx(processes, site, port)
    return str(folder / "ca.pem")


def run_nginx(processes, site, port):
    folder = processes.folder
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
    (folder / "nginx.conf").write_text(re.sub("/etc/ssl/stadttor|/var/log/nginx", str(folder), main))
    processes.command = [NGINX]
    processes.start("-p", folder, "-c", "nginx.conf", "-e", "stderr")
    wait_for(lambda: is_listening(port))
