"""One HTML file with no script and nothing to fetch."""

import re
from datetime import UTC, datetime
from typing import Any

import jinja2

from darlib.analytics import figures, named, periods
from darlib.analytics.connection import Output
from darlib.errors import DarError
from darlib.models.settings import read_info
from darlib.output import layout

_LISTED = {
    "same_here": 6,
    "failed_answers": 6,
    "unanswered": 6,
    "waiting_on_asker": 6,
    "at_risk": 6,
    "repeat_spikes": 6,
    "helpers": 10,
    "time_to_answer": 1000,
}


def _percent(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent=_percent,
        hours=periods.spoken,
        words=lambda name: name.replace("_", " "),
        day=lambda moment: f"{moment.day} {moment:%b %Y}" if moment else "",
    )
    environment.tests["web_address"] = lambda url: bool(url and re.match("https?://", url, re.IGNORECASE))
    return environment


def _months(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`rows` are newest first. A month without questions keeps its place, and a date in the future takes none."""
    rows = [row for row in rows if row["month"] <= datetime.now(UTC).date()]
    found = {row["month"]: row for row in rows}
    starts = figures.periods_until(rows[0]["month"], rows[-1]["month"], "month") if rows else []
    return [found.get(start, {"month": start, "share_answered": None, "median_hours": None}) for start in starts]


def page(output: Output, since: str | None) -> str:
    overview = figures.overview(output)
    if not overview["threads"]:
        raise DarError(f"{output.uri} has no thread in this forum and period, so there is nothing to report")
    info, abilities, queries = read_info(f"{output.uri}/{layout.MODEL}"), named.abilities(output), named.queries()
    lists = {
        name: figures.top(output, name, count) for name, count in _LISTED.items() if queries[name].needs <= abilities
    }
    template = _environment().get_template("report.html")
    return template.render(
        overview=overview,
        since=since,
        funnel=figures.funnel(output) if "status" in abilities else None,
        waits=list(figures.WAITS),
        months=_months(lists["time_to_answer"].rows) if "time_to_answer" in lists else [],
        trend=figures.trend(output),
        transitions=figures.transitions(output),
        lists=lists,
        model_id=output.catalog.model_id,
        definitions=info.definitions,
        scores=info.metrics.get("test", info.metrics),
        on_test="test" in info.metrics,
    )
