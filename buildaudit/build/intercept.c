/* Preloaded into every process of a build, to see each compiler start, however it is called.
 *
 * A compiler is started through launch.sh, and the command that launch.sh then runs is recorded.
 * Its own children run without this library. Scripts are not intercepted: a wrapper script may
 * change the flags, so what counts is the program that it runs in the end.
 *
 * The library is loaded from the session's directory, which holds:
 *   launch.sh   the launcher
 *   records/    one file for each record: fields that start with a letter and end with a NUL
 *   built/      only in a profiling build: a file for each object that an earlier one made
 *
 * The exec functions can be called after vfork(), so they use no heap and write no global.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Given on the command line: BASH, a path, and these lists of names. */
static const char *const launched_tools[] = {LAUNCHED_TOOLS, NULL};
static const char *const recorded_tools[] = {RECORDED_TOOLS, NULL};
static const char *const sealed_tools[] = {SEALED_TOOLS, NULL};
static const char *const flag_variables[] = {FLAG_VARIABLES, NULL};
static const char *const timestamp_tools[] = {"make", "gmake", "ninja", "ninja-build", "samu", NULL};
/* Results that are not always ELF files: bitcode, libtool's stand-ins, headers and GPU code. */
static const char *const compiled_suffixes[] = {".o",   ".a",   ".lo",  ".la",     ".gch",
                                                ".pch", ".ptx", ".fatbin", NULL};
static const char *const linked_compilers[] = {"gcc", "g++", "gfortran", "clang", NULL};

#define PRELOAD "LD_PRELOAD="
#define IN_LAUNCHER "BUILDAUDIT_IN_LAUNCHER=1"
#define LINK_SIZE 32

enum action { PASS, LAUNCH, RECORD };
typedef int spawn_function(pid_t *, const char *, const posix_spawn_file_actions_t *,
                           const posix_spawnattr_t *, char *const[], char *const[]);

static char library[PATH_MAX], session[PATH_MAX - 128], launcher[PATH_MAX];
static struct timespec session_start;
static bool is_profiling, in_timestamp_tool, in_cargo;

/* Names */

static const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static const char *find_entry(char *const envp[], const char *start) {
  for (; envp && *envp; envp++)
    if (starts_with(*envp, start)) return *envp;
  return NULL;
}

/* The part of `name` that is one of `tools`, as gcc is in x86_64-linux-gnu-gcc-12, or NULL. */
static const char *find_tool(const char *name, const char *const tools[]) {
  for (const char *part = name; part; part = strchr(part, '-') ? strchr(part, '-') + 1 : NULL)
    for (const char *const *tool = tools; *tool; tool++) {
      if (!starts_with(part, *tool)) continue;
      const char *rest = part + strlen(*tool);
      if (!*rest || (*rest == '-' && !rest[strspn(rest, "-0123456789.")])) return part;
    }
  return NULL;
}

static bool builds_for_linux(const char *name, const char *tool) {
  return tool == name || strstr(name, "linux") || starts_with(name, "llvm-") ||
         starts_with(name, "rust-") || starts_with(name, "eu-");
}

/* Whether the file starts as an ELF file does, or with `other_magic`. Its real path is kept. */
static bool is_compiled(const char *path, const char *other_magic, char real_path[PATH_MAX]) {
  char magic[5] = "", link[LINK_SIZE];
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  ssize_t length = readlink(link, real_path, PATH_MAX - 1);
  real_path[length > 0 ? length : 0] = '\0';
  bool has_magic = read(file, magic, 4) == 4;
  close(file);
  return has_magic && (!strcmp(magic, "\177ELF") || (other_magic && !strcmp(magic, other_magic)));
}

/* Looks `name` up on PATH as execvp() does. */
static bool find_program(const char *name, bool search, char path[PATH_MAX]) {
  struct stat status;
  const char *next = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
  if (strchr(name, '/') || !search) {
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : "./", name);
    return !access(path, X_OK);
  }
  do {
    int length = strcspn(next, ":");
    snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? next : ".", name);
    if (!access(path, X_OK) && !fstatat(AT_FDCWD, path, &status, 0) && S_ISREG(status.st_mode))
      return true;
    next += length;
  } while (*next++);
  return false;
}

/* What to do about the program at `path`, which may be replaced by a better name for it. */
static enum action action_for(char path[PATH_MAX], char *const argv[]) {
  char real_path[PATH_MAX];
  const char *name = base_name(path), *tool = find_tool(name, launched_tools);
  if (!argv || !argv[0] || strcmp(base_name(argv[0]), name)) return PASS; /* a multi-call binary */
  if (find_tool(name, sealed_tools) == name) return RECORD;
  if (!is_compiled(path, NULL, real_path)) return PASS;
  if (tool) return builds_for_linux(name, tool) ? LAUNCH : RECORD;
  if (find_tool(name, recorded_tools)) return RECORD;
  /* A link with a name of its own. Only these parts of a name change what a compiler does. */
  if (strstr(name, "++") || strstr(name, "cl") || strstr(name, "cpp") || strstr(name, "flang"))
    return PASS;
  name = base_name(real_path);
  tool = find_tool(name, linked_compilers);
  if (!tool || !builds_for_linux(name, tool)) return PASS;
  strcpy(path, real_path);
  return LAUNCH;
}

/* Records */

static void write_bytes(int file, const char *bytes, size_t size) {
  for (ssize_t written; size; bytes += written, size -= written)
    if ((written = write(file, bytes, size)) <= 0) return;
}

static void write_field(int file, const char *kind, const char *text) {
  write_bytes(file, kind, 1);
  write_bytes(file, text, strlen(text) + 1);
}

/* Names sort by time. A record that lacks the field which ends it is reported as damaged. */
static int start_record(void) {
  char path[PATH_MAX];
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  snprintf(path, sizeof path, "%s/records/%012ld%09ld-%ld", session, (long)now.tv_sec, now.tv_nsec,
           syscall(SYS_gettid));
  int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file >= 0 && getcwd(path, sizeof path)) write_field(file, "d", path);
  return file;
}

static void end_record(int file) {
  write_field(file, "z", "");
  close(file);
}

/* Build tools delete a response file once the command is done. */
static void write_response_file(int file, const char *path) {
  char bytes[4096];
  struct stat status;
  if (fstatat(AT_FDCWD, path, &status, 0) || !S_ISREG(status.st_mode)) return;
  int source = open(path, O_RDONLY | O_CLOEXEC);
  if (source < 0) return;
  write_bytes(file, "r", 1);
  for (ssize_t size; (size = read(source, bytes, sizeof bytes)) > 0 && !memchr(bytes, 0, size);)
    write_bytes(file, bytes, size);
  write_bytes(file, "", 1);
  close(source);
}

static void record_command(const char *path, char *const argv[], char *const envp[]) {
  int file = start_record();
  if (file < 0) return;
  write_field(file, "p", program_invocation_name);
  write_field(file, "a", path);
  for (int i = 1; argv[i]; i++) {
    write_field(file, "a", argv[i]);
    if (argv[i][0] == '@') write_response_file(file, argv[i] + 1);
    if (!strcmp(argv[i - 1], "--options-file") || !strcmp(argv[i - 1], "-optf"))
      write_response_file(file, argv[i]);
  }
  for (const char *const *variable = flag_variables; *variable; variable++)
    if (find_entry(envp, *variable)) write_field(file, "e", find_entry(envp, *variable));
  end_record(file);
}

/* Starting programs */

static size_t count(char *const list[]) {
  size_t length = 0;
  while (list && list[length]) length++;
  return length;
}

/* LD_PRELOAD with this library in it or not, and with the others that it names. */
static void write_preload(char *entry, const char *libraries, bool with_this) {
  char *end = stpcpy(entry, PRELOAD);
  for (size_t length; *libraries; libraries += length + !!libraries[length]) {
    length = strcspn(libraries, ": ");
    if (length && (length != strlen(library) || strncmp(libraries, library, length)))
      end = stpcpy(mempcpy(end, libraries, length), ":");
  }
  if (with_this) strcpy(end, library);
  else if (end[-1] == ':') end[-1] = '\0';
}

struct start {
  bool search; /* whether to look the program up on PATH */
  bool in_place; /* whether the program is this very process */
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
  spawn_function *spawn; /* NULL for exec */
};

static int (*next_execve)(const char *, char *const[], char *const[]);
static int (*next_execvpe)(const char *, char *const[], char *const[]);
static spawn_function *next_spawn, *next_spawnp;

static int start_program(const struct start *how, const char *name, char *const argv[],
                         char *const envp[]) {
  char path[PATH_MAX];
  bool is_active = *session && !access(launcher, F_OK); /* a daemon can outlive the session */
  enum action action = PASS;
  if (is_active && name && find_program(name, how->search, path)) action = action_for(path, argv);
  if (action == LAUNCH && find_entry(envp, IN_LAUNCHER)) action = RECORD;
  if (action == RECORD) record_command(path, argv, envp);

  /* Builds such as SCons clear the environment, so the library is put back each time. */
  const char *old_entry = find_entry(envp, PRELOAD);
  const char *libraries = old_entry ? old_entry + strlen(PRELOAD) : "";
  char preload[sizeof PRELOAD + strlen(libraries) + strlen(library) + 1];
  write_preload(preload, libraries, is_active && action != RECORD);
  char *new_envp[count(envp) + 3], **entry = new_envp;
  for (; envp && *envp; envp++)
    if (!starts_with(*envp, PRELOAD) && (action != RECORD || strcmp(*envp, IN_LAUNCHER)))
      *entry++ = *envp;
  if (strcmp(preload, PRELOAD)) *entry++ = preload;
  if (action == LAUNCH) *entry++ = IN_LAUNCHER;
  *entry = NULL;

  /* -p keeps BASH_ENV, SHELLOPTS and exported functions away from the launcher. */
  char *launch_argv[count(argv) + 4];
  if (action == LAUNCH) {
    memcpy(launch_argv, (char *[]){BASH, "-p", launcher, path}, 4 * sizeof *argv);
    memcpy(launch_argv + 4, argv + 1, count(argv) * sizeof *argv);
    name = BASH;
    argv = launch_argv;
  }
  if (how->in_place && action == PASS) return 0;
  if (how->spawn) return how->spawn(how->pid, name, how->actions, how->attributes, argv, new_envp);
  return (how->search ? next_execvpe : next_execve)(name, argv, new_envp);
}

/* Another library's constructor may start a program before this one's has run. */
static void find_next_functions(void) {
  if (next_spawnp) return;
  next_execve = dlsym(RTLD_NEXT, "execve");
  next_execvpe = dlsym(RTLD_NEXT, "execvpe");
  next_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  next_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

static int exec_program(bool search, const char *name, char *const argv[], char *const envp[]) {
  find_next_functions();
  return start_program(&(struct start){.search = search}, name, argv, envp);
}

int execve(const char *path, char *const argv[], char *const envp[]) {
  return exec_program(false, path, argv, envp);
}

int execvpe(const char *name, char *const argv[], char *const envp[]) {
  return exec_program(true, name, argv, envp);
}

int execv(const char *path, char *const argv[]) { return exec_program(false, path, argv, environ); }

int execvp(const char *name, char *const argv[]) { return exec_program(true, name, argv, environ); }

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  find_next_functions();
  struct start how = {false, false, pid, actions, attributes, next_spawn};
  return start_program(&how, path, argv, envp);
}

int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  find_next_functions();
  struct start how = {true, false, pid, actions, attributes, next_spawnp};
  return start_program(&how, name, argv, envp);
}

/* Stale files. Build tools do not know that the flags have changed, so to them a compiled file from
 * before the session looks out of date. Nothing on disk is touched. */

static bool is_stale(const char *path, const struct stat *status) {
  char real_path[PATH_MAX], mark[PATH_MAX];
  const struct timespec *time = &status->st_mtim;
  bool is_old = time->tv_sec != session_start.tv_sec ? time->tv_sec < session_start.tv_sec
                                                     : time->tv_nsec < session_start.tv_nsec;
  if (!is_old || !S_ISREG(status->st_mode)) return false;
  const char *dot = strrchr(base_name(path), '.');
  bool has_suffix = dot && find_tool(dot, compiled_suffixes) == dot;
  if (!has_suffix && !is_compiled(path, "!<ar", real_path)) return false;

  int file = start_record();
  if (file >= 0) {
    write_field(file, "o", path);
    end_record(file);
  }
  snprintf(mark, sizeof mark, "%s/built/%llu-%lld%09ld", session,
           (unsigned long long)status->st_ino, (long long)time->tv_sec, time->tv_nsec);
  return is_profiling && access(mark, F_OK);
}

#ifdef __LP64__ /* where all of these functions fill the same structure */

static int stat_for_build(const char *path, struct stat *status) {
  if (fstatat(AT_FDCWD, path, status, 0)) return -1;
  if (in_timestamp_tool && is_stale(path, status)) status->st_mtim = (struct timespec){1, 0};
  return 0;
}

/* The assembler names avoid the declarations that differ between C libraries. */
int hooked_stat(const char *, struct stat *) __asm__("stat");
int hooked_stat64(const char *, struct stat *) __asm__("stat64");
int hooked_xstat(int, const char *, struct stat *) __asm__("__xstat");
int hooked_xstat64(int, const char *, struct stat *) __asm__("__xstat64");
int hooked_statx(int, const char *, int, unsigned, void *) __asm__("statx");

int hooked_stat(const char *path, struct stat *status) { return stat_for_build(path, status); }

int hooked_stat64(const char *path, struct stat *status) { return stat_for_build(path, status); }

int hooked_xstat(int version, const char *path, struct stat *status) {
  (void)version;
  return stat_for_build(path, status);
}

int hooked_xstat64(int version, const char *path, struct stat *status) {
  return hooked_xstat(version, path, status);
}

/* Cargo compares no times of its outputs, but rebuilds one that is missing. */
int hooked_statx(int directory, const char *path, int flags, unsigned mask, void *result) {
  struct stat status;
  bool is_output = in_cargo && path && (strstr(path, "/deps/") || strstr(path, "/build_script_"));
  if (is_output && !fstatat(directory, path, &status, 0) && is_stale(path, &status)) {
    errno = ENOENT;
    return -1;
  }
  __typeof__(hooked_statx) *next = dlsym(RTLD_NEXT, "statx");
  if (next) return next(directory, path, flags, mask, result);
  errno = ENOSYS;
  return -1;
}

#endif

/* glibc passes these arguments to constructors. */
__attribute__((constructor)) static void load(int argc, char **argv, char **envp) {
  char built[PATH_MAX];
  Dl_info self;
  struct stat status;
  int saved_errno = errno;
  find_next_functions();
  if (!dladdr(library, &self) || strlen(self.dli_fname) >= sizeof session) return;
  strcpy(library, self.dli_fname);
  memcpy(session, library, base_name(library) - library - 1);
  snprintf(launcher, sizeof launcher, "%s/launch.sh", session);
  snprintf(built, sizeof built, "%s/built", session);
  if (!fstatat(AT_FDCWD, launcher, &status, 0)) session_start = status.st_mtim;
  is_profiling = !access(built, F_OK);
  in_timestamp_tool = find_tool(program_invocation_short_name, timestamp_tools);
  in_cargo = !strcmp(program_invocation_short_name, "cargo");
#ifdef __GLIBC__
  /* The parent may have got past the functions above: it is static, or used execl(). */
  const char *path = (const char *)getauxval(AT_EXECFN);
  if (argc > 0) start_program(&(struct start){.in_place = true}, path, argv, envp);
#else
  (void)argc, (void)argv, (void)envp;
#endif
  errno = saved_errno;
}
