from pathlib import Path

from cuda.pathfinder import find_nvidia_header_directory
from support.processes import assert_compiles

from batchla._runtime.compiler import INCLUDE


def test_prototypes_and_constants_match_nvidias_headers():
    folders = map(find_nvidia_header_directory, ["cudart", "cublas", "cusolver", "nvcc", "cccl"])
    assert_compiles(Path(__file__).with_name("vendor_headers.cpp"), INCLUDE, *folders)
