"""The tables that pass between the two passes and the selection of history."""

import pyarrow as pa

from darlib.exchange import SAME_SHARD, Exchange
from darlib.history import select

VECTORS = Exchange("vectors", pa.schema({"vector": pa.binary()}), SAME_SHARD)
"""Each post's max-pooled GloVe vector."""
_SCORES = dict.fromkeys(("states", "scores", "next_probabilities", "thread_states"), pa.binary())
FIRST_SCORES = Exchange("first_scores", pa.schema({"post": pa.int64()} | _SCORES), SAME_SHARD)
"""As passes.FirstPass."""
QUERIES = Exchange("queries", select.QUERIES, "author_key")
ENTRIES = Exchange("entries", select.ENTRIES, "author_key")
MATCHES = Exchange("matches", select.MATCHES, "part")
MATCHED_STATES = Exchange("matched_states", select.STATES, "part")
CHOSEN = Exchange("chosen", select.CHOSEN, SAME_SHARD)
CHOSEN_STATES = Exchange("chosen_states", select.STATES, SAME_SHARD)
