import json

UTTERANCES = [
    {"id": "a", "conversation_id": "a", "text": "", "speaker": "ann", "reply-to": None, "timestamp": 1600000000},
    {"id": "b", "conversation_id": "a", "text": "&gt; x", "speaker": "[deleted]", "reply-to": "a", "timestamp": None},
]


def test_a_corpus_folder(read, save):
    save("c/conversations.json", {"a": {"meta": {"title": "Look", "subreddit": "help"}}})
    save("c/speakers.json", {"ann": {"meta": {}}})
    save("c/corpus.json", {})
    result = read(save("c/utterances.jsonl", UTTERANCES).parent, split_bytes=50)
    assert result("forum", "post_id", "parent_id", "author", "title", "body", "is_opener") == [
        ("help", "a", None, "ann", "Look", "Look", True),
        ("help", "b", "a", None, None, "> x", False),
    ]
    assert not result.rejects


def test_the_older_keys_in_one_array(read, save):
    older = [{"id": "b", "root": "a", "text": "&gt;", "user": "bo", "reply_to": "a", "meta": {"score": 1}}]
    result = read(save("utterances.json", json.dumps(older)))
    assert result("forum", "thread_id", "parent_id", "author", "body", "markup") == [
        (None, "a", "a", "bo", "&gt;", "plain")
    ]
