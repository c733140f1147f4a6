# batchla's operations for `cimport`, in place on memory that the caller owns. See docs/cython.md.
#
# Matrices are m x n, r is the smaller of those, and k counts right-hand sides. Only misuse raises:
# a matrix's failure goes to `info`. These declarations are only ever added to.

from libc.stdint cimport int32_t, int64_t

from batchla.scalars cimport complex_scalar, real, scalar

# Between matrices, rows and columns, in elements. NULL means C order.
ctypedef const int64_t* Strides

# On the host. An input whose first extent is 1 serves the whole batch.

# a becomes its factors.
cdef int lu_factor(scalar[:, :, :] a, int32_t[:, :] pivots, int32_t[:] info) except -1 nogil
# b becomes the solution. `trans` is N, T or C.
cdef int lu_solve(
    const scalar[:, :, :] lu, const int32_t[:, :] pivots, scalar[:, :, :] b, char trans,
    int32_t[:] info,
) except -1 nogil
# b becomes the solution.
cdef int solve(const scalar[:, :, :] a, scalar[:, :, :] b, int32_t[:] info) except -1 nogil
# a becomes its inverse.
cdef int inv(scalar[:, :, :] a, int32_t[:] info) except -1 nogil
cdef int det(const scalar[:, :, :] a, scalar[:] result, int32_t[:] info) except -1 nogil
cdef int slogdet(
    const scalar[:, :, :] a, scalar[:] sign, real[:] logabsdet, int32_t[:] info
) except -1 nogil
# a becomes its factor, with zeros in the other triangle.
cdef int cholesky(scalar[:, :, :] a, bint upper, int32_t[:] info) except -1 nogil
# b becomes the solution.
cdef int cholesky_solve(
    const scalar[:, :, :] factor, scalar[:, :, :] b, bint upper, int32_t[:] info
) except -1 nogil
# As `solve` with assume_a="pos".
cdef int solve_positive(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, int32_t[:] info
) except -1 nogil
# b becomes the solution.
cdef int solve_triangular(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, char trans, bint unit_diagonal,
    int32_t[:] info,
) except -1 nogil
# q is m x r and r is r x n, or if `complete` m x m and m x n.
cdef int qr(
    const scalar[:, :, :] a, scalar[:, :, :] q, scalar[:, :, :] r, bint complete, int32_t[:] info
) except -1 nogil
# a becomes its packed factors.
cdef int qr_factor(scalar[:, :, :] a, scalar[:, :] tau, int32_t[:] info) except -1 nogil
cdef int qr_factor_pivoted(
    scalar[:, :, :] a, scalar[:, :] tau, int32_t[:, :] pivots, int32_t[:] info
) except -1 nogil
# b becomes its product with Q or its adjoint. On entry, info is the factorization's.
cdef int apply_q(
    const scalar[:, :, :] factors, const scalar[:, :] tau, scalar[:, :, :] b, bint adjoint,
    int32_t[:] info,
) except -1 nogil
# On entry, info is the factorization's.
cdef int qr_solve(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const scalar[:, :, :] b,
    scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil
cdef int qr_solve_pivoted(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const int32_t[:, :] pivots,
    const scalar[:, :, :] b, scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil
# a becomes its eigenvectors.
cdef int eigh(scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info) except -1 nogil
cdef int eigvalsh(
    const scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil
# u is m x r and vh is r x n, or with `full_matrices` both are square.
cdef int svd(
    const scalar[:, :, :] a, scalar[:, :, :] u, real[:, :] s, scalar[:, :, :] vh,
    bint full_matrices, int32_t[:] info,
) except -1 nogil
cdef int svdvals(const scalar[:, :, :] a, real[:, :] s, int32_t[:] info) except -1 nogil
# As with compute_s=False. A negative rcond stands for None.
cdef int lstsq(
    const scalar[:, :, :] a, const scalar[:, :, :] b, scalar[:, :, :] x, real[:, :] residuals,
    int32_t[:] rank, double rcond, int32_t[:] info,
) except -1 nogil
# b is n x k. It never fails, so info becomes 0.
cdef int matmul(
    const scalar[:, :, :] a, const scalar[:, :, :] b, scalar[:, :, :] x, int32_t[:] info
) except -1 nogil
# a becomes its eigenvectors.
cdef int generalized_eigh(
    scalar[:, :, :] a, const scalar[:, :, :] b, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil
cdef int generalized_eigvalsh(
    const scalar[:, :, :] a, const scalar[:, :, :] b, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil
# In the next six, a becomes the result. For no floor, pass -INFINITY.
cdef int sqrtmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil
cdef int logmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil
cdef int expmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil
cdef int powmh(
    scalar[:, :, :] a, double p, double floor, bint upper, int32_t[:] info
) except -1 nogil
cdef int expm(scalar[:, :, :] a, int32_t[:] info) except -1 nogil
cdef int nearest_rotation(real[:, :, :] a, int32_t[:] info) except -1 nogil
# a becomes u. p is n x n, or if `left` m x m.
cdef int polar(scalar[:, :, :] a, scalar[:, :, :] p, bint left, int32_t[:] info) except -1 nogil
cdef int eigvals(const scalar[:, :, :] a, complex_scalar[:, :] w, int32_t[:] info) except -1 nogil
cdef int eig(
    const scalar[:, :, :] a, complex_scalar[:, :] w, complex_scalar[:, :, :] v, int32_t[:] info
) except -1 nogil
# a becomes T.
cdef int schur(scalar[:, :, :] a, scalar[:, :, :] z, int32_t[:] info) except -1 nogil
# b becomes the solution. dl and du have n - 1 elements.
cdef int solve_tridiagonal(
    const scalar[:, :] dl, const scalar[:, :] d, const scalar[:, :] du, scalar[:, :, :] b,
    int32_t[:] info,
) except -1 nogil
# b becomes the solution. Of ab's m diagonals, `lower` lie below the main one.
cdef int solve_banded(
    const scalar[:, :, :] ab, scalar[:, :, :] b, int64_t lower, int32_t[:] info
) except -1 nogil
# As `solve` with assume_a="sym", or if `hermitian` "her".
cdef int solve_symmetric(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, bint hermitian, int32_t[:] info
) except -1 nogil
cdef int rcond(const scalar[:, :, :] a, real[:] result, int32_t[:] info) except -1 nogil
# These two are `solve` and `inv` with rcond=`least`.
cdef int solve_conditioned(
    const scalar[:, :, :] a, scalar[:, :, :] b, double least, int32_t[:] info
) except -1 nogil
cdef int inv_conditioned(scalar[:, :, :] a, double least, int32_t[:] info) except -1 nogil

# On a GPU, queued on `stream`. Vectors and `info` are contiguous.

cdef int device_lu_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_lu_solve(
    int64_t count, int64_t n, int64_t k, const scalar* lu, Strides lu_strides,
    const int32_t* pivots, scalar* b, Strides b_strides, char trans, int32_t* info, void* stream,
) except -1 nogil
cdef int device_solve(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, int32_t* info, void* stream,
) except -1 nogil
cdef int device_inv(
    int64_t count, int64_t n, scalar* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil
cdef int device_det(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* result, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_slogdet(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* sign, real* logabsdet,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_cholesky(
    int64_t count, int64_t n, scalar* a, Strides a_strides, bint upper, int32_t* info, void* stream
) except -1 nogil
cdef int device_cholesky_solve(
    int64_t count, int64_t n, int64_t k, const scalar* factor, Strides factor_strides, scalar* b,
    Strides b_strides, bint upper, int32_t* info, void* stream,
) except -1 nogil
cdef int device_solve_positive(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, int32_t* info, void* stream,
) except -1 nogil
cdef int device_solve_triangular(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, char trans, bint unit_diagonal, int32_t* info, void* stream,
) except -1 nogil
cdef int device_qr(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* q,
    Strides q_strides, scalar* r, Strides r_strides, bint complete, int32_t* info, void* stream,
) except -1 nogil
cdef int device_qr_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_qr_factor_pivoted(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_apply_q(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, scalar* b, Strides b_strides, bint adjoint, int32_t* info, void* stream,
) except -1 nogil
cdef int device_qr_solve(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const scalar* b, Strides b_strides, scalar* x, Strides x_strides,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_qr_solve_pivoted(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const int32_t* pivots, const scalar* b, Strides b_strides, scalar* x,
    Strides x_strides, int32_t* info, void* stream,
) except -1 nogil
cdef int device_eigh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, real* w, bint upper, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_eigvalsh(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, real* w, bint upper,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_svd(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* u,
    Strides u_strides, real* s, scalar* vh, Strides vh_strides, bint full_matrices, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_svdvals(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, real* s, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_lstsq(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* a, Strides a_strides,
    const scalar* b, Strides b_strides, scalar* x, Strides x_strides, real* residuals,
    int32_t* rank, double rcond, int32_t* info, void* stream,
) except -1 nogil
cdef int device_matmul(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* a, Strides a_strides,
    const scalar* b, Strides b_strides, scalar* x, Strides x_strides, int32_t* info, void* stream,
) except -1 nogil
cdef int device_generalized_eigh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, const scalar* b, Strides b_strides,
    real* w, bint upper, int32_t* info, void* stream,
) except -1 nogil
cdef int device_generalized_eigvalsh(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, const scalar* b,
    Strides b_strides, real* w, bint upper, int32_t* info, void* stream,
) except -1 nogil
cdef int device_sqrtmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_logmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_expmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_powmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double p, double floor, bint upper,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_expm(
    int64_t count, int64_t n, scalar* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil
cdef int device_nearest_rotation(
    int64_t count, int64_t n, real* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil
cdef int device_polar(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* p, Strides p_strides,
    bint left, int32_t* info, void* stream,
) except -1 nogil
cdef int device_eigvals(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, complex_scalar* w, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_eig(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, complex_scalar* w,
    complex_scalar* v, Strides v_strides, int32_t* info, void* stream,
) except -1 nogil
cdef int device_schur(
    int64_t count, int64_t n, scalar* a, Strides a_strides, scalar* z, Strides z_strides,
    int32_t* info, void* stream,
) except -1 nogil
# Each diagonal has two strides: between systems, and between elements.
cdef int device_solve_tridiagonal(
    int64_t count, int64_t n, int64_t k, const scalar* dl, Strides dl_strides, const scalar* d,
    Strides d_strides, const scalar* du, Strides du_strides, scalar* b, Strides b_strides,
    int32_t* info, void* stream,
) except -1 nogil
cdef int device_solve_banded(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* ab, Strides ab_strides, scalar* b,
    Strides b_strides, int64_t lower, int32_t* info, void* stream,
) except -1 nogil
cdef int device_solve_symmetric(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, bint hermitian, int32_t* info, void* stream,
) except -1 nogil
cdef int device_rcond(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, real* result, int32_t* info,
    void* stream,
) except -1 nogil
cdef int device_solve_conditioned(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, double least, int32_t* info, void* stream,
) except -1 nogil
cdef int device_inv_conditioned(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double least, int32_t* info,
    void* stream,
) except -1 nogil
