// NVIDIA's driver library.
#pragma once

#include "shims/cuda_api.h"

#include <stdbool.h>

typedef unsigned CUresult;

#define CUDA_ENUMERATOR(name, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) };

#define CUDA_FIELD(type, name) type name;
typedef struct CUDA_MEMCPY2D_st {
    CUDA_MEMCPY2D_FIELDS(CUDA_FIELD)
} CUDA_MEMCPY2D;

#define CUDA_MEMBER(name, ...) CUresult (*(name))(__VA_ARGS__);
struct cuda {
    CUDA_FUNCTIONS(CUDA_MEMBER)
    CUDA_OPTIONAL_FUNCTIONS(CUDA_MEMBER)
};

// Whether the program has loaded the driver. It looks again only after the process has loaded something new.
// One thread at a time.
bool cuda_is_loaded(void);
// NULL without a driver. It may call dlopen. There is no cuInit here: whoever has device memory has called it.
const struct cuda *cuda_load(void);
