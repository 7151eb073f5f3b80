import json

import pytest

from darlib.errors import DarError


def post(number, **fields):
    base = {"id": 100 + number, "topic_id": 9, "post_number": number, "post_type": 1, "user_id": number % 2 + 1}
    return base | {"username": "ann", "cooked": f"<p>{number}</p>", "created_at": "2020-01-01T00:00:00.000Z"} | fields


def topic(posts, absent=0, **fields):
    stream = [post["id"] for post in posts] + list(range(absent))
    about = {"id": 9, "title": "Help", "slug": "help", "category_id": 4, "posts_count": len(stream)}
    return {"post_stream": {"posts": posts, "stream": stream}} | about | fields


def test_a_topic(read, save):
    posts = [
        post(1),
        post(2, post_type=3),
        post(4, reply_to_post_number=3, accepted_answer=True),
        post(5, reply_to_post_number=4, user_id=None),
        post(6, post_type=4),
    ]
    result = read(save("t.json", topic(posts)))
    assert result("post_id", "parent_id", "rank", "author", "is_opener", "is_accepted") == [
        ("101", None, 1, "2", True, None),
        ("104", None, 4, "1", False, True),
        ("105", "104", 5, None, False, None),
        ("106", None, 6, "1", False, None),
    ]
    assert result("title", "category", "url", "thread_size") == [("Help", "4", "/t/help/9", 3), *[(None,) * 4] * 3]
    assert result("deleted", "withdrawn", "body")[-1] == (True, "whisper", None)
    assert result.reasons == [("moderator_action", True)]


def test_a_reply_in_the_staff_colour_is_a_post_but_a_notice_is_not(read, save):
    posts = [post(1), post(2, post_type=2, accepted_answer=True), post(3, post_type=2, action_code="closed.enabled")]
    result = read(save("t.json", topic([*posts, post(4, post_type=2, cooked="")])))
    assert result("post_id", "is_accepted") == [("101", None), ("102", True)]
    assert result.reasons == [("moderator_action", True)] * 2


def test_a_topic_with_only_its_first_posts_says_that_it_has_more(read, save):
    result = read(save("t.json", topic([post(number) for number in range(1, 21)], absent=7)))
    assert (len(result.posts), result("thread_size")[0]) == (20, 27)


def test_private_messages_are_deletions_without_their_text(read, save):
    save("d/a.json", topic([post(1)], archetype="private_message"))
    result = read(save("d/b.json", json.dumps(topic([post(2)]), indent=2)).parent)
    assert result("post_id", "title", "body", "withdrawn") == [
        ("101", None, None, "private_message"),
        ("102", "Help", "<p>2</p>", None),
    ]


@pytest.mark.parametrize("split_bytes", [100, 1 << 20])
def test_loose_posts_find_their_parents_in_any_file(read, save, split_bytes):
    save("d/a.json", post(3, reply_to_post_number=2))
    save("d/b.json", {"latest_posts": [post(4, reply_to_post_number=1), post(2, topic_id=8, id=7)]})
    save("d/c.jsonl", [post(2, topic_title="Help"), post(5, reply_to_post_number=3)])
    result = read(save("d/site.json", {"categories": []}).parent, split_bytes=split_bytes)
    assert result("post_id", "parent_id") == [("103", "102"), ("104", None), ("7", None), ("102", None), ("105", "103")]
    assert result.reasons == [("unrelated_file", True)]


@pytest.mark.parametrize("content", [json.dumps(topic([post(1)]))[:90], "<html>Too many requests</html>"])
def test_a_broken_topic_among_sound_ones_fails(read, save, content):
    save("d/a.json", topic([post(1)]))
    with pytest.raises(DarError, match=r"b\.json"):
        read(save("d/b.json", content).parent)
