/* Drives the recorder's own output and stack code with no GPU, in place of its recorder.c. */
#include "recorder.h"

#include <stdlib.h>

struct settings settings;

uint64_t now(void) { return 1; }

int harness_open(uint64_t max_bytes) {
    settings.directory = getenv("BUILDAUDIT_RECORDING");
    settings.max_bytes = max_bytes;
    if (!output_open()) return 1;
    stacks_prepare();
    return 0;
}

int harness_call(const char *name, uint32_t number) {
    struct call_record record = {number, number + 1,          1,
                                 number, output_string(name), stack_capture()};
    output_record(CHUNK_CALLS, &record, sizeof record);
    return 0;
}

void harness_flush(void) { output_flush(); }

int harness_close(void) {
    output_close(ENDING_EXIT);
    return 0;
}
