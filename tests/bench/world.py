"""The servers that the benchmark runs against. Each starts when it is first asked for."""

import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.parse
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LAB_BUILD", ROOT / "build")).resolve()
PRELOAD = BUILD / "preload/libs3shunt.so"
CACHE = Path.home() / ".cache/s3shunt"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

LAB_KEYS = {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark-secret", "AWS_REGION": "us-east-1"}

NGINX_CONFIGURATION = """
daemon off; {user} worker_processes auto; pid nginx.pid;
events {{}}
http {{
    access_log off; sendfile on; keepalive_requests 1000000; client_max_body_size 0;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{http}; listen 127.0.0.1:{https} ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
        root objects; dav_methods PUT; create_full_put_path on; client_body_buffer_size 1m;
    }}
}}
"""


class Unavailable(Exception):
    """Something that a section needs is missing here."""


def output_of(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> str:
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def need(program: str | Path) -> str:
    found = shutil.which(str(program))
    if not found:
        raise Unavailable(f"{Path(program).name} is not installed")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Server:
    name: str
    endpoint: str
    environment: dict[str, str]
    is_lab: bool = False
    bucket: str = "lab"
    prefix: str = ""
    standing_faults: str = ""
    source_command: Sequence[str] = ()  # which stored what downloads read

    def key(self, name: str) -> str:
        return f"{self.bucket}/{self.prefix}{name}"

    def url(self, name: str) -> str:
        return f"{self.endpoint}/{self.key(name)}"

    def curl_command(self, *arguments: str | Path) -> list[str | Path]:
        keys = self.environment
        token = keys.get("AWS_SESSION_TOKEN")
        return [
            *["curl", "-q", "-fsS", "--aws-sigv4", f"aws:amz:{keys['AWS_REGION']}:s3"],
            *["-u", f"{keys['AWS_ACCESS_KEY_ID']}:{keys['AWS_SECRET_ACCESS_KEY']}"],
            *["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"],
            *(["-H", f"x-amz-security-token: {token}"] if token else []),
            *arguments,
        ]

    def curl(self, *arguments: str | Path) -> str:
        return output_of(self.curl_command(*arguments), self.environment)

    def counters(self) -> dict[str, int]:
        """The gateway's and softnic's, which only grow."""
        counters: dict[str, int] = json.loads(self.curl(f"{self.endpoint}/_lab/stats"))
        registrations = output_of([BUILD / "tests/softnic/softnic-stat", "registrations"], self.environment)
        return counters | {"registrations": int(registrations)}

    def set_fault(self, fault: str) -> None:
        if self.is_lab:
            self.curl("-X", "PUT", "-d", f"{self.standing_faults} {fault}", f"{self.endpoint}/_lab/faults")

    @contextlib.contextmanager
    def fault(self, fault: str) -> Iterator[None]:
        if fault and not self.is_lab:
            raise Unavailable("only the lab's gateway can be told to delay or decline")
        self.set_fault(fault)
        try:
            yield
        finally:
            self.set_fault("")

    def delete_objects(self) -> None:
        listing = ElementTree.fromstring(self.curl(f"{self.endpoint}/{self.bucket}?list-type=2&prefix={self.prefix}"))
        for key in listing.iterfind(".//{*}Key"):
            if key.text and key.text.startswith(self.prefix):
                self.curl("-X", "DELETE", f"{self.endpoint}/{self.bucket}/{urllib.parse.quote(key.text)}")


class World(contextlib.ExitStack):
    def __init__(self, own_bucket_url: str | None) -> None:
        super().__init__()
        self.own_bucket_url = own_bucket_url
        roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 8 * GIB
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None)))
        kept = {k: v for k, v in os.environ.items() if not k.startswith("AWS_") and not k.lower().endswith("_proxy")}
        self.environment = kept | LAB_KEYS | {"TMPDIR": str(self.scratch)}

    def start(self, command: Sequence[str | Path], port: int, environment: Mapping[str, str]) -> None:
        process = self.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL))
        self.callback(process.terminate)
        for _ in range(600):
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                return
            if process.poll() is not None:
                break
            time.sleep(0.05)
        raise Unavailable(f"{Path(command[0]).name} did not start")

    def lab(self, *options: str) -> Server:
        """The lab lives until its command's input is closed."""
        hold = "jq -cn env && exec cat"
        command: list[str | Path] = [ROOT / "scripts/lab", *options, "--", "sh", "-c", hold]
        process = self.enter_context(
            subprocess.Popen(command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        line = process.stdout.readline() if process.stdout else b""
        if not line:
            raise Unavailable("the lab did not start")
        environment = json.loads(line)
        # With the server's MD5, every upload would run at that hash's speed.
        faults = "" if "--upstream" in options else "fast-etag"
        lab = Server("gateway", environment["AWS_ENDPOINT_URL"], environment, is_lab=True, standing_faults=faults)
        lab.set_fault("")
        return lab

    @functools.cached_property
    def store(self) -> Server:
        """The server that speaks RDMA."""
        if not self.own_bucket_url:
            return self.lab()
        endpoint, _, bucket = self.own_bucket_url.rpartition("/")
        environment = {"AWS_REGION": "us-east-1", "S3SHUNT_ENDPOINTS": endpoint, **os.environ}
        environment["AWS_ENDPOINT_URL"] = endpoint
        store = Server("store", endpoint, environment, bucket=bucket, prefix=f"s3shunt-bench-{uuid.uuid4().hex[:12]}-")
        self.callback(store.delete_objects)
        return store

    @functools.cached_property
    def full_store(self) -> Server:
        """The same with all of S3's calls, which real clients need."""
        if self.own_bucket_url:
            return self.store
        port = free_port()
        folder = self.scratch / "minio"
        (folder / "lab").mkdir(parents=True)
        settings = {
            "MINIO_ROOT_USER": LAB_KEYS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": LAB_KEYS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        minio = [need(CACHE / "conda-tools/bin/minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}"]
        self.start([*minio, folder], port, self.environment | settings)
        url = f"http://127.0.0.1:{port}"
        output_of(["curl", "-q", "-fs", "--retry", "8", f"{url}/minio/health/cluster"], self.environment)
        return self.lab("--upstream", url)

    def empty_trash(self) -> None:
        """MinIO keeps replaced objects for minutes, which would fill the memory."""
        for entry in self.scratch.glob("minio/.minio.sys/tmp/.trash/*"):
            shutil.rmtree(entry, ignore_errors=True)

    @functools.cached_property
    def nginx(self) -> tuple[Server, Server]:
        """One nginx, as an HTTP server and as an HTTPS one."""
        folder = self.scratch / "nginx"
        folder.mkdir()
        http, https = free_port(), free_port()
        certificate = folder / "certificate.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench"]
        request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{folder}/key.pem", "-out", f"{certificate}"]
        subprocess.run(request, check=True, capture_output=True)
        user = "user root;" if os.geteuid() == 0 else ""
        (folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(user=user, http=http, https=https))
        nginx = need(CACHE / "unpack-nginx/usr/sbin/nginx")
        self.start([nginx, "-e", "stderr", "-p", folder, "-c", "nginx.conf"], http, self.environment)
        secure = self.environment | {"CURL_CA_BUNDLE": str(certificate)}
        return (
            Server("nginx", f"http://127.0.0.1:{http}", self.environment),
            Server("nginx", f"https://127.0.0.1:{https}", secure, prefix="tls-"),
        )

    @functools.cached_property
    def http_servers(self) -> list[Server]:
        return [self.store] if self.own_bucket_url else [self.nginx[0], self.store]

    @functools.cached_property
    def https_servers(self) -> list[Server]:
        return [] if self.own_bucket_url else [self.nginx[1], self.lab("--tls")]
