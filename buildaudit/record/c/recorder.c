/* The recorder's life: the entry point, the thread that flushes, and the end. */
#include "recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_FINISH_TIME (20 * SECOND)
/* CUPTI adds up an instruction's samples until they are read. To read them ever more rarely keeps a
 * long run's file small, and a kill loses at most this fraction of them. */
#define SAMPLE_READS_PER_RUN 20

struct settings settings;

static CUpti_SubscriberHandle subscriber;
static pid_t owner; /* a forked child has neither the thread nor CUDA, and must do nothing */
static sem_t wake, finished;
static _Atomic enum ending requested_ending;
static atomic_bool is_child, code_unloaded;

uint64_t now(void) {
    uint64_t time = 0;
    cuptiGetTimestamp(&time);
    return time;
}

bool is_wanted_time(uint64_t time) { return settings.start <= time && time < settings.stop; }

static void finish_at_exit(void) { finish(ENDING_EXIT); }

static uint64_t wall_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static bool wait_for(sem_t *semaphore, uint64_t nanoseconds) {
    uint64_t end = wall_clock() + nanoseconds;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    while (sem_timedwait(semaphore, &deadline))
        if (errno != EINTR) return false;
    return true;
}

/* So that the diagnosis does not charge our own time to the program. */
static void write_own_time(uint64_t start) {
    struct overhead_record record = {start, now(), OVERHEAD_PROFILER, 0};
    if (is_wanted_time(start)) output_record(CHUNK_OVERHEADS, &record, sizeof record);
}

static void on_context_created(CUcontext context) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    CUresult (*get_name)(char *, int, CUdevice), (*get_uuid)(void *, CUdevice);
    CUresult (*get_attribute)(uint32_t *, CUdevice_attribute, CUdevice);
    uint64_t start = now();
    struct device_record record = {0};
    char name[256] = "";
    if (!driver || cuptiGetDeviceId(context, &record.device)) return;
    *(void **)&get_name = dlsym(driver, "cuDeviceGetName");
    *(void **)&get_uuid = dlsym(driver, "cuDeviceGetUuid_v2");
    *(void **)&get_attribute = dlsym(driver, "cuDeviceGetAttribute");
    if (!get_name || !get_uuid || !get_attribute) return;
    CUdevice device = (CUdevice)record.device;
    get_name(name, sizeof name, device);
    get_uuid(record.uuid, device);
    get_attribute(&record.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    get_attribute(&record.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    get_attribute(&record.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    record.name = output_string(name);
    output_record(CHUNK_DEVICES, &record, sizeof record);
    sampling_start(context, &record);
    /* Exit handlers run last in, first out, and CUPTI has only now set up what sampling needs. */
    atexit(finish_at_exit);
    write_own_time(start);
}

/* The stack tells a library's kernels from the program's own. */
static void on_module_loaded(const CUpti_ModuleResourceData *module) {
    CUpti_GetCubinCrcParams crc = {CUpti_GetCubinCrcParamsSize, module->cubinSize, module->pCubin,
                                   0};
    uint64_t start = now();
    if (!module->pCubin || !module->cubinSize || cuptiGetCubinCrc(&crc)) return;
    output_cubin(crc.cubinCrc, module->pCubin, module->cubinSize);
    struct cubin_record record = {crc.cubinCrc, stack_capture(), 0};
    output_record(CHUNK_CUBINS, &record, sizeof record);
    write_own_time(start);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        sampling_stop(data->context, is_wanted_time(now()));
    if (atomic_load(&requested_ending) || output_ending()) return;
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) on_context_created(data->context);
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) on_module_loaded(data->resourceDescriptor);
    if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) atomic_store(&code_unloaded, true);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data) {
    int saved_errno = errno;
    (void)unused;
    if (atomic_load(&is_child)) return;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else
        calls_callback(domain, id, data);
    errno = saved_errno;
}

static enum ending due_ending(void) {
    if (atomic_load(&requested_ending)) return atomic_load(&requested_ending);
    return now() >= settings.stop ? ENDING_DURATION : output_ending();
}

static enum ending record_until_due(void) {
    uint64_t first = now() > settings.start ? now() : settings.start, next_samples = 0;
    for (;;) {
        wait_for(&wake, FLUSH_INTERVAL);
        enum ending ending = due_ending();
        if (ending) return ending;
        uint64_t time = now();
        /* A new module may take an old one's addresses, so the old one's samples are read first. */
        if (time >= next_samples || settings.serialize || atomic_exchange(&code_unloaded, false)) {
            sampling_drain(time >= first);
            next_samples = time >= first ? time + (time - first) / SAMPLE_READS_PER_RUN : 0;
        }
        output_flush();
    }
}

static void *flush_periodically(void *unused) {
    enum ending ending = record_until_due();
    bool has_begun = now() >= settings.start;
    if (ending == ENDING_DURATION) sampling_drain(true);
    /* Kernels that began in time get a moment to end. */
    if (ending == ENDING_DURATION && !atomic_load(&requested_ending)) wait_for(&wake, SECOND);
    calls_enable(subscriber, false);
    activity_finish();
    output_flush(); /* the timeline is safe, should stopping the sampler take too long */
    /* Stopping the sampler may wait for the GPU or break a graph capture, so it stays on for as
     * long as the program runs. */
    if (ending == ENDING_EXIT || ending == ENDING_RIVAL) sampling_stop(NULL, has_begun);
    if (ending == ENDING_SIZE) sampling_drain(true);
    output_close(ending);
    while (!atomic_load(&requested_ending)) {
        sampling_drain(false);
        wait_for(&wake, SECOND);
    }
    sampling_stop(NULL, false);
    cuptiUnsubscribe(subscriber);
    sem_post(&finished);
    return unused;
}

/* The flushing thread does the work, so that the program goes on even if CUPTI never returns. */
void finish(enum ending ending) {
    enum ending none = ENDING_NONE;
    if (getpid() != owner || !atomic_compare_exchange_strong(&requested_ending, &none, ending))
        return;
    sem_post(&wake);
    wait_for(&finished, MAX_FINISH_TIME);
}

static void after_fork(void) { atomic_store(&is_child, true); }

static bool start_thread(void *(*work)(void *)) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all); /* the program's signals must go to its own threads */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

static uint64_t number(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Under WSL, CUPTI's clock is not the time of day. */
static uint64_t moment(const char *variable, uint64_t otherwise) {
    return number(variable) ? number(variable) - wall_clock() + now() : otherwise;
}

static bool attach(void) {
    const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    };
    CUptiResult result = cuptiSubscribe(&subscriber, on_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        output_close(ENDING_RIVAL);
        return false;
    }
    if (!output_check(NOTE_NO_TIMELINE, result)) return false;
    stacks_prepare();
    if (activity_prepare()) {
        for (size_t index = 0; index < COUNT(resources); index++)
            cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[index]);
        /* Even during a delay: CUPTI refuses to start tracing kernels once it samples them. */
        activity_enable(true);
        calls_enable(subscriber, true);
        if (start_thread(flush_periodically)) {
            start_thread(activity_flush_periodically); /* without it, buffers come only when full */
            return true;
        }
        output_note(NOTE_NO_TIMELINE, "NO_THREAD");
        activity_enable(false);
    }
    cuptiUnsubscribe(subscriber);
    return false;
}

/* The driver calls this from cuInit. Anything but 1 would fail the program's first CUDA call. */
__attribute__((visibility("default"))) int InitializeInjection(void) {
    const char *directory = getenv("BUILDAUDIT_RECORDING");
    int saved_errno = errno;
    if (!directory || settings.directory) return 1;
    settings = (struct settings){
        .directory = strdup(directory),
        .start = moment("BUILDAUDIT_START", 0),
        .stop = moment("BUILDAUDIT_STOP", UINT64_MAX),
        .max_bytes = number("BUILDAUDIT_MAX_BYTES"),
        .period = (uint32_t)number("BUILDAUDIT_PERIOD"),
        .serialize = number("BUILDAUDIT_SERIALIZE"),
    };
    sem_init(&wake, 0, 0);
    sem_init(&finished, 0, 0);
    if (settings.directory && output_open()) {
        if (attach()) {
            owner = getpid();
            pthread_atfork(NULL, NULL, after_fork);
            atexit(finish_at_exit);
            rivals_watch();
        } else {
            output_close(ENDING_EXIT);
        }
    }
    dlerror(); /* the symbols that were not found are no error of the program's */
    errno = saved_errno;
    return 1;
}
