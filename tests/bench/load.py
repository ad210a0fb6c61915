"""Runs the benchmark's C programs."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tests.bench.measuring import Meter, Sample, sample_of
from tests.bench.world import BUILD, GIB, MIB, PRELOAD, Server, World, output_of

PROGRAMS = BUILD / "tests/bench"
MOST_TRANSFERS = 1000
MIXED, MIXED_SIZES = "--mixed", 6

# Each upload has other bytes than the last, so an upload that stored nothing cannot pass.
seeds = itertools.count(1)


@dataclass(frozen=True)
class Case:
    op: str
    size: int
    volume: int = 512 * MIB  # about how much the timed part moves
    streams: int = 1
    options: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return self.in_whole_turns(max(1, min(MOST_TRANSFERS, round(self.volume / self.size / self.streams))))

    @property
    def warm_count(self) -> int:
        """The first transfer does not fill the pool. Past 1 GiB, warming up would only double the wait."""
        return self.in_whole_turns(0 if self.size > GIB else 3 if self.size * self.streams <= 256 * MIB else 1)

    def in_whole_turns(self, count: int) -> int:
        return count + -count % MIXED_SIZES if MIXED in self.options else count


def load_command(server: Server, op: str, name: str, size: int, *options: str) -> list[str]:
    bundle = server.environment.get("CURL_CA_BUNDLE")
    return [
        str(PROGRAMS / "load"),
        *(["--cacert", bundle] if bundle else []),
        *options,
        op,
        server.url(name),
        str(size),
    ]


def parse(output: str) -> tuple[Sample, int]:
    result = json.loads(output)
    sample = sample_of(result["timed_bytes"], result["cpu_seconds"], result["seconds"])
    sample.memory = result["extra_bytes"] / MIB
    return sample, result["all_bytes"]


def store_source(server: Server, case: Case) -> None:
    mixed = [MIXED, f"--count={MIXED_SIZES}"] if MIXED in case.options else []
    command = load_command(server, "put", "source", case.size, "--warm=0", *mixed)
    if server.source_command != command:
        output_of(command, server.environment)
        server.source_command = command


def run_load(
    world: World,
    server: Server,
    case: Case,
    *options: str,
    shunted: bool = False,
    wrapper: Sequence[str] = (),
    settings: Mapping[str, str] | None = None,
) -> Sample:
    """A download checks its own bytes. An upload is read back afterwards, without s3shunt."""
    name, seed = ("source", "--seed=0") if case.op == "get" else ("upload", f"--seed={next(seeds)}")
    if case.op == "get":
        store_source(server, case)
    counts = [f"--count={case.count}", f"--warm={case.warm_count}"]
    command = load_command(server, case.op, name, case.size, seed, *counts, *case.options, *options)
    meter = Meter(world, server)
    environment = {**meter.environment, **({"LD_PRELOAD": str(PRELOAD)} if shunted else {}), **(settings or {})}
    sample, moved = parse(output_of([*wrapper, *command], environment))
    meter.annotate(sample, case.op, moved)
    if case.op == "put":
        read_back = [seed, "--warm=0", "--own-objects", "--tuned", f"--multi={case.streams}"]
        output_of(load_command(server, "get", name, case.size, *read_back), server.environment)
    return sample


def run_floor(lab: Server, case: Case) -> Sample:
    return parse(output_of([PROGRAMS / "floor", case.op, str(case.size), str(case.count)], lab.environment))[0]
