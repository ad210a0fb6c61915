"""s3shunt against every baseline."""

from collections.abc import Callable
from functools import partial

from tests.bench.chart import draw_chart
from tests.bench.load import Case, run_floor, run_load
from tests.bench.measuring import (
    DETAIL_TITLES,
    Bench,
    Sample,
    compare,
    detail_cells,
    print_heading,
    print_row,
    size_text,
)
from tests.bench.world import MIB, World

BASELINES = ("HTTPS", "default HTTP", "tuned HTTP")
SHUNT, BUFFER, FLOOR = "s3shunt", "s3shunt, buffer option", "floor"

# A variant is a kind of client and the name of its server.
Variant = tuple[str, str]


def variants_of(world: World, case: Case) -> dict[Variant, Callable[[], Sample]]:
    variants: dict[Variant, Callable[[], Sample]] = {}
    for kind, servers, options in (
        ("HTTPS", world.https_servers, ()),
        ("default HTTP", world.http_servers, ()),
        ("tuned HTTP", world.http_servers, ("--tuned",)),
    ):
        for server in servers:
            variants[kind, server.name] = partial(run_load, world, server, case, *options)
    store = world.store
    variants[SHUNT, store.name] = partial(run_load, world, store, case, shunted=True)
    variants[BUFFER, store.name] = partial(run_load, world, store, case, "--buffer", shunted=True)
    if store.is_lab:
        variants[FLOOR, "none"] = partial(run_floor, store, case)
    return variants


def best_of_each_kind(samples: dict[Variant, Sample]) -> dict[str, Sample]:
    """Gives each kind the lower CPU and the higher speed that it reached on either server."""
    best: dict[str, Sample] = {}
    for (kind, _), sample in samples.items():
        rival = best.get(kind, sample)
        best[kind] = Sample(min(rival.cpu, sample.cpu), max(rival.speed, sample.speed))
    return best


def print_gains(results: dict[str, dict[str, Sample]]) -> None:
    print("\nHow many times less CPU s3shunt uses than each baseline, on whichever server was better for the baseline:")
    print_heading("Case", *BASELINES, "CPU over the floor's", "Speed over tuned HTTP's")
    for title, best in results.items():
        ours = best[SHUNT]
        print_row(
            title,
            *[f"{best[kind].cpu / ours.cpu:.2f}x" if kind in best else "" for kind in BASELINES],
            f"{ours.cpu / best[FLOOR].cpu:.2f}x" if FLOOR in best else "",
            f"{ours.speed / best['tuned HTTP'].speed:.2f}x",
        )


def headline(bench: Bench) -> None:
    """Memory to memory through callbacks, against HTTPS, default and tuned HTTP, and the floor."""
    usual = {"get": (32 * MIB, 128 * MIB), "put": (8 * MIB, 32 * MIB, 128 * MIB)}
    results: dict[str, dict[str, Sample]] = {}
    print_heading("Case", "Client", "Server", "CPU s/GiB", "GiB/s", *DETAIL_TITLES, text_columns=3)
    for op in bench.ops:
        for size in bench.sizes(*usual[op]):
            title = f"{op.upper()} {size_text(size)}"
            samples = compare(variants_of(bench.world, Case(op, size, volume=384 * MIB)), bench.rounds())
            for variant, sample in samples.items():
                print_row(title, *variant, f"{sample.cpu:.3f}", f"{sample.speed:.2f}", *detail_cells(sample))
            results[title] = best_of_each_kind(samples)
    print_gains(results)
    bars = {title: {kind: sample.cpu for kind, sample in best.items()} for title, best in results.items()}
    bench.chart.write_text(draw_chart(bars, highlighted={SHUNT, BUFFER}))
    print(f"\nThe chart is in {bench.chart}")
