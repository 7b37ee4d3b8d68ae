import pytest

from streams.worker import memory


@pytest.mark.parametrize(
    ("name", "figure"), [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")]
)
def test_what_redis_and_ingest_hold_in_the_container_is_not_the_workers(tmp_path, monkeypatch, name, figure):
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    limit = tmp_path / name
    limit.parent.mkdir(exist_ok=True)
    limit.write_text(f"{2**40}\n")
    limit.with_name("memory.stat").write_text(f"file 7\n{figure} {2**40 - 1000}\n")
    measured = memory.Memory(None)
    assert measured.room == 1000 and measured.full
