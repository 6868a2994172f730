"""Each command parses its arguments, calls the API and prints. JAX loads only when one runs."""

import inspect
import json
import logging
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from jaxsent import __version__
from jaxsent.cli import hosts, printing
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ModelFolder = Annotated[
    str, Argument(metavar="RUN", help="A run folder, a saved model, or a Hub classifier.")
]
TableFile = Annotated[
    Path, Argument(metavar="FILE", help="A table, SemEval XML or tree file, or - for stdin.")
]
TextColumns = Annotated[
    list[str] | None,
    Option("--text", metavar="COL", help="The text column. Repeat it to join several."),
]
AspectColumn = Annotated[
    str | None,
    Option(metavar="COL", help="The column of aspects to judge; for XML, 'given'."),
]
CategoryColumn = Annotated[
    str | None, Option(metavar="COL", help="The column of their categories.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet; the same as FILE#NAME.")
]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, gpu, tpu, or one such as gpu:1.")]
BatchSize = Annotated[
    int | None, Option(metavar="N", min=1, help="Rows on the device at a time. [default: 192]")
]
Beam = Annotated[
    int | None, Option(metavar="N", min=1, help="An autoencoder's beam width. [default: greedy]")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxsent {__version__}")
        raise typer.Exit


@app.callback()
def jaxsent(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Sentiment analysis for domains that have no labels."""


@app.command()
def train(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[CONFIG] [KEY=VALUE]...", help="A config's name or a YAML file, then keys."
        ),
    ] = None,
    out: Annotated[str | None, Option(help="The run folder. [default: runs/CONFIG-ID]")] = None,
    distributed: hosts.Distributed = False,
    coordinator: hosts.Coordinator = None,
    processes: hosts.Processes = None,
    process_id: hosts.ProcessId = None,
) -> None:
    """Train a model. Repeating a command resumes it.

    With no CONFIG, this trains on the embedded sample, or trains hatn if data.train is given.
    `jaxsent configs` lists the configs and explains their keys.
    """
    from jaxsent import api
    from jaxsent.config import loading

    arguments = list(arguments or [])
    named = bool(arguments) and ("=" not in arguments[0] or Path(arguments[0]).is_file())
    overrides = loading.parse(arguments[named:])
    config = arguments[0] if named else "hatn" if "data.train" in overrides else "sample"
    with hosts.joined(distributed, coordinator, processes, process_id):
        model = api.fit(config, overrides=overrides, out=out or f"runs/{Path(config).stem}-{{id}}")
        print(printing.run(model.metrics, model.folder, first_run=config == "sample"))


@app.command()
def benchmark(
    config: Annotated[str, Argument(metavar="CONFIG", help="A config's name or a YAML file.")],
    keys: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")] = None,
    seconds: Annotated[float, Option(help="The time given to each stage, and to prediction.")] = 5,
    runs: Annotated[int, Option(help="Seeds to train together, as a sweep would.")] = 1,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    distributed: hosts.Distributed = False,
    coordinator: hosts.Coordinator = None,
    processes: hosts.Processes = None,
    process_id: hosts.ProcessId = None,
) -> None:
    """Measure how fast a config trains and predicts on this device or pod."""
    from jaxsent import api
    from jaxsent.config import loading

    with hosts.joined(distributed, coordinator, processes, process_id):
        found = api.benchmark(config, loading.parse(keys or []), seconds=seconds, runs=runs)
        print(json.dumps(found) if as_json else printing.speeds(found))


def _commas(text: str | None) -> list[str] | None:
    return [item.strip() for item in text.split(",")] if text else None


@app.command()
def sweep(
    config: Annotated[str, Argument(help="A config's or sweep's name, or a YAML file.")],
    keys: Annotated[
        list[str] | None,
        Argument(metavar="[KEY=A,B,C]...", help="Keys with one value, or several for a grid."),
    ] = None,
    out: Annotated[str | None, Option(help="The sweep folder. [default: runs/CONFIG]")] = None,
    pairs: Annotated[
        str | None, Option(metavar="A:B,C:D", help="Source and target domains, or 'all'.")
    ] = None,
    variants: Annotated[
        str | None, Option(metavar="NAMES", help="Some of the file's variants, or other configs.")
    ] = None,
    compare: Annotated[
        str | None, Option(metavar="NAME", help="The variant to set the others against.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAMES", help="The table's scores. [default: accuracy]")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and train none.")] = False,
    distributed: hosts.Distributed = False,
    coordinator: hosts.Coordinator = None,
    processes: hosts.Processes = None,
    process_id: hosts.ProcessId = None,
) -> None:
    """Train a grid of runs and print their table. Repeating a command trains only what is new."""
    from jaxsent import api
    from jaxsent.config import loading

    given = loading.parse(keys or [], grid=True)
    options: dict[str, Any] = {
        "grid": {key: values for key, values in given.items() if len(values) > 1},
        "overrides": {key: values[0] for key, values in given.items() if len(values) == 1},
        "pairs": _commas(pairs),
        "variants": _commas(variants),
        "compare": compare,
        "metric": metric,
    }
    if dry_run:
        return print(printing.plan(api.plan(config, **options)))
    with hosts.joined(distributed, coordinator, processes, process_id):
        done = api.sweep(config, out=out or Path("runs", Path(config).stem), **options)
        print(done.table, end="")
        log.info("Wrote results.csv, table.md, table.tex and plot.svg in %s.", done.folder)


def _on_sheet(file: Path, sheet: str | None) -> Path:
    return Path(f"{file}#{sheet}") if sheet and (file.exists() or str(file) == "-") else file


def _options(method: Any, **options: Any) -> dict[str, Any]:
    """The options that were given. A model takes only those of its task."""
    given = {name: value for name, value in options.items() if value not in (None, "", [])}
    given = {name: value for name, value in given.items() if value is not False}
    if strays := [name for name in given if name not in inspect.signature(method).parameters]:
        rewriter, aspects = "a rewriter, such as cycled_rl", "aspects: aspects, absa or atae_lstm"
        owners = {"to": rewriter, "outputs_file": rewriter, "beam": "an autoencoder"}
        owners |= {"strength": "a model of rewrite"}
        raise UserError(
            f"This model takes no --{strays[0].removesuffix('_file')}. "
            f"That is for {owners.get(strays[0], aspects)}."
        )
    return given


@app.command()
def predict(
    run: ModelFolder,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="A file, - for stdin, or several tables or a glob."),
    ],
    out: Annotated[
        Path | None,
        Option(help="A .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .xml file. [default: stdout]"),
    ] = None,
    text: TextColumns = None,
    sheet: Sheet = None,
    aspect: AspectColumn = None,
    category: CategoryColumn = None,
    aspects: Annotated[
        str | None, Option(metavar="A,B,C", help="Aspects to judge in every row.")
    ] = None,
    summary: Annotated[
        bool, Option("--summary", help="Give one opinion for each category of a whole review.")
    ] = False,
    to: Annotated[str | None, Option(metavar="LABEL", help="The class to rewrite to.")] = None,
    strength: Annotated[
        float | None, Option(help="For a rewriter: above 1 changes more, and below 1 keeps more.")
    ] = None,
    beam: Beam = None,
    embed: Annotated[
        bool, Option("--embed", help="Give each text's vector, in place of a prediction.")
    ] = False,
    device: Device = None,
    batch_size: BatchSize = None,
    distributed: hosts.Distributed = False,
    coordinator: hosts.Coordinator = None,
    processes: hosts.Processes = None,
    process_id: hosts.ProcessId = None,
) -> None:
    """Add a predicted label, probabilities and a note to every row of a file.

    A model of aspects gives a row for each opinion that it finds or is asked about. A rewriter adds
    each text's rewrite, and an autoencoder its reconstruction.
    """
    from jaxsent import api
    from jaxsent.api import bulk

    if any(str(own).startswith("gs:") for own in (*files, out)):
        raise UserError(
            "predict takes its files and --out on a disk. Mount the bucket, or copy them."
        )
    if embed and (beam or (out and out.suffix.lower() == ".xml")):
        raise UserError("--embed writes a table of vectors, so it takes no --beam and no XML.")
    with hosts.joined(distributed, coordinator, processes, process_id) as count:
        model = api.load(run, device=device, batch_size=batch_size)
        found = [_on_sheet(file, sheet) for file in bulk.expand(files, out)]
        options = _options(
            model.embed_rows if embed else model.predict_rows,
            aspect=aspect,
            category=category,
            aspects=_commas(aspects),
            summary=summary,
            to=to,
            strength=strength,
            beam=beam,
        )
        if count == len(found) == 1:
            model.predict_file(found[0], out, text, embed=embed, **options)
            return
        if out is None:
            raise UserError("With several files or hosts, give --out a file for the rows.")
        rows = bulk.predict(model, found, out, text, embed=embed, **options)
        log.info("Wrote %s rows to %s.", f"{rows:,}", out)


@app.command()
def evaluate(
    run: Annotated[
        str, Argument(metavar="RUN", help="A run folder, a saved model, or predicted SemEval XML.")
    ],
    file: TableFile,
    text: TextColumns = None,
    label: Annotated[str | None, Option(metavar="COL", help="The label column.")] = None,
    sheet: Sheet = None,
    aspect: AspectColumn = None,
    category: CategoryColumn = None,
    outputs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Another system's rewrites, to score with RUN's judge."),
    ] = None,
    beam: Beam = None,
    device: Device = None,
    batch_size: BatchSize = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score a model, or another system's XML, against a file's labels."""
    from jaxsent import api

    if run.lower().endswith(".xml") and not Path(run).is_dir():
        scores = api.score_xml(run, file)
    else:
        model = api.load(run, device=device, batch_size=batch_size)
        options = _options(
            model.evaluate_file, aspect=aspect, category=category, outputs_file=outputs, beam=beam
        )
        scores = model.evaluate_file(_on_sheet(file, sheet), text, label, **options)
    print(json.dumps(scores, indent=1) if as_json else printing.evaluation(scores))


@app.command()
def report(
    given: Annotated[
        list[Path],
        Argument(
            metavar="FILE | RUN...",
            help="A file that predict wrote; or a run folder, or several to set side by side.",
        ),
    ],
    out: Annotated[
        Path | None, Option(help="The .html file to write. [default: beside FILE, or in RUN]")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to group by. It can be repeated.")
    ] = None,
    month: Annotated[
        str | None, Option(metavar="COL", help="A column of dates, to group by month.")
    ] = None,
    dates: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How to read a date such as 01/02/2024.")
    ] = None,
    text: TextColumns = None,
    stars: Annotated[str | None, Option(metavar="COL", help="The column of stars.")] = None,
    model: Annotated[
        str | None, Option(metavar="RUN", help="A run of aspects, to group terms by meaning.")
    ] = None,
    sheet: Sheet = None,
) -> None:
    """Write a report on a scored file or on runs, and print its path.

    A file's report gives sentiment and aspects by group, with counts, intervals and quoted rows.
    Without --by and --month, it groups by the evident columns.
    """
    from jaxsent.report import findings, write

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"Cannot write {out}. Give a file name that ends in .html.")
    options: dict[str, Any] = {"month": month, "dates": dates, "text": text, "stars": stars}
    if len(given) == 1 and not given[0].is_dir():
        if model:
            from jaxsent import api

            options["model"] = api.load(model)
        return print(findings.report_file(_on_sheet(given[0], sheet), out, by=by or (), **options))
    if by or sheet or model or any(options.values()) or any(map(Path.is_file, given)):
        raise UserError(
            "Give one scored file with its options, or run folders with none but --out."
        )
    print(write(given, out))


@app.command()
def export(run: ModelFolder, out: Annotated[str, Option(help="A new or empty folder.")]) -> None:
    """Write a model of classify in the Hugging Face Hub's layout, with a model card."""
    from jaxsent import api

    api.load(run).export(out)
    log.info("Wrote %s.", out)


@app.command()
def sheet(
    sources: Annotated[
        Path, Argument(metavar="FILE", help="Labelled texts, or a benchmark's name.")
    ],
    systems: Annotated[
        list[Path], Argument(metavar="OUTPUTS...", help="Each system's rewrites of them.")
    ],
    out: Annotated[Path, Option(help="The sheet to write.")] = Path("sheet.csv"),
    rows: Annotated[int, Option(min=1, help="How many texts to draw.")] = 200,
    seed: Annotated[int, Option(min=0, help="Seeds the draw and the order.")] = 0,
) -> None:
    """Write a blind, shuffled sheet on which people rate rewrites from 1 to 10."""
    from jaxsent.api import ratings

    key = ratings.export(sources, systems, out, rows, seed)
    log.info("Wrote %s. Keep %s from the raters, as it names the systems.", out, key)


@app.command()
def ratings(
    key: Annotated[Path, Argument(help="The key that `sheet` wrote.")],
    sheets: Annotated[
        list[Path], Argument(metavar="SHEET...", help="A filled sheet from each rater.")
    ],
) -> None:
    """Print each system's mean ratings and the raters' agreement, as JSON."""
    from jaxsent.api.ratings import read

    print(json.dumps(read(key, sheets), indent=1))


@app.command()
def configs(
    name: Annotated[
        str | None, Argument(help="A config's or sweep's name, or a YAML file.")
    ] = None,
    reference: Annotated[
        bool, Option("--reference", help="Print every method's keys, as Markdown.")
    ] = False,
) -> None:
    """List the configs and sweeps, or print one. A config comes with every key explained."""
    from jaxsent.config import loading

    sweeps = loading.shipped("sweeps")
    if reference:
        from jaxsent import methods
        from jaxsent.config.reference import markdown

        print(markdown({own: methods.get(own).config for own in methods.METHODS.built_in}), end="")
    elif name is None:
        print(printing.listing(loading.shipped() | sweeps))
    elif name in sweeps:
        print(sweeps[name].read_text(encoding="utf-8"), end="")
    else:
        from jaxsent import api

        print(loading.to_yaml(api.resolve(name)), end="")
