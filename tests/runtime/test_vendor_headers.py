import subprocess
from pathlib import Path

from cuda.pathfinder import find_nvidia_header_directory

from batchla._runtime.compiler import INCLUDE


def test_prototypes_and_constants_match_nvidias_headers():
    folders = [
        INCLUDE,
        *map(find_nvidia_header_directory, ["cudart", "cublas", "cusolver", "nvcc", "cccl"]),
    ]
    source = Path(__file__).with_name("vendor_headers.cpp")
    command = ["c++", "-std=c++17", "-fsyntax-only", *(f"-I{folder}" for folder in folders), source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
