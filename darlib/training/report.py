"""Scores as a table for people."""

from typing import Any


def as_text(scores: dict[str, Any]) -> str:
    width = max(16, *map(len, scores["acts"]))
    lines = [
        "{posts:,} posts: Hamming score {hamming:.1f}, micro-F1 {micro_f1:.1f}, macro-F1 {macro_f1:.1f}".format(
            **scores
        ),
        "",
        f"{'act':{width}}  precision  recall     F1  support",
        *(
            f"{act:{width}}" + "{precision:11.1f}{recall:8.1f}{f1:7.1f}{support:9,}".format(**row)
            for act, row in scores["acts"].items()
        ),
    ]
    if following := scores.get("next_act"):
        lines += ["", f"{'next act':{width}}   accuracy  macro-F1  log loss  ({following['posts']:,} posts)"]
        for name, title in (("model", "model"), ("markov", "Markov baseline")):
            lines.append(
                f"{title:{width}}" + "{accuracy:11.1f}{macro_f1:10.1f}{log_loss:10.3f}".format(**following[name])
            )
    return "\n".join(lines)
