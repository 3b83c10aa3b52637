"""Finds the dimensions, lengths and words that set some items apart from others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from judgewatch.model.text import clean_text
from judgewatch.model.verdict import unpack_categories, unpack_dimensions
from judgewatch.stats.words import words_of
from judgewatch.themes.stats.standing_out import standing_out

Kind = Literal["dimension", "length", "text"]
BUILT_IN = ("service", "stage", "judge_version", "judge_model", "generator_model")
COLUMNS = (*BUILT_IN, "dimensions", "categories", "content_length", "content", "user_input")
_MOST_THEMES, _MOST_TERMS, _EXAMPLES, _EXCERPT = 6, 4, 3, 400
FEWEST_COMPARABLE = 10
_MOST_CANDIDATES = 500
_SAME_ITEMS = 0.6  # A trait with this share of its items in a theme adds nothing to it.


@dataclass(frozen=True)
class Example:
    item_id: str
    text: str | None


@dataclass(frozen=True, kw_only=True)
class Theme:
    kind: Kind
    terms: tuple[str, ...]  # The figures are of the first. The others come with it.
    items: int
    share: float
    compared_with: str
    comparable_share: float
    lift: float | None  # None: no comparable item has it.
    examples: tuple[Example, ...]


def themes_of(own: pd.DataFrame, comparables: Mapping[str, pd.DataFrame]) -> list[Theme]:
    """The frames have `item_id` and `COLUMNS`."""
    frames = [own, *comparables.values()]
    every = pd.concat([one[list(COLUMNS)] for one in frames], ignore_index=True)
    parts: dict[Kind, pd.DataFrame] = {
        "dimension": pd.DataFrame(_dimensions(every), columns=["item", "trait"]),
        "length": _lengths(every["content_length"]),
        "text": _words(every),
    }
    ends = np.cumsum([0, *map(len, frames)])
    pairs = pd.concat(parts, names=["kind", None]).reset_index("kind").drop_duplicates()
    if pairs.empty:
        return []
    column, traits = pd.MultiIndex.from_frame(pairs[["kind", "trait"]]).factorize()
    places = pairs["item"].to_numpy(int), column
    matrix = sparse.csr_array((np.ones(len(pairs), int), places), (len(every), len(traits)))
    groups = [matrix[start:end] for start, end in pairwise(ends)]
    found = standing_out(groups[0], groups[1:])[:_MOST_CANDIDATES]
    if length := next((one for one in found if traits[one.trait][0] == "length"), None):
        kept = {length.trait, *_at_the_same_length(groups, length.trait)}
        found = [one for one in found if one.trait in kept or traits[one.trait][0] == "dimension"]
    by_trait, themes, members = groups[0].tocsc(), list[Theme](), list[set[int]]()
    for one in found:
        kind, term = traits[one.trait]
        its = set(by_trait[:, [one.trait]].indices.tolist())
        for place, theme in enumerate(themes):
            is_within = len(its & members[place]) >= _SAME_ITEMS * len(its)
            if theme.kind == kind and (is_within or kind == "length"):
                if kind != "length" and _adds_to(theme.terms, term):
                    themes[place] = replace(theme, terms=(*theme.terms, term))
                break
        else:
            members.append(its)
            themes.append(
                Theme(
                    kind=kind,
                    terms=(term,),
                    items=len(its),
                    share=float(one.share),
                    compared_with=list(comparables)[one.comparable],
                    comparable_share=one.comparable_share,
                    lift=one.share / one.comparable_share if one.comparable_share else None,
                    examples=_examples(own.iloc[sorted(its)]),
                )
            )
    return sorted(themes, key=lambda one: one.comparable_share - one.share)[:_MOST_THEMES]


def _at_the_same_length(groups: list[sparse.csr_array], length: int) -> Iterator[int]:
    """Long texts have more of every word, so a word must stand out on one side of the cut."""
    for side in (0, 1):
        own, *others = (one[one[:, [length]].toarray().ravel() == side] for one in groups)
        if own.shape[0] and (
            others := [one for one in others if one.shape[0] >= FEWEST_COMPARABLE]
        ):
            yield from (one.trait for one in standing_out(own, others))


def _adds_to(terms: tuple[str, ...], term: str) -> bool:
    said = {word for one in terms for word in one.split()}
    return len(terms) < _MOST_TERMS and said.isdisjoint(term.split())


def _dimensions(items: pd.DataFrame) -> Iterator[tuple[int, str]]:
    rows = items[["dimensions", "categories", *BUILT_IN]].to_numpy(dtype=object, na_value=None)
    for item, (packed, categories, *values) in enumerate(rows):
        named = unpack_dimensions(packed) | dict(zip(BUILT_IN, values, strict=True))
        yield from ((item, f"{name}={value}") for name, value in named.items() if value)
        yield from ((item, f"category={name}") for name in unpack_categories(categories))


def _lengths(lengths: pd.Series) -> pd.DataFrame:
    known, found = lengths.dropna().astype(float), [pd.DataFrame(columns=["item", "trait"])]
    for level in (0.1, 0.25, 0.5, 0.75, 0.9) if len(known) else ():
        cut = float(f"{known.quantile(level):.2g}")
        for word, has in (("over", known > cut), ("under", known < cut)):
            trait = f"{word} {cut:,.0f} characters"
            found.append(pd.DataFrame({"item": known.index[has], "trait": trait}))
    return pd.concat(found)


def _words(items: pd.DataFrame) -> pd.DataFrame:
    """Pairs come first, since of two traits that are as sure, a pair says more."""
    texts = pd.concat([items["content"], items["user_input"]]).dropna()
    text, word, vocabulary = words_of(pa.array(texts.tolist(), pa.string()))
    words = pd.Series(vocabulary.take(word), dtype="str")
    single = pd.DataFrame({"item": texts.index[text], "trait": words})
    follows = np.diff(text, prepend=-1) == 0
    return pd.concat([single.assign(trait=words.shift() + " " + words)[follows], single])


def _examples(items: pd.DataFrame) -> tuple[Example, ...]:
    shown = items[~items["content"].duplicated() | items["content"].isna()].head(_EXAMPLES)
    rows = shown[["item_id", "content"]].to_numpy(dtype=object, na_value=None)
    return tuple(Example(item_id, text and clean_text(text, _EXCERPT)) for item_id, text in rows)
