import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from darlib.text.tokens import RESERVED, SPARE, Vocabulary, paper_words

WORDS = [*RESERVED, "a", "ab", "b", "é", "##b", "##ba", "##c", "?", "'", "http", "one", "two", "three", "four"]
VOCABULARY = Vocabulary(WORDS)


def words(text, **options):
    return [WORDS[i] for i in VOCABULARY.tokenise(pa.array([text]), **options).ids.values]


@given(st.text("abcABÉ?'! \n", max_size=25))
def test_word_pieces_are_berts(text):
    bert = Tokenizer(models.WordPiece({word: i for i, word in enumerate(WORDS)}, unk_token="[UNK]"))
    bert.normalizer, bert.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.BertPreTokenizer()
    assert words(text) == bert.encode(text).tokens


def test_a_long_text_keeps_both_ends():
    assert words("one two a a a a three four", limit=3) == ["one", "two", "four"]


def test_typography_and_addresses():
    assert words("a\u2019b\xa0one http://x.example/?a two") == ["a", "'", "b", "one", "http", "two"]


def test_the_papers_unknown_words_stay_apart():
    one, uhhuh, mmhmm, again = (
        Vocabulary([*WORDS, *SPARE]).look_up(pa.array([["one", "uhhuh", "mmhmm", "uhhuh"]])).values
    )
    assert WORDS[one] == "one"
    assert len(WORDS) <= uhhuh == again != mmhmm >= len(WORDS)


def test_the_papers_preprocessing_strips_punctuation():
    assert paper_words(pa.array(["I cannot, REALLY? Go on"]), 4).to_pylist() == [["i", "can", "not", "really"]]
