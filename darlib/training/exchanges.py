"""The tables that pass between the stages that only training has."""

import pyarrow as pa

from darlib import schema
from darlib.exchange import DRIVER, SAME_SHARD, Exchange

ACTS = Exchange("acts", pa.schema({"act": pa.string(), "posts": pa.int64()}), DRIVER)
FACTS = Exchange("facts", pa.schema({"forum": pa.string(), "newest": pa.int64(), "has_unanswered": pa.bool_()}), DRIVER)
DEV = Exchange("dev", schema.STORED, DRIVER)
CORPUS = Exchange("corpus", schema.STORED.append(pa.field("soft_labels", pa.binary())), SAME_SHARD)
HISTORY_POSTS = Exchange("history_posts", schema.STORED, SAME_SHARD)
"""The corpus as the selection of history is to see it, which may be without labels."""
_TAUGHT = {"text": pa.string(), "probabilities": pa.binary(), "states": pa.binary(), "answer_back": pa.int64()}
TAUGHT = Exchange("taught", pa.schema(_TAUGHT), SAME_SHARD)
"""What the teachers say of the corpus, with a piece for each variation."""
