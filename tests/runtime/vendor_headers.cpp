// Compiles only if batchla's prototypes and constants agree with NVIDIA's own headers.
#include <type_traits>

#include "batchla/vendor/constants.h"
#include "batchla/vendor/cublas.hpp"
#include "batchla/vendor/cusolver.hpp"
#include "batchla/vendor/driver.hpp"
// Last, because some of the constants are macros here.
#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>

// Two types are passed alike if they have the same size and kind. A void* stands for any pointer.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Target = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<Target>) {
      return true;
    } else {
      return passed_alike<Target, std::remove_pointer_t<Theirs>>();
    }
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class... Ours, class Status, class... Theirs>
constexpr bool called_alike(int (*)(Ours...), Status (*)(Theirs...)) {
  return passed_alike<int, Status>() && (passed_alike<Ours, Theirs>() && ...);
}

#define ROUTINE(name, parameters) static_assert(called_alike((int(*) parameters) nullptr, name));
#define TYPED(prefix, name, parameters) \
  ROUTINE(prefix##S##name, parameters)  \
  ROUTINE(prefix##D##name, parameters)  \
  ROUTINE(prefix##C##name, parameters)  \
  ROUTINE(prefix##Z##name, parameters)
#define CUBLAS_TYPED(name, parameters) TYPED(cublas, name, parameters)
#define CUSOLVER_TYPED(name, parameters) TYPED(cusolverDn, name, parameters)
#define CUSOLVER_RENAMED(real, complex, name, parameters) \
  ROUTINE(cusolverDnS##real##name, parameters)            \
  ROUTINE(cusolverDnD##real##name, parameters)            \
  ROUTINE(cusolverDnC##complex##name, parameters) ROUTINE(cusolverDnZ##complex##name, parameters)
#define CUSOLVER_UNITARY(name, parameters) CUSOLVER_RENAMED(or, un, name, parameters)
#define CUSOLVER_HERMITIAN(name, parameters) CUSOLVER_RENAMED(sy, he, name, parameters)
#define CONSTANT(name, value) static_assert(int(name) == value);

BATCHLA_DRIVER(ROUTINE)
BATCHLA_DRIVER_CONSTANTS(CONSTANT)
BATCHLA_CUBLAS(ROUTINE)
BATCHLA_CUBLAS_TYPED(CUBLAS_TYPED)
BATCHLA_CUBLAS_CONSTANTS(CONSTANT)
BATCHLA_CUSOLVER(ROUTINE)
BATCHLA_CUSOLVER_TYPED(CUSOLVER_TYPED)
BATCHLA_CUSOLVER_UNITARY(CUSOLVER_UNITARY)
BATCHLA_CUSOLVER_HERMITIAN(CUSOLVER_HERMITIAN)
#if CUSOLVER_VERSION >= 11701
BATCHLA_CUSOLVER_OPTIONAL(ROUTINE)
#endif
BATCHLA_CUSOLVER_CONSTANTS(CONSTANT)

static_assert(offsetof(batchla::PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
