/* The GPU's side of the timeline, with JIT and NVTX, from CUPTI's activity buffers.
 *
 * Each record is read through its structure of CUDA 12.0. Later versions only add fields at the
 * end, so this also holds when the program has loaded a newer CUPTI than the one built against.
 */
#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL_BUFFER_BYTES (32 << 10)
#define LARGE_BUFFER_BYTES (256 << 10)
#define MAX_BUFFERS 512

/* CUpti_ActivityOverheadKind; older headers lack the names. */
enum {
    DRIVER_COMPILER = 1,
    CUPTI_SETUP = 3 << 16,
    MODULE_LOADING = 4 << 16,
    FUNCTION_LOADING = 5 << 16
};

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_JIT,
    CUPTI_ACTIVITY_KIND_OVERHEAD,
    CUPTI_ACTIVITY_KIND_MARKER,
};
static _Atomic uint64_t incomplete;
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_finished;

/* Buffers are reused, since fresh pages would cost the launching thread a fault each. */
static struct {
    pthread_mutex_t lock;
    uint8_t *spare[MAX_BUFFERS];
    size_t spares, allocated, size;
    uint64_t last_request;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .size = SMALL_BUFFER_BYTES};

static bool is_kept(uint64_t start, uint64_t end) {
    if (start && end >= start) return is_wanted_time(start);
    atomic_fetch_add(&incomplete, 1);
    return false;
}

static void write_kernel(const CUpti_ActivityKernel9 *k) {
    struct kernel_record record = {
        k->start,
        k->end,
        k->deviceId,
        k->streamId,
        k->correlationId,
        output_string(k->name),
        {k->gridX, k->gridY, k->gridZ},
        {k->blockX, k->blockY, k->blockZ},
        k->registersPerThread,
        k->staticSharedMemory + k->dynamicSharedMemory,
    };
    if (is_kept(k->start, k->end)) output_record(CHUNK_KERNELS, &record, sizeof record);
}

#define COPY_OF(c)                                                                                 \
    .start = (c)->start, .end = (c)->end, .bytes = (c)->bytes, .device = (c)->deviceId,            \
    .stream = (c)->streamId, .correlation = (c)->correlationId

static void write_copy(struct copy_record record) {
    if (is_kept(record.start, record.end)) output_record(CHUNK_COPIES, &record, sizeof record);
}

static void write_overhead(uint64_t start, uint64_t end, enum overhead kind) {
    struct overhead_record record = {start, end, kind, 0};
    if (is_wanted_time(start) && end >= start)
        output_record(CHUNK_OVERHEADS, &record, sizeof record);
}

static void write_marker(const CUpti_ActivityMarker2 *m) {
    bool is_end = m->flags & CUPTI_ACTIVITY_FLAG_MARKER_END;
    if (!is_wanted_time(m->timestamp) || !(is_end || m->flags & CUPTI_ACTIVITY_FLAG_MARKER_START))
        return;
    uint32_t name = is_end ? 0 : output_string(m->name);
    struct marker_record record = {m->timestamp, m->id, m->objectId.pt.threadId, name, is_end};
    output_record(CHUNK_MARKERS, &record, sizeof record);
}

static void write_activity(const CUpti_Activity *activity) {
    const void *any = activity;
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        write_kernel(any);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy5 *copy = any;
        bool pageable = copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                        copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
        write_copy(
            (struct copy_record){COPY_OF(copy), .kind = copy->copyKind, .is_pageable = pageable});
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        const CUpti_ActivityMemcpyPtoP4 *copy = any;
        write_copy((struct copy_record){COPY_OF(copy), .kind = copy->copyKind});
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *set = any;
        write_copy((struct copy_record){COPY_OF(set), .is_memset = true});
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_JIT) {
        const CUpti_ActivityJit *jit = any;
        bool compiled = jit->jitOperationType == CUPTI_ACTIVITY_JIT_OPERATION_COMPILE;
        write_overhead(jit->start, jit->end, compiled ? OVERHEAD_JIT : OVERHEAD_MODULE_LOAD);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_OVERHEAD) {
        const CUpti_ActivityOverhead *overhead = any;
        uint32_t kind = overhead->overheadKind;
        bool loading =
            kind == DRIVER_COMPILER || kind == MODULE_LOADING || kind == FUNCTION_LOADING;
        if (loading || kind == CUPTI_SETUP)
            write_overhead(overhead->start, overhead->end,
                           loading ? OVERHEAD_MODULE_LOAD : OVERHEAD_PROFILER);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MARKER) {
        write_marker(any);
    }
}

/* A buffer comes back only when all its work has ended, and a kill loses those that have not. So
 * they are small, unless they fill quickly. With no buffer, CUPTI drops records and counts them. */
static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    uint64_t time = now();
    pthread_mutex_lock(&pool.lock);
    bool is_busy = time - pool.last_request < 20 * MILLISECOND;
    if (is_busy && pool.size < LARGE_BUFFER_BYTES) pool.size *= 2;
    if (!is_busy && pool.size > SMALL_BUFFER_BYTES) pool.size /= 2;
    pool.last_request = time;
    *buffer = pool.spares ? pool.spare[--pool.spares] : NULL;
    if (!*buffer && pool.allocated < MAX_BUFFERS && (*buffer = malloc(LARGE_BUFFER_BYTES)))
        pool.allocated++;
    *size = *buffer ? pool.size : 0;
    *most_records = 0;
    pthread_mutex_unlock(&pool.lock);
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    int saved_errno = errno;
    size_t dropped = 0;
    CUpti_Activity *activity = NULL;
    while (used && cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS)
        write_activity(activity);
    (void)size;
    pthread_mutex_lock(&pool.lock);
    if (buffer && pool.spares < MAX_BUFFERS) pool.spare[pool.spares++] = buffer;
    pthread_mutex_unlock(&pool.lock);
    cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    struct dropped_record record = {dropped + atomic_exchange(&incomplete, 0), 0};
    if (record.events && now() < settings.stop)
        output_record(CHUNK_DROPPED, &record, sizeof record);
    errno = saved_errno;
}

bool activity_prepare(void) {
    cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    return output_check(NOTE_NO_TIMELINE, cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
}

void activity_enable(bool on) {
    for (size_t index = 0; index < COUNT(kinds); index++) {
        CUptiResult result =
            on ? cuptiActivityEnable(kinds[index]) : cuptiActivityDisable(kinds[index]);
        if (on && kinds[index] == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            output_check(NOTE_NO_TIMELINE, result);
    }
}

/* This has a thread to itself, as it waits for as long as launches find the GPU's queue full. */
void *activity_flush_periodically(void *unused) {
    for (bool is_over = false; !is_over;) {
        usleep(FLUSH_INTERVAL / 1000);
        pthread_mutex_lock(&flush_lock);
        is_over = has_finished;
        if (!is_over) cuptiActivityFlushAll(0);
        pthread_mutex_unlock(&flush_lock);
    }
    return unused;
}

void activity_finish(void) {
    pthread_mutex_lock(&flush_lock);
    has_finished = true;
    activity_enable(false);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&flush_lock);
}
