import subprocess
import sys

from support import add, not_on_windows, write_npz

import ranni_datasets as api

# Past the limit a write fails as on a full disk. The limits fall in each part of the file.
IMPORTS = """
import resource
from ranni_ingest import import_files

for limit_bytes in range(4000, 200_000, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, resource.RLIM_INFINITY))
    try:
        import_files("big.npz", "d")
    except OSError as error:
        print(error)
"""


@not_on_windows("limit on file sizes")
def test_a_disk_that_fills_in_the_middle_of_a_column_does_not_abort(workspace):
    first = add("d", 1)
    write_npz("big.npz", 2, steps=70_000)
    result = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("File too large")) == (0, 10)
    assert api.open_dataset("d").id == first.id
    assert not list(workspace.rglob("*.partial"))
