/* The recorder: a library that the CUDA driver loads through CUDA_INJECTION64_PATH.
 *
 * It runs inside the user's program, so it prints nothing, installs no signal handler, never waits
 * for the GPU, and answers every failure by recording less. docs/recording.md describes the file
 * that it writes, and profiles/recording_format.py reads it.
 */
#ifndef RECORDER_H
#define RECORDER_H

#define _GNU_SOURCE
/* Not cupti.h, which needs headers that NVIDIA's wheels leave out. */
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_pcsampling.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FORMAT_VERSION 1
#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define FLUSH_INTERVAL (100 * MILLISECOND)
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum chunk {
    /* These hold any number of records of one size. */
    CHUNK_CALLS = 1,
    CHUNK_KERNELS,
    CHUNK_COPIES,
    CHUNK_OVERHEADS,
    CHUNK_MARKERS,
    CHUNK_SAMPLES,
    CHUNK_DROPPED,
    CHUNK_DEVICES,
    CHUNK_CUBINS,
    CHUNK_NOTES,
    /* These hold one definition: its id, and then its content. */
    CHUNK_STRING = 32,
    CHUNK_STACK,
};

/* Why the recording ended. It is rewritten in the file's header, which needs no free space. */
enum ending { ENDING_NONE, ENDING_EXIT, ENDING_DURATION, ENDING_SIZE, ENDING_WRITE, ENDING_RIVAL };
enum overhead { OVERHEAD_JIT, OVERHEAD_MODULE_LOAD, OVERHEAD_PROFILER };
enum note { NOTE_NO_TIMELINE, NOTE_NO_SAMPLES, NOTE_SAMPLES_LOST, NOTE_PYTHON_VERSION };

/* Names, files and stacks are the ids of definitions; 0 is none. Times are nanoseconds. */
struct call_record {
    uint64_t start, end;
    uint32_t thread, correlation, name, stack;
};
struct kernel_record {
    uint64_t start, end;
    uint32_t device, stream, correlation, name, grid[3], block[3], registers, shared;
};
struct copy_record {
    uint64_t start, end, bytes;
    uint32_t device, stream, correlation;
    uint8_t kind, is_memset, is_pageable, unused;
};
struct overhead_record {
    uint64_t start, end;
    uint32_t kind, unused;
};
struct marker_record {
    uint64_t time;
    uint32_t id, thread, name, is_end;
};
struct sample_record {
    uint64_t cubin;
    uint32_t function, offset, reason, count;
};
struct dropped_record {
    uint64_t events, samples;
};
struct device_record {
    uint8_t uuid[16];
    uint32_t device, name, major, minor, multiprocessors, unused;
};
struct cubin_record {
    uint64_t cubin;
    uint32_t stack, unused;
};
struct note_record {
    uint32_t note, detail;
};
/* In native code `detail` is the file's build-id and `position` an address in it. In Python they
 * are the function's name and the line. */
struct frame {
    uint32_t file, detail, position, is_python;
};

/* recorder.c */
struct settings {
    const char *directory;
    uint64_t start, stop; /* the time to record, on the clock of now() */
    uint64_t max_bytes;
    uint32_t period; /* a sample every 2^period cycles; 0 for no samples */
    bool serialize;
};
extern struct settings settings;
uint64_t now(void);
bool is_wanted_time(uint64_t time);
void finish(enum ending ending);

/* output.c: all are safe from any thread. */
bool output_open(void);
void output_record(enum chunk chunk, const void *record, size_t size);
uint32_t output_string(const char *text);
uint32_t output_find(uint64_t key);
uint32_t output_define(uint64_t key, enum chunk chunk, const void *content, size_t size);
void output_note(enum note note, const char *detail);
bool output_check(enum note note, CUptiResult result); /* notes a failure; true on success */
void output_cubin(uint64_t crc, const void *data, size_t size);
void output_flush(void);
void output_close(enum ending ending);
enum ending output_ending(void);
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);

/* stacks.c and python.c */
void stacks_prepare(void);
uint32_t stack_capture(void);
void python_prepare(void);
size_t python_frames(struct frame *frames, size_t most);

/* calls.c */
void calls_enable(CUpti_SubscriberHandle subscriber, bool on);
void calls_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const CUpti_CallbackData *data);

/* activity.c */
bool activity_prepare(void);
void activity_enable(bool on);
void *activity_flush_periodically(void *unused);
void activity_finish(void);

/* sampling.c */
void sampling_start(CUcontext context, const struct device_record *device);
void sampling_drain(bool keep);
void sampling_stop(CUcontext context, bool keep); /* NULL for every context */

/* rivals.c */
void rivals_watch(void);

#endif
