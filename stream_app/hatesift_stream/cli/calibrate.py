"""`hatesift calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.cli import options

if TYPE_CHECKING:
    from hatesift_models.fusion import Thresholds
    from hatesift_offline.data.labelled import LabelOptions
    from hatesift_offline.reports.report import Cell
    from hatesift_stream.calibration.advice import Advice
    from hatesift_stream.calibration.curve import Curve, Interval, Point
    from hatesift_stream.settings import Settings

_TABLE_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def calibrate(
    labels: Annotated[Path | None, Argument(help="A file of labelled posts. Default: the desk's verdicts.")] = None,
    share: Annotated[float | None, Option(min=0, max=1, help="The share of posts to reach moderators.")] = None,
    budget: Annotated[int | None, Option(min=1, help="The posts a day to reach moderators.")] = None,
    precision: Annotated[float | None, Option(min=0, max=1, help="The share of flagged posts to be hate.")] = None,
    posts_per_day: Annotated[int | None, Option(min=1, help="The size of the feed that the file is from.")] = None,
    plot: Annotated[Path | None, Option(help="Also draw the curves into this .svg file.")] = None,
    old_scores: Annotated[
        bool, Option("--old-scores", help="The file has Perspective's or Detoxify's scores: match their thresholds.")
    ] = False,
    old_threshold: Annotated[
        list[float] | None, Option(min=0, max=1, help="A threshold to match. Default: 0.5, 0.7, 0.8 and 0.9.")
    ] = None,
    as_json: options.AsJson = False,
    file_format: options.FileFormat = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Choose thresholds. Shows precision, recall and volume, and the settings for a share, a budget or a precision."""
    from hatesift_offline.data.labelled import LabelOptions
    from hatesift_stream.calibration.advice import Goal, advise
    from hatesift_stream.calibration.plot import draw

    goal = Goal(share, budget, precision)
    goals = [each for each in goal if each is not None]
    if len(goals) > 1:
        raise HatesiftError("Give only one of --share, --budget and --precision.")
    if plot and plot.suffix.lower() != ".svg":
        raise HatesiftError("The plot is an SVG picture. End its name in .svg.")
    # Any threshold may be chosen here, and the screen is right only about those that it was told of.
    settings = options.settings(model=model, device=device, threads=threads, screen=False)
    file = InputFile(labels, file_format, text_column, encoding) if labels else None

    if old_scores or old_threshold:
        if file is None or goals or plot:
            raise HatesiftError("Matching old scores takes a file, and no --share, --budget, --precision or --plot.")
        _match_old_scores(file, old_threshold, settings, as_json)
        return

    if file and budget and not posts_per_day:
        raise HatesiftError("A daily budget needs the size of the feed. Give --posts-per-day.")
    if not file and posts_per_day:
        raise HatesiftError("--posts-per-day goes with a file. The desk knows the size of its feed.")
    curve, own = _curve(file, LabelOptions.parse(label_column, label_map), posts_per_day, settings)
    advice = advise(curve, goal, settings, own)
    _print_advice(curve, advice, as_json)
    if plot:
        plot.write_text(draw(curve, advice.threshold), "utf-8")


def _curve(
    file: InputFile | None, labels: "LabelOptions", posts_per_day: int | None, settings: "Settings"
) -> "tuple[Curve, Thresholds]":
    from hatesift_offline.data.labelled import read_examples
    from hatesift_stream.calibration.observing import Labelled, curve_of_desk, curve_of_file
    from hatesift_stream.db.database import using_database
    from hatesift_stream.scoring.loading import load_scorer

    if file is None:
        with using_database(settings) as database:
            scorer = load_scorer(settings)
            return curve_of_desk(database, scorer, settings), scorer.manifest.thresholds

    rows = [Labelled(row.text, row.is_hate if row.settles_hate else None) for row in read_examples(file, labels)]
    if all(row.is_hate is None for row in rows):
        raise HatesiftError(
            f"{file.path} does not say which posts are hate. For another tool's scores, add --old-scores."
        )
    scorer = load_scorer(settings)
    days = len(rows) / posts_per_day if posts_per_day else None
    return curve_of_file(rows, scorer, settings.review_sample, days), scorer.manifest.thresholds


def _print_advice(curve: "Curve", advice: "Advice", as_json: bool) -> None:
    import orjson

    from hatesift_models.progress import note
    from hatesift_offline.reports.report import Table

    points = [curve.at(threshold) for threshold in sorted({*_TABLE_THRESHOLDS, advice.threshold})]
    if as_json:
        table = [point._asdict() for point in points]
        print(orjson.dumps({"settings": advice.settings, "table": table, "judged": curve.judged}).decode())
    else:
        mark = "chosen" if advice.settings else "in force"
        rows = [_row(point) | {"": f"<- {mark}" if point.threshold == advice.threshold else ""} for point in points]
        print(Table(f"By the score of hate, from {curve.judged:,} judged posts, with 95% intervals", rows).text())
        if advice.settings:
            print("\nFor hatesift.toml:")
        for name, value in advice.settings.items():
            print(f"{name} = {value}")
    for line in advice.notes:
        note(line)


def _row(point: "Point") -> "dict[str, Cell]":
    row: dict[str, Cell] = {
        "threshold": f"{point.threshold:g}",
        "precision": _with_interval(point.precision, point.precision_interval),
        "recall": _with_interval(point.recall, point.recall_interval),
        "reach moderators": "?" if point.share is None else f"{point.share:.2%}",
    }
    if point.per_day is not None:
        row["a day"] = round(point.per_day)
    return row


def _with_interval(value: float | None, interval: "Interval") -> str:
    shown = "?" if value is None else f"{value:.2f}"
    return f"{shown:4} ({interval[0]:.2f} to {interval[1]:.2f})"


def _match_old_scores(file: InputFile, thresholds: list[float] | None, settings: "Settings", as_json: bool) -> None:
    import orjson

    from hatesift_models.progress import note
    from hatesift_offline.data.rated import read_rated
    from hatesift_offline.reports.report import Table
    from hatesift_stream.calibration.old_scores import USUAL_THRESHOLDS, match_thresholds
    from hatesift_stream.scoring.loading import load_scorer

    rated = read_rated(file)
    scorer = load_scorer(settings)
    scores = [score for batch in scorer.stream(rated, lambda row: row.text) for _, score in batch]
    old = [row.ratings for row in rated]
    matches = list(match_thresholds(old, scores, thresholds or USUAL_THRESHOLDS))
    unmatched = {name for ratings in old for name in ratings} - {match.old_name for match in matches}
    lacking = f"The model {scorer.manifest.version} gives these posts no score for {', '.join(sorted(unmatched))}."
    if not matches:
        raise HatesiftError(lacking)
    if unmatched:
        note(lacking)

    if as_json:
        print(orjson.dumps({"settings": {}, "table": [match._asdict() for match in matches]}).decode())
        return
    rows: list[dict[str, Cell]] = [
        {
            "old": f"{match.old_name} >= {match.old_threshold:g}",
            "here": "?" if match.threshold is None else f"{match.name} >= {match.threshold:g}",
            "flagged": f"{match.flagged:,} of {match.posts:,}",
            "the same posts": "" if match.overlap is None else f"{match.overlap:.0%}",
        }
        for match in matches
    ]
    print(Table("Thresholds that flag as many of these posts", rows).text())
