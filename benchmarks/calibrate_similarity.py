"""Derive the portable similarity limits: MiniLM cosines that admit what the Universal Sentence Encoder admitted.

Usage: python benchmarks/calibrate_similarity.py FOLDER

FOLDER holds sst2_textfooler.jsonl.gz and sst2_pwws.jsonl.gz: the successful attacks on SST-2's validation split that
Yoo et al. (2022) published, with the columns `original` and `perturbed`.

TextFooler's limit admits 95% of the published single swaps, and BERT-Attack's 99.5% of the published texts. A limit
stops a text from being wrecked, but not one word from changing its meaning: that rests on the candidates.
"""

import math
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from advbench.data.formats import read_table
from advbench.language.wordnet import WordNet
from advbench_attacks.components.text import Text
from advbench_attacks.resources.sets import MIN_COSINES, Resources
from advbench_runtime.stopwords import STOPWORDS

ADMITTED_SHARE = 0.95
WINDOW = 15

Pair = tuple[str, str]


def read_attacks(path: Path) -> list[tuple[Text, Text]]:
    columns = read_table(path, ()).columns
    pairs = [(Text.of((a,)), Text.of((b,))) for a, b in zip(columns["original"], columns["perturbed"], strict=True)]
    return [(original, perturbed) for original, perturbed in pairs if original.num_words == perturbed.num_words]


def window_pair(text: Text, index: int, word: str) -> Pair:
    swapped = text.replace_word_at_index(index, word)
    return text.text_window_around_index(index, WINDOW), swapped.text_window_around_index(index, WINDOW)


def single_swaps(attacks: Sequence[tuple[Text, Text]]) -> list[tuple[Text, int, str]]:
    """The order of an attack's swaps was not published, so each is made alone. Short texts were never checked."""
    return [
        (original, index, perturbed.words[index])
        for original, perturbed in attacks
        for index in sorted(original.all_words_diff(perturbed))
        if original.num_words >= WINDOW
    ]


def antonym(wordnet: WordNet, word: str) -> str | None:
    keys = [key for pos in "avnr" for sense in wordnet.senses(word, pos) for key in wordnet.synset(sense).related("!")]
    return wordnet.synset(keys[0]).lemmas[0].replace("_", " ") if keys else None


def scramble(text: Text, vocabulary: Sequence[str], rng: random.Random) -> str:
    """Replace half of the content words at random."""
    content = [index for index, word in enumerate(text.words) if word not in STOPWORDS]
    chosen = rng.sample(content, math.ceil(len(content) / 2))
    return str(text.replace_words_at_indices(chosen, rng.choices(vocabulary, k=len(chosen))).text)


def cosines(pairs: Sequence[Pair]) -> np.ndarray:
    encoder = Resources("portable", None, "auto").encoder
    first, second = (np.stack(encoder(side)) for side in zip(*pairs, strict=True))
    return np.sum(first * second, axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def round_down(value: float) -> float:
    return math.floor(100 * value) / 100


def print_shares(groups: dict[str, np.ndarray], limits: dict[str, float]) -> None:
    print(f"\n| Edits | Count | {' | '.join(f'{name}, {limit}' for name, limit in limits.items())} |")
    print("|---|--:|" + "--:|" * len(limits))
    for name, values in groups.items():
        shares = " | ".join(f"{np.mean(values >= limit):.1%}" for limit in limits.values())
        print(f"| {name} | {len(values)} | {shares} |")


def main(folder: Path) -> None:
    rng = random.Random(0)
    wordnet = WordNet()
    textfooler, pwws = (read_attacks(folder / f"sst2_{name}.jsonl.gz") for name in ("textfooler", "pwws"))
    originals = [original for original, _ in textfooler]
    vocabulary = sorted({word for text in originals for word in text.words} - STOPWORDS)
    swaps = single_swaps(textfooler)
    opposed = [(text, index, antonym(wordnet, text.words[index])) for text, index, _ in swaps]
    windows = {
        "Published TextFooler swaps": cosines([window_pair(*swap) for swap in swaps]),
        "Published PWWS swaps": cosines([window_pair(*swap) for swap in single_swaps(pwws)]),
        "A random word": cosines([window_pair(text, index, rng.choice(vocabulary)) for text, index, _ in swaps]),
        "An antonym": cosines([window_pair(text, index, word) for text, index, word in opposed if word]),
    }
    wholes = {
        "Published TextFooler texts": cosines([(a.text, b.text) for a, b in textfooler]),
        "Published PWWS texts": cosines([(a.text, b.text) for a, b in pwws]),
        "Half of the content words random": cosines([(t.text, scramble(t, vocabulary, rng)) for t in originals]),
        "Another sentence": cosines([(text.text, originals[index - 1].text) for index, text in enumerate(originals)]),
    }
    reference = MIN_COSINES["reference"]
    step = round_down(float(np.quantile(windows["Published TextFooler swaps"], 1 - ADMITTED_SHARE)))
    # Only TextFooler's limit was applied to the published texts. These two keep their ratio of cosine distances to it.
    ratio = (1 - step) / (1 - reference["textfooler"])
    bugger, bae = (round_down(1 - ratio * (1 - reference[name])) for name in ("textbugger", "bae"))
    # BERT-Attack's limit only stops a text from becoming another one, and the ratio would put it below zero.
    published = np.concatenate([wholes["Published TextFooler texts"], wholes["Published PWWS texts"]])
    loose = round_down(float(np.quantile(published, 0.005)))
    print_shares(windows, {"TextFooler": step, "BAE": bae})
    print_shares(wholes, {"TextBugger": bugger, "BERT-Attack": loose})
    derived = {"textfooler": step, "textbugger": bugger, "bert-attack": loose, "bae": bae}
    if derived != MIN_COSINES["portable"]:
        sys.exit(f"The limits in use are {MIN_COSINES['portable']}, but this data gives {derived}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
