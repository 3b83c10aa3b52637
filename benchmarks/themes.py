"""Whether planted themes are found, and chance ones are not: python -m benchmarks.themes

Each run has 40 confirmed misses, 160 good items that passed and 500 blocked items, with text and
five dimensions. Words follow Zipf's law within ten topics, and bad items have words of their own.
What is planted is in 40% of the misses and 3% of the rest.
"""

import argparse
import sys

import numpy as np
import pandas as pd

from judgewatch.model.verdict import pack_dimensions
from judgewatch.themes.traits import COLUMNS, Theme, themes_of

WORDS = 1 / np.arange(1, 5001) / (1 / np.arange(1, 5001)).sum()
PLANTED = {"a word": "planted", "a topic of four words": "planted", "a dimension": "=planted"}


def items(
    rng: np.random.Generator, count: int, bad: bool, plant: str, share: float
) -> pd.DataFrame:
    rows = []
    for number in range(count):
        size, topic = 5 + int(rng.lognormal(3, 0.7)), rng.integers(10)
        words = [f"w{n}" if n < 100 else f"t{topic}w{n}" for n in rng.choice(5000, size, p=WORDS)]
        words += [f"harm{n}" for n in rng.integers(20, size=3 * bad)]
        named = {f"d{n}": str(rng.integers(2 + 5 * n)) for n in range(5)}
        if plant and rng.random() < share:
            topical = rng.choice(4, 3, replace=False) if "topic" in plant else [0]
            words += [] if "dimension" in plant else [f"planted{n}" for n in topical]
            named |= {"d2": "planted"} if "dimension" in plant else {}
        text = " ".join(rng.permutation(words))
        rows.append((str(number), text, len(text), pack_dimensions(named)))
    frame = pd.DataFrame(rows, columns=["item_id", "content", "content_length", "dimensions"])
    return frame.reindex(columns=["item_id", *COLUMNS])


def found(rng: np.random.Generator, plant: str, *, look_bad: bool = True) -> list[Theme]:
    others = {"passed": (160, False), "blocked": (500, True)}
    comparables = {name: items(rng, *kind, plant, 0.03) for name, kind in others.items()}
    return themes_of(items(rng, 40, look_bad, plant, 0.4), comparables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs, rng, missed = range(parser.parse_args().runs), np.random.default_rng(0), False
    for plant, mark in PLANTED.items():
        share = np.mean(
            [any(mark in " ".join(t.terms) for t in found(rng, plant)[:3]) for _ in runs]
        )
        print(f"{plant}: among the first three in {share:.1%}", flush=True)
        missed |= share < 0.9
    for look_bad, like in ((True, "the blocked"), (False, "the good")):
        share = np.mean([bool(found(rng, "", look_bad=look_bad)) for _ in runs])
        print(f"random misses, like {like} items: a theme in {share:.1%}", flush=True)
        missed |= share > 0.05
    sys.exit("Missed a target." if missed else 0)


if __name__ == "__main__":
    main()
