"""Writes the picture of the plan in docs/architecture.md, and each job's stages in jobs/.

python -m tests.pipeline.pages
"""

import re
import textwrap
from itertools import groupby
from pathlib import Path

from darlib.exchange import DRIVER, SAME_SHARD
from darlib.pipeline.plan import PLAN

ROOT = Path(__file__).parents[2]
JOBS = {
    "ingest": "spark_ingest",
    "first_pass": "ray_first_pass",
    "history": "spark_history",
    "second_pass": "ray_second_pass",
}


def _named(exchange):
    return exchange.name if exchange.by == SAME_SHARD else f"{exchange.name} ({exchange.by})"


def picture():
    lines = ["```mermaid", "flowchart TD"]
    for job, stages in groupby(PLAN, lambda stage: stage.job):
        nodes = (f'    {stage.name}["{stage.name}, by {stage.shard}"]' for stage in stages)
        lines += [f'  subgraph {job}_job ["{JOBS[job]}"]', *nodes, "  end"]
    for at, writer in enumerate(PLAN):
        for reader in PLAN[at + 1 :]:
            if passed := [_named(exchange) for exchange in writer.writes if exchange in reader.reads]:
                lines.append(f'  {writer.name} -- "{", ".join(passed)}" --> {reader.name}')
    return "\n".join([*lines, "```"])


def stages_of(job):
    lines = []
    for stage in (stage for stage in PLAN if stage.job == job):
        reads = ", ".join(map(_named, stage.reads)) or "nothing"
        writes = ", ".join(_named(one) for one in stage.writes if one.by != DRIVER) or "only files and counts"
        does = stage.function.__doc__.splitlines()[0]
        lines.append(f"# {stage.name}, a task for each {stage.shard}")
        for text in (does, f"It reads {reads}, and writes {writes}."):
            lines += textwrap.wrap(text, 120, initial_indent="#     ", subsequent_indent="#     ")
    return "\n".join(lines)


def pages():
    """By path, the file as it should be."""
    path = ROOT / "docs/architecture.md"
    yield path, re.sub(r"(?s)```mermaid.*?```", picture(), path.read_text())
    for job, name in JOBS.items():
        path = ROOT / f"jobs/{name}.py"
        yield path, re.sub(r"(?<=in brackets\.\n#\n)(#.*\n)*", stages_of(job) + "\n", path.read_text())


if __name__ == "__main__":
    for path, text in list(pages()):
        path.write_text(text)
