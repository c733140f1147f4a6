"""Launches the kernels of the lane and team tiers, which hold whole matrices on chip."""

from libc.math cimport ceil, sqrt

from batchla._backends.launchers cimport block_qr
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Dim, Spec, group_bytes, kWarp, launch
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, MAX_RHS, ceil_div, int64, is_gradient, is_spectral, itemsize, kA,
    kColumnPivoting, kComplete, kEigh, kFactored, kFormQ, kHouseholder, kInv, kOrthogonalize,
    kPanel, kPositive, kSvd, kTruncatedSolve, kVectors, kX, kY, power_of_two_from, reads_b,
    reads_triangle, solves, steps_of,
)

from batchla._backends.launchers.teams import TEAMS
from batchla._frontend.view import DTYPES

cdef enum:
    LU, TRIANGLE, QR, EIGH, SVD  # In the order of TEAMS.
    LARGEST = 256
    # Groups are added to a block until it has about this much shared memory, or this many.
    BLOCK_BYTES = 16384
    MAX_GROUPS = 4
    # A batch that gives each processor fewer blocks than this also shares out its columns.
    BUSY_BLOCKS = 4
    FEW_MATRICES = 128
    MAX_EIGH_WARPS = 4
    # Up to this many right-hand sides get a kernel for their exact count.
    FEW_COLUMNS = 4
    # What a QR or SVD kernel's thread may hold in registers: of one column, and in all.
    COLUMN_BYTES = 256
    THREAD_BYTES = 800
    TEAM_BYTES = 229376  # Most of a processor's registers.
    # What an LU panel's thread should hold, and how many of its columns take turns.
    PANEL_THREAD_BYTES = 256
    PANEL_ROLLED = 4
    MAX_PANEL_WARPS = 8


cdef struct Team:
    int lanes, warps, rolled, width, splits


# By family, dtype and size. The last size stands for all larger.
cdef Team teams[5][4][LARGEST + 2]


def set_teams(family, table):
    """Replace the shapes of the teams. See `batchla._backends.launchers.teams`."""
    for name, rows in table.items():
        for size in range(LARGEST + 2):
            shapes = [shape for largest, *shape in rows if size <= largest]
            shape = shapes[0] if shapes else (0, 0, 0, 0)
            lanes, warps, rolled, width, splits = (*shape, shape[0])[:5]
            team = Team(lanes, warps, rolled, width, splits)
            teams[<int>list(TEAMS).index(family)][<int>DTYPES[name]][size] = team


cdef Team stretched(Team team, const Call* call, int m, int n) noexcept nogil:
    """Fit a square's QR team to the matrix's shape. It has no lanes if registers are too few."""
    cdef int item = itemsize(call.dtype)
    if team.lanes <= 1:
        team.lanes = team.lanes and (m + 1) * (n + 2) * item <= THREAD_BYTES
        return team
    team.splits = min(power_of_two_from(<int64>ceil(team.splits * sqrt(0.5 * m / n))), team.lanes)
    cdef bint stored = reads_b(call.routine) and call.flags & kFactored
    if stored:
        team.splits = team.lanes
    cdef int64 column = ceil_div(m, team.splits) * item
    cdef int64 held = ceil_div(n, team.lanes // team.splits * team.warps)
    if stored:
        held = 1
    elif call.flags & kColumnPivoting:
        team.lanes = 0
    cdef int room = min(<int>THREAD_BYTES, TEAM_BYTES // (team.warps * kWarp))
    if column > COLUMN_BYTES or column * (held + 1) > room:
        team.lanes = 0
    return team


cdef Team qr_team(const Call* call, int m, int n) noexcept nogil:
    """The first that fits, from that of a square with as many elements up to a whole warp."""
    cdef int size = min(<int>ceil(sqrt(<double>m * n)), LARGEST + 1)
    cdef const Team* square = &teams[<int>QR][call.dtype][size]
    while 0 < square.lanes < kWarp and stretched(square[0], call, m, n).lanes == 0:
        square += 1
    return stretched(square[0], call, m, n)


cdef Team lu_panel_team(int dtype, int m, int n) noexcept nogil:
    """The narrowest is given even if its registers spill, because nothing else takes it."""
    cdef int rows = m // kWarp, column = rows * itemsize(dtype)
    cdef int warps = max(1, min(column * n // PANEL_THREAD_BYTES, <int>MAX_PANEL_WARPS))
    cdef bint fits = column * (n // warps + 1) + rows * <int>sizeof(int) <= THREAD_BYTES
    fits = m <= TALLEST_PANEL and (fits or n == NARROWEST_PANEL)
    return Team(kWarp if fits else 0, warps, PANEL_ROLLED, 0, kWarp)


cdef int width_for(int n, int columns, int widest) noexcept nogil:
    """Choose among few widths, since each is a kernel to compile."""
    if columns == n:
        return ceil_div(n, ceil_div(n, widest))
    return min(widest, max(columns, 1) if columns <= FEW_COLUMNS else power_of_two_from(columns))


cdef Team spectral_team(const Call* call) noexcept nogil:
    """The lane tier makes a whole SVD, and teams only its kOrthogonalize."""
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, size = min(n, LARGEST + 1)
    cdef Team team = teams[<int>(EIGH if call.routine == kEigh else SVD)][call.dtype][size]
    if call.flags & kFactored:
        team.lanes = 0
    elif is_gradient(call.routine):
        team = Team(1, 1, 0, 0, 1)
    elif call.routine == kEigh:
        # With sms to spare, the widest team takes the least time.
        if team.lanes and n > FIXED_ROUTE_SIZE and call.count <= FEW_MATRICES:
            team.warps = MAX_EIGH_WARPS
        team.splits = team.lanes * team.warps
    elif call.routine == kSvd:
        held = (<int64>m + n) * (n + 1) + (m * <int64>m // 4 if call.flags & kComplete else 0)
        team.lanes = team.lanes == 1 and held * itemsize(call.dtype) <= THREAD_BYTES
    elif call.routine == kOrthogonalize or call.operands[kX].cols > FEW_COLUMNS:
        while team.lanes == 1:
            size += 1
            team = teams[<int>SVD][call.dtype][size]
    return team


cdef Spec spec_for(const Call* call, int shared_limit) noexcept nogil:
    """Return the call's kernel, which has no lanes if the matrix does not fit on chip."""
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    if call.flags & kPanel:
        m = power_of_two_from(max(min(m, 2 * TALLEST_PANEL), <int>SHORTEST_PANEL))
        n = m if call.flags & kPositive else power_of_two_from(max(n, <int>NARROWEST_PANEL))
    cdef int family = TRIANGLE if reads_triangle(call.flags) else LU
    cdef Team team = teams[family][call.dtype][min(max(m, n), LARGEST + 1)]
    if call.flags & kHouseholder:
        team = qr_team(call, m, n)
    elif is_spectral(call.flags):
        team = spectral_team(call)
    elif call.flags & kPanel and family == LU:
        team = lu_panel_team(call.dtype, m, n)
    cdef Spec spec = Spec(
        call.dtype, call.routine, call.flags, m, n, 0, team.lanes, team.warps, team.rolled,
        team.splits, 1,
    )
    if spec.lanes == 0:
        return spec
    if call.routine == kInv and (spec.lanes == 1 or not call.flags & kFactored):
        spec.width = spec.cols  # All of it is made from registers.
    elif call.routine == kFormQ and not call.flags & kComplete:
        spec.width = steps_of(call)
    elif call.routine == kSvd and call.flags & kVectors:
        spec.width = spec.rows if call.flags & kComplete else spec.cols
    elif call.routine == kTruncatedSolve:
        spec.width = width_for(0, max(call.operands[kX].cols, 1), MAX_RHS)
    elif solves(call):
        spec.width = width_for(spec.rows, call.operands[kX].cols, team.width)
        while spec.width > 1 and group_bytes(spec) > shared_limit:
            spec.width //= 2
    if group_bytes(spec) > shared_limit:
        spec.lanes = 0
    elif spec.warps == 1:
        spec.groups = max(1, min(BLOCK_BYTES // group_bytes(spec), <int>MAX_GROUPS))
    return spec


def kernel_for(int dtype, int routine, int flags, int rows, int cols, int columns, int shared):
    """Return the spec that a call would launch on a GPU with `shared` bytes for a block."""
    cdef Call call
    call.dtype, call.routine, call.flags, call.count = dtype, routine, flags, 1
    call.operands[kA].rows, call.operands[kA].cols, call.operands[kX].cols = rows, cols, columns
    cdef Spec spec = spec_for(&call, shared)
    return block_qr.spec_for(&call) if spec.lanes == 0 and flags & kHouseholder else spec


cdef bint takes(const Call* call) except -1 nogil:
    return spec_for(call, device_at(call.device).shared_limit).lanes != 0


cdef int run(const Call* call) except -1 nogil:
    device = device_at(call.device)
    cdef Spec spec = spec_for(call, device.shared_limit)
    cdef int64 blocks = ceil_div(call.count, spec.groups * kWarp // spec.lanes)
    cdef int64 shares = 1
    # Each share factors the matrix again, so none may write over it.
    a = call.operands[kA].data
    if solves(call) and call.operands[kX].data != a and call.operands[kY].data != a:
        shares = min(
            ceil_div(call.operands[kX].cols, spec.width), BUSY_BLOCKS * device.sms // blocks
        )
    cdef Dim block = Dim(spec.groups * spec.warps * kWarp, 1, 1)
    cdef Dim grid = Dim(blocks, max(shares, 1), 1)
    return launch(&spec, call, grid, block, spec.groups * group_bytes(spec), 0)


for _family in TEAMS:
    set_teams(_family, TEAMS[_family])
