import subprocess
import sys
from pathlib import Path

from tests.support import forum, posts_by_id, tag, write_jsonl


def test_worker_processes_give_one_processs_rows_in_a_folder_of_scripts(tmp_path):
    for name in ("random.py", "torch.py"):
        (tmp_path / name).write_text("raise SystemExit('a script in the working directory was run')")
    dump, small = write_jsonl(tmp_path / "dump.jsonl", forum(60)), ["part_bytes=9000", "bucket_posts=80"]
    options = [f"--set={pair}" for pair in [*small, "workers=2"]]
    command = [Path(sys.executable).with_name("dar"), "tag", dump, "--out", "two", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    tag([dump], tmp_path / "one", *small)
    one, two = (
        {key: row | {"run_id": 0} for key, row in posts_by_id(tmp_path / out).items()} for out in ("one", "two")
    )
    assert one == two
