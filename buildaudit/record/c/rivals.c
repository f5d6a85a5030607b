/* Stepping aside for a profiler that the program starts later, such as torch.profiler.
 *
 * CUPTI serves one client, and does not say when a second one asks. So in each library that links
 * to CUPTI, the calls with which a client begins are redirected here, to end the recording first.
 */
#include "recorder.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* None of these takes more than four arguments, and all are integers or pointers. */
typedef CUptiResult (*entry_point)(void *, void *, void *, void *);
static const char *const names[] = {
    "cuptiSubscribe",
    "cuptiSubscribe_v2",
    "cuptiActivityRegisterCallbacks",
    "cuptiActivityRegisterTimestampCallback",
    "cuptiActivityEnable",
};
static entry_point originals[COUNT(names)];

static CUptiResult step_aside(size_t which, void *a, void *b, void *c, void *d) {
    finish(ENDING_RIVAL);
    return originals[which](a, b, c, d);
}

#define STAND_IN(n)                                                                                \
    static CUptiResult stand_in_##n(void *a, void *b, void *c, void *d) {                          \
        return step_aside(n, a, b, c, d);                                                          \
    }
STAND_IN(0)
STAND_IN(1)
STAND_IN(2)
STAND_IN(3)
STAND_IN(4)
static const entry_point stand_ins[COUNT(names)] = {stand_in_0, stand_in_1, stand_in_2, stand_in_3,
                                                    stand_in_4};

struct dynamic {
    const ElfW(Sym) * symbols;
    const char *strings;
    uintptr_t base, read_only_start, read_only_end;
};

static void redirect(const struct dynamic *object, const ElfW(Rela) * relocations, size_t bytes) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    for (size_t index = 0; relocations && index < bytes / sizeof *relocations; index++) {
        size_t symbol = ELF64_R_SYM(relocations[index].r_info);
        const char *name = object->strings + object->symbols[symbol].st_name;
        if (!symbol || strncmp(name, "cupti", strlen("cupti"))) continue;
        for (size_t which = 0; which < COUNT(names); which++) {
            if (!originals[which] || strcmp(name, names[which])) continue;
            uintptr_t slot = object->base + relocations[index].r_offset, page = slot & -page_size;
            bool read_only = page >= (object->read_only_start & -page_size) &&
                             page < (object->read_only_end & -page_size);
            if (read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)) continue;
            *(entry_point *)slot = stand_ins[which];
            if (read_only) mprotect((void *)page, page_size, PROT_READ);
        }
    }
}

static int visit(struct dl_phdr_info *info, size_t size, void *own_base) {
    struct dynamic object = {.base = info->dlpi_addr};
    const ElfW(Dyn) *entries = NULL;
    uintptr_t values[DT_NUM] = {0};
    (void)size;
    if (object.base == (uintptr_t)own_base) return 0;
    for (int index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[index];
        uintptr_t start = object.base + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) entries = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            object.read_only_start = start;
            object.read_only_end = start + segment->p_memsz;
        }
    }
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
    /* glibc has made these addresses absolute, except in the vDSO. */
    if (!values[DT_SYMTAB] || values[DT_STRTAB] < object.base || !values[DT_STRTAB]) return 0;
    object.symbols = (const ElfW(Sym) *)values[DT_SYMTAB];
    object.strings = (const char *)values[DT_STRTAB];
    for (const ElfW(Dyn) *entry = entries; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED || !strstr(object.strings + entry->d_un.d_val, CUPTI_SONAME))
            continue;
        redirect(&object, (const ElfW(Rela) *)values[DT_JMPREL], values[DT_PLTRELSZ]);
        redirect(&object, (const ElfW(Rela) *)values[DT_RELA], values[DT_RELASZ]);
    }
    return 0;
}

void rivals_watch(void) {
    Dl_info own;
    if (!dladdr(originals, &own)) return;
    void *self = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    for (size_t which = 0; self && which < COUNT(names); which++)
        *(void **)&originals[which] = dlsym(self, names[which]);
    dl_iterate_phdr(visit, own.dli_fbase);
}
