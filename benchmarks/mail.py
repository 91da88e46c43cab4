"""Mail filtering on the SpamAssassin corpus, beside bogofilter. The exit status is 1 if a target is missed.

python benchmarks/mail.py DATA
"""

import shutil
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from sklearn.metrics import accuracy_score, roc_auc_score

import pusu

# For each number of training messages, the least accuracy and ROC AUC.
TARGETS = {3000: (0.992, 0.9995), 20: (0.91, 0.0)}
FIRST, TAUGHT = 10, 1000  # messages that start a filter, and those on which it is then corrected
CUT_OFF = 0.5


class Message(NamedTuple):
    raw: bytes
    label: str


class Pusu:
    def __init__(self, messages: Sequence[Message]) -> None:
        self._model = pusu.train(messages)

    def learn(self, message: Message) -> None:
        self._model.learn([message])

    def spamminess(self, message: Message) -> float:
        return self._model.classify(message.raw).probabilities["spam"]


class Bogofilter:
    def __init__(self, messages: Sequence[Message], scratch: str) -> None:
        self._command = ["bogofilter", "--no-config-file", "--bogofilter-dir", mkdtemp(dir=scratch)]
        for message in messages:
            self.learn(message)

    def learn(self, message: Message) -> None:
        subprocess.run(
            [*self._command, "-s" if message.label == "spam" else "-n"], input=message.raw, check=True
        )

    def spamminess(self, message: Message) -> float:
        return float(subprocess.run([*self._command, "-TT"], input=message.raw, capture_output=True).stdout)


def in_order(folder: Path) -> list[Message]:
    """As a mailbox would get them."""
    paths = sorted(folder.glob("*/*"), key=lambda path: path.name)
    return [Message(path.read_bytes(), path.parent.name) for path in paths]


def scores(judge: Pusu | Bogofilter, messages: Sequence[Message]) -> tuple[float, float]:
    truth, shares = [message.label == "spam" for message in messages], list(map(judge.spamminess, messages))
    return accuracy_score(truth, [share > CUT_OFF for share in shares]), roc_auc_score(truth, shares)


def mistakes(judge: Pusu | Bogofilter, messages: Sequence[Message]) -> int:
    """How many it gets wrong, when it is taught each of those at once."""
    count = 0
    for message in messages:
        if (judge.spamminess(message) > CUT_OFF) != (message.label == "spam"):
            judge.learn(message)
            count += 1
    return count


def show(measure: str, peer: str, ours: str, target: str, met: bool) -> bool:
    print(f"| {measure} | {peer} | {ours} | {target}{'' if met else ' (missed)'} |", flush=True)
    return met


def measure(train: Sequence[Message], test: Sequence[Message], scratch: str) -> bool:
    print("| measure | bogofilter | pusu | target |\n|---|--:|--:|--:|")
    met = []
    for size, (least_accuracy, least_auc) in TARGETS.items():
        peer, ours = scores(Bogofilter(train[:size], scratch), test), scores(Pusu(train[:size]), test)
        figures = (f"{accuracy:.1%} / {auc:.4f}" for accuracy, auc in (peer, ours))
        target = f"{least_accuracy:.1%}" + (f" / {least_auc}" if least_auc else "")
        enough = ours[0] >= least_accuracy and ours[1] >= least_auc
        met.append(show(f"accuracy / AUC, from {size:,} messages", *figures, target, enough))
    first, later = train[:FIRST], train[FIRST : FIRST + TAUGHT]
    theirs, own = mistakes(Bogofilter(first, scratch), later), mistakes(Pusu(first), later)
    name = f"mistakes in {TAUGHT:,}, from {FIRST} messages and taught only those"
    return all([*met, show(name, str(theirs), str(own), "fewer", own < theirs)])


def main(data: str) -> None:
    if not shutil.which("bogofilter"):
        sys.exit("This needs bogofilter. On Debian: apt-get install bogofilter")
    with TemporaryDirectory() as scratch, tarfile.open(Path(data, "mail", "spamassassin.tar.xz")) as corpus:
        corpus.extractall(scratch, filter="data")
        met = measure(in_order(Path(scratch, "train")), in_order(Path(scratch, "test")), scratch)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
