#include "core/buffer/gpu_crc.h"

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/buffer/staging.h"

#include <string.h>
#include <sys/param.h>

enum {
    THREADS = 256, // of a block: one for each entry of the table
    MOST_BLOCKS = 256,
    LEAST_CHUNK = 256,
};
#define LEAST_FOR_KERNEL (256 * KIB)

// Any reflected CRC of up to 64 bits that starts from and ends with all ones. `one` is the polynomial 1, which is the
// top bit. Each thread takes `chunk` bytes and multiplies their CRC by x^(8 * the bytes after them in its block); the
// sum of these is the block's CRC, which goes to `partials`.
static const char ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"

    // a * b modulo the polynomial
    ".func (.reg .b64 product) multiply(.reg .b64 left, .reg .b64 right, .reg .b64 polynomial, .reg .b64 one) {\n"
    "    .reg .b64 b, bit, t;\n"
    "    .reg .pred p;\n"
    "    mov.b64 product, 0;\n"
    "    mov.b64 b, right;\n"
    "    mov.b64 bit, one;\n"
    "next_bit:\n"
    "    and.b64 t, left, bit;\n"
    "    setp.ne.u64 p, t, 0;\n"
    "    @p xor.b64 product, product, b;\n"
    "    and.b64 t, b, 1;\n"
    "    setp.ne.u64 p, t, 0;\n"
    "    shr.u64 b, b, 1;\n"
    "    @p xor.b64 b, b, polynomial;\n"
    "    shr.u64 bit, bit, 1;\n"
    "    setp.ne.u64 p, bit, 0;\n"
    "    @p bra next_bit;\n"
    "    ret;\n"
    "}\n"

    ".visible .entry s3shunt_crc(.param .u64 data_in, .param .u64 length_in, .param .u64 chunk_in,\n"
    "        .param .u64 polynomial_in, .param .u64 one_in, .param .u64 partials_in) .reqntid 256, 1, 1 {\n"
    "    .shared .align 8 .b64 table[256];\n"
    "    .shared .align 8 .b64 sum;\n"
    "    .reg .b64 data, length, chunk, polynomial, one, partials, ones, thread, block, entries;\n"
    "    .reg .b64 at, end, block_end, after, crc, x8, power, t;\n"
    "    .reg .b32 index;\n"
    "    .reg .pred p, first;\n"
    "    ld.param.u64 data, [data_in];\n"
    "    ld.param.u64 length, [length_in];\n"
    "    ld.param.u64 chunk, [chunk_in];\n"
    "    ld.param.u64 polynomial, [polynomial_in];\n"
    "    ld.param.u64 one, [one_in];\n"
    "    ld.param.u64 partials, [partials_in];\n"
    "    mov.u32 index, %tid.x;\n"
    "    cvt.u64.u32 thread, index;\n"
    "    mov.u32 index, %ctaid.x;\n"
    "    cvt.u64.u32 block, index;\n"
    "    setp.eq.u64 first, thread, 0;\n"
    "    sub.u64 t, one, 1;\n"
    "    or.b64 ones, one, t;\n"
    "    shr.u64 x8, one, 8;\n"

    // table[thread] = thread * x^8
    "    call (crc), multiply, (x8, thread, polynomial, one);\n"
    "    mov.u64 entries, table;\n"
    "    mad.lo.u64 t, thread, 8, entries;\n"
    "    st.shared.u64 [t], crc;\n"
    "    @first st.shared.u64 [sum], 0;\n"
    "    bar.sync 0;\n"

    // This thread's bytes are [at, end).
    "    mad.lo.u64 t, block, 256, 256;\n"
    "    mul.lo.u64 block_end, t, chunk;\n"
    "    min.u64 block_end, block_end, length;\n"
    "    mad.lo.u64 t, block, 256, thread;\n"
    "    mul.lo.u64 at, t, chunk;\n"
    "    setp.ge.u64 p, at, block_end;\n"
    "    @p bra summed;\n"
    "    add.u64 end, at, chunk;\n"
    "    min.u64 end, end, block_end;\n"
    "    sub.u64 after, block_end, end;\n"
    "    cvta.to.global.u64 data, data;\n"
    "    add.u64 at, at, data;\n"
    "    add.u64 end, end, data;\n"

    "    mov.b64 crc, ones;\n"
    "next_byte:\n"
    "    ld.global.u8 t, [at];\n"
    "    xor.b64 t, t, crc;\n"
    "    and.b64 t, t, 255;\n"
    "    mad.lo.u64 t, t, 8, entries;\n"
    "    ld.shared.u64 t, [t];\n"
    "    shr.u64 crc, crc, 8;\n"
    "    xor.b64 crc, crc, t;\n"
    "    add.u64 at, at, 1;\n"
    "    setp.lt.u64 p, at, end;\n"
    "    @p bra next_byte;\n"
    "    xor.b64 crc, crc, ones;\n"

    // crc *= x^(8 * after), by repeated squaring
    "    mov.b64 power, x8;\n"
    "next_power:\n"
    "    and.b64 t, after, 1;\n"
    "    setp.eq.u64 p, t, 0;\n"
    "    @p bra square;\n"
    "    call (t), multiply, (crc, power, polynomial, one);\n"
    "    mov.b64 crc, t;\n"
    "square:\n"
    "    call (t), multiply, (power, power, polynomial, one);\n"
    "    mov.b64 power, t;\n"
    "    shr.u64 after, after, 1;\n"
    "    setp.ne.u64 p, after, 0;\n"
    "    @p bra next_power;\n"
    "    red.shared.xor.b64 [sum], crc;\n"

    "summed:\n"
    "    bar.sync 0;\n"
    "    @!first ret;\n"
    "    ld.shared.u64 crc, [sum];\n"
    "    cvta.to.global.u64 partials, partials;\n"
    "    mad.lo.u64 t, block, 8, partials;\n"
    "    st.global.u64 [t], crc;\n"
    "    ret;\n"
    "}\n";

// A container may lack the driver's PTX compiler, or the GPU be too full for a module.
static bool load_kernel(struct gpu_memory *gpu)
{
    struct lane *lane = gpu->lane;
    if (lane->crc_kernel_tried)
        return lane->crc_kernel != NULL;
    lane->crc_kernel_tried = true;
    CUresult result = gpu->cuda->cuModuleLoadData(&lane->module, ptx);
    if (result == CUDA_SUCCESS)
        result = gpu->cuda->cuModuleGetFunction(&lane->crc_kernel, lane->module, "s3shunt_crc");
    if (result != CUDA_SUCCESS)
        log_message(LOG_INFO, "GPU %d did not load the checksum kernel (%s), so the CPU computes its checksums",
                    gpu->ordinal, gpu_result_name(gpu->cuda, result));
    return result == CUDA_SUCCESS;
}

static bool crc_by_kernel(struct gpu_memory *gpu, enum crc_kind kind, size_t offset, uint64_t length, uint64_t *crc)
{
    struct lane *lane = gpu->lane;
    unsigned bits = kind == CRC_64NVME ? 64 : 32;
    uint64_t one = (uint64_t)1 << (bits - 1);
    uint64_t polynomial = crc_combine(kind, one, 0, bits / 8); // x^bits leaves the polynomial's other terms
    uint64_t chunk = MAX(LEAST_CHUNK, howmany(length, (uint64_t)MOST_BLOCKS * THREADS));
    uint64_t per_block = chunk * THREADS, blocks = howmany(length, per_block);
    CUdeviceptr data = gpu_address(gpu->memory.data) + offset, partials = gpu_address(lane->slots[0].bytes);
    void *parameters[] = {&data, &length, &chunk, &polynomial, &one, &partials};

    static const char what[] = "checksum the GPU buffer";
    if (!staging_settle(gpu) ||
        !gpu_check(gpu,
                   gpu->cuda->cuLaunchKernel(lane->crc_kernel, (unsigned)blocks, 1, 1, THREADS, 1, 1, 0, lane->stream,
                                             parameters, NULL),
                   what) ||
        !gpu_check(gpu, gpu->cuda->cuStreamSynchronize(lane->stream), what))
        return false;
    for (uint64_t block = 0; block < blocks; block++) {
        uint64_t partial;
        memcpy(&partial, lane->slots[0].bytes + block * sizeof partial, sizeof partial);
        *crc = crc_combine(kind, *crc, partial, MIN(per_block, length - block * per_block));
    }
    return true;
}

static bool crc_by_staging(struct gpu_memory *gpu, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc)
{
    for (size_t done = 0, step; done < length; done += step) {
        step = length - done;
        const char *bytes = staging_peek(gpu, offset + done, &step);
        if (!bytes)
            return false;
        *crc = crc_update(kind, *crc, bytes, step);
    }
    return true;
}

bool gpu_crc(struct gpu_memory *gpu, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc)
{
    *crc = 0;
    // A kernel would pull managed pages onto the GPU, and push the program's own out.
    if (length >= LEAST_FOR_KERNEL && !gpu->managed && load_kernel(gpu))
        return crc_by_kernel(gpu, kind, offset, length, crc);
    return crc_by_staging(gpu, kind, offset, length, crc);
}
