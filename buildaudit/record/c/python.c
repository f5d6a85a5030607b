/* The calling thread's Python frames, read without the GIL.
 *
 * PyTorch drops the GIL around CUDA calls, and to take it back here could deadlock. CPython has no
 * public way to walk frames without it, so this reads its structures, as py-spy does. They cannot
 * change meanwhile: their thread is the one that is running this code.
 */
#include "recorder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/types.h>

#define ABSENT (-1)
#define TYPE_OFFSET 8 /* PyObject.ob_type */
#define MAX_TEXT_BYTES 1024
#define MAX_WALKED_FRAMES 512

/* Byte offsets in 64-bit builds that have a GIL. */
static const struct layout {
    int minor;
    int thread_frame, cframe_frame; /* PyThreadState, through _PyCFrame if it has one */
    int frame_previous, frame_code; /* _PyInterpreterFrame; before 3.11, PyFrameObject */
    int code_filename;              /* PyCodeObject, where co_name follows it */
    const char *line_function;      /* 3.11 exports none that takes such a frame */
} layouts[] = {
    {8, 24, ABSENT, 24, 32, 104, "PyFrame_GetLineNumber"},
    {9, 24, ABSENT, 24, 32, 104, "PyFrame_GetLineNumber"},
    {10, 24, ABSENT, 24, 32, 104, "PyFrame_GetLineNumber"},
    {11, 56, 8, 48, 32, 112, NULL},
    {12, 56, 0, 8, 0, 112, "PyUnstable_InterpreterFrame_GetLine"},
    {13, 72, ABSENT, 8, 0, 112, "PyUnstable_InterpreterFrame_GetLine"},
    {14, 72, ABSENT, 8, 0, 112, "PyUnstable_InterpreterFrame_GetLine"},
};
enum { FRAME_INSTRUCTION_3_11 = 56, CODE_INSTRUCTIONS_3_11 = 184 };

static const struct layout *layout;
static const void *code_type, *text_type;
static int (*is_initialized)(void);
static char *(*thread_state)(void);
static int (*frame_line)(char *);
static int (*address_line)(char *, int);
static ssize_t (*text_length)(char *);
static uint32_t (*text_character)(char *, ssize_t);

#define FIND(variable, name) (*(void **)&(variable) = dlsym(RTLD_DEFAULT, name))

void python_prepare(void) {
    const char *(*version)(void);
    int minor = 0;
    if (!FIND(version, "Py_GetVersion")) return;
    bool has_gil = !dlsym(RTLD_DEFAULT, "_Py_MergeZeroLocalRefcount");
    bool found =
        FIND(code_type, "PyCode_Type") && FIND(text_type, "PyUnicode_Type") &&
        FIND(is_initialized, "Py_IsInitialized") &&
        FIND(thread_state, "PyGILState_GetThisThreadState") &&
        FIND(address_line, "PyCode_Addr2Line") && FIND(text_length, "PyUnicode_GetLength") &&
        FIND(text_character, "PyUnicode_ReadChar") && sscanf(version(), "3.%d", &minor) == 1;
    for (size_t index = 0; found && has_gil && index < COUNT(layouts); index++) {
        const struct layout *each = &layouts[index];
        if (each->minor == minor && (!each->line_function || FIND(frame_line, each->line_function)))
            layout = each;
    }
    if (!layout) output_note(NOTE_PYTHON_VERSION, version());
}

static char *field(const char *object, int offset) { return *(char *const *)(object + offset); }

static bool has_type(const char *object, const void *type) {
    return object && field(object, TYPE_OFFSET) == type;
}

/* Encodes by hand, since CPython's own encoder allocates, and that needs the GIL. */
static uint32_t text_id(char *text) {
    char bytes[MAX_TEXT_BYTES];
    size_t used = 0;
    ssize_t length = has_type(text, text_type) ? text_length(text) : 0;
    for (ssize_t index = 0; index < length && used + 5 <= sizeof bytes; index++) {
        uint32_t point = text_character(text, index);
        bool is_raw_byte = point >= 0xdc80 && point <= 0xdcff; /* from surrogateescape */
        if (point < 0x80 || is_raw_byte) {
            bytes[used++] = (char)point;
            continue;
        }
        int following = 1 + (point >= 0x800) + (point >= 0x10000);
        bytes[used++] = (char)((0xff80 >> following) | (point >> 6 * following));
        while (following--) bytes[used++] = (char)(0x80 | ((point >> 6 * following) & 0x3f));
    }
    bytes[used] = 0;
    return output_string(bytes);
}

static int line_of(char *frame, char *code) {
    if (frame_line) return frame_line(frame);
    return address_line(
        code, (int)(field(frame, FRAME_INSTRUCTION_3_11) - code - CODE_INSTRUCTIONS_3_11));
}

size_t python_frames(struct frame *frames, size_t most) {
    char *thread = layout && is_initialized() ? thread_state() : NULL;
    char *frame = thread ? field(thread, layout->thread_frame) : NULL;
    size_t count = 0;
    if (frame && layout->cframe_frame != ABSENT) frame = field(frame, layout->cframe_frame);
    for (int walked = 0; frame && count < most && walked < MAX_WALKED_FRAMES; walked++) {
        /* From 3.14 on, the low bits of the reference are flags. */
        char *code = (char *)((uintptr_t)field(frame, layout->frame_code) & ~(uintptr_t)7);
        int line = has_type(code, code_type) ? line_of(frame, code) : 0;
        if (line > 0) {
            uint32_t file = text_id(field(code, layout->code_filename));
            uint32_t name = text_id(field(code, layout->code_filename + (int)sizeof(char *)));
            frames[count++] = (struct frame){file, name, (uint32_t)line, true};
        }
        frame = field(frame, layout->frame_previous);
    }
    return count;
}
