from streams.files.options import FileOptions
from streams.files.reader import EventFile


def load(path, catalog=False, scale=None, **options):
    """The file's events as dicts, and the file with its tally."""
    file = EventFile(path, FileOptions(**options), catalog=catalog, scale=scale)
    events = [event.model_dump(exclude_none=True) for batch in file for event in batch.events()]
    return events, file


def values(events):
    return [
        tuple(event.get(name) for name in ("user_id", "item_id", "rating", "timestamp")) for event in events
    ]


def bad_lines(file):
    return sorted(line for problem in file.tally.problems.values() for line in problem.lines)
