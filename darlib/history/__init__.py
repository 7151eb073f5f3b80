"""Each author's posts by act, and the choice of those nearest to a thread."""
