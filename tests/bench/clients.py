"""The real clients of tests/clients/, each as a whole process between a file and the store."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from tests.bench.measuring import (
    Bench,
    Meter,
    Sample,
    compare,
    figure,
    print_heading,
    print_row,
    sample_of,
    touch_free_memory,
)
from tests.bench.processes import check_equal
from tests.bench.world import BUILD, GIB, MIB, ROOT, World, output_of

CLIENT = str(ROOT / "tests/clients/client")
SHUNT = [str(BUILD / "preload/command/s3shunt"), "run", "--"]
TIME = ["bash", "-c", 'LC_NUMERIC=C TIMEFORMAT="%3U %3S %3R"; { time "$@" 2>&3; } 3>&2 2>"$0"']
PERF_RECORD = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
SAMPLE_NANOSECONDS = 200_000

SOCKETS = re.compile(r"\b(sock_(sendmsg|recvmsg|read_iter|write_iter|poll)|__sys_(sendto|recvfrom|connect)|tcp_\w+)\b")
TLS = re.compile(r"libssl|aes|gcm|ghash|chacha|poly1305|gnutls_record")
OUR_LIBRARIES = re.compile(r"libs3shunt|libibverbs|libmlx5|librdmacm")


@dataclass
class Profile:
    """CPU seconds per GiB."""

    network: float = 0  # sockets and TLS
    ours: float = 0


def perf_works(world: World) -> bool:
    trial = [*PERF_RECORD, "-e", "cpu-clock:k", "-o", str(world.scratch / "perf"), "true"]
    return bool(shutil.which("perf")) and subprocess.run(trial, capture_output=True).returncode == 0


def classify(stacks: str, seconds_each: float) -> Profile:
    """Takes `perf script`'s stacks, innermost frame first. Clearing huge pages is the price of s3shunt's pool."""
    profile = Profile()
    for stack in stacks.split("\n\n"):
        frames = stack.strip().splitlines()
        innermost_user = next((frame for frame in frames if "[kernel" not in frame), "")
        if SOCKETS.search(stack) or TLS.search(innermost_user):
            profile.network += seconds_each
        elif OUR_LIBRARIES.search(innermost_user) or "do_huge_pmd_anonymous_page" in stack:
            profile.ours += seconds_each
    return profile


class Client:
    def __init__(self, world: World, name: str, size: int) -> None:
        self.world, self.server, self.name, self.size = world, world.full_store, name, size
        self.file, self.copy = world.scratch / "file", world.scratch / "copy"
        self.key = self.server.key("client")
        self.drive("sample", str(size // MIB), str(self.file))
        self.drive("upload", str(self.file), self.key)

    def drive(self, *arguments: str, environment: dict[str, str] | None = None) -> None:
        output_of(
            [CLIENT, self.name, *arguments], (environment or self.server.environment) | {"CLIENT_FOREGROUND": "1"}
        )

    def transfer(self, op: str, launcher: Sequence[str], environment: dict[str, str] | None = None) -> None:
        self.copy.unlink(missing_ok=True)
        self.world.empty_trash()
        touch_free_memory()
        if op == "put":
            self.drive("upload", str(self.file), self.key, *launcher, environment=environment)
        else:
            self.drive("download", self.key, str(self.copy), *launcher, environment=environment)
            check_equal(self.file, self.copy)

    def time(self, op: str, shunted: bool) -> Sample:
        times = self.world.scratch / "times"
        meter = Meter(self.world, self.server)
        self.transfer(op, [*TIME, str(times), *SHUNT * shunted], meter.environment)
        user, system, seconds = map(float, times.read_text().split())
        return meter.annotate(sample_of(self.size, user + system, seconds), op, self.size)

    def profile(self, op: str, shunted: bool) -> Profile:
        data = str(self.world.scratch / "perf")
        perf = [*PERF_RECORD, "-g", "-e", "cpu-clock", "-c", str(SAMPLE_NANOSECONDS), "-o", data]
        self.transfer(op, [*perf, "--", *SHUNT * shunted])
        stacks = output_of(["perf", "script", "--no-inline", "-i", data, "-F", "ip,sym,dso"])
        return classify(stacks, SAMPLE_NANOSECONDS / 1e9 * GIB / self.size)


def profile_cells(client: Client, op: str) -> list[str]:
    plain, shunted = client.profile(op, False), client.profile(op, True)
    added = max(0, shunted.ours - plain.ours)
    gone = 1 - shunted.network / plain.network if plain.network else None
    return [f"{plain.network:.2f}", figure(gone, ".0%"), f"{added:.2f}"]


def print_clients(bench: Bench, fault: str, rounds: int, size: int, profiled: bool) -> None:
    world = bench.world
    titles = ["Client", "Way", "By RDMA", "CPU s/GiB, HTTP", "s3shunt", "Saved"]
    with world.full_store.fault(fault):
        print_heading(*titles, *["In sockets and TLS", "Of that, gone", "In s3shunt"] * profiled, text_columns=2)
        for name in bench.given_clients or sorted(output_of([CLIENT, "list"]).split()):
            prepared = subprocess.run([CLIENT, name, "prepare"], stdout=subprocess.PIPE, text=True)
            if prepared.returncode:
                print_row(name, f"not run: {prepared.stdout.strip()}")
                continue
            client = Client(world, name, max(8 * MIB, bench.sizes(size)[0] // (8 * MIB) * 8 * MIB))
            # Uploads go first, so that the downloads check what s3shunt stored.
            for op in sorted(bench.ops, reverse=True):
                pair = compare({way: partial(client.time, op, way) for way in (False, True)}, bench.rounds(rounds))
                plain, shunted = pair.values()
                cells = [figure(shunted.rdma_share, ".0%"), f"{plain.cpu:.2f}", f"{shunted.cpu:.2f}"]
                cells += [f"{1 - shunted.cpu / plain.cpu:.0%}", *(profile_cells(client, op) if profiled else [])]
                print_row(name, "up" if op == "put" else "down", *cells)
            if "get" not in bench.ops:
                client.transfer("get", [])


def clients(bench: Bench) -> None:
    """Each real client between a file and the store, start-up included."""
    profiled = perf_works(bench.world)
    print_clients(bench, "", rounds=3, size=256 * MIB, profiled=profiled)
    if not profiled:
        print("\nperf cannot sample the kernel here, so the share of sockets and TLS is left out.")


def clients_delay(bench: Bench) -> None:
    """The real clients, with 5 ms over each request."""
    print_clients(bench, "delay=5", rounds=1, size=32 * MIB, profiled=False)


def clients_decline(bench: Bench) -> None:
    """The real clients, with every token declined."""
    print_clients(bench, "decline", rounds=1, size=32 * MIB, profiled=False)
