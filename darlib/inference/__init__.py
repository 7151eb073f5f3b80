"""The two passes over threads, and the rows that they give."""
