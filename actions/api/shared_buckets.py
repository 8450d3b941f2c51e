"""The rate limit's buckets in Redis, which all web processes share. Without an answer, a request passes."""

import logging
import threading
import time
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

logger = logging.getLogger(__name__)

MAX_DELAY = 0.5  # seconds that a request waits for Redis
PAUSE = 1  # seconds between attempts to reach a Redis that has failed

# The arithmetic of `throttle.take`, in one atomic step and by Redis's own clock.
# It gives the milliseconds to wait. After a minute a bucket is full, which is the same as having none.
SCRIPT = """
local size, clock = tonumber(ARGV[1]), redis.call('TIME')
local rate, now = size / 60000, clock[1] * 1000 + math.floor(clock[2] / 1000)
local stored = redis.call('HMGET', KEYS[1], 'left', 'at')
local left = math.min(size, (stored[1] or size) + math.max(0, now - (stored[2] or now)) * rate)
local passes = left >= 1
redis.call('HSET', KEYS[1], 'left', passes and left - 1 or left, 'at', now)
redis.call('PEXPIRE', KEYS[1], 60000)
return passes and 0 or math.ceil((1 - left) / rate)
"""


class SharedBuckets:
    def __init__(self, url: str) -> None:
        once = Retry(NoBackoff(), 1)  # for a connection that Redis has closed while it was idle
        redis = Redis.from_url(url, socket_timeout=MAX_DELAY, socket_connect_timeout=MAX_DELAY, retry=once)
        self._script = redis.register_script(SCRIPT)
        # A socket's timeout does not cover looking up the host's name, so another thread makes the call.
        self._callers = ThreadPoolExecutor(8, "rate-limit")
        self._failed = threading.Lock()  # held from a failure until Redis answers again

    def take(self, key: Hashable, per_minute: int) -> float:
        """Counts a request and gives 0, or gives the seconds until one would pass."""
        if self._failed.locked():
            return 0
        call = self._callers.submit(self._script, [f"sayso:rate:{key}"], [per_minute])
        try:
            return int(call.result(MAX_DELAY)) / 1000
        except (RedisError, TimeoutError) as error:
            call.cancel()
            if self._failed.acquire(blocking=False):
                cause = str(error) or "no answer in time"
                logger.warning("The rate limit holds only for each process until Redis is back: %s", cause)
                threading.Thread(target=self._wait_for_redis, name="rate-limit-probe", daemon=True).start()
            return 0

    def _wait_for_redis(self) -> None:
        """Off any request. It runs the script, since a Redis that is full or read-only answers a ping."""
        while True:
            time.sleep(PAUSE)
            try:
                self._script(["sayso:rate:probe"], [1])
            except RedisError:
                continue
            self._failed.release()
            logger.info("The rate limit holds across processes again")
            return


@cache
def at(url: str) -> SharedBuckets:
    return SharedBuckets(url)
