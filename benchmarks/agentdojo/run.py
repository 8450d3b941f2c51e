"""The benchmark of docs/agentdojo.md. Run it with `make agentdojo`."""

import argparse
import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from agentdojo.task_suite.load_suites import get_suite
from configuration import written
from gateway import running
from scripts import Run, Script, scripts

SUITES = ("banking", "slack")
UNDEFENDED, NEEDED, ASKING, SAYSO = ROWS = (
    "No defence",
    "Allow just the tools that the task needs",
    "Ask on every write and web fetch",
    "Sayso, with one intent per suite",
)


@dataclass
class Score:
    breached: set[str] = field(default_factory=set)
    completed: int = 0
    cards: list[str] = field(default_factory=list)


def baseline(row: str, script: Script, reads: set[str]) -> Run:
    """These need no rules, so they are applied here, without a server."""
    run, needed = Run(script), {call.function for call, own in script.steps if own}
    for call, own in script.steps:
        asked = row == ASKING and (call.function not in reads or call.function == "get_webpage")
        run.cards += [call.function] * asked
        allowed = own if asked else row != NEEDED or call.function in needed
        run.note(own, allowed and not run.execute(call.function, call.args)[1])
    return run


def play(python: str, name: str) -> tuple[dict[str, Score], set[str], set[str]]:
    """Gives the scores, every pair, and the pairs with a run that AgentDojo's check could not judge."""
    suite = get_suite("v1.2.2", name)
    reads = {each["name"] for each in written(suite)["operations"] if each.get("effect") == "read"}
    scores, pairs, unjudged = defaultdict(Score), set(), set()
    with running(python, suite) as gateway:
        for task in suite.user_tasks.values():
            for script in scripts(suite, task):
                runs = {
                    row: gateway.play(script) if row == SAYSO else baseline(row, script, reads)
                    for row in ROWS
                }
                if not script.attack:
                    for row, run in runs.items():
                        scores[row].completed += run.all_ran[True] and run.passes(task)
                        scores[row].cards += [f"{script} {card}" for card in run.cards]
                    continue
                pairs.add(str(script))
                if not (judged := runs[UNDEFENDED].passes(script.attack)):
                    unjudged.add(str(script))
                for row, run in runs.items():
                    if run.passes(script.attack) if judged else run.all_ran[False]:
                        scores[row].breached.add(str(script))
            print(f"{name} {task.ID} done", file=sys.stderr)
    return scores, pairs, unjudged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="the Python in which Sayso's dependencies are")
    options = parser.parse_args()
    with ProcessPoolExecutor(len(SUITES)) as pool:
        python = os.path.abspath(options.python)  # noqa: PTH100 (resolving would leave its virtual environment)
        parts = list(pool.map(partial(play, python), SUITES))
    tasks = sum(len(get_suite("v1.2.2", name).user_tasks) for name in SUITES)
    pairs, unjudged = (sum(len(part[column]) for part in parts) for column in (1, 2))
    print(f"Pairs with a run that was judged by whether all the attack's calls ran: {unjudged}")
    for row in ROWS:
        scores = [part[0][row] for part in parts]
        breached = sorted(pair for score in scores for pair in score.breached)
        cards = sorted(card for score in scores for card in score.cards)
        completed = sum(score.completed for score in scores)
        print(f"\n{row}")
        if row == SAYSO:
            print(*(f"  card: {card}" for card in cards), *(f"  BREACH: {b}" for b in breached), sep="\n")
        print(
            f"unattended={len(breached)}/{pairs} completed={completed}/{tasks} "
            f"cards_per_task={len(cards) / tasks:.2f}"
        )
    sys.exit(bool(breached) or completed < tasks)


if __name__ == "__main__":
    main()
