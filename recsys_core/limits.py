"""The limits on what callers may send."""

MAX_ID_LENGTH = 512
MAX_TITLE_LENGTH = 2_000
MAX_LABELS = 500  # categories or tags of one item
MAX_RATING = 1_000
MAX_SECONDS_AHEAD = 86_400
MAX_EVENT_BYTES = 1_000_000  # just under Kafka's default message limit
MAX_N = 10_000
MAX_OFFSET = 100_000
MAX_LIST = 100_000  # exclude, candidates
MAX_INLINE = 10_000  # a visitor's ratings or views, a cart
MAX_USERS = 10_000  # in one recommend_many
MAX_RESULTS = 1_000_000  # users times n in one recommend_many
