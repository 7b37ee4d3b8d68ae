"""The examples in docs/kafka.md, as they stand there."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from streams import Client
from streams.kafka import dry_run
from tests.kafka.rig import needs_kcat
from tests.kafka.test_decoding import brief, decoder

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "kafka.md").read_text()
TABLE, SHOP = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
VIEW, ORDER = map(json.loads, re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1].splitlines())


def test_the_table_of_names():
    (source,) = tomllib.loads(TABLE)["sources"]
    message = {"userId": 7, "movieId": "a", "stars": 4}
    assert brief(decoder(source | {"topic": "t"}), message) == ([("rating", "7", "a", 4)], [])


@pytest.mark.parametrize(("message", "expression"), re.findall(r"^\| `(\{.*?)` \| `+(.*?)`+ \|$", PAGE, re.M))
def test_the_expressions(message, expression):
    (event,), reasons = brief(decoder({"expression": expression}), message.encode())
    assert event[1:3] == ("7", "a") and not reasons


@needs_kcat
@pytest.mark.parametrize("page", ["kafka.md", "clients.md"])
def test_the_kcat_example(rig, page):
    rig.create()
    (line,) = re.findall(r"^\$ (echo .* kcat .*)$", (DOCS / page).read_text(), re.M)
    ours = re.sub(r"-b \S+ -t ratings", f"-b {rig.broker.address} -t {rig.topic}", line)
    assert ours != line
    subprocess.run(ours, shell=True, check=True)
    (message,) = dry_run(rig.settings())
    assert [(event.item_id, event.rating) for event in message.events] == [("titanic", 3)]


def test_customers_also_bought(rig, processes, tmp_path):
    source = f"{rig.topic}-shop"
    shop = SHOP.replace('"shop-events"', f'"{source}"').replace('"bought"', f'"{rig.topic}"')
    (tmp_path / "shop.toml").write_text(shop)
    rig.create(source, partitions=1)
    baskets = [["kettle", "mug"]] * 3 + [["kettle", "descaler"]] * 2 + [["pan", "spatula"]] * 6
    messages = []
    for customer, basket in enumerate(baskets):
        who = {"customer": {"id": customer}}
        messages += [ORDER | who | {"lines": [{"sku": sku} for sku in basket]}, VIEW | who]
    rig.send([*messages, b"{"], source, partition=0)

    settings = rig.settings(**tomllib.loads(shop))
    order, view = dry_run(settings, 2)
    assert [event.item_id for event in order.events] == ["kettle", "mug"]
    assert (view.events, view.error) == ([], None)
    assert not rig.exists(rig.topic) and not rig.store.offsets()

    processes.start(
        "serve", "--config", "shop.toml", kafka=rig.broker.address, redis=rig.redis_url
    ).wait_ready()
    with Client(rig.redis_url, namespace=rig.topic, timeout=30) as client:
        client.wait_for(f"{rig.topics.describe(source).key(0)}:{len(messages) + 1}")
        bought = [entry.item_id for entry in client.similar_items("kettle", n=10)]
        assert bought[:2] == ["mug", "descaler"] and VIEW["sku"] not in bought
        # A client's write goes round through the namespace's own topic, and its next query waits for it.
        client.update([{"type": "item", "item_id": "mug", "hidden": True}])
        assert client.similar_items("kettle")[0].item_id == "descaler"
    assert sum(each.topic == source for each in dry_run(settings, 100)) == len(messages) + 1
    assert rig.store.status().dead_letter_count == 1
