// Which vector instructions this processor and its operating system allow.
#pragma once

namespace batchla::cpu {

inline int widest_vector_bytes() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return avx512 ? 64 : 32;
#else
  return 16;
#endif
}

}  // namespace batchla::cpu
