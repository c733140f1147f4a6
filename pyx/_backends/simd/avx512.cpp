// setup.py has the flags that make this differ from its siblings.
#include "batchla/kernels/simd.hpp"
