/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Preloaded into pcloudd, it keeps two numbers in the file $HEAP_PROBE: the bytes that malloc has
 * given out to all but SQLite, and SQLite's. Resident memory would hide a small leak for hours.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

#define PERIOD_US 200000

static void *report(void *shared)
{
    volatile int64_t *numbers = shared;
    int (*sqlite_status)(int, int64_t *, int64_t *, int) = NULL;

    *(void **)&sqlite_status = dlsym(RTLD_DEFAULT, "sqlite3_status64");
    if (!sqlite_status)
        abort();
    for (;;) {
        int64_t before = 0;
        int64_t after = 0;
        int64_t peak = 0;

        usleep(PERIOD_US);
        sqlite_status(0, &before, &peak, 0);
        struct mallinfo2 heap = mallinfo2();
        sqlite_status(0, &after, &peak, 0);
        if (before == after) {
            numbers[0] = (int64_t)(heap.uordblks + heap.hblkhd) - after;
            numbers[1] = after;
        }
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("HEAP_PROBE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, 2 * sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pthread_t thread;
    sigset_t all;
    sigset_t usual;

    /* Signals are for pcloudd's own threads, and its children are not measured. */
    sigfillset(&all);
    if (shared == MAP_FAILED || close(fd) < 0 || unsetenv("LD_PRELOAD") < 0 ||
        pthread_sigmask(SIG_SETMASK, &all, &usual) != 0 ||
        pthread_create(&thread, NULL, report, shared) != 0 ||
        pthread_sigmask(SIG_SETMASK, &usual, NULL) != 0)
        abort();
}
