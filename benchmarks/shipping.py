"""Whether a shipped folder gives the measured verdicts where only advbench-runtime is installed, and how soon.

Usage: python benchmarks/shipping.py SHIPPED_DIR TEXTS.jsonl.gz PYTHON... [--measured DIR] [--model FILE.py:NAME]

Each PYTHON is that of an environment with advbench-runtime alone. The first 1,000 texts are used, every fourth in leet.
Then come texts that are hard to read, of 1,000,000 characters and of the 100,000 that guard still takes.
--measured is the model folder that was shipped, which advbench runs with torch. Without it advbench loads SHIPPED_DIR.
--model is the function of a folder that holds no model.
"""

import argparse
import codecs
import gzip
import json
import random
import subprocess
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

import advbench
from advbench_runtime.shipped import read_json

TEXTS, SIZES = 1000, (1_000_000, 100_000)
CHILD = """
import json, runpy, sys, time
import advbench_runtime
from advbench_runtime.transformer import Transformer
folder, model, texts = json.loads(sys.stdin.readline())
file, _, name = (model or "").rpartition(":")
shipped = advbench_runtime.load(folder, model=model and runpy.run_path(file)[name])
shipped.predict(texts[:1])
first = time.process_time()
found = shipped.predict(texts)
each, hard = (time.process_time() - first) / len(texts), []
# The network's time is not the runtime's own.
ask, theirs = Transformer.__call__, []
def timed(network, inputs):
    start, logits = time.process_time(), ask(network, inputs)
    theirs.append(time.process_time() - start)
    return logits
Transformer.__call__ = timed
for title, text in map(json.loads, sys.stdin):
    start, is_refused, theirs = time.process_time(), False, []
    try:
        shipped.predict([text])
    except advbench_runtime.InputError:
        is_refused = True
    hard.append([time.process_time() - start - sum(theirs), title, len(text), is_refused])
json.dump([first, each, [[one.label, one.probabilities] for one in found], hard], sys.stdout)
"""


def hard_texts(prose: str) -> list[tuple[str, str]]:
    """Return texts of each size, with their titles."""
    rng = random.Random(0)

    def scraps(letters: str, longest: int, count: int) -> str:
        return " ".join("".join(rng.choices(letters, k=rng.randint(1, longest))) for _ in range(count)) + " "

    # Few enough distinct scraps are not refused, and so take longer than many.
    pieces = {
        **{piece: piece for piece in ("a.b.", "a b ", "a", "<b>", "&#97;", "a\u0301\u0336", "\u202eab", "QUJD")},
        "prose": prose,
        "ROT13": codecs.encode(prose[:8000], "rot13"),
        "unknown words": scraps(ascii_lowercase, 12, 1200),
        "leet": scraps("1|!e3a4s5t7", 12, 1000),
        "loose letters": scraps("aeist", 1, 300),
    }
    return [(title, (piece * (size // len(piece) + 1))[:size]) for size in SIZES for title, piece in pieces.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("texts")
    parser.add_argument("pythons", nargs="+")
    parser.add_argument("--measured")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    if arguments.measured:
        learnt = (read_json(Path(folder, "statistics.json")) for folder in (arguments.folder, arguments.measured))
        if next(learnt) != next(learnt):
            parser.error(f"{arguments.folder} was not shipped from {arguments.measured} as that is now. Ship it again.")
    with gzip.open(arguments.texts, "rt", encoding="utf-8") as lines:
        texts = [next(iter(json.loads(line).values())) for line in islice(lines, TEXTS)]
    long = hard_texts(" ".join(texts))
    texts[::4] = [text.replace("e", "3").replace("o", "0") for text in texts[::4]]
    expected = advbench.load(arguments.measured or arguments.folder, model=arguments.model).predict(texts)
    for python in arguments.pythons:
        given = "\n".join(map(json.dumps, [[arguments.folder, arguments.model, texts], *long]))
        child = subprocess.run([python, "-I", "-c", CHILD], input=given, stdout=subprocess.PIPE, text=True, check=True)
        first, each, found, hard = json.loads(child.stdout)
        pairs = list(zip(expected, found, strict=True))
        same = sum(one.label == label for one, (label, _) in pairs)
        gap = max(abs(one.probabilities[name] - shares[name]) for one, (_, shares) in pairs for name in shares)
        print(
            f"{python}: {same} of {len(texts)} verdicts alike, probabilities within {gap:.1g}; "
            f"the first after {first:.2f} s of CPU time, and then {1000 * each:.1f} ms a text"
        )
        for size in SIZES:
            timed = [row for row in hard if row[2] == size]
            seconds, title, *_ = max(timed)
            refused = sum(is_refused for *_, is_refused in timed)
            print(f"  {size:,} characters: {refused} of {len(timed)} refused; at most {seconds:.2f} s, for {title!r}")


if __name__ == "__main__":
    main()
