import json
from collections import Counter

from benchmarks.papers import mrda, swda
from tests.support import SHARED, needs_shared


@needs_shared
def test_mrda_has_the_published_number_of_utterances():
    posts = Counter(post["thread_id"] for post in mrda.read(SHARED / "mrda/mrda_archive.tar.gz"))
    splits = json.loads((SHARED / "mrda/split_lee_dernoncourt_2016.json").read_text())
    assert [sum(map(posts.get, splits[name])) for name in ("train", "valid", "test")] == [72_937, 14_977, 14_630]


@needs_shared
def test_swda_has_the_published_number_of_each_act():
    posts = swda.read(SHARED / "swda/swda.tar.gz", SHARED / "swda/tanaka_9_tag_mapping.json")
    counts = sorted(Counter(post["acts"][0] for post in posts).values(), reverse=True)
    assert counts == [119_546, 49_739, 19_847, 11_692, 11_459, 5_252, 2_886, 2_361, 824]
