/* Timing the program's calls of the CUDA runtime and driver, and sampling where they come from. */
#include "recorder.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_CALLBACK_ID 2048
#define COUNTER_SLOTS 4096
#define ALWAYS_SAMPLED 32    /* the first calls of each function, and launches of each kernel */
#define RAREST_SAMPLING 256  /* after those, ever fewer, down to one call in this many */
#define SLOW_CALL_FACTOR 100 /* a call this many times slower than a backtrace always has one */

/* The calls that start work, wait for it, or are known to be slow. The others, such as
 * cudaGetDevice, are far more frequent and say nothing. */
static const char *const wanted[] = {
    "Launch",       "Memcpy",       "Memset",           "Synchronize", "Malloc",      "Alloc",
    "Free",         "HostRegister", "HostUnregister",   "MemCreate",   "MemRelease",  "MemMap",
    "MemUnmap",     "MemPrefetch",  "GraphInstantiate", "ModuleLoad",  "LibraryLoad", "LinkAdd",
    "LinkComplete", "CtxCreate",    "PrimaryCtxRetain", "DeviceReset",
};

static struct api {
    uint32_t name;
    bool is_launch;
} apis[2][MAX_CALLBACK_ID];
static _Atomic uint32_t counters[COUNTER_SLOTS];
static _Atomic uint64_t backtrace_cost = 10000;

/* A runtime call makes driver calls, which are part of it and are not recorded. */
static _Thread_local struct {
    const struct api *open;
    uint64_t start, random;
    uint32_t thread;
} current;

static bool is_wanted(const char *name) {
    for (size_t index = 0; index < COUNT(wanted); index++)
        if (strstr(name, wanted[index])) return !strstr(name, "Node") && !strstr(name, "Get");
    return false;
}

void calls_enable(CUpti_SubscriberHandle subscriber, bool on) {
    const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API,
                                            CUPTI_CB_DOMAIN_RUNTIME_API};
    for (size_t domain = 0; domain < COUNT(domains); domain++) {
        for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_ID; id++) {
            const char *name = NULL;
            if (cuptiGetCallbackName(domains[domain], id, &name) || !name || !is_wanted(name))
                continue;
            bool is_launch = strstr(name, "Launch");
            /* Launches are the commonest calls, and each one reaches the driver: once is enough. */
            if (is_launch && domains[domain] == CUPTI_CB_DOMAIN_RUNTIME_API) continue;
            apis[domain][id].is_launch = is_launch;
            cuptiEnableCallback(on, subscriber, domains[domain], id);
        }
    }
    cuptiGetLastError(); /* clears the errors of the ids that do not exist */
}

/* At random, since a fixed stride would always hit the same call of a loop's body. */
static bool wants_stack(const struct api *api, const CUpti_CallbackData *data, uint64_t duration) {
    uintptr_t key[] = {(uintptr_t)api, api->is_launch ? (uintptr_t)data->symbolName : 0};
    _Atomic uint32_t *counter = &counters[hash_bytes(0, key, sizeof key) % COUNTER_SLOTS];
    uint32_t seen = atomic_load_explicit(counter, memory_order_relaxed);
    if (seen < ALWAYS_SAMPLED * RAREST_SAMPLING)
        atomic_store_explicit(counter, seen + 1, memory_order_relaxed);
    current.random = current.random * UINT64_C(6364136223846793005) + 1;
    if ((current.random >> 33) % (seen + 1) < ALWAYS_SAMPLED) return true;
    return duration >
           SLOW_CALL_FACTOR * atomic_load_explicit(&backtrace_cost, memory_order_relaxed);
}

void calls_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const CUpti_CallbackData *data) {
    struct api *api = &apis[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id % MAX_CALLBACK_ID];
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (current.open) return;
        current.open = api;
        current.start = now();
        return;
    }
    if (current.open != api) return;
    current.open = NULL;
    if (!is_wanted_time(current.start)) return;
    if (!current.thread) current.thread = (uint32_t)syscall(SYS_gettid);
    if (!api->name) api->name = output_string(data->functionName);
    struct call_record record = {current.start,       now(),     current.thread,
                                 data->correlationId, api->name, 0};
    if (wants_stack(api, data, record.end - record.start)) {
        record.stack = stack_capture();
        atomic_store(&backtrace_cost, (7 * atomic_load(&backtrace_cost) + now() - record.end) / 8);
    }
    output_record(CHUNK_CALLS, &record, sizeof record);
}
