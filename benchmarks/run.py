"""`hatesift run` beside `score`, and how long a command takes to start."""

from benchmarks.measuring import HATESIFT, label_all, measure, megabytes, table
from benchmarks.posts import announced_texts, posts_parser

STARTS = 5


def main() -> None:
    arguments = posts_parser(__doc__).parse_args()
    texts = announced_texts(arguments.posts, arguments.count)
    score = label_all("score", texts)
    run = label_all("run", texts)
    share = f"{score.cpu_seconds / run.cpu_seconds:.0%}"
    table(
        ["", "Posts a second", "Against `score`, per CPU-second", "Peak memory"],
        ("`hatesift run`", len(texts) / run.seconds, share, megabytes(run.peak_bytes)),
    )
    table(
        ["", "Start to exit"],
        ("`hatesift --help`", quickest("--help")),
        ("`hatesift score --text`", quickest("score", "--text", texts[0])),
    )


def quickest(*words: str) -> str:
    return f"{min(measure(*HATESIFT, *words).seconds for _ in range(STARTS)):.2f} s"
