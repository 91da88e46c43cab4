"""Writes the synthetic tables beside this file. No row describes a real person."""

import csv
import math
import random
from pathlib import Path

PLANS = {"monthly": 1.0, "yearly": -0.6, "two-year": -1.6}  # what each adds to the log odds of leaving
ROWS = {"past.csv": 2000, "recent.csv": 600, "current.csv": 400}
COLUMNS = ("customer_id", "region", "plan", "months", "support_calls", "autopay", "left")


def subscriber(number: int, chance: random.Random) -> tuple[object, ...]:
    region, plan = chance.choice(["north", "south", "east", "west"]), chance.choice(list(PLANS))
    months, calls, autopay = chance.randint(1, 60), int(chance.expovariate(0.6)), chance.random() < 0.6
    log_odds = -1.6 + PLANS[plan] - 0.04 * months + 0.45 * calls - 0.8 * autopay
    left = chance.random() < 1 / (1 + math.exp(-log_odds))
    return f"C{number:04}", region, plan, months, calls, "on" if autopay else "off", "yes" if left else "no"


if __name__ == "__main__":
    chance, first = random.Random(0), 1
    for name, count in ROWS.items():
        rows = [COLUMNS, *(subscriber(number, chance) for number in range(first, first + count))]
        first += count
        with Path(__file__).with_name(name).open("w", newline="") as file:
            unlabelled = name == "current.csv"
            csv.writer(file, lineterminator="\n").writerows(row[:-1] if unlabelled else row for row in rows)
