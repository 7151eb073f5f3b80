import pytest

from tests import support


def assert_same_rows(out, expected):
    for table, key in (("posts", "post_id"), ("threads", "thread_id")):
        found, wanted = (sorted(support.read(uri, table), key=lambda row: row[key]) for uri in (out, expected))
        assert wanted
        assert [row[key] for row in found] == [row[key] for row in wanted]
        for a, b in zip(found, wanted, strict=True):
            if a | {"run_id": 0} != b | {"run_id": 0}:
                close = {name: pytest.approx(value, abs=1e-3) for name, value in b.items() if name.startswith("p_")}
                assert a == b | close | {"run_id": a["run_id"]}
