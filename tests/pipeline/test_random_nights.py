"""Whatever way a forum got to its state, its output is that of tagging the state alone."""

import random

import pytest

from darlib.output import layout
from tests.pipeline.outputs import FULL, assert_same_history, assert_same_tables, structure, versions
from tests.support import PHRASES, THINGS, forum, hour, post, read, tag

SMALL = ("part_bytes=3000", "bucket_posts=12")


class Forum:
    def __init__(self, seed):
        self.draw, self.clock = random.Random(seed), 1000
        self.posts = {row["post_id"]: row for row in forum(3, seed=seed)}

    def content(self):
        act = self.draw.choice(list(PHRASES))
        return {
            "body": self.draw.choice(PHRASES[act]).format(self.draw.choice(THINGS)),
            "author": self.draw.choice([None, "user0", "user1", "user2"]),
            "acts": self.draw.choice([None, [act]]),
        }

    def change(self):
        """Returns the row that an exporter of deltas writes."""
        self.clock += 1
        now, thread = hour(self.clock), f"t{self.draw.randrange(7)}"
        kind = self.draw.choice(["add", "add", "add", "edit", "move", "delete"] if len(self.posts) > 2 else ["add"])
        if kind == "add":
            row = post(thread, self.clock, created_at=now) | self.content()
        else:
            row = self.posts.pop(self.draw.choice(sorted(self.posts)))
            if kind == "delete":
                return {"forum": "f", "post_id": row["post_id"], "deleted": True}
            row = row | (self.content() if kind == "edit" else {"thread_id": thread}) | {"updated_at": now}
        self.posts[row["post_id"]] = row
        return row

    def dump(self):
        return self.draw.sample(list(self.posts.values()), len(self.posts))


@pytest.mark.parametrize("seed", range(8))
def test_random_nights_against_a_rebuild(out, seed):
    site, history = Forum(seed), bool(seed % 2)
    inputs = [(site.dump(), FULL)]
    tag(inputs[0][0], out, *SMALL, history=history)
    for _ in range(5):
        delta = [site.change() for _ in range(site.draw.randint(1, 12))]
        inputs.append(site.draw.choice([(delta, ("brake.deletions=1",)), (site.dump(), FULL)]))
        rows, mode = inputs[-1]
        run = tag(rows, out, *SMALL, *mode, "brake.set_aside=1")
        assert run["rows_in"] == len(rows) == run["rows_tagged"] + run["rows_left_out"] + run["rows_set_aside"]
        assert {row["post_id"]: (row["thread_id"], row["text"], row["author"]) for row in read(out)} == {
            name: (row["thread_id"], row["body"], row["author"]) for name, row in site.posts.items()
        }
        published = versions(out, "posts", "threads", layout.INPUT)
        rows, mode = site.draw.choice(inputs)
        tag(rows, out, *SMALL, *mode, "brake.set_aside=1")
        assert versions(out, "posts", "threads", layout.INPUT) == published, "a replay changed the output"

    tag(site.dump(), fresh := f"{out}-fresh", history=history)
    assert structure(out) == structure(fresh)
    if history:
        assert_same_history(out, fresh)
        tag([], out, rebuild=True)
    assert_same_tables(out, fresh)
