"""`status`: what a namespace holds, who serves it, and what has gone wrong."""

import time
from dataclasses import asdict
from typing import Any

from pydantic import ByteSize

from streams.cli.output import json_option, print_facts, print_json, print_table
from streams.cli.settings import STORE, command, url_option
from streams.settings import Settings

PAYLOAD_SHOWN = 80


@command(*STORE, "api_key")
@json_option
@url_option
def status(settings: Settings, as_json: bool, url: str | None) -> None:
    """Show the namespace, its processes, alerts and dead letters."""
    from streams.cli.backend import open_backend, remote

    if url:
        with remote(settings, url) as client:
            found = client.status()
    else:
        with open_backend(settings) as backend:
            found = asdict(backend.store.status())
    if as_json:
        print_json(found)
        return
    if found["alerts"]:
        print_table("Alerts", [{"age": _age(a["age"]), "alert": a["message"]} for a in found["alerts"]])
    print_facts(f"Namespace {found['namespace']}", _facts(found))
    print_table("Workers", _processes(found, "worker"), empty="none is running")
    if found["feed"]:
        print_table("Ingest", _processes(found, "ingest"), empty="none is running")
    if found["offsets"]:
        print_table(
            "Kafka", [{"partition": name, "next offset": at} for name, at in found["offsets"].items()]
        )
    if letters := found["dead_letters"]:
        title = f"Dead letters: the newest {len(letters)} of {found['dead_letter_count']:,}"
        print_table(title, [_dead_letter(letter) for letter in letters])


def _facts(found: dict[str, Any]) -> dict[str, Any]:
    feed, written = found["feed"], found["written_at"]
    return {
        "fed from": f"topic {feed['topic']} at {feed['brokers']}" if feed else None,
        "takes no events": found["blocked"],
        "events": found["events"],
        "not yet in the stored statistics": found["events"] - found["events_written"],
        "last write-back": f"{_age(time.time() - written)} ago" if written else None,
        "dead letters": found["dead_letter_count"],
        "stored": _size(found["stored_bytes"]),
        "Redis's memory": _size(found["redis_bytes"]),
        "max_history": found["max_history"],
    }


def _processes(found: dict[str, Any], role: str) -> list[dict[str, Any]]:
    shown = ("lease", "users", "items", "pairs", "events_behind", "partitions", "lag", "problem", "full")
    return [
        {"name": report["name"]}
        | {name.replace("_", " "): report["figures"].get(name) for name in shown}
        | {"memory": _size(report["figures"].get("memory_bytes"))}
        for report in found["reports"]
        if report["role"] == role
    ]


def _dead_letter(letter: dict[str, Any]) -> dict[str, Any]:
    payload = letter["payload"]
    return {name: letter[name] for name in ("topic", "partition", "offset", "reason")} | {
        "payload": payload if len(payload) <= PAYLOAD_SHOWN else payload[:PAYLOAD_SHOWN] + "..."
    }


def _size(count: int | None) -> str | None:
    return None if count is None else ByteSize(count).human_readable(decimal=True, separator=" ")


def _age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
