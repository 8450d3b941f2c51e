"""The fault run: two web processes and two workers carry seeded traffic while their parts are killed."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from queue import Queue
from random import Random

import psycopg
from psycopg.rows import dict_row

from tests.faults import checker, mcp_servers, plan
from tests.faults.books import Books
from tests.faults.cluster import Cluster, frozen, kill
from tests.faults.lane import PATIENCE, UNSETTLED, Lane
from tests.faults.ledger import Ledger
from tests.harness.waiting import eventually

FAULTS = [
    "kill_worker",
    "freeze_worker",
    "kill_web",
    "kill_mcp_servers",
    "flush_redis",
    "restart_redis",
    "freeze_redis",
    "crash_postgres",
]
GRACE = 1


class Run:
    time_to_end = 10  # seconds that the workers' children get, once the workers have stopped

    def __init__(self, folder, postgres, redis, seed, timeout):
        """`timeout` is that of the target's connections. The other clocks are shortened to match it."""
        self.postgres, self.redis, self.seed, self.timeout = postgres, redis, seed, timeout
        self.random, self.ledger = Random(seed), Ledger()
        self.replies, self.faults, self.lock = Counter(), Counter(), threading.Lock()
        self.stdio = mcp_servers.OverStdio(self.ledger.url, folder)
        self.http = mcp_servers.OverHttp(self.ledger.url)
        self.books = Books(postgres)
        self.servers_killed = 0
        self.lanes, self.unplanned = Queue(), []
        self.cluster = Cluster(
            folder,
            DATABASE_URL=postgres.create(),
            REDIS_URL=redis.url,
            SAYSO_CREDENTIAL_BOOKS=self.books.password,
            SAYSO_LEASE_GRACE=str(GRACE),
            SAYSO_CALLER_LEASE=str(timeout),
            SAYSO_LOCK_TIMEOUT=str(timeout),
            SAYSO_SWEEP_INTERVAL=str(timeout / 5),
            SAYSO_REQUEUE_AFTER=str(timeout),
        )

    def play(self, entries, faults, progress=lambda line: None):
        try:
            self.start()
            self.drive(entries, faults, progress)
            self.wait_until_settled()
            rows = {row["id"]: row for row in self.sql(checker.ROWS)}
            deliveries = dict(self.ledger.deliveries) | self.books.deliveries()
            leftovers = self.stdio.kill_leftovers(self.time_to_end)
            return checker.Evidence(entries + self.unplanned, deliveries, rows, leftovers)
        finally:
            self.cluster.close()
            self.http.close()
            self.ledger.close()
            self.books.close()

    def start(self):
        self.cluster.provision(
            plan.configuration(self.ledger.url, self.stdio, self.http.start(), self.books.url, self.timeout)
        )
        for name in plan.MCP_SERVERS:
            imported = self.cluster.run("import-tools", name)
            assert imported.returncode == 0, imported.stderr
        self.workers = [self.cluster.start("worker") for _ in range(2)]
        self.webs = [self.cluster.start("serve", "--port", 0) for _ in range(2)]
        self.urls = [web.url for web in self.webs]
        for worker in self.workers:
            worker.says("worker is running")

    def drive(self, entries, faults, progress):
        """Each fault has its share of the actions, and strikes when the agents are well into it."""
        shares = max(faults, 1)
        for number in range(plan.LANES):
            self.lanes.put(Lane(self, number))
        # Shuffled round by round, so that even a short run has every kind.
        order = list(
            islice((each for _ in count() for each in self.random.sample(FAULTS, len(FAULTS))), faults)
        )
        pool, playing = ThreadPoolExecutor(plan.LANES), []
        try:
            for number in range(shares):
                share = entries[len(entries) * number // shares : len(entries) * (number + 1) // shares]
                added = [pool.submit(self.play_in_a_lane, entry) for entry in share]
                playing += added
                trigger = added[self.random.randrange(len(added) // 4, len(added) // 2)]
                eventually(lambda trigger=trigger: trigger.running() or trigger.done(), 2 * PATIENCE)
                if faults:
                    getattr(self, order[number])()
                    self.faults[order[number]] += 1
                    progress(f"{number + 1} {order[number]}, {sum(each.done() for each in playing)} actions")
            for each in playing:
                each.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def play_in_a_lane(self, entry):
        lane = self.lanes.get()
        try:
            lane.play(entry)
        finally:
            self.lanes.put(lane)

    def wait_until_settled(self):
        """Whatever is still unsettled after this is stuck."""
        deadline = time.monotonic() + 120
        unsettled = "SELECT 1 FROM actions_action WHERE state = ANY(%s)"
        while self.sql(unsettled, list(UNSETTLED)) and time.monotonic() < deadline:
            time.sleep(0.2)
        for each in (*self.workers, *self.webs):
            self.stdio.note_children(each)
            assert each.stop() == 0, each.log  # and so the ledger has all that was still on its way

    def tally(self, what):
        with self.lock:
            self.replies[what] += 1

    def sql(self, query, *values):
        def attempt():
            try:
                with psycopg.connect(self.cluster.env["DATABASE_URL"], row_factory=dict_row) as connection:
                    cursor = connection.execute(query, values)
                    return [cursor.description and cursor.fetchall()]
            except psycopg.OperationalError:
                return None

        return eventually(attempt, PATIENCE)[0]

    # The faults.

    def kill_worker(self):
        victim = self.workers.pop(self.random.randrange(2))
        self.stdio.note_children(victim)
        kill(victim)
        self.workers.append(self.cluster.worker())

    def freeze_worker(self):
        with frozen(self.random.choice(self.workers)):
            time.sleep(self.timeout + GRACE + 1)

    def kill_web(self):
        victim = self.webs.pop(self.random.randrange(2))
        self.urls = [self.webs[0].url]
        kill(victim)
        self.webs.append(self.cluster.web())
        self.urls = [web.url for web in self.webs]

    def kill_mcp_servers(self):
        deadline = time.monotonic() + PATIENCE
        while not (killed := self.stdio.kill(self.workers)) and time.monotonic() < deadline:
            # A fault just before has left no stdio server running, so one more call starts one.
            entry = plan.PlannedAction(f"unplanned{len(self.unplanned)}", "stdio_write", "allowed", "ok")
            self.unplanned.append(entry)
            self.play_in_a_lane(entry)
            time.sleep(0.5)
        self.http.stop()
        self.servers_killed += 1 + killed
        self.http.start()

    def flush_redis(self):
        for _ in range(50):  # a message is there for only a moment
            self.redis.call("FLUSHALL")
            time.sleep(0.01)

    def restart_redis(self):
        self.redis.stop()
        time.sleep(1)
        self.redis.start()

    def freeze_redis(self):
        with frozen(self.redis):
            time.sleep(self.timeout)

    def crash_postgres(self):
        self.postgres.stop()
        self.postgres.start()
