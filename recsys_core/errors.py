"""What the model raises for bad input."""

from pydantic import ValidationError


class InvalidEvent(ValueError):
    """An event breaks a rule. The message names the field."""


class InvalidQuery(ValueError):
    """A query breaks a rule. The message names the parameter."""


def describe(error: ValidationError, skip: int = 0) -> str:
    """One line that names each bad field, without its value. `skip` drops leading union tags."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:5]:
        field = ".".join(str(part) for part in problem["loc"][skip:])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
