import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from darlib import hashing


@given(st.lists(st.builds(str.__mul__, st.text(max_size=9), st.integers(0, 400)), max_size=11))
def test_a_value_hashes_alike_in_any_column(texts):
    alone = [hashing.key(pa.array([text]))[0] for text in texts]
    assert hashing.key(pa.array(["cut off", *texts], pa.string())[1:]).tolist() == alone
