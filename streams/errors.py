"""Failures that a user can act on."""


class SlopestreamError(Exception):
    """Its message is one line that says what is wrong and what to do. It never holds a secret."""


class Unavailable(SlopestreamError):
    """A server or worker is down, behind or full. The same call may succeed later."""
