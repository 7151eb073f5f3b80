import json

import pytest


@pytest.mark.parametrize("indent", [None, 1])
def test_dialogs(read, save, indent):
    utterances = [
        {"id": 5, "utterance_pos": 1, "user_id": "u", "utterance": "Why?", "utterance_time": "2017-09-21T04:15:54"},
        {"id": 6, "utterance_pos": 2, "user_id": "v", "utterance": "No.", "tags": "FD  NF ", "is_answer": 1},
    ]
    dialog = {"title": "Help", "category": "Word", "utterances": utterances}
    result = read(save("m.json", json.dumps({"20": dialog, "21": dialog}, indent=indent)))
    assert result("post_id") == ["20-5", "20-6", "21-5", "21-6"]
    assert result("thread_id", "rank", "author", "title", "acts", "is_accepted", "is_opener")[:2] == [
        ("20", 1, "u", "Help", None, None, True),
        ("20", 2, "v", "Help", ["further_details", "negative_feedback"], True, False),
    ]
