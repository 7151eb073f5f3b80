"""The stages from a dump to whole threads: read it, compare it with what is stored, and merge the changes."""
