"""Sets of acts as lists of names and as boolean matrices, and what the forum acts mean."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib.columns import offsets_of
from darlib.errors import DarError

DEFINITIONS = {
    "original_question": "Opens the thread with a question, a problem or a request.",
    "repeat_question": "Someone other than the asker has the same problem.",
    "clarifying_question": "Asks what an earlier post meant.",
    "information_request": "Asks for facts that are needed in order to help, such as a version or a log.",
    "follow_up_question": "Raises a further question after the opening post.",
    "further_details": "Tells more about the writer's own problem, project or earlier answer.",
    "potential_answer": "Proposes a solution, an explanation or a pointer.",
    "positive_feedback": "Reports that an answer worked, or that the problem is solved.",
    "negative_feedback": "Reports that an answer failed, is wrong or does not fit.",
    "greetings_gratitude": "Greets, thanks or signs off.",
    "junk": "Has no useful content: spam, a bump, a bare joke.",
    "other": "Has content but none of the other acts: an announcement, an opinion, chat.",
}
STATES = ["discussion", "unanswered", "waiting_on_asker", "answered", "answer_rejected", "confirmed", "follow_up"]
"""Where a thread may stand. All but the last are also a thread's `status`."""


def require_known(labels: Iterable[str], acts: Sequence[str]) -> None:
    for unknown in (label for label in labels if label not in acts):
        raise DarError(f"a post is labelled {unknown!r}, which is not among the model's acts: {', '.join(acts)}")


def to_matrix(lists: pa.ListArray, acts: Sequence[str]) -> np.ndarray:
    """[posts, acts]; a null list is a row of False."""
    names = lists.flatten()
    columns = pc.index_in(names, pa.array(acts, pa.string()))
    if columns.null_count:
        require_known(names.unique().to_pylist(), acts)
    matrix = np.zeros((len(lists), len(acts)), bool)
    matrix[np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0)), columns.to_numpy()] = True
    return matrix


def to_lists(matrix: np.ndarray, acts: Sequence[str]) -> pa.ListArray:
    names = pa.array(acts, pa.string()).take(np.nonzero(matrix)[1])
    return pa.ListArray.from_arrays(offsets_of(matrix.sum(1)).astype(np.int32), names)


def decide(probabilities: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """The acts at or over their thresholds, or else the one that comes nearest."""
    margin = probabilities / np.asarray(thresholds, np.float32)
    chosen = margin >= 1
    chosen[np.arange(len(chosen)), margin.argmax(1)] = True
    return chosen
