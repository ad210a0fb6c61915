// Compiles only if our declarations agree with NVIDIA's cuda.h, whose folder must be on the include path.
#include <cuda.h>

#include "tests/cuda/program_api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
CUDA_CONSTANTS(SAME_VALUE)
CUDA_PROGRAM_CONSTANTS(SAME_VALUE)

// A second declaration with other types is an error, as is a second typedef.
#define SAME_TYPE(name, ...) unsigned name(__VA_ARGS__);
#define DECLARED(name, ...) _Static_assert(sizeof(&(name)), #name);
CUDA_FUNCTIONS(DECLARED)
CUDA_OPTIONAL_FUNCTIONS(DECLARED)
CUDA_FUNCTIONS(SAME_TYPE)
CUDA_OPTIONAL_FUNCTIONS(SAME_TYPE)
CUDA_PROGRAM_FUNCTIONS(SAME_TYPE)

#define FIELD(type, name) type name;
struct our_copy {
    CUDA_MEMCPY2D_FIELDS(FIELD)
};
#define SAME_FIELD(type, name)                                                                     \
    _Static_assert(offsetof(struct our_copy, name) == offsetof(CUDA_MEMCPY2D, name) &&             \
                       __builtin_types_compatible_p(type, __typeof__(((CUDA_MEMCPY2D *)0)->name)), \
                   #name);
CUDA_MEMCPY2D_FIELDS(SAME_FIELD)
_Static_assert(sizeof(struct our_copy) == sizeof(CUDA_MEMCPY2D), "CUDA_MEMCPY2D");
