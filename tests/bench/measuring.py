"""Samples, the rounds that collect them, and the tables that show them."""

import contextlib
import dataclasses
import json
import mmap
import statistics
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tests.bench.world import GIB, KIB, MIB, Server, World

Label = TypeVar("Label", bound=Hashable)


@dataclass
class Bench:
    """What the command line asked for."""

    world: World
    ops: list[str]
    given_sizes: list[int]
    given_rounds: int | None
    given_clients: list[str]
    chart: Path

    def sizes(self, *defaults: int) -> list[int]:
        return self.given_sizes or list(defaults)

    def rounds(self, default: int = 3) -> int:
        return self.given_rounds or default


@dataclass
class Sample:
    """None stands for a figure that this kind of run cannot give."""

    cpu: float  # seconds per GiB
    speed: float  # GiB per second
    memory: float | None = None  # MiB beyond the payload
    rdma_share: float | None = None
    requests: float | None = None  # per GiB
    registrations: float | None = None  # per GiB


def sample_of(size: int, cpu_seconds: float, seconds: float) -> Sample:
    return Sample(cpu_seconds * GIB / size, size / GIB / seconds)


def touch_free_memory() -> None:
    """A virtual machine's host may take free pages back, and the next process to touch them then pays over 1 s/GiB.

    That falls on either variant by chance. It cannot happen beside a card, for which the host pins all of the memory.
    """
    with mmap.mmap(-1, 2 * GIB, flags=mmap.MAP_PRIVATE) as memory:
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


def median_sample(samples: Sequence[Sample]) -> Sample:
    median = dataclasses.replace(samples[0])
    for field in dataclasses.fields(Sample):
        if getattr(median, field.name) is not None:
            setattr(median, field.name, statistics.median(getattr(sample, field.name) for sample in samples))
    return median


def compare(variants: Mapping[Label, Callable[[], Sample]], rounds: int) -> dict[Label, Sample]:
    """Runs each variant once a round, forwards and backwards in turn, so that drift falls on all alike."""
    samples: dict[Label, list[Sample]] = {label: [] for label in variants}
    for number in range(rounds):
        for label in list(variants)[:: -1 if number % 2 else 1]:
            samples[label].append(variants[label]())
    return {label: median_sample(taken) for label, taken in samples.items()}


class Meter:
    """Says which way the bytes went: by the gateway's counters, or by s3shunt's report at any other server."""

    def __init__(self, world: World, server: Server) -> None:
        self.server = server
        self.report = world.scratch / "report"
        self.report.write_text("")
        self.environment = dict(server.environment)
        if server.is_lab:
            self.before = server.counters()
        else:
            self.environment["S3SHUNT_REPORT"] = str(self.report)

    def annotate(self, sample: Sample, op: str, size: int) -> Sample:
        if not self.server.is_lab:
            lines = [json.loads(line) for line in self.report.read_text().splitlines()]
            sample.rdma_share = sum(line["rdma_bytes"] for line in lines) / size
            return sample
        after = self.server.counters()

        def growth(name: str) -> int:
            return after[name] - self.before[name]

        rdma = growth(f"rdma_{op}_bytes")
        sample.rdma_share = rdma / max(1, rdma + growth(f"http_{op}_bytes"))
        sample.requests = growth("requests") * GIB / size
        sample.registrations = growth("registrations") * GIB / size
        return sample


def size_text(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size // unit} {name}" + (f" + {size % unit}" if size % unit else "")
    return f"{size} B"


def figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*titles: str, text_columns: int = 1) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * text_columns + "--:|" * (len(titles) - text_columns), flush=True)


DETAIL_TITLES = ("By RDMA", "Peak MiB", "Requests/GiB", "Registrations/GiB")


def detail_cells(sample: Sample) -> list[str]:
    return [
        figure(sample.rdma_share, ".0%"),
        figure(sample.memory, ".0f"),
        figure(sample.requests, ".0f"),
        figure(sample.registrations, ".1f"),
    ]


PAIR_TITLES = ("CPU s/GiB, HTTP", "s3shunt", "Gain", "GiB/s, HTTP", "s3shunt", "Gain")


def pair_cells(plain: Sample, shunted: Sample) -> list[str]:
    return [
        *[f"{plain.cpu:.3f}", f"{shunted.cpu:.3f}", f"{plain.cpu / shunted.cpu:.2f}x"],
        *[f"{plain.speed:.2f}", f"{shunted.speed:.2f}", f"{shunted.speed / plain.speed:.2f}x"],
    ]
