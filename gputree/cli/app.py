"""The commands' arguments. Each imports its work when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from gputree import __version__
from gputree.cli.files.format import FileFormat
from gputree.cli.options import Machine, Recipe, Selection, SkipUnlabelled, with_option_groups

app = Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the time that --help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

DataFile = Annotated[
    Path, Argument(metavar="FILE", help="CSV or TSV (gzipped too), Parquet, or a Parquet folder.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, as train writes it.")]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Carry this column through, such as an id. Repeatable."),
]
Leaf = Annotated[bool, Option("--leaf", help="Add the leaf that each row ends in.")]
TreeNumber = Annotated[int | None, Option(min=0, help="Which tree of an ensemble, from 0.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gputree {__version__}")
        raise Exit


@app.callback()
def gputree(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decision trees for GPUs and CPUs. Start with: gputree demo"""


@app.command()
def demo(
    rows: Annotated[int, Option(min=100, max=10**8, help="Training rows.")] = 100_000,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train, prune, print and score a tree on built-in data."""
    from gputree.cli.demo import run

    run(rows, device)


@app.command()
@with_option_groups
def train(
    file: DataFile,
    *,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    out: Annotated[Path | None, Option(metavar="MODEL", help="Where to save the model.")] = None,
    skip_unlabelled: SkipUnlabelled = False,
    selection: Selection,
    recipe: Recipe,
    form: FileFormat,
    machine: Machine,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Train on this Dask cluster."),
    ] = None,
) -> None:
    """Train a model on a file, print it and save it."""
    from gputree.cli.train import run

    run(file, target, out, skip_unlabelled, selection, recipe, form, machine, scheduler)


@app.command()
@with_option_groups
def predict(
    model: ModelFile,
    file: DataFile,
    *,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv, .tsv, .gz or .parquet file. By default, print CSV."),
    ] = None,
    keep: Keep = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability.")
    ] = False,
    leaf: Leaf = False,
    form: FileFormat,
    machine: Machine,
) -> None:
    """Predict for each row of a file."""
    from gputree.cli.predict import run

    run(model, file, out, keep or [], probabilities, leaf, form, machine)


@app.command()
@with_option_groups
def evaluate(
    model: ModelFile,
    file: DataFile,
    *,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The true values. By default, as in training.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    skip_unlabelled: SkipUnlabelled = False,
    form: FileFormat,
    machine: Machine,
) -> None:
    """Score a model on a file that has the true values."""
    from gputree.cli.evaluate import run

    run(model, file, target, as_json, skip_unlabelled, form, machine)


@app.command()
def show(
    model: ModelFile,
    rules: Annotated[bool, Option("--rules", help="Print one rule per leaf.")] = False,
    importances: Annotated[bool, Option("--importances", help="Rank the columns.")] = False,
    picture: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the tree as .png, .svg or .pdf.")
    ] = None,
    max_depth: Annotated[int | None, Option(min=0, help="Hide the tests below it.")] = None,
    tree: TreeNumber = None,
) -> None:
    """Print a model's tree, rules or importances, or draw it."""
    from gputree.cli.show import run

    run(model, rules, importances, picture, max_depth, tree)


@app.command()
def export(
    model: ModelFile,
    format: Annotated[
        Literal["sql", "onnx", "treelite", "dot", "html", "rules"] | None,
        Option(help="By default, from the ending of --out, or sql. Rules are a CSV table."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, print it.")] = None,
    dialect: Annotated[
        Literal[
            "duckdb",
            "sqlite",
            "postgresql",
            "ansi",
            "spark",
            "mysql",
            "tsql",
            "bigquery",
            "snowflake",
        ],
        Option(help="The database that runs the SQL. In ansi, a tree is one plain CASE."),
    ] = "duckdb",
    table: Annotated[str, Option(help="The table that the SQL reads.")] = "data",
    keep: Keep = None,
    leaf: Leaf = False,
    probabilities: Annotated[bool, Option(help="Give each class's probability in SQL.")] = True,
    tree: TreeNumber = None,
) -> None:
    """Write a model as SQL, ONNX, Treelite, DOT, HTML or CSV rules."""
    from gputree.cli.export import run

    run(model, format, out, dialect, table, keep or [], leaf, probabilities, tree)


@app.command()
def doctor() -> None:
    """Check that each device works and gives the same tree."""
    from gputree.cli.doctor import run

    run()
