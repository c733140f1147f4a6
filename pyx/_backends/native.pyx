"""batchla's own GPU kernels. They read the caller's strides and finish in one launch."""

from batchla._backends.base cimport Backend
from batchla._cuda.driver cimport device_at
from batchla._cuda.kernels cimport Dim, Spec, group_bytes, kWarp, launch
from batchla._record cimport (
    Call, ceil_div, int64, kA, kFactored, kInv, kX, power_of_two_from, reads_triangle, size_of,
    solves,
)

from batchla._cuda.libraries import load_library
from batchla._tuning.teams import LU_TEAMS, TRIANGLE_TEAMS
from batchla._view import DTYPES

cdef enum:
    LARGEST = 128
    # Groups are added to a block until it has about this much shared memory, or this many.
    BLOCK_BYTES = 16384
    MOST_GROUPS = 4
    # A batch that gives each processor fewer blocks than this also shares out its columns.
    BUSY_BLOCKS = 4
    # Up to this many right-hand sides get a kernel for their exact count.
    FEW_COLUMNS = 4


cdef struct Team:
    int lanes, warps, turns, width


# By whether a call reads a triangle, its dtype and its size. The last size stands for all larger.
cdef Team teams[2][4][LARGEST + 2]


def set_teams(table, bint triangle=False):
    """Replace the shapes of the teams. See `batchla._tuning.teams`."""
    for name, rows in table.items():
        for size in range(LARGEST + 2):
            shapes = [shape for largest, *shape in rows if size <= largest]
            lanes, warps, turns, width = shapes[0] if shapes else (0, 0, 0, 0)
            teams[<int>triangle][<int>DTYPES[name]][size] = Team(lanes, warps, turns, width)


cdef int width_for(int n, int columns, int widest) noexcept nogil:
    """Choose among few widths, since each is a kernel to compile."""
    if columns == n:
        return ceil_div(n, ceil_div(n, widest))
    return min(widest, max(columns, 1) if columns <= FEW_COLUMNS else power_of_two_from(columns))


cdef Spec spec_for(const Call* call, int shared_limit) noexcept nogil:
    """Return the call's kernel, which has no lanes if the matrix does not fit on chip."""
    cdef int family = reads_triangle(call.flags)
    cdef Team team = teams[family][call.dtype][min(size_of(call), LARGEST + 1)]
    cdef Spec spec = Spec(
        call.dtype, call.routine, call.flags, call.operands[kA].rows, call.operands[kA].cols,
        0, team.lanes, team.warps, team.turns, 1,
    )
    if spec.lanes == 0:
        return spec
    if call.routine == kInv and (spec.lanes == 1 or not call.flags & kFactored):
        spec.width = spec.cols  # All of it is made from registers.
    elif solves(call):
        spec.width = width_for(spec.rows, call.operands[kX].cols, team.width)
        while spec.width > 1 and group_bytes(spec) > shared_limit:
            spec.width //= 2
    if group_bytes(spec) > shared_limit:
        spec.lanes = 0
    elif spec.warps == 1:
        spec.groups = max(1, min(BLOCK_BYTES // group_bytes(spec), <int>MOST_GROUPS))
    return spec


def kernel_for(int dtype, int routine, int flags, int rows, int cols, int columns, int shared):
    """Return the spec that a call would launch on a GPU with `shared` bytes for a block."""
    cdef Call call
    call.dtype, call.routine, call.flags = dtype, routine, flags
    call.operands[kA].rows, call.operands[kA].cols, call.operands[kX].cols = rows, cols, columns
    return spec_for(&call, shared)


cdef class Native(Backend):
    def probe(self):
        load_library("nvrtc")

    cdef const char* refusal(self, const Call* call) except? NULL nogil:
        if spec_for(call, device_at(call.device).shared_limit).lanes == 0:
            return "the matrix does not fit on chip"
        return NULL

    cdef int run(self, const Call* call) except -1 nogil:
        device = device_at(call.device)
        cdef Spec spec = spec_for(call, device.shared_limit)
        cdef int64 blocks = ceil_div(call.count, spec.groups * kWarp // spec.lanes)
        cdef int64 shares = 1
        # Each share factors the matrix again, so none may write over it.
        if spec.width and call.operands[kX].data != call.operands[kA].data:
            shares = min(
                ceil_div(call.operands[kX].cols, spec.width),
                BUSY_BLOCKS * device.processors // blocks,
            )
        cdef Dim block = Dim(spec.groups * spec.warps * kWarp, 1, 1)
        return launch(&spec, call, Dim(blocks, max(shares, 1), 1), block, 0)


set_teams(LU_TEAMS)
set_teams(TRIANGLE_TEAMS, triangle=True)
backend = Native()
