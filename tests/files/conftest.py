import pytest

from tests.files.support import load


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name that reveals nothing, and loads it."""

    def read(content, **options):
        path = tmp_path / "some [data] (1)"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path, **options)

    return read
