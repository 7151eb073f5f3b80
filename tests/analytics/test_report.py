import json
import os
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

from darlib.analytics import connection, figures
from darlib.output import layout
from tests import tiny
from tests.analytics.known import MARKUP, NO, ODD, SAME, YES, A, Q
from tests.support import forum

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
# The report runs no script, so a page around it looks into it.
FRAMES = """<!DOCTYPE html><iframe src=report.html width=360></iframe><iframe src=report.html width=1280></iframe>
<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([0, 1].map(n => {
  const page = frames[n].document, width = selector => page.querySelector(selector).getBoundingClientRect().width;
  return {
    title: page.title,
    text: page.body.innerText,
    active: page.querySelectorAll("script, img, link, iframe, object, [src], [onerror]").length,
    links: [...new Set([...page.querySelectorAll("a")].map(a => a.getAttribute("href")))],
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    confirmed: width("#funnel .confirmed") / width("#funnel .asked"),
  };
}));
</script>"""


@pytest.fixture
def report(dar, tmp_path):
    def made(out, *options):
        dar("report", out, "--html", tmp_path / "report.html", *options)
        page = LexborHTMLParser((tmp_path / "report.html").read_text("utf-8"))
        return lambda selector: [" ".join(node.text(separator=" ").split()) for node in page.css(selector)]

    return made


def test_the_figures_are_the_known_ones(known, report):
    texts = report(known, "--forum", "help")
    assert texts("#funnel .bar") == ["Asked 9 100%", "Answered 6 67%", "Confirmed 4 44%"]
    assert texts("#statuses .bar b") == ["4", "0", "2", "1", "2"]
    assert texts("#speed .bar b") == ["0", "3", "5", "5", "5"]
    assert texts("#speed figcaption")[1] == "Median wait 6.0 h overall"
    assert texts("#attention h3 b") == ["2", "1", "2", "1", "5", "1"]
    assert texts("#helpers tr")[1:] == ["Bob 2 2", "cy 1 3"]
    assert report(known, "--since", "1m")("#funnel .bar b") == ["4", "2", "1"]


def test_transitions_and_trend(known):
    output = connection.connect(known, "help")
    steps = figures.transitions(output)
    after_answers = {name: count for name, count in zip(steps.outcomes, steps.counts[A], strict=True) if count}
    assert (steps.posts[A], after_answers) == (6, {YES: 2, NO: 2, "no_reply": 2})
    assert steps.posts["further_details"] == 1, "what follows an incomplete thread is not known"
    trend = figures.trend(output)
    assert (trend.unit, trend.starts) == ("month", [date(2020, month, 1) for month in (1, 2, 3)])
    assert (trend.posts, trend.acts[Q], trend.acts[SAME]) == ([12, 0, 17], [5, 0, 4], [0, 0, 6])


def test_trust_shows_test_scores_else_dev_scores_else_says_so(known, report, tmp_path):
    def scores(f1):
        row = {"precision": 70.2, "recall": 40.4, "f1": f1, "support": 1200}
        statuses = {"confirmed": row, "discussion": dict.fromkeys(row, 0)}
        return {"acts": {NO: row}, "status": {"threads": 722, "agreement": f1 + 0.5, "statuses": statuses}}

    def trust(metrics):
        file = Path(out, layout.MODEL, "model.json")
        file.write_text(json.dumps(json.loads(file.read_text()) | {"metrics": metrics}))
        return report(out)("#trust")[0]

    out = shutil.copytree(known, tmp_path / "out")
    assert "carries no scores" in trust({})
    assert "no measurement of thread status" in trust({"acts": scores(1)["acts"]})
    assert re.search("dev data.*model-labelled.*negative feedback 70% 40% 51 1,200", trust(scores(51)))
    shown = trust(scores(51) | {"test": scores(62)})
    assert re.search("test data.*confirmed 70% 40% 62 1,200 discussion not measured.*62.5% of 722 threads", shown)


def test_a_model_with_other_acts(tagged, dar, report, tmp_path):
    tiny.model(["bug", 'a"b']).save(model := str(tmp_path / "model"))
    out = tagged(forum(), model=model)
    texts = report(out)
    assert "lacks the forum acts" in texts("section")[0]
    assert texts("h2") == ["Acts over time", "What comes next", "How far each label can be trusted"]
    assert "needs status" in dar("query", out, "--named", "at_risk", status=1)
    assert "#1 user" in dar("show", out, "t1")
    assert "Wrote 5 posts" in dar("sample", out, "--csv", tmp_path / "sample.csv", "--posts", 5)


def test_an_empty_period_is_an_error(known, dar, tmp_path):
    assert "nothing to report" in dar("report", known, "--html", tmp_path / "x", "--since", "2021-01-01", status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium, which .ci/chromium installs")
def test_in_a_browser_markup_stays_text_and_the_page_fits(known, report, tmp_path):
    report(known)
    (tmp_path / "frames.html").write_text(FRAMES)
    command = [CHROMIUM, *OFFLINE, "--allow-file-access-from-files", f"--user-data-dir={tmp_path}/profile"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    narrow, wide = json.loads(LexborHTMLParser(dom).css_first("pre").text())
    for seen in (narrow, wide):
        assert seen["title"] == f"help, {ODD}: forum report"
        assert MARKUP in seen["text"]
        assert (seen["active"], seen["overflow"]) == (0, 0)
        assert seen["links"] == ["#trust", "https://forum.example/t?a=1&b=2"]
        assert seen["confirmed"] == pytest.approx(5 / 11, abs=0.01)
