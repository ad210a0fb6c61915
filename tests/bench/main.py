"""Measures what transfers cost the client with and without s3shunt, and prints Markdown tables.

Variants take turns within one run and each figure is a median, so compare figures from one run only. CPU is user and
system time over all of the client's threads. Bytes are checked outside the timed part. S3SHUNT_* settings apply.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench import clients, headline, pairs, processes
from tests.bench.measuring import Bench
from tests.bench.world import BUILD, GIB, ROOT, Unavailable, World

ALL: list[Callable[[Bench], None]] = [
    headline.headline,
    pairs.sizes,
    pairs.concurrency,
    pairs.interfaces,
    pairs.delay,
    pairs.decline,
    processes.one_shot,
    processes.pass_through,
    processes.load_time,
    processes.crc,
    processes.s5cmd,
    clients.clients,
    clients.clients_delay,
    clients.clients_decline,
]
SECTIONS = {section.__name__.replace("_", "-"): section for section in ALL}


def size_argument(text: str) -> int:
    match = re.fullmatch(r"(\d+) *([kmg]?)(i?b)?", text.strip().lower())
    size = int(match[1]) << 10 * " kmg".index(match[2] or " ") if match else 0
    if not 0 < size <= 5 * GIB:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size from 1 byte to 5 GiB, such as 32M")
    return size


def rounds_argument(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 1000")
    return int(text)


def bucket_argument(text: str) -> str:
    url = text.strip().rstrip("/")
    if not re.fullmatch(r"https?://[^/\s]+/[\w.-]+", url):
        raise argparse.ArgumentTypeError(f"'{text}' does not name a bucket, as http://HOST:PORT/BUCKET does")
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        raise argparse.ArgumentTypeError("it needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return url


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:17} {section.__doc__}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="headline by default")
    add("--all", action="store_true", help="every section; it needs about 12 GiB of memory")
    add("--rounds", type=rounds_argument, metavar="N", help="how many times each variant runs")
    add("--size", type=size_argument, action="append", default=[], help="in place of a section's sizes; repeatable")
    add("--op", choices=["get", "put"], type=str.lower, help="only downloads, or only uploads")
    add("--client", action="append", default=[], metavar="NAME", help="only this real client; repeatable")
    add("--chart", type=Path, default=BUILD / "bench.svg", metavar="FILE", help="where headline draws its chart")
    add("--endpoint", type=bucket_argument, metavar="URL", help="your own store and card: http://HOST:PORT/BUCKET")
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section '{name}'; choose from {', '.join(SECTIONS)}")
    arguments.sections = list(SECTIONS) if arguments.all else arguments.sections or ["headline"]
    return arguments


def set_up_and_build(sections: list[str]) -> None:
    groups = ["build", "lab", "bench", "unpack-nginx"]
    if any(name.startswith(("clients", "s5cmd")) for name in sections):
        groups += ["clients", "conda-tools", "conda-clients"]
    if "crc" in sections:
        groups.append("conda-bench")
    subprocess.run([str(ROOT / "scripts/setup"), *groups], check=True)
    subprocess.run([ROOT / "scripts/lab", "--", "true"], check=True)


def run_section(name: str, bench: Bench) -> None:
    print(f"\n## {name}\n\n{SECTIONS[name].__doc__}", flush=True)
    began = time.monotonic()
    try:
        SECTIONS[name](bench)
    except Unavailable as cause:
        print(f"\nNot run: {cause}.")
    print(f"bench: {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    set_up_and_build(arguments.sections)
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE) or [os.uname().machine]
    print(f"{os.cpu_count()} x {model[0]}, Linux {os.uname().release}, {arguments.endpoint or 'loopback and softnic'}")
    with World(arguments.endpoint) as world:
        ops = [arguments.op] if arguments.op else ["get", "put"]
        bench = Bench(world, ops, arguments.size, arguments.rounds, arguments.client, arguments.chart)
        for name in arguments.sections:
            run_section(name, bench)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        # The whole command could hold a secret key.
        sys.exit(f"bench: {Path(error.cmd[0]).name} ended with status {error.returncode}")
    except KeyboardInterrupt:
        sys.exit(130)
