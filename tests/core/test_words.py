import unicodedata
from itertools import groupby

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pusu
from pusu.kernels import lookup, tokens
from pusu.model import single
from pusu.runtime.jit import Kernel
from pusu.runtime.strings import Strings
from pusu.schema.match import one_row
from pusu.schema.typed import Texts
from pusu.schema.words import BLOCKS, Tokenizer, words_of
from pusu.statistics.vocabulary import Vocabulary, spans_in


def texts_of(strings):
    return Texts(Strings.of(strings), None, np.ones(len(strings), bool))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I've won a FREE_prize, 2day!", ["i", "ve", "won", "a", "free_prize", "2day"]),
        ("यह किताब अच्छी है", ["यह", "किताब", "अच्छी", "है"]),
        ("iPhone很好，ＯＫ", ["iphone", "很", "好", "ok"]),
        ("정말 재미", ["정", "말", "재", "미"]),
        (unicodedata.normalize("NFD", "정말 Café"), ["정", "말", "café"]),
        ("STRASSE Straße ﬁn ΟΔΟΣ οδος", ["strasse", "strasse", "fin", "οδοσ", "οδοσ"]),
        ("via\u00adgra ｶﾞ", ["viagra", "ガ"]),
        ("… \x00\x02", []),
    ],
)
def test_words_in_any_script(text, words):
    assert words_of(text) == words


def test_signs_are_tokens_only_when_asked():
    assert words_of("win £5!! 👍:)", "symbols") == ["win", "£", "5", "!", "!", "👍"]
    assert words_of("C++ 👍:)", "all") == ["c", "+", "+", "👍", ":", ")"]


@given(st.text("aZ9_ .-\néÉßЖж,’İ½", max_size=30))
def test_spaced_scripts_split_as_the_slow_way_does(text):
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).replace("İ", "i").casefold())
    runs = groupby(folded, lambda character: unicodedata.category(character)[0] in "LMN" or character == "_")
    assert words_of(text) == ["".join(run) for wordy, run in runs if wordy]


ANY_BYTES = (
    st.binary(max_size=40)
    | st.text(max_size=20).map(str.encode)
    | st.text("a +", max_size=500).map(str.encode)
)


@given(ANY_BYTES, st.sampled_from([tokens.ALONE, tokens.SYMBOL, tokens.PUNCTUATION]))
def test_any_bytes_split_alike_compiled_and_interpreted(raw, last_role):
    from pusu.schema.words import FOLDING

    # Interpreted, NumPy checks every index.
    results = [
        split(*Strings.of_bytes([raw, raw]), FOLDING, last_role)
        for split in (tokens.split_texts.plain, tokens.split_texts.compiled)
    ]
    written = [out[: starts[firsts[-1]]].tobytes() for out, starts, firsts, _ in results]
    assert written[0] == written[1]


@given(st.lists(ANY_BYTES, max_size=8), st.sampled_from(list(BLOCKS.values())))
@example([b"a"] * 300, tokens.PAIRS)
@example([b"x" * 5000, b"", b"a b", b"\xf0", "👍👍".encode()], tokens.LETTERS)
def test_any_tokens_are_cut_alike_compiled_and_interpreted(row, block):
    joined = tokens.join_tokens.plain(*Strings.of_bytes(row * 2), np.arange(3) * len(row))
    found = []
    for cut in (tokens.cut_blocks.plain, tokens.cut_blocks.compiled):
        data, spans, _ = cut(*joined, np.array([block]), 5)
        found.append(
            [(data[start : start + length].tobytes(), *rest) for start, length, *rest in spans.tolist()]
        )
    assert found[0] == found[1]


def test_a_pair_is_two_tokens_a_little_apart_in_either_order():
    def pairs(text):
        [(data, spans, _)] = Tokenizer(("pairs",)).spans(texts_of([text]))
        return {data[start : start + length].tobytes() for start, length, _ in spans}

    [pair] = pairs("not very good")
    assert pair in pairs("good a b c d not")
    assert pair not in pairs("not good") | pairs("not a b c d e good")


def test_blocks():
    [(data, spans, pointers)] = Tokenizer(tuple(BLOCKS)).spans(texts_of(["Éléphants go", ""]))
    found = {
        name: [
            data[start : start + length].tobytes().decode() for start, length, own in spans if own == group
        ]
        for group, name in enumerate(BLOCKS)
    }
    assert found == {
        "words": ["éléphants", "go"],
        "bigrams": ["\2 éléphants", "éléphants go", "go \3"],
        "trigrams": ["\2 éléphants go", "éléphants go \3"],
        "stems": ["élép", "go"],
        "openings": ["\2 éléphants", "\2 éléphants go"],
        "letters": [
            word[start:end]
            for word in (" éléphants ", " go ")
            for start in range(len(word))
            for end in range(start + 2, min(start + 4, len(word)) + 1)
        ],
        "pairs": [],
    }
    assert pointers.tolist() == [0, 44, 44]


@pytest.mark.parametrize("compiled", [False, True])
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 2), st.text("ab\0", max_size=20).map(str.encode)), max_size=200),
        max_size=3,
    )
)
def test_the_vocabulary_is_exact(compiled, batches):
    vocabulary, expected = Vocabulary(), {}
    with pytest.MonkeyPatch.context() as patch:
        for kernel in (lookup.find_spans, lookup.fill_slots):
            patch.setattr(
                kernel, "for_workload", lambda _, kernel=kernel: kernel.compiled if compiled else kernel.plain
            )
        for terms in batches:
            strings = Strings.of_bytes([text for _, text in terms])
            asked = strings.padded(), spans_in(strings, np.array([group for group, _ in terms]))
            assert vocabulary.find(*asked, grow=False).tolist() == [expected.get(term, -1) for term in terms]
            assert vocabulary.find(*asked, grow=True).tolist() == [
                expected.setdefault(term, len(expected)) for term in terms
            ]
    assert [vocabulary[term] for term in vocabulary.order()] == sorted(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"plain": True},
        {"plain": True, "columns": "bernoulli"},
        {"positive": "left", "max_false_positive_rate": 0.05},
    ],
)
def test_one_text_at_a_time_agrees_with_batches(customers, options, monkeypatch):
    monkeypatch.setattr(Kernel, "mode", "compiled")
    by_batch = []
    monkeypatch.setattr(single, "one_row", lambda plan, row: by_batch.append(row) or one_row(plan, row))
    table = customers(600)
    model = pusu.train(table["note"], table["label"], **options)
    texts = [*table["note"][:150], "", "?!", "ｗ300 𝕨301 Ⅷ \ud800", "cafe\u0301 w301"]
    for text, label, shares in zip(texts, model.predict(texts), model.predict_proba(texts), strict=True):
        verdict = model.classify(text)
        assert (verdict.label, list(verdict.probabilities.values())) == (
            label,
            pytest.approx(shares, abs=1e-12),
        )
    # The rest took the fused kernel, which declines only an empty text and one that needs normalising.
    assert "" in by_batch and set(by_batch) <= set(texts[-4:])


def test_a_characters_words_do_not_depend_on_what_else_is_in_the_text():
    texts = [
        f"a{chr(point)}b {chr(point)}{chr(point + 1)}"
        for point in range(0x80, 0xFFFF)
        if not 0xD7FF <= point <= 0xDFFF and unicodedata.decomposition(chr(point))
    ]

    def words(ending):
        pieces = Tokenizer(signs="all").spans(texts_of([text + ending for text in texts]))
        return [
            data[start : start + length].tobytes()
            for data, spans, _ in pieces
            for start, length, _ in spans.tolist()
        ]

    # The accent makes each text be normalised as a whole.
    assert words(" e\u0301") == words(" é")
