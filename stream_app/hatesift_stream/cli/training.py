"""Commands that train and measure models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hatesift_files.extras import require_extra
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

Data = Annotated[list[Path], Argument(help="Files with a text for each post, and its label or attributes.")]


def train(
    data: Data,
    recipe: Annotated[str | None, Option(help="A preset, or a TOML file with changes to the default recipe.")] = None,
    backbone: Annotated[str | None, Option(help="A BERT-family encoder: a name on the hub, or a folder.")] = None,
    epochs: Annotated[int | None, Option(help="Passes of the trunk over the data.")] = None,
    everyday: Annotated[Path | None, Option(help="Ordinary posts without labels, to set the scale by.")] = None,
    teacher: Annotated[str | None, Option(help="A model to distil into the trunk.")] = None,
    out: Annotated[Path | None, Option(help="A new folder for the bundle, instead of the registry.")] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
) -> None:
    """Train a bundle and print its name for --model. Run it again to resume after an interruption."""
    require_extra("train", "Training")
    from hatesift_models.progress import note
    from hatesift_offline.data.labelled import LabelOptions
    from hatesift_offline.recipe import Recipe, read_preset
    from hatesift_stream.refresh.training import TrainingInput, train_model

    settings = options.settings(device=device)
    chosen = Recipe.of(
        read_preset("recipes", recipe) if recipe else {},
        {} if backbone is None else {"backbone": backbone},
        {} if epochs is None else {"trunk": {"epochs": epochs}},
    )
    given = TrainingInput(
        labelled=[InputFile(path, file_format, text_column, encoding) for path in data],
        labels=LabelOptions.parse(label_column, label_map),
        everyday=_read_everyday(InputFile(everyday, file_format, text_column, encoding)) if everyday else [],
    )
    trained = train_model(settings, chosen, given, teacher, out)

    if trained.sample:
        note(f"A refresh will need a sample of these posts. It lies in {trained.sample}, which only you can read.")
    name = out or trained.manifest.version
    figures = trained.manifest.metrics.get("fusion")
    if figures:
        note(f"Wrote {name}. On development data: accuracy {figures['accuracy']}, AUC {figures['auc']}.")
    else:
        note(f"Wrote {name}. The data has no hateful post, so this model labels none as hate.")
    print(name)


def evaluate(
    data: Data,
    as_json: options.AsJson = False,
    report: Annotated[Path | None, Option(help="Also write an HTML page with plots.")] = None,
    split: Annotated[str | None, Option(help="Only rows whose split column says train, dev or test.")] = None,
    everyday: Annotated[
        Path | None, Option(help="Ordinary posts without labels, for the recall at a feed's alert rate.")
    ] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    model: Annotated[
        list[str] | None,
        Option(help="A version or a bundle's folder. Repeat it to compare. Default: the promoted one."),
    ] = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Measure a model on labelled posts: hate against the rest, and by attribute, language, class and group."""
    require_extra("evaluate", "Evaluating")
    import orjson

    from hatesift_offline.data.labelled import LabelOptions, read_examples, split_name
    from hatesift_offline.evaluation import Evaluation
    from hatesift_offline.reports.comparison import side_by_side
    from hatesift_stream.scoring.loading import load_scorer

    labels = LabelOptions.parse(label_column, label_map)
    files = [InputFile(path, file_format, text_column, encoding) for path in data]
    examples = [example for file in files for example in read_examples(file, labels)]
    if split is not None:
        wanted = split_name(split) or split
        examples = [example for example in examples if example.split == wanted]
    if not examples:
        raise HatesiftError(f"No row has {split} in a column called split." if split else "Every row is skipped.")
    ordinary = _read_everyday(InputFile(everyday, file_format, text_column, encoding)) if everyday else []

    names: list[str | None] = [*model] if model else [None]
    scorers = [load_scorer(options.settings(model=name, device=device, threads=threads)) for name in names]
    results = {scorer.manifest.version: Evaluation(scorer, examples, ordinary) for scorer in scorers}
    figures = [result.summary() | result.breakdowns() for result in results.values()]
    pages = {version: result.report(with_plots=report is not None) for version, result in results.items()}
    is_comparison = len(names) > 1
    page = side_by_side(pages) if is_comparison else next(iter(pages.values()))
    if as_json:
        print(orjson.dumps({"models": figures} if is_comparison else figures[0]).decode())
    else:
        print(page.text())
    if report:
        report.write_text(page.html(), "utf-8")


def experiment(
    name: Annotated[str, Argument(help="A preset such as aspects or stacking-davidson, or a TOML file.")],
    data: Annotated[Path, Option(help="Your labelled file, or the folder that holds the public sets.")],
    out: Annotated[Path, Option(help="The folder for NAME.html and NAME.json.")] = Path(),
    light: Annotated[bool, Option("--light", help="Use the preset's smaller settings, made for a CPU.")] = False,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
) -> None:
    """Run one of the papers' experiments and write its report. Run it again to resume after an interruption."""
    require_extra("research", "An experiment")
    import orjson

    from hatesift_models.network.engine import resolve_device
    from hatesift_models.progress import note
    from hatesift_offline.data.labelled import LabelOptions, read_examples
    from hatesift_offline.data.sets.catalogue import read_public
    from hatesift_offline.experiments.plan import Experiment

    settings = options.settings(device=device)
    plan = Experiment.load(name, light)
    if data.is_dir():
        examples = read_public(plan.data, data)
        outside = read_public(plan.also_test, data) if plan.also_test else []
    else:
        labels = LabelOptions.parse(label_column, label_map)
        examples = read_examples(InputFile(data, file_format, text_column, encoding), labels)
        outside = []
        plan = plan.on_own_data(data.name)
    out.mkdir(parents=True, exist_ok=True)

    from hatesift_offline.experiments.run import run_experiment  # It takes seconds, so mistakes are named first.

    result = run_experiment(plan, examples, outside, resolve_device(settings.device), settings.home / "experiments")
    page = out / f"{Path(name).stem}.html"
    page.write_text(result.html(), "utf-8")
    page.with_suffix(".json").write_bytes(orjson.dumps(result.data(), option=orjson.OPT_INDENT_2))
    print(result.tables[0].text())
    note(f"Wrote {page} and {page.with_suffix('.json')}")


def _read_everyday(file: InputFile) -> list[str]:
    """In too small a file, the one worst post would set the threshold."""
    from hatesift_offline.data.labelled import read_texts
    from hatesift_offline.evaluation import LEAST_EVERYDAY_POSTS

    texts = read_texts(file)
    if len(texts) < LEAST_EVERYDAY_POSTS:
        raise HatesiftError(f"--everyday needs {LEAST_EVERYDAY_POSTS} posts or more, and {file.name} has {len(texts)}.")
    return texts
