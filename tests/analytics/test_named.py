import pytest

from darlib.analytics import named
from tests import support
from tests.analytics.known import ODD, SAME, Q, thread

ANSWERS = {
    "same_here": ("thread_id same_here status", [("shared", 3, "unanswered"), ("noticed", 1, "answer_rejected")]),
    "failed_answers": ("thread_id failed_at", [("failed", "2020-01-09 07:00:00+00")]),
    "unanswered": ("thread_id n_posts", [("shared", 5), ("silent", 1)]),
    "waiting_on_asker": ("thread_id asker", [("waiting", "max")]),
    "time_to_answer": (
        "month questions answered share_answered median_hours p90_hours",
        [("2020-03-01", 4, 2, 0.5, 15, 19), ("2020-01-01", 5, 3, 0.6, 4, 5.6)],
    ),
    "helpers": ("author author_name confirmed_answers answers", [("bob", "Bob", 2, 2), ("cy", None, 1, 3)]),
    "repeat_spikes": ("week repeat_questions usual thread_id", [("2020-03-02", 5, 0, "shared")]),
}


def picked(found, columns):
    return [tuple(row[name] for name in columns.split()) for row in found]


def test_every_query_has_known_answers():
    assert named.queries().keys() == {*ANSWERS, "at_risk"}


@pytest.mark.parametrize("name", ANSWERS)
def test_known_answers(known, rows, name):
    columns, answer = ANSWERS[name]
    assert picked(rows(known, "--named", name, "--forum", "help"), columns) == answer


def test_at_risk_ranks_the_open_threads_by_their_last_post(known, rows):
    posts = support.read(known)
    risks = {
        post["thread_id"]: post["p_next_no_reply"] + post["p_next_negative_feedback"]
        for post in posts
        if post["post_id"] in ("failed-4", "silent-1", "shared-5", "noticed-4", "waiting-2")
    }
    found = rows(known, "--named", "at-risk", "--forum", "help")
    assert [row["thread_id"] for row in found] == sorted(risks, key=risks.get, reverse=True)
    assert {row["thread_id"]: row["risk"] for row in found} == pytest.approx(risks)


@pytest.mark.parametrize(
    ("name", "since", "columns", "answer"),
    [
        ("unanswered", "70d", "thread_id", [("shared",), ("silent",)]),
        ("unanswered", "69d", "thread_id", [("shared",)]),
        ("unanswered", "2020-01-11", "thread_id", [("shared",)]),
        ("same_here", "17d", "thread_id", [("noticed",)]),
        ("failed_answers", "1m", "thread_id", []),
        ("waiting_on_asker", "2 weeks", "thread_id", []),
        ("time_to_answer", "1m", "month questions", [("2020-03-01", 4)]),
        ("helpers", "1m", "author confirmed_answers answers", [("cy", 1, 2)]),
        ("repeat_spikes", "3w", "repeat_questions", [(5,)]),
        ("repeat_spikes", "1w", "repeat_questions", []),
        ("at_risk", "16d", "thread_id", [("waiting",)]),
    ],
)
def test_since_counts_back_from_the_newest_post(known, rows, name, since, columns, answer):
    assert picked(rows(known, "--named", name, "--since", since), columns) == answer


def test_a_forum_with_quotes_in_its_name_counts_from_its_own_newest_post(known, rows):
    found = rows(known, "--named", "helpers", "--forum", ODD, "--since", "2d")
    assert picked(found, "forum author") == [(ODD, "@bob")]


def test_a_post_from_the_future_does_not_move_the_period(tagged, rows):
    out = tagged([*thread("old", 0, ("a", 0, Q)), *thread("new", 90, ("a", 0, Q)), *thread("odd", 90_000, ("a", 0, Q))])
    assert picked(rows(out, "--named", "unanswered", "--since", "1w"), "thread_id") == [("odd",), ("new",)]


def test_a_steady_flow_of_repeat_questions_is_no_spike(tagged, rows):
    counts = [6] * 9 + [13, 6, 30]
    threads = (thread(f"w{w}", 5 + 7 * w, ("a", 0, Q), *[("b", 1, SAME)] * n) for w, n in enumerate(counts))
    found = rows(tagged([row for posts in threads for row in posts]), "--named", "repeat_spikes")
    assert picked(found, "thread_id repeat_questions usual") == [("w11", 30, 6.9)]
