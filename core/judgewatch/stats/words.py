"""Cuts many texts into words at once. Arrow does the work, so other threads go on meanwhile."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

FEATURES = 2**18
_START, _END = 700, 300  # Of a long text, so many characters are read.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
_AROUND_A_WORD = r"^[\p{P}\p{S}]+|[\p{P}\p{S}]+$"


class Words(NamedTuple):
    """Every word in order: its text's place, and its own place in the `vocabulary`."""

    text: np.ndarray
    word: np.ndarray
    vocabulary: pa.Array  # In lower case. Bare punctuation is the empty word.


def words_of(texts: pa.Array) -> Words:
    """In a script without spaces, each character is a word."""
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > _START:
        start, rest = (pc.utf8_slice_codeunits(texts, *ends) for ends in ((0, _START), (_START,)))
        space = pa.scalar(" ", texts.type)
        texts = pc.binary_join_element_wise(start, pc.utf8_slice_codeunits(rest, -_END), space)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring_regex(texts, _UNSPACED, r" \1 ")
    lists = pc.ascii_split_whitespace(texts)
    written = pc.list_flatten(lists).dictionary_encode()
    bare = pc.replace_substring_regex(pc.utf8_lower(written.dictionary), _AROUND_A_WORD, "")
    bare = bare.dictionary_encode()
    word = bare.indices.to_numpy()[written.indices.to_numpy()]
    is_word = pc.binary_length(bare.dictionary).to_numpy()[word] > 0
    return Words(pc.list_parent_indices(lists).to_numpy()[is_word], word[is_word], bare.dictionary)


def hashed(texts: pa.Array) -> sparse.csr_array:
    """One row a text, of about unit length, with a column for each word and pair of words."""
    text, word, vocabulary = words_of(texts)
    codes = pd.util.hash_array(vocabulary.to_numpy(zero_copy_only=False), categorize=False)[word]
    follows = np.roll(codes, 1) * (text == np.roll(text, 1)) * (np.arange(len(text)) > 0)
    pairs = (follows * np.uint64(31) + codes) >> np.uint64(20)
    columns = (np.stack([codes, pairs], axis=1).ravel() % FEATURES).astype(np.int32)
    sizes = 2 * np.bincount(text, minlength=len(texts))
    values = np.repeat(np.maximum(sizes, 1).astype(np.float32) ** -0.5, sizes)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return sparse.csr_array((values, columns, starts), shape=(len(texts), FEATURES))
