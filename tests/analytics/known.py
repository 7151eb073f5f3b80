"""A forum whose acts are all given, so that every answer is known whatever the model says."""

from tests.support import hour, post

Q, A, SAME = "original_question", "potential_answer", "repeat_question"
YES, NO, MORE, ASK = "positive_feedback", "negative_feedback", "further_details", "information_request"
ODD = """o'b "x"/<i>=1"""
MARKUP = """</bdi><script>document.title='run'</script><img src=x onerror="document.title='run'">"""
ESCAPES = "red \x1b[31m\x1b]0;title\x07 \x9b2J \u202egnp.exe\rover"


def thread(name, day, *turns, forum="help", **opener):
    """A turn is an author, hours after the start of `day` (from 1 January 2020), acts, and perhaps more fields."""
    rows = [
        post(name, f"{name}-{number}", forum=forum, author=author, created_at=hour(24 * day + hours), acts=acts.split())
        | dict(*more)
        for number, (author, hours, acts, *more) in enumerate(turns, 1)
    ]
    rows[0] |= {"title": f"About {name}"} | opener
    return rows


ROWS = [
    *thread("solved", 5, ("ann", 0, Q), ("bob", 2, A), ("ann", 3, YES), url="https://forum.example/t?a=1&b=2"),
    *thread("accepted", 6, ("cat", 0, Q), ("bob", 4, A, {"is_accepted": True, "author_name": "Bob"})),
    *thread("self", 7, ("dan", 0, Q), ("dan", 1, f"{A} {YES}")),
    *thread("failed", 8, ("eve", 0, Q), ("cy", 6, A), ("eve", 7, NO), ("eve", 8, MORE)),
    *thread("silent", 9, ("fay", 0, Q), url="https://forum.example/t?a=1&b=2"),
    *thread("shared", 61, ("gus", 0, Q), ("hal", 1, SAME), ("ivy", 2, SAME), ("jo", 3, SAME), ("gus", 4, SAME)),
    *thread("noticed", 62, ("kim", 0, Q), ("cy", 10, A), ("kim", 11, NO), ("lee", 12, SAME)),
    *thread("waiting", 63, ("max", 0, Q), ("bob", 1, ASK)),
    *thread("fixed", 64, ("ned", 0, Q), ("oli", 1, SAME), ("cy", 20, A), ("ned", 21, YES)),
    *thread("headless", 65, ("pam", 0, MORE), parent_id="absent"),
    *thread("news", 79, ("bob", 0, "other")),
    *thread(
        "solved",
        1,
        ("=cmd", 0, Q, {"body": f"{ESCAPES}\n  acts: forged"}),
        ("@bob", 1, A, {"author_name": MARKUP + ESCAPES, "body": "=1+1"}),
        ("=cmd", 2, YES),
        forum=ODD,
        title=ESCAPES,
    ),
    *thread("it's", 2, ("-1", 0, Q), forum=ODD, title=MARKUP, url="javascript:document.title='run'"),
]
