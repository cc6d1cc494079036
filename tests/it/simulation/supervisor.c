// Runs a program, notes each of its system calls on files, and disturbs one of them.
//
//     supervisor LOG ACTION NTH CALL PATH PROGRAM [ARG]...
//
// If CALL is empty, LOG gets a line for each call: its name, a tab and its path. Otherwise ACTION
// befalls the NTH call with that name and path, or with any path if PATH is empty. ACTION is an error
// number, `kill` or `hang`.
//
// Of the programs that PROGRAM runs, only the start and the exit count as calls. This is C, since
// seccomp's notifications need code that Rust calls unsafe. It needs Linux 5.6, and no privileges.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// Which argument is a descriptor and which a path, or -1.
static const struct call { int number; const char *name; int fd, path; } CALLS[] = {
    {SYS_openat, "open", 0, 1},       {SYS_openat2, "open", 0, 1},      {SYS_statx, "stat", 0, 1},
    {SYS_newfstatat, "stat", 0, 1},   {SYS_fstat, "stat", 0, -1},       {SYS_getdents64, "list", 0, -1},
    {SYS_read, "read", 0, -1},        {SYS_pread64, "read", 0, -1},     {SYS_readlinkat, "readlink", 0, 1},
    {SYS_statfs, "statfs", -1, 0},    {SYS_fstatfs, "statfs", 0, -1},   {SYS_faccessat, "access", 0, 1},
    {SYS_faccessat2, "access", 0, 1}, {SYS_lgetxattr, "xattr", -1, 0},  {SYS_fgetxattr, "xattr", 0, -1},
    {SYS_flock, "lock", 0, -1},       {SYS_execve, "start", -1, 0},     {SYS_exit_group, "exit", -1, -1},
    {SYS_unlinkat, "change", 0, 1},   {SYS_renameat2, "change", 0, 1},  {SYS_mkdirat, "change", 0, 1},
    {SYS_write, "change", 0, -1},     {SYS_pwrite64, "change", 0, -1},  {SYS_ftruncate, "change", 0, -1},
    {SYS_fsync, "change", 0, -1},     {SYS_utimensat, "change", 0, 1},  {SYS_renameat, "change", 0, 1},
#ifdef SYS_open
    {SYS_open, "open", -1, 0},        {SYS_stat, "stat", -1, 0},        {SYS_lstat, "stat", -1, 0},
    {SYS_access, "access", -1, 0},    {SYS_unlink, "change", -1, 0},    {SYS_readlink, "readlink", -1, 0},
    {SYS_rename, "change", -1, 0},    {SYS_mkdir, "change", -1, 0},     {SYS_rmdir, "change", -1, 0},
#endif
};
enum { COUNT = sizeof CALLS / sizeof *CALLS, LONGEST = 2 * PATH_MAX };

// From here on, the calls of this process and its children wait for an answer on the result. Each wait is
// slow, so only the calls with this name do, unless it is empty. `execve` always waits, since it closes the
// result, which the parent has to copy first.
static int trap_calls(const char *name) {
    struct sock_filter steps[COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (int i = 0; i < COUNT; i++) {
        int is_trapped = !*name || !strcmp(CALLS[i].name, name) || CALLS[i].number == SYS_execve;
        steps[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[i].number, is_trapped ? COUNT - i : 0, 0);
    }
    steps[COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    steps[COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    struct sock_fprog filter = {COUNT + 3, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
}

static void link_of(int pid, const char *name, char *target) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", pid, name);
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = 0;
}

static void path_of(const struct call *call, const struct seccomp_notif *asked, char *path) {
    char name[PATH_MAX] = "", base[32] = "cwd";
    if (call->path >= 0) {
        struct iovec ours = {name, PATH_MAX - 1}, theirs = {(void *)asked->data.args[call->path], PATH_MAX - 1};
        process_vm_readv(asked->pid, &ours, 1, &theirs, 1, 0);
    }
    if (call->fd >= 0 && (int)asked->data.args[call->fd] != AT_FDCWD)
        snprintf(base, sizeof base, "fd/%d", (int)asked->data.args[call->fd]);
    *path = 0;
    if (*name != '/') link_of(asked->pid, base, path);
    if (*name && *name != '/') strcat(path, "/");
    strcat(path, name);
    // The names of lapse's own files end differently in each run.
    for (char *own = path; (own = strstr(own, "/.lapse-")); own++) {
        char *ending = strpbrk(own + strlen("/.lapse-"), "-/");
        if (ending && *ending == '-') memmove(ending, strchrnul(ending, '/'), strlen(strchrnul(ending, '/')) + 1);
    }
}

// Gives a call's path, and returns whether the call counts.
static int describe(const struct call *call, const struct seccomp_notif *asked, const char *program, char *path) {
    link_of(asked->pid, "exe", path);
    int is_the_programs = !strcmp(path, program);
    if (call->number == SYS_exit_group) return !is_the_programs;
    // With no path, `statx` only asks whether the kernel has that call.
    if (call->number == SYS_statx && !asked->data.args[1]) return 0;
    if (is_the_programs) path_of(call, asked, path);
    // A search of `PATH` tries programs that do not exist.
    return is_the_programs && (call->number != SYS_execve || !access(path, X_OK));
}

int main(int count, char **args) {
    if (count < 7) return 125;
    const char *action = args[2], *wanted_call = args[4], *wanted_path = args[5];
    int nth = atoi(args[3]), number_pipe[2], status;
    char program[PATH_MAX], path[LONGEST];
    if (!realpath(args[6], program) || pipe2(number_pipe, O_CLOEXEC)) return 125;

    // On one processor the answers come sooner, and the program's calls come in the same order each time.
    cpu_set_t here = {0};
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);

    int child = fork(), theirs;
    if (child == 0) {
        theirs = trap_calls(wanted_call);
        // Unlike `write`, this call is not trapped.
        writev(number_pipe[1], &(struct iovec){&theirs, sizeof theirs}, 1);
        if (theirs >= 0) execv(program, args + 6);
        _exit(125);
    }
    int life = syscall(SYS_pidfd_open, child, 0);
    if (read(number_pipe[0], &theirs, sizeof theirs) != sizeof theirs) return 125;
    int calls = syscall(SYS_pidfd_getfd, life, theirs, 0);
    FILE *log = fopen(args[1], "we");
    if (calls < 0 || !log) return kill(child, SIGKILL), 125;

    struct pollfd waiting[] = {{calls, POLLIN, 0}, {life, POLLIN, 0}};
    while (poll(waiting, 2, -1) > 0 && !waiting[1].revents) {
        struct seccomp_notif asked = {0};
        if (ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &asked)) continue;
        const struct call *call = CALLS;
        while (call->number != asked.data.nr) call++;
        int is_wanted = nth > 0 && !strcmp(call->name, wanted_call);
        int counts = (is_wanted || !*wanted_call) && describe(call, &asked, program, path);
        struct seccomp_notif_resp answer = {.id = asked.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        if (counts) fprintf(log, "%s\t%s\n", call->name, path);
        if (counts && is_wanted && (!*wanted_path || !strcmp(path, wanted_path)) && --nth == 0) {
            if (!strcmp(action, "kill")) kill(asked.pid, SIGKILL);
            if (!atoi(action)) continue;
            answer = (struct seccomp_notif_resp){.id = asked.id, .error = -atoi(action)};
        }
        ioctl(calls, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    fclose(log);
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
