/* Writing the process's file and its cubins, within a fixed amount of memory and disk. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define STAGING_BYTES (1 << 20) /* enough that the flushing thread does the writing */
#define DEFINITION_SLOTS (1 << 17)
#define MAX_STRING_BYTES (64 << 10)

static struct {
    char magic[8];
    uint32_t version, pid, ending, error;
    uint64_t start, size; /* `size` is the file's, once it has ended */
    char host[64];
} header = {.magic = {'B', 'A', 'U', 'D', 'R', 'E', 'C', '\n'}, .version = FORMAT_VERSION};

/* A thread of the program should seldom wait, so each part has a lock. The file's is taken last. */
static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t definitions_lock = PTHREAD_MUTEX_INITIALIZER;
static int file = -1;
static struct stat identity;
static uint64_t written, max_file_bytes;
static _Atomic uint64_t cubin_bytes;
static struct {
    pthread_mutex_t lock;
    size_t used;
    char bytes[STAGING_BYTES];
} staging[CHUNK_NOTES + 1];
static struct {
    uint64_t key;
    uint32_t id;
} definitions[DEFINITION_SLOTS];
static uint32_t last_id;

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size) {
    uint64_t hash = seed ^ size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

/* A program may close every descriptor, and then open a file of its own under our number. */
static bool file_is_ours(void) {
    struct stat found;
    return !fstat(file, &found) && found.st_dev == identity.st_dev &&
           found.st_ino == identity.st_ino;
}

static void end_file(enum ending ending, int error) {
    if (header.ending) return;
    header.ending = ending;
    header.error = (uint32_t)error;
    header.size = written;
    if (file_is_ours() && pwrite(file, &header, sizeof header, 0) < 0)
        header.error = (uint32_t)errno;
}

/* `id` is 0 for a chunk that has none. */
static void write_chunk(enum chunk chunk, uint32_t id, const void *content, size_t size) {
    uint32_t head[3] = {chunk, (uint32_t)(size + (id ? sizeof id : 0)), id};
    struct iovec parts[] = {{head, sizeof head - (id ? 0 : sizeof id)}, {(void *)content, size}};
    size_t total = parts[0].iov_len + size;
    pthread_mutex_lock(&file_lock);
    if (written + total > max_file_bytes) end_file(ENDING_SIZE, 0);
    if (!file_is_ours()) end_file(ENDING_WRITE, EBADF);
    if (!header.ending) {
        ssize_t done = pwritev(file, parts, COUNT(parts), (off_t)written);
        if (done == (ssize_t)total)
            written += total;
        else
            end_file(ENDING_WRITE, done < 0 ? errno : ENOSPC);
    }
    pthread_mutex_unlock(&file_lock);
}

static void write_staged(enum chunk chunk) {
    if (staging[chunk].used) write_chunk(chunk, 0, staging[chunk].bytes, staging[chunk].used);
    staging[chunk].used = 0;
}

bool output_open(void) {
    char path[PATH_MAX];
    struct rlimit limit;
    for (size_t chunk = 0; chunk < COUNT(staging); chunk++)
        pthread_mutex_init(&staging[chunk].lock, NULL);
    header.pid = (uint32_t)getpid();
    header.start = now();
    gethostname(header.host, sizeof header.host - 1);
    max_file_bytes = settings.max_bytes;
    /* To write past `ulimit -f` would kill the program. */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < max_file_bytes)
        max_file_bytes = limit.rlim_cur;
    if (max_file_bytes < sizeof header) return false;
    /* The time keeps apart two processes that had the same id. */
    snprintf(path, sizeof path, "%s/%u-%llx.events", settings.directory, header.pid,
             (unsigned long long)header.start);
    int opened = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (opened < 0) return false;
    file = fcntl(opened, F_DUPFD_CLOEXEC, 3); /* never the number of a closed standard stream */
    close(opened);
    written = sizeof header;
    return !fstat(file, &identity) && pwrite(file, &header, sizeof header, 0) == sizeof header;
}

void output_record(enum chunk chunk, const void *record, size_t size) {
    pthread_mutex_lock(&staging[chunk].lock);
    if (staging[chunk].used + size > STAGING_BYTES) write_staged(chunk);
    memcpy(staging[chunk].bytes + staging[chunk].used, record, size);
    staging[chunk].used += size;
    pthread_mutex_unlock(&staging[chunk].lock);
}

/* The table is a cache: a definition that lost its slot is written again, under a new id. */
uint32_t output_find(uint64_t key) {
    size_t slot = key % DEFINITION_SLOTS;
    pthread_mutex_lock(&definitions_lock);
    if (definitions[slot].key != key) slot ^= 1;
    uint32_t id = definitions[slot].key == key ? definitions[slot].id : 0;
    pthread_mutex_unlock(&definitions_lock);
    return id;
}

uint32_t output_define(uint64_t key, enum chunk chunk, const void *content, size_t size) {
    size_t slot = key % DEFINITION_SLOTS;
    pthread_mutex_lock(&definitions_lock);
    if (definitions[slot].id) definitions[slot ^ 1] = definitions[slot];
    uint32_t id = definitions[slot].id = ++last_id;
    definitions[slot].key = key;
    write_chunk(chunk, id, content, size);
    pthread_mutex_unlock(&definitions_lock);
    return id;
}

uint32_t output_string(const char *text) {
    if (!text || !*text) return 0;
    size_t size = strnlen(text, MAX_STRING_BYTES);
    uint64_t key = hash_bytes(CHUNK_STRING, text, size);
    uint32_t id = output_find(key);
    return id ? id : output_define(key, CHUNK_STRING, text, size);
}

void output_note(enum note note, const char *detail) {
    struct note_record record = {note, output_string(detail)};
    output_record(CHUNK_NOTES, &record, sizeof record);
}

bool output_check(enum note note, CUptiResult result) {
    const char *name = "an unknown error";
    if (result == CUPTI_SUCCESS) return true;
    cuptiGetResultString(result, &name);
    output_note(note, name);
    return false;
}

/* All processes share the cubins, so each one appears whole or not at all. */
void output_cubin(uint64_t crc, const void *data, size_t size) {
    char path[PATH_MAX], partial[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/cubins/%016llx.cubin", settings.directory,
             (unsigned long long)crc);
    if (!access(path, F_OK) || atomic_load(&cubin_bytes) + size > max_file_bytes) return;
    snprintf(partial, sizeof partial, "%s.%u", path, header.pid);
    int out = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out < 0) return;
    atomic_fetch_add(&cubin_bytes, size);
    bool whole = write(out, data, size) == (ssize_t)size;
    if (close(out) || !whole || rename(partial, path)) unlink(partial);
}

void output_flush(void) {
    for (enum chunk chunk = CHUNK_NOTES; chunk >= CHUNK_CALLS; chunk--) {
        pthread_mutex_lock(&staging[chunk].lock);
        write_staged(chunk);
        pthread_mutex_unlock(&staging[chunk].lock);
    }
}

void output_close(enum ending ending) {
    output_flush();
    pthread_mutex_lock(&file_lock);
    end_file(ending, 0);
    pthread_mutex_unlock(&file_lock);
}

/* Asks for an end a little before the size limit, so that the last samples still fit. */
enum ending output_ending(void) {
    pthread_mutex_lock(&file_lock);
    enum ending ending = header.ending;
    if (!ending && written > max_file_bytes - max_file_bytes / 8) ending = ENDING_SIZE;
    pthread_mutex_unlock(&file_lock);
    return ending;
}
