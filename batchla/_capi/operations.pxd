from batchla._capi.request cimport Place, Stack


cdef int lu_factor(Place place, Stack a, Stack pivots, Stack info) except -1 nogil
cdef int lu_solve(
    Place place, Stack lu, Stack pivots, Stack b, char trans, Stack info
) except -1 nogil
cdef int solve(Place place, Stack a, Stack b, Stack info) except -1 nogil
cdef int inv(Place place, Stack a, Stack info) except -1 nogil
cdef int det(Place place, Stack a, Stack result, Stack info) except -1 nogil
cdef int slogdet(Place place, Stack a, Stack sign, Stack logabsdet, Stack info) except -1 nogil
cdef int cholesky(Place place, Stack a, bint upper, Stack info) except -1 nogil
cdef int cholesky_solve(Place place, Stack factor, Stack b, bint upper, Stack info) except -1 nogil
cdef int solve_positive(Place place, Stack a, Stack b, bint lower, Stack info) except -1 nogil
cdef int solve_triangular(
    Place place, Stack a, Stack b, bint lower, char trans, bint unit_diagonal, Stack info
) except -1 nogil
cdef int qr(Place place, Stack a, Stack q, Stack r, bint complete, Stack info) except -1 nogil
cdef int qr_factor(Place place, Stack a, Stack tau, Stack info) except -1 nogil
cdef int qr_factor_pivoted(
    Place place, Stack a, Stack tau, Stack pivots, Stack info
) except -1 nogil
cdef int apply_q(
    Place place, Stack factors, Stack tau, Stack b, bint adjoint, Stack info
) except -1 nogil
cdef int qr_solve(
    Place place, Stack factors, Stack tau, Stack b, Stack x, Stack info
) except -1 nogil
cdef int qr_solve_pivoted(
    Place place, Stack factors, Stack tau, Stack pivots, Stack b, Stack x, Stack info
) except -1 nogil
cdef int eigh(Place place, Stack a, Stack w, bint upper, Stack info) except -1 nogil
cdef int eigvalsh(Place place, Stack a, Stack w, bint upper, Stack info) except -1 nogil
cdef int svd(
    Place place, Stack a, Stack u, Stack s, Stack vh, bint full_matrices, Stack info
) except -1 nogil
cdef int svdvals(Place place, Stack a, Stack s, Stack info) except -1 nogil
cdef int lstsq(
    Place place, Stack a, Stack b, Stack x, Stack residuals, Stack rank, double rcond, Stack info
) except -1 nogil
