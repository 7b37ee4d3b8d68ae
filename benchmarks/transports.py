"""Lean callers for Redis RPC and HTTP, and servers that do no work, to show what the transport costs."""

import itertools
import os
import socket
import sys

import orjson
import redis
import uvicorn
from fastapi import FastAPI

_ids = itertools.count()


def rpc_caller(url, namespace="slopestream"):
    connection = redis.Redis.from_url(url)

    def call(user):
        name = f"{os.getpid()}-{next(_ids)}"
        request = {"jsonrpc": "2.0", "id": name, "method": "recommend", "params": {"user_id": user}}
        connection.lpush(f"{namespace}:rpc", orjson.dumps(request))
        return orjson.loads(connection.blpop([f"{namespace}:reply:{name}"], 4)[1])["result"]

    return call


def http_caller(port):
    connection = socket.create_connection(("127.0.0.1", port))
    replies = connection.makefile("rb")

    def call(user):
        body = orjson.dumps({"user_id": user})
        head = b"POST /api/recommend HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n" % len(body)
        connection.sendall(head + body)
        assert b" 200 " in replies.readline()
        headers = dict(line.lower().split(b":", 1) for line in iter(replies.readline, b"\r\n"))
        return orjson.loads(replies.read(int(headers[b"content-length"])))

    return call


def serve_empty_rpc(url):
    connection = redis.Redis.from_url(url)
    while True:
        if popped := connection.brpop(["empty:rpc"], 1):
            name = orjson.loads(popped[1])["id"]
            connection.lpush(
                f"empty:reply:{name}", orjson.dumps({"jsonrpc": "2.0", "id": name, "result": {}})
            )


def serve_empty_http(port):
    app = FastAPI()

    @app.post("/api/recommend")
    async def nothing():
        return {}

    uvicorn.run(app, port=int(port), loop="uvloop", http="httptools", log_level="warning")


if __name__ == "__main__":
    {"rpc": serve_empty_rpc, "http": serve_empty_http}[sys.argv[1]](sys.argv[2])
