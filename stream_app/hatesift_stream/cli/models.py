"""Commands that train and measure models."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

Data = Annotated[list[Path], Argument(help="Files with a text for each post, and its label or attributes.")]


def refuse_filled(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise HatesiftError(f"{out} is not an empty folder, and a bundle is never overwritten.")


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
    from hatesift_models.bundle import DataCredit
    from hatesift_models.network.engine import resolve_device
    from hatesift_models.progress import note
    from hatesift_models.registry import Registry
    from hatesift_offline.data.labelled import LabelOptions, read_examples, read_texts
    from hatesift_offline.recipe import Recipe, read_preset
    from hatesift_offline.refresh.old_examples import choose_private, keep_private
    from hatesift_stream.scoring.loading import load_scorer

    settings = options.settings(device=device, model=teacher)
    chosen = Recipe.of(
        read_preset("recipes", recipe) if recipe else {},
        {} if backbone is None else {"backbone": backbone},
        {} if epochs is None else {"trunk": {"epochs": epochs}},
    )
    if out:
        refuse_filled(out)
    registry = None if out else Registry(settings.registry_url, settings.cache_dir)
    if registry:
        registry.promoted()  # one that cannot be reached is named now, not after the training
    files, labels = (
        [InputFile(path, file_format, text_column, encoding) for path in data],
        LabelOptions.parse(label_column, label_map),
    )
    examples = [example for file in files for example in read_examples(file, labels)]
    ordinary = read_texts(InputFile(everyday, file_format, text_column, encoding)) if everyday else []

    from hatesift_offline.training.train import Material, train  # torch takes seconds: mistakes are named first

    credits = [DataCredit(name=file.name) for file in files]
    material = Material(examples, credits, ordinary, load_scorer(settings) if teacher else None)
    scratch = settings.home / "training"
    place = (out.resolve().parent, out.resolve().name) if out else (scratch, None)
    bundle = train(material, chosen, resolve_device(settings.device), scratch, *place)
    if registry:
        sample = keep_private(registry, bundle.manifest.version, choose_private(examples, ordinary, chosen.seed))
        registry.publish(bundle)
        shutil.rmtree(bundle.folder)
        if sample:
            note(f"A refresh will need a sample of these posts. It lies in {sample}, which only you can read.")
    name = out or bundle.manifest.version
    figures = bundle.manifest.metrics.get("fusion")
    if figures:
        note(f"Wrote {name}. On development data: accuracy {figures['accuracy']}, AUC {figures['auc']}.")
    else:
        note(f"Wrote {name}. The data has no hateful post, so this model labels none as hate.")
    print(name)


def evaluate(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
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
    import orjson

    from hatesift_offline.data.labelled import LabelOptions, read_examples, read_texts, split_name
    from hatesift_offline.evaluation import LEAST_EVERYDAY_POSTS, Evaluation
    from hatesift_offline.reports.comparison import side_by_side
    from hatesift_stream.scoring.loading import load_scorer

    labels = LabelOptions.parse(label_column, label_map)
    examples = [
        row for path in data for row in read_examples(InputFile(path, file_format, text_column, encoding), labels)
    ]
    examples = [example for example in examples if split is None or example.split == (split_name(split) or split)]
    if not examples:
        raise HatesiftError(f"No row has {split} in a column called split." if split else "Every row is skipped.")
    ordinary = read_texts(InputFile(everyday, file_format, text_column, encoding)) if everyday else []
    if everyday and len(ordinary) < LEAST_EVERYDAY_POSTS:
        raise HatesiftError(
            f"--everyday needs {LEAST_EVERYDAY_POSTS} posts or more, and {everyday} has {len(ordinary)}."
        )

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
    import orjson

    from hatesift_models.network.engine import resolve_device
    from hatesift_models.progress import note
    from hatesift_offline.data.labelled import LabelOptions, read_examples
    from hatesift_offline.data.sets.catalogue import read_public
    from hatesift_offline.experiments.plan import Experiment

    settings, plan = options.settings(device=device), Experiment.load(name, light)
    if data.is_dir():
        examples, outside = read_public(plan.data, data), read_public(plan.also_test, data) if plan.also_test else []
    else:
        labels = LabelOptions.parse(label_column, label_map)
        examples, outside = read_examples(InputFile(data, file_format, text_column, encoding), labels), []
        plan = plan.on_own_data(data.name)
    out.mkdir(parents=True, exist_ok=True)
    try:
        from hatesift_offline.experiments.run import run_experiment
    except ModuleNotFoundError as error:
        raise HatesiftError(
            f"Experiments need {error.name}: pip install '.[research]' in Hatesift's folder."
        ) from error

    result = run_experiment(plan, examples, outside, resolve_device(settings.device), settings.home / "experiments")
    page = out / f"{Path(name).stem}.html"
    page.write_text(result.html(), "utf-8")
    page.with_suffix(".json").write_bytes(orjson.dumps(result.data(), option=orjson.OPT_INDENT_2))
    print(result.tables[0].text())
    note(f"Wrote {page} and {page.with_suffix('.json')}")
