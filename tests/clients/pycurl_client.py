"""pycurl_client.py PUT|GET FILE URL

Debian's pycurl has no AWS_SIGV4 option, so the script signs for itself.
"""

import hashlib
import hmac
import os
import sys
import time
import urllib.parse

import pycurl  # type: ignore


def signed_headers(method: str, url: str) -> list[str]:
    parts = urllib.parse.urlsplit(url)
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{stamp[:8]}/{os.environ['AWS_REGION']}/s3/aws4_request"
    names = "host;x-amz-content-sha256;x-amz-date"
    headers = [f"host:{parts.netloc}", "x-amz-content-sha256:UNSIGNED-PAYLOAD", f"x-amz-date:{stamp}"]
    canonical = "\n".join([method, parts.path, "", *headers, "", names, "UNSIGNED-PAYLOAD"])
    to_sign = "\n".join(["AWS4-HMAC-SHA256", stamp, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for step in [*scope.split("/"), to_sign]:
        key = hmac.digest(key, step.encode(), "sha256")
    credential = f"{os.environ['AWS_ACCESS_KEY_ID']}/{scope}"
    return [
        *headers,
        f"Authorization: AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, Signature={key.hex()}",
    ]


def main(method: str, path: str, url: str) -> None:
    curl = pycurl.Curl()
    curl.setopt(pycurl.URL, url)
    curl.setopt(pycurl.FAILONERROR, True)
    curl.setopt(pycurl.HTTPHEADER, signed_headers(method, url))
    with open(path, "rb" if method == "PUT" else "wb") as file:
        if method == "PUT":
            curl.setopt(pycurl.UPLOAD, True)
            curl.setopt(pycurl.READDATA, file)
            curl.setopt(pycurl.INFILESIZE_LARGE, os.path.getsize(path))
        else:
            curl.setopt(pycurl.WRITEDATA, file)
        curl.perform()


if __name__ == "__main__":
    main(*sys.argv[1:])
