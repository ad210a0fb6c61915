"""Sections that set one running process with s3shunt against the same without, on the same server."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from tests.bench.load import MIXED, Case, run_load
from tests.bench.measuring import (
    DETAIL_TITLES,
    PAIR_TITLES,
    Bench,
    compare,
    detail_cells,
    pair_cells,
    print_heading,
    print_row,
    size_text,
)
from tests.bench.world import GIB, KIB, MIB

DELAY = "delay=5"
Cases = Iterator[tuple[str, Case]]


def print_pairs(bench: Bench, cases: Iterable[tuple[str, Case]], fault: str = "", rounds: int = 3) -> None:
    world = bench.world
    with world.store.fault(fault):
        print_heading("Case", *PAIR_TITLES, *DETAIL_TITLES)
        for note, case in cases:
            if case.op not in bench.ops:
                continue
            # Only s3shunt knows the buffer option, so the baseline uses the callbacks.
            plain = replace(case, options=tuple(option for option in case.options if option != "--buffer"))
            pair = compare(
                {
                    False: partial(run_load, world, world.store, plain),
                    True: partial(run_load, world, world.store, case, shunted=True),
                },
                bench.rounds(1 if case.size > GIB else rounds),
            )
            title = f"{case.op.upper()} {size_text(case.size)}" + (f", {note}" if note else "")
            print_row(title, *pair_cells(pair[False], pair[True]), *detail_cells(pair[True]))


def size_cases(sizes: Iterable[int], most_transfers: int) -> Cases:
    for size in sizes:
        volume = min(128 * MIB, size * most_transfers)
        yield "unknown length", Case("get", size, volume)
        if MIB <= size <= GIB:
            yield "known length", Case("get", size, volume, options=("--ranged",))
        if 2 * MIB <= size <= GIB:
            yield "and less, mixed", Case("get", size, volume, options=(MIXED,))
        yield "", Case("put", size, volume)


def concurrency_cases(size: int, counts: Iterable[int]) -> Cases:
    for op in ("get", "put"):
        for count in counts:
            for option, noun in (("threads", "threads"), ("processes", "processes"), ("multi", "on one multi")):
                yield f"{count} {noun}", Case(op, size, GIB, count, (f"--{option}={count}",))


def interface_cases(size: int) -> Cases:
    for op in ("get", "put"):
        for note, options in (
            ("easy", ()),
            ("multi", ("--multi=1",)),
            ("signed by the program", ("--program-signs",)),
            ("buffer option", ("--buffer",)),
        ):
            yield note, Case(op, size, 128 * MIB, options=options)


def sizes(bench: Bench) -> None:
    """One transfer at a time, from 4 KiB to 4 GiB."""
    usual = (4 * KIB, 256 * KIB, MIB, 2 * MIB + 1, 5 * MIB, 16 * MIB + 4097, 100 * MIB + 7, 4 * GIB)
    print_pairs(bench, size_cases(bench.sizes(*usual), 1000))


def concurrency(bench: Bench) -> None:
    """8 and 64 transfers at once, as threads, as processes and on one multi handle."""
    for size in bench.sizes(4 * MIB):
        print_pairs(bench, concurrency_cases(size, (8, 64)), rounds=2)


def interfaces(bench: Bench) -> None:
    """Easy and multi, signed by libcurl and by the program, and the buffer option."""
    for size in bench.sizes(32 * MIB):
        print_pairs(bench, interface_cases(size))


def delay(bench: Bench) -> None:
    """The server takes 5 ms over each request."""
    print_pairs(bench, size_cases(bench.sizes(MIB, 2 * MIB + 1, 5 * MIB, 16 * MIB + 4097, 100 * MIB + 7), 24), DELAY)
    for size in bench.sizes(16 * MIB):
        print_pairs(bench, [*interface_cases(size), *concurrency_cases(size, (8,))], DELAY)


def decline(bench: Bench) -> None:
    """The server declines every token."""
    print_pairs(bench, size_cases(bench.sizes(MIB, 16 * MIB + 4097), 100), "decline")
    for size in bench.sizes(16 * MIB):
        print_pairs(bench, [*interface_cases(size), *concurrency_cases(size, (8,))], "decline")
