"""The tables and plots of the benchmarks of speed."""

import statistics
from typing import Any

from benchmarks.cases import CASES
from benchmarks.commands import PHASES
from benchmarks.sides import PREDICTION, USUAL
from jaxsent.report.sweep_tables import markdown_grid

PAPERS = "hatn", "acan", "atae_lstm", "cycled_rl", "tree_lstm", "autoencoder"
Rows = list[dict[str, Any]]


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.1f}×"


def _paired(case: dict[str, Any]) -> list[str]:
    ours, ratios, share = case["sides"]["jaxsent"], case["ratios"], case["share_of_limit"]
    rivals = CASES[case["case"]].rivals
    packed = [ratio for side, ratio in ratios.items() if side not in rivals]
    return [
        case["case"],
        case["size"],
        *(f"{case[f'{unit}_per_second']:,.0f}" for unit in ("examples", "tokens")),
        _times(ratios[rivals[0]]),
        _times(case["ratio"]),
        _times(min(packed, default=None)),
        f"{share:.1%}" if share else "",
        f"{ours['compile_seconds']:.0f}",
        f"{ours['step_mib']:,.0f}" if "step_mib" in ours else "",
    ]


def throughput(cases: Rows) -> str:
    paired, first = [own for own in cases if "ratio" in own], cases[0]
    titles = ["Examples a second", "Tokens a second", "Over eager", "Over the best", "Over packed"]
    rows = [["Case", "Size", *titles, "Of the limit", "Compiling, s", "MiB"], *map(_paired, paired)]
    means = []
    for size, kind in ((USUAL, "training"), (PREDICTION, "prediction")):
        some = [own["ratio"] for own in paired if own["case"] in PAPERS and own["size"] == size]
        if len(some) == len(PAPERS):
            mean = _times(statistics.geometric_mean(some))
            means.append(f"{mean} in {kind}")
    note = f"Over the paper models, the geometric mean is {' and '.join(means)}. " * bool(means)
    note += (
        f"Device: {first['hardware']['device']}, with {first['hardware']['cpu_cores']} host cores. "
    )
    note += f"jax {first['versions']['jax']} and {first['peer'].partition(',')[0]}."
    alone = [["Config", "Stage", "Rows a second", "Of the limit", "Compiling, s", "MiB"]]
    for case in (own for own in cases if "stages" in own):
        for own in [*case["stages"], case["prediction"] | {"name": PREDICTION}]:
            share = f"{own['share_of_limit']:.1%}" if "share_of_limit" in own else ""
            memory = f"{own['step_mib']:,.0f}" if share else ""
            rate, compiling = (f"{own[key]:,.0f}" for key in ("rows_per_second", "compile_seconds"))
            alone.append([case["case"], own["name"], rate, share, compiling, memory])
    return (
        "\n\n".join([markdown_grid(rows), note, *[markdown_grid(alone)] * (len(alone) > 1)]) + "\n"
    )


def plot(cases: Rows) -> bytes:
    """Each case's ratio over the best peer, at every size."""
    from matplotlib.figure import Figure

    from jaxsent.report import plots

    paired = [own for own in cases if "ratio" in own]
    names = list(dict.fromkeys(own["case"] for own in paired))[::-1]
    figure = Figure(figsize=(7, 1.2 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    kinds = {
        "other sizes": ("|", "grey"),
        USUAL: ("o", "tab:blue"),
        PREDICTION: ("x", "tab:orange"),
    }
    for kind, (marker, colour) in kinds.items():
        own = [c for c in paired if kind == (c["size"] if c["size"] in kinds else "other sizes")]
        places = [c["ratio"] for c in own], [names.index(c["case"]) for c in own]
        axes.scatter(
            *places, marker=marker, color=colour, label="training" if kind == USUAL else kind
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the best PyTorch peer")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick:g}×" for tick in ticks])
    axes.set_yticks(range(len(names)), names)
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return plots.svg(figure)


def commands(runs: Rows) -> str:
    rows = [["Run", *map(str.capitalize, PHASES), "Outside the steps", "An epoch", "To 80%"]]
    for own in runs:
        name = f"{own['config']}, {own['way']}, {own['cache']}" + ", 10× the data" * (
            own["scale"] > 1
        )
        seconds = [own["phases"].get(phase, 0) for phase in PHASES]
        seconds += [own["seconds"] - own["phases"]["steps"], own["seconds_an_epoch"]]
        seconds += [own["seconds_to_accuracy"]]
        rows.append([name, *("" if one is None else f"{one:.1f}" for one in seconds)])
    return markdown_grid(rows) + "\n"


def extraction(rates: dict[str, float]) -> str:
    rows = [[side, f"{rate:,.0f}", _times(rates["jaxsent"] / rate)] for side, rate in rates.items()]
    return markdown_grid([["", "Sentences a second", "jaxsent's ratio"], *rows]) + "\n"


def scaling(steps: dict[str, dict[str, float]]) -> str:
    rows = [["Step", "GFLOP a chip", "MB exchanged a chip", "Share of time spent computing"]]
    for name, own in steps.items():
        sizes = f"{own['flops'] / 1e9:,.1f}", f"{own['collective_bytes'] / 1e6:,.0f}"
        rows.append([name, *sizes, f"{own['efficiency']:.0%}"])
    return markdown_grid(rows) + "\n"


def streaming(corpora: list[dict[str, float]]) -> str:
    rows = [["Rows streamed", "Peak MiB", "Time that the device waits"]]
    rows += [
        [f"{own['streamed_rows']:,}", f"{own['peak_mib']:,.0f}", f"{own['waiting_share']:.1%}"]
        for own in corpora
    ]
    return markdown_grid(rows) + "\n"


def prediction(files: list[dict[str, Any]]) -> str:
    names = "rows", "seconds", "rows_a_second", "peak_mib", "compilations"
    rows = [["Format", "Rows", "Seconds", "Rows a second", "Peak MiB", "Compilations"]]
    rows += [[own["format"], *(f"{own[name]:,.0f}" for name in names)] for own in files]
    return markdown_grid(rows) + "\n"
