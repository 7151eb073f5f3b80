"""The exceptions that users are meant to see."""


class DarError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class UnavailableError(DarError):
    """Storage, a cluster or a worker failed. The input is not at fault, so the same command goes on where it was."""
