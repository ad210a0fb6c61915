"""Sections that measure whole processes, start-up included, and what s3shunt costs when it has nothing to do."""

import filecmp
import os
import re
import resource
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from tests.bench.load import PROGRAMS, Case, run_load
from tests.bench.measuring import (
    Bench,
    Meter,
    Sample,
    compare,
    figure,
    print_heading,
    print_row,
    sample_of,
    size_text,
    touch_free_memory,
)
from tests.bench.world import CACHE, GIB, KIB, MIB, PRELOAD, Server, Unavailable, World, need, output_of


def timed(command: Sequence[str | Path], environment: Mapping[str, str], size: int, shunted: bool) -> Sample:
    environment = {**environment, **({"LD_PRELOAD": str(PRELOAD)} if shunted else {})}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return sample_of(size, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, seconds)


def check_equal(original: Path, copy: Path) -> None:
    filecmp.clear_cache()
    if not filecmp.cmp(original, copy, shallow=False):
        raise SystemExit(f"bench: {copy} came back with wrong bytes")


class FileTransfers:
    """Uploads from a file and downloads to /dev/null, each checked by one more download."""

    def __init__(self, world: World, server: Server, size: int) -> None:
        self.world, self.server, self.size = world, server, size
        self.file, self.copy = world.scratch / "file", world.scratch / "copy"
        self.url = server.url("file")
        self.file.write_bytes(os.urandom(size))
        server.curl("-T", self.file, self.url)

    def curl(self, op: str) -> list[str | Path]:
        return self.server.curl_command(*(["-T", str(self.file)] if op == "put" else []), self.url)

    def run(self, op: str, command: Sequence[str | Path], shunted: bool = False) -> Sample:
        if op == "put":
            with self.file.open("r+b") as file:
                file.write(os.urandom(min(8, self.size)))
        meter = Meter(self.world, self.server)
        touch_free_memory()
        sample = meter.annotate(timed(command, meter.environment, self.size, shunted), op, self.size)
        if op == "put":
            self.check(self.curl("get"))
        return sample

    def check(self, download: Sequence[str | Path], shunted: bool = False) -> None:
        environment = self.server.environment | ({"LD_PRELOAD": str(PRELOAD)} if shunted else {})
        with self.copy.open("wb") as copy:
            subprocess.run(download, env=environment, check=True, stdout=copy)
        check_equal(self.file, self.copy)


def print_break_even(op: str, what: str, wins: dict[int, bool]) -> None:
    from_size = min((size for size in wins if all(won for other, won in wins.items() if other >= size)), default=0)
    verdict = f"from {size_text(from_size)}" if from_size else "at none of these sizes"
    print(f"- {op.upper()} breaks even in {what} {verdict}.")


def one_shot(bench: Bench) -> None:
    """One curl process for one file: it pays for the device, the proof and fresh pages."""
    results: dict[str, dict[int, dict[bool, Sample]]] = {op: {} for op in bench.ops}
    print_heading("Case", "CPU ms, HTTP", "s3shunt", "Elapsed ms, HTTP", "s3shunt", "By RDMA")
    for size in bench.sizes(MIB, 4 * MIB, 8 * MIB, 16 * MIB, 32 * MIB, 64 * MIB, 256 * MIB):
        transfers = FileTransfers(bench.world, bench.world.store, size)
        transfers.check(transfers.curl("get"), shunted=True)
        for op in bench.ops:
            variants = {shunted: partial(transfers.run, op, transfers.curl(op), shunted) for shunted in (False, True)}
            pair = results[op][size] = compare(variants, bench.rounds(5))
            print_row(
                f"{op.upper()} {size_text(size)}",
                *[f"{sample.cpu * size / GIB * 1000:.1f}" for sample in pair.values()],
                *[f"{size / GIB / sample.speed * 1000:.1f}" for sample in pair.values()],
                figure(pair[True].rdma_share, ".0%"),
            )
    print()
    for op, pairs in results.items():
        print_break_even(op, "CPU", {size: pair[True].cpu <= pair[False].cpu for size, pair in pairs.items()})
        print_break_even(op, "time", {size: pair[True].speed >= pair[False].speed for size, pair in pairs.items()})


def s5cmd(bench: Bench) -> None:
    """A fast HTTP client beside curl, each as one process, from a file and to /dev/null."""
    store = bench.world.store
    program = [need(CACHE / "conda-clients/bin/s5cmd"), "--endpoint-url", store.endpoint, "--log", "error"]
    remote = f"s3://{store.key('file')}"
    print_heading("Case", "Client", "CPU s/GiB", "GiB/s", "By RDMA", text_columns=2)
    for size in bench.sizes(256 * MIB):
        transfers = FileTransfers(bench.world, store, size)
        commands = {"get": [*program, "cat", remote], "put": [*program, "cp", str(transfers.file), remote]}
        transfers.check(commands["get"])
        transfers.check(transfers.curl("get"), shunted=True)
        for op in bench.ops:
            variants = {
                "s5cmd": partial(transfers.run, op, commands[op]),
                "curl": partial(transfers.run, op, transfers.curl(op)),
                "curl with s3shunt": partial(transfers.run, op, transfers.curl(op), shunted=True),
            }
            for name, sample in compare(variants, bench.rounds()).items():
                figures = (f"{sample.cpu:.3f}", f"{sample.speed:.2f}", figure(sample.rdma_share, ".0%"))
                print_row(f"{op.upper()} {size_text(size)}", name, *figures)


def instructions(world: World, case: Case, shunted: bool, settings: Mapping[str, str]) -> float:
    profile = world.scratch / "callgrind"
    callgrind = [need("valgrind"), "-q", "--tool=callgrind", "--toggle-collect=timed_part*"]
    callgrind.append(f"--callgrind-out-file={profile}")
    run_load(world, world.store, case, shunted=shunted, wrapper=callgrind, settings=settings)
    return int(re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[0]) / case.count


def pass_through(bench: Bench) -> None:
    """Instructions, by callgrind, for a transfer that stays on HTTP."""
    situations: list[tuple[str, int, str, dict[str, str]]] = [
        ("another host", 4 * KIB, "", {"S3SHUNT_ENDPOINTS": "127.0.0.1:1"}),
        ("small object", 4 * KIB, "", {}),
    ]
    if bench.world.store.is_lab:
        situations.append(("known to decline", 2 * MIB, "decline", {}))
    print_heading("Case", "Instructions, HTTP", "More with s3shunt", "Share")
    for note, size, fault, settings in situations:
        for op in bench.ops:
            case = Case(op, size, volume=size * 50, options=("--program-signs",))
            with bench.world.store.fault(fault):
                plain, shunted = (instructions(bench.world, case, preload, settings) for preload in (False, True))
            title = f"{op.upper()} {size_text(size)}, {note}"
            print_row(title, f"{plain:,.0f}", f"{shunted - plain:,.0f}", f"{shunted / plain - 1:.2%}")


def load_time(bench: Bench) -> None:
    """What loading the library adds to the start of a process."""
    print_heading("Command", "Elapsed ms", "With s3shunt", "Added")
    for command in (["true"], ["curl", "--version"]):
        variants = {shunted: partial(timed, command, os.environ, GIB, shunted) for shunted in (False, True)}
        plain, loaded = (1000 / sample.speed for sample in compare(variants, bench.rounds(201)).values())
        print_row(f"`{' '.join(command)}`", f"{plain:.3f}", f"{loaded:.3f}", f"{loaded - plain:.3f}")


def crc(_: Bench) -> None:
    """CRC64NVME beside ISA-L's and aws-checksums'."""
    libraries = CACHE / "conda-bench/lib"
    if not libraries.is_dir():
        raise Unavailable("those libraries come from conda-forge, by micromamba or conda")
    print("\n" + output_of([PROGRAMS / "crc_bench", libraries]), end="", flush=True)
