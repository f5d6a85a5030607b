/* PC sampling with stall reasons. The hardware samples one context on each GPU. */
#include "recorder.h"

#include <cupti_profiler_target.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define MAX_DEVICES 64
#define MAX_REASONS 256
#define PCS_PER_READ 2048
#define PCS_AT_END 32768                 /* room for what CUPTI hands over only as sampling stops */
#define HARDWARE_BUFFER_BYTES (64 << 20) /* of GPU memory; CUPTI would take 512 MiB */
#define FIRST_BLACKWELL_MAJOR 10
#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"

static struct sampler {
    CUcontext context; /* NULL while the GPU is not sampled */
    bool is_claimed, has_failed;
    size_t reason_count;
    uint32_t reasons[MAX_REASONS], reason_names[MAX_REASONS];
    CUpti_PCSamplingData held; /* CUPTI fills this one on its own */
    CUpti_PCSamplingData read;
} samplers[MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Callbacks run under the driver's locks, so they must not wait for ever for the flushing thread.
 */
static bool take_lock(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 5;
    return !pthread_mutex_timedlock(&lock, &deadline);
}

/* The buffers stay for the GPU's next context. Pages that are never written cost nothing. */
static bool allocate(CUpti_PCSamplingData *data, size_t pcs, size_t reasons) {
    CUpti_PCSamplingPCData *all = data->pPcData;
    if (!all) {
        all = calloc(pcs, sizeof *all + reasons * sizeof *all->stallReason);
        if (!all) return false;
        CUpti_PCSamplingStallReason *stalls = (CUpti_PCSamplingStallReason *)(all + pcs);
        for (size_t pc = 0; pc < pcs; pc++) {
            all[pc].size = sizeof *all;
            all[pc].stallReason = stalls + pc * reasons;
        }
    }
    *data = (CUpti_PCSamplingData){.size = sizeof *data, .collectNumPcs = pcs, .pPcData = all};
    return true;
}

/* Chooses every stall reason but the "_not_issued" twins, which count the same samples again. */
static CUptiResult choose_reasons(struct sampler *sampler, CUcontext context, size_t *offered) {
    static char texts[MAX_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    char *names[MAX_REASONS];
    uint32_t indexes[MAX_REASONS];
    CUptiResult result =
        cuptiPCSamplingGetNumStallReasons(&(CUpti_PCSamplingGetNumStallReasonsParams){
            CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, context, offered});
    if (result) return result;
    if (!*offered || *offered > MAX_REASONS) return CUPTI_ERROR_NOT_SUPPORTED;
    for (size_t index = 0; index < *offered; index++) names[index] = texts[index];
    result = cuptiPCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
        CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context, *offered, indexes, names});
    sampler->reason_count = 0;
    for (size_t index = 0; !result && index < *offered; index++) {
        if (strncmp(names[index], STALL_PREFIX, strlen(STALL_PREFIX)) ||
            strstr(names[index], "_not_issued"))
            continue;
        sampler->reasons[sampler->reason_count] = indexes[index];
        sampler->reason_names[sampler->reason_count++] =
            output_string(names[index] + strlen(STALL_PREFIX));
    }
    return result;
}

#define ATTRIBUTE(name, ...)                                                                       \
    {                                                                                              \
        .attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name,                         \
        .attributeData = {__VA_ARGS__}                                                             \
    }

static CUptiResult configure(struct sampler *sampler, CUcontext context, uint32_t major) {
    size_t offered = 0;
    CUptiResult result = choose_reasons(sampler, context, &offered);
    if (result) return result;
    if (!allocate(&sampler->held, PCS_AT_END, offered) ||
        !allocate(&sampler->read, PCS_PER_READ, offered))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    CUpti_PCSamplingCollectionMode mode = settings.serialize
                                              ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
                                              : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS;
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = {settings.period}),
        ATTRIBUTE(STALL_REASON, .stallReasonData = {sampler->reason_count, sampler->reasons}),
        ATTRIBUTE(COLLECTION_MODE, .collectionModeData = {mode}),
        ATTRIBUTE(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&sampler->held}),
        ATTRIBUTE(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = {1}),
        ATTRIBUTE(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = {HARDWARE_BUFFER_BYTES}),
    };
    /* To set the buffer's size is reported to break sampling on some Blackwell GPUs. */
    size_t count = COUNT(attributes) - (major >= FIRST_BLACKWELL_MAJOR);
    return cuptiPCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
        CUpti_PCSamplingConfigurationInfoParamsSize, NULL, context, count, attributes});
}

static void disable(CUcontext context) {
    cuptiPCSamplingDisable(
        &(CUpti_PCSamplingDisableParams){CUpti_PCSamplingDisableParamsSize, NULL, context});
}

static void write_samples(const struct sampler *sampler, const CUpti_PCSamplingData *data) {
    for (size_t index = 0; index < data->totalNumPcs && index < data->collectNumPcs; index++) {
        const CUpti_PCSamplingPCData *pc = &data->pPcData[index];
        uint32_t function = output_string(pc->functionName);
        for (size_t stall = 0; stall < pc->stallReasonCount; stall++) {
            for (size_t known = 0; known < sampler->reason_count; known++) {
                if (sampler->reasons[known] != pc->stallReason[stall].pcSamplingStallReasonIndex)
                    continue;
                struct sample_record record = {pc->cubinCrc, function, (uint32_t)pc->pcOffset,
                                               sampler->reason_names[known],
                                               pc->stallReason[stall].samples};
                if (record.count) output_record(CHUNK_SAMPLES, &record, sizeof record);
            }
        }
    }
    struct dropped_record dropped = {0, data->droppedSamples};
    if (dropped.samples) output_record(CHUNK_DROPPED, &dropped, sizeof dropped);
}

static void drain(struct sampler *sampler, bool keep) {
    CUpti_PCSamplingGetDataParams get = {CUpti_PCSamplingGetDataParamsSize, NULL, sampler->context,
                                         &sampler->read};
    if (sampler->has_failed) return;
    do {
        sampler->read.totalNumPcs = sampler->read.remainingNumPcs = sampler->read.droppedSamples =
            0;
        CUptiResult result = cuptiPCSamplingGetData(&get);
        /* A full hardware buffer loses samples and passes. Anything else is for good. */
        sampler->has_failed = result && result != CUPTI_ERROR_OUT_OF_MEMORY;
        if (!output_check(sampler->has_failed ? NOTE_NO_SAMPLES : NOTE_SAMPLES_LOST, result))
            return;
        if (keep) write_samples(sampler, &sampler->read);
    } while (sampler->read.totalNumPcs == PCS_PER_READ);
}

/* Ranks that start together could all find the counters free. So a process first claims the GPU, by
 * binding an abstract socket to its UUID: that needs no file, is seen by every user, and ends with
 * the process. Nothing listens on it. */
static bool claim(const uint8_t uuid[16]) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0buildaudit-gpu-"};
    char *digits = strchr(address.sun_path + 1, 0);
    for (int byte = 0; byte < 16; byte++) sprintf(digits + 2 * byte, "%02x", uuid[byte]);
    int held = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (held < 0 || !bind(held, (struct sockaddr *)&address, sizeof address) || errno != EADDRINUSE)
        return true;
    close(held);
    return false;
}

/* Once sampling has failed to start, CUPTI traces nothing either. So this asks beforehand whether
 * the counters are forbidden, or held by DCGM or another profiler. */
static CUptiResult check_counters(CUcontext context) {
    CUpti_Profiler_GetCounterAvailability_Params query = {
        .structSize = CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE, .ctx = context};
    CUptiResult result = cuptiProfilerInitialize(&(CUpti_Profiler_Initialize_Params){
        .structSize = CUpti_Profiler_Initialize_Params_STRUCT_SIZE});
    if (!result) {
        result = cuptiProfilerGetCounterAvailability(&query); /* the first call gives the size */
        if (!result &&
            (query.pCounterAvailabilityImage = malloc(query.counterAvailabilityImageSize)))
            result = cuptiProfilerGetCounterAvailability(&query);
        free(query.pCounterAvailabilityImage);
        cuptiProfilerDeInitialize(&(CUpti_Profiler_DeInitialize_Params){
            .structSize = CUpti_Profiler_DeInitialize_Params_STRUCT_SIZE});
    }
    bool is_refused =
        result == CUPTI_ERROR_HARDWARE_BUSY || result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    return is_refused ? result : CUPTI_SUCCESS;
}

static CUptiResult enable(struct sampler *sampler, CUcontext context, uint32_t major) {
    CUptiResult result = check_counters(context);
    if (!result)
        result = cuptiPCSamplingEnable(
            &(CUpti_PCSamplingEnableParams){CUpti_PCSamplingEnableParamsSize, NULL, context});
    if (result) return result;
    result = configure(sampler, context, major);
    if (!result) {
        /* Left to start by itself, a sampler that cannot reports nothing, and crashes the program.
         */
        result = cuptiPCSamplingStart(
            &(CUpti_PCSamplingStartParams){CUpti_PCSamplingStartParamsSize, NULL, context});
        output_check(NOTE_NO_TIMELINE, result);
    }
    if (result) disable(context);
    return result;
}

void sampling_start(CUcontext context, const struct device_record *device) {
    if (!settings.period || device->device >= MAX_DEVICES || !take_lock()) return;
    struct sampler *sampler = &samplers[device->device];
    sampler->is_claimed = sampler->is_claimed || claim(device->uuid);
    if (sampler->context)
        output_note(NOTE_NO_SAMPLES, "SECOND_CONTEXT");
    else if (!sampler->is_claimed)
        output_note(NOTE_NO_SAMPLES, "SECOND_PROCESS");
    else if (output_check(NOTE_NO_SAMPLES, enable(sampler, context, device->major)))
        sampler->context = context;
    pthread_mutex_unlock(&lock);
}

void sampling_drain(bool keep) {
    if (!take_lock()) return;
    for (size_t device = 0; device < MAX_DEVICES; device++)
        if (samplers[device].context) drain(&samplers[device], keep);
    pthread_mutex_unlock(&lock);
}

void sampling_stop(CUcontext context, bool keep) {
    if (!take_lock()) return;
    for (struct sampler *sampler = samplers; sampler < samplers + MAX_DEVICES; sampler++) {
        if (!sampler->context || (context && sampler->context != context)) continue;
        drain(sampler, keep);
        disable(sampler->context);
        sampler->context = NULL;
        sampler->has_failed = false;
        if (!keep) continue;
        write_samples(sampler, &sampler->held);
        if (sampler->held.remainingNumPcs) output_note(NOTE_SAMPLES_LOST, "END_BUFFER_FULL");
    }
    pthread_mutex_unlock(&lock);
}
