import json
import random
import uuid
from contextlib import ExitStack

import httpx

from streams.api import Api
from streams.connection import connect
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import Store
from streams.worker import Worker

NEVER = "elsewhere/0:1"  # a position in a partition that nothing reads
EXAMPLES = [
    ("recommend", {"user_id": "u1", "n": 5, "explain": True}),
    ("recommend", {"ratings": {"i1": 5}, "viewed": ["i2"], "algorithm": "slope_one"}),
    ("recommend", {"user_id": "u1", "candidates": []}),
    ("recommend_many", {"user_ids": ["u1", 2], "n": 3}),
    ("predict", {"user_id": "u1", "item_id": "i3", "algorithm": "item_knn", "similarity": "pearson"}),
    ("predict", {"user_id": None, "item_id": "i3", "explain": True}),
    ("similar_items", {"item_id": ["i1", "i2"]}),
    ("similar_users", {"user_id": "u1"}),
    ("pair", {"item_a": "i1", "item_b": "i2"}),
    ("pair", {"item_a": "i1", "item_b": "unknown"}),
    ("history", {"user_id": "u1"}),
    ("search_items", {"text": "film"}),
    ("search_users", {"text": "u1"}),
]


def sample_events():
    draw = random.Random(1)
    events = [
        {"type": "item", "item_id": f"i{item}", "title": f"Film {item}", "categories": [f"c{item % 3}"]}
        for item in range(30)
    ]
    events += [
        {"user_id": f"u{user}", "item_id": f"i{item}", "rating": draw.randint(1, 5)}
        for user in range(20)
        for item in draw.sample(range(30), 8)
    ]
    return [event | {"timestamp": 1_700_000_000 + second} for second, event in enumerate(events)]


def rating(user, item, value=4):
    return {"user_id": user, "item_id": item, "rating": value}


class Service(ExitStack):
    """A real worker behind a real Api, in this process."""

    def __init__(self, redis_url, namespace=None, **options):
        super().__init__()
        self.redis_url = redis_url
        self.namespace = namespace or f"test-{uuid.uuid4().hex[:12]}"
        self.settings = Settings(redis=redis_url, namespace=self.namespace, port=0, **options)
        self.queue = f"{self.namespace}:rpc"

    def __enter__(self):
        self.redis = self.enter_context(connect(self.redis_url))
        self.store = Store(self.redis, self.settings)
        self.worker = Worker(self.store, self.settings)
        self.publisher = Publisher(self.settings, self.store)
        self.callback(self.publisher.close)
        self.worker.start()
        self.callback(self.worker.stop)
        self.worker.wait_ready()
        self.api = self.start_api()
        self.url = self.api.url
        self.http = self.enter_context(httpx.Client(base_url=self.url, verify=False, trust_env=False))
        return self

    def start_api(self, **changes):
        api = Api(self.worker, self.publisher, self.store, self.settings.model_copy(update=changes))
        api.start()
        self.callback(api.stop)
        return api

    def push(self, request_id, method, **params):
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        self.redis.lpush(self.queue, json.dumps(request))

    def reply(self, request_id):
        return json.loads(self.redis.blpop([f"{self.namespace}:reply:{request_id}"], 8)[1])

    def rpc(self, method, **params):
        self.push(request_id := uuid.uuid4().hex, method, **params)
        return self.reply(request_id)
