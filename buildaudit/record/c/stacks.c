/* The calling thread's stack: its native frames, and then its Python frames, innermost first. */
#include "recorder.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NATIVE_FRAMES 64
#define MAX_PYTHON_FRAMES 64
#define MAX_BUILD_ID_BYTES 64

struct placing {
    void **addresses;
    struct frame *frames;
    size_t count;
};

void stacks_prepare(void) {
    void *address;
    backtrace(&address, 1); /* the first call loads the unwinder, which a callback must not do */
    python_prepare();
}

static uint32_t build_id(const struct dl_phdr_info *object) {
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_NOTE || segment->p_align > 4) continue;
        const unsigned char *at = (const unsigned char *)(object->dlpi_addr + segment->p_vaddr);
        const unsigned char *end = at + segment->p_memsz;
        while (at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            const unsigned char *bytes = at + sizeof *note + ((note->n_namesz + 3) & ~3u);
            at = bytes + ((note->n_descsz + 3) & ~3u);
            if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_descsz > MAX_BUILD_ID_BYTES)
                continue;
            char hex[2 * MAX_BUILD_ID_BYTES + 1] = "";
            for (size_t byte = 0; byte < note->n_descsz; byte++)
                sprintf(hex + 2 * byte, "%02x", bytes[byte]);
            return output_string(hex);
        }
    }
    return 0;
}

static uint32_t object_path(const char *name) {
    char path[PATH_MAX];
    if (*name == '/') return output_string(name);
    return output_string(realpath(*name ? name : "/proc/self/exe", path) ? path : name);
}

static int place_frames(struct dl_phdr_info *object, size_t size, void *argument) {
    struct placing *placing = argument;
    uint32_t file = 0, id = 0;
    (void)size;
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        for (size_t frame = 0; frame < placing->count; frame++) {
            /* One byte before a return address lies in the call, and so on the call's line. */
            uintptr_t address = (uintptr_t)placing->addresses[frame] - 1 - object->dlpi_addr;
            if (address - segment->p_vaddr >= segment->p_memsz) continue;
            if (!file) {
                file = object_path(object->dlpi_name);
                id = build_id(object);
            }
            placing->frames[frame] = (struct frame){file, id, (uint32_t)address, false};
        }
    }
    return 0;
}

uint32_t stack_capture(void) {
    void *addresses[MAX_NATIVE_FRAMES];
    struct frame frames[MAX_NATIVE_FRAMES + MAX_PYTHON_FRAMES] = {{0}};
    size_t native = (size_t)backtrace(addresses, MAX_NATIVE_FRAMES);
    size_t python = python_frames(frames + native, MAX_PYTHON_FRAMES);
    uint64_t key = hash_bytes(CHUNK_STACK, addresses, native * sizeof *addresses);
    key = hash_bytes(key, frames + native, python * sizeof *frames);
    uint32_t id = output_find(key);
    if (id) return id;
    dl_iterate_phdr(place_frames, &(struct placing){addresses, frames, native});
    return output_define(key, CHUNK_STACK, frames, (native + python) * sizeof *frames);
}
