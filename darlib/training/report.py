"""Scores as a table for people."""

from typing import Any

_HEAD = "  precision  recall     F1  support"
_ROW = "{precision:11.1f}{recall:8.1f}{f1:7.1f}{support:9,}"


def as_text(scores: dict[str, Any]) -> str:
    width = max(20, *map(len, scores["acts"]))
    micro, macro = (
        "{:.1f} ({:.1f} to {:.1f})".format(scores[name], *scores["intervals"][name])
        for name in ("micro_f1", "macro_f1")
    )
    lines = [
        f"{scores['posts']:,} posts: Hamming score {scores['hamming']:.1f}, micro-F1 {micro}, macro-F1 {macro}",
        "",
        f"{'act':{width}}{_HEAD}  sum of p",
        *(f"{act:{width}}{_ROW.format(**row)}{row['expected']:10,.0f}" for act, row in scores["acts"].items()),
    ]
    if following := scores.get("next_act"):
        lines += ["", f"{'next act':{width}}   accuracy  macro-F1  log loss  ({following['posts']:,} posts)"]
        for name, title in (("model", "model"), ("markov", "Markov baseline")):
            figures = "{accuracy:11.1f}{macro_f1:10.1f}{log_loss:10.3f}".format(**following[name])
            lines.append(f"{title:{width}}{figures}")
    if status := scores.get("status"):
        lines += ["", f"{'thread status':{width}}{_HEAD}  ({status['agreement']:.1f}% agree)"]
        lines += [f"{name:{width}}{_ROW.format(**row)}" for name, row in status["statuses"].items()]
        lines.append(
            f"Of the threads that are rightly confirmed, {status['answer_agreement']:.1f}% name the right answer."
        )
        for name in (name for name in ("needs_reply", "solved") if name in status):
            figures = "average precision {average_precision:.2f}; it sums to {expected:,.0f} for {support:,} threads"
            lines.append(f"p_{name}: {figures.format(**status[name])}.")
    return "\n".join(lines)
