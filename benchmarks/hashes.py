"""The usual Redis design: a hash field for each pair, updated by a Lua script for each event."""

import numpy as np

from benchmarks.report import seconds

# A field holds the count and the five rating sums. It keeps no sequence weights and takes no re-ratings.
RATE = """
local item, rating = ARGV[1], tonumber(ARGV[2])
local function add(row, column, a, b)
    local n, sa, sb, saa, sbb, sab = 0, 0, 0, 0, 0, 0
    local cell = redis.call('HGET', 'pairs:' .. row, column)
    if cell then n, sa, sb, saa, sbb, sab = cmsgpack.unpack(cell) end
    cell = cmsgpack.pack(n + 1, sa + a, sb + b, saa + a * a, sbb + b * b, sab + a * b)
    redis.call('HSET', 'pairs:' .. row, column, cell)
end
local history = redis.call('HGETALL', KEYS[1])
for i = 1, #history, 2 do
    local other = tonumber(history[i + 1])
    add(item, history[i], rating, other)
    add(history[i], item, other, rating)
end
redis.call('HSET', KEYS[1], item, rating)
"""


def measure(frame, redis, samples=5000):
    """Events a second and bytes a directed pair, on an empty server of its own.

    The events are a sample of the whole stream, each with the history that its user had by then.
    """
    by_user = frame.groupby("user_id").indices
    items, ratings = frame.item_id.to_numpy(), frame.rating.to_numpy()
    script, pipeline = redis.register_script(RATE), redis.pipeline(transaction=False)
    empty, took = redis.info("memory")["used_memory"], 0.0
    for rows in np.random.default_rng(0).choice(len(frame), (samples // 100, 100)):
        for slot, row in enumerate(rows):
            own = by_user[frame.user_id.iat[row]]
            if len(earlier := own[own < row]):
                redis.hset(
                    f"user:{slot}", mapping=dict(zip(items[earlier], ratings[earlier].tolist(), strict=True))
                )
            script([f"user:{slot}"], [items[row], float(ratings[row])], pipeline)
        took += seconds(pipeline.execute)
        redis.delete(*(f"user:{slot}" for slot in range(len(rows))))
    pairs = sum(map(redis.hlen, redis.scan_iter("pairs:*", 1000)))
    return samples / took, (redis.info("memory")["used_memory"] - empty) / pairs
