"""Commands that train and measure models: the only door from this package to the offline one."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hatesift_models.errors import HatesiftError
from hatesift_models.files.rows import InputFile
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_offline.recipe import Recipe

Data = Annotated[list[Path], Argument(help="Files with a text and a label for each post.")]


def train(
    data: Data,
    recipe: Annotated[Path | None, Option(help="A TOML file with changes to the default recipe.")] = None,
    backbone: Annotated[str | None, Option(help="A BERT-family encoder: a name on the hub, or a folder.")] = None,
    epochs: Annotated[int | None, Option(help="Passes of the trunk over the data.")] = None,
    out: Annotated[Path | None, Option(help="A new folder for the bundle, instead of the registry.")] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    device: options.Device = None,
) -> None:
    """Train a bundle and print its name for --model. Run it again to resume after an interruption."""
    from hatesift_models.bundle import DataCredit
    from hatesift_models.network.engine import resolve_device
    from hatesift_models.progress import note
    from hatesift_offline.data.labelled import LabelOptions, read_examples

    settings, chosen = options.settings(device=device), _read_recipe(recipe, backbone, epochs)
    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise HatesiftError(f"{out} is not an empty folder, and a bundle is never overwritten.")
    files, labels = (
        [InputFile(path, file_format, text_column) for path in data],
        LabelOptions.parse(label_column, label_map),
    )
    examples = [example for file in files for example in read_examples(file, labels)]

    from hatesift_offline.training.train import train  # torch takes seconds to load: mistakes are named first

    bundle = train(
        examples,
        [DataCredit(name=file.name) for file in files],
        chosen,
        device=resolve_device(settings.device),
        scratch=settings.home / "training",
        parent=out.resolve().parent if out else settings.registry_folder,
        name=out.resolve().name if out else None,
    )
    figures = bundle.manifest.metrics["fusion"]
    note(f"Wrote {bundle.folder}. On development data: accuracy {figures['accuracy']}, AUC {figures['auc']}.")
    print(out or bundle.manifest.version)


def evaluate(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    split: Annotated[str | None, Option(help="Only rows whose split column says train, dev or test.")] = None,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Measure a model on labelled posts: hate against the rest."""
    import orjson

    from hatesift_offline.data.labelled import LabelOptions, read_examples, split_name
    from hatesift_offline.evaluation import evaluate
    from hatesift_stream.scoring.loading import load_scorer

    labels = LabelOptions.parse(label_column, label_map)
    examples = [row for path in data for row in read_examples(InputFile(path, file_format, text_column), labels)]
    examples = [example for example in examples if split is None or example.split == (split_name(split) or split)]
    if not examples:
        raise HatesiftError(f"No row has {split} in a column called split." if split else "Every row is skipped.")
    report = evaluate(load_scorer(options.settings(model=model, device=device, threads=threads)), examples)
    if as_json:
        print(orjson.dumps(report).decode())
    else:
        print("\n".join(f"{name:<12} {value}" for name, value in report.items() if value is not None))


def _read_recipe(path: Path | None, backbone: str | None, epochs: int | None) -> "Recipe":
    from pydantic import ValidationError

    from hatesift_offline.recipe import Recipe
    from hatesift_stream.settings import describe

    try:
        fields: dict[str, Any] = Recipe.model_validate(
            tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        ).model_dump()
        if backbone is not None:
            fields["backbone"] = backbone
        if epochs is not None:
            fields["trunk"]["epochs"] = epochs
        return Recipe.model_validate(fields)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise HatesiftError(f"Cannot read {path}: {error}") from error
    except ValidationError as error:
        raise HatesiftError(f"Bad recipe field {describe(error)}") from error
