/* Makes a program see the wall clock and the boot clock as they would be after the machine had slept.
 *
 * moved_clock.py compiles this file for one run, and each process of the run loads it through LD_PRELOAD. The file
 * SLEEPS_FILE, which every process maps, lists the sleeps so far. The kernel's clocks never change. So a time that the
 * kernel gives to the program is moved forward here, and a time that the program gives to the kernel is moved back.
 *
 * The library starts no thread, keeps no descriptor and allocates no memory, because Chromium's sandbox and
 * replacements of malloc would not tolerate that. It maps the file when it is loaded, before any sandbox closes.
 */
#if !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "the clock can be moved only on x86-64 and arm64"
#endif

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#define SECOND 1000000000L
/* A thread that waits until a time wakes this often, to see whether a sleep has passed that time. We chose it. */
#define SLICE (SECOND / 4)
/* The kernel stamps files with a clock that lags by up to one tick, and a tick is at most 10 ms. */
#define STAMP_LAG (SECOND / 50)
/* This second is in the year 2242. Later times are never moved, since in nanoseconds they could overflow. */
#define NEVER (1L << 33)

/* Defines a function under a second name. Its type may differ from the one in the system's headers. */
#define ALSO_AS(name, function) extern __typeof__(function) also_##name __asm__(#name) __attribute__((alias(#function)))

/* ---- The C library's own functions, and the list of sleeps ---- */

#define WRAPPED(X) \
    X(syscall) X(clock_gettime) X(gettimeofday) X(sysinfo) X(open) X(openat) X(fopen) X(clock_nanosleep) \
    X(sem_timedwait) X(sem_clockwait) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) \
    X(pthread_rwlock_timedrdlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockrdlock) \
    X(pthread_rwlock_clockwrlock) X(pthread_timedjoin_np) X(pthread_clockjoin_np) X(mtx_timedlock) \
    X(mq_timedsend) X(mq_timedreceive) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(pthread_cond_signal) \
    X(pthread_cond_broadcast) X(timer_create) X(timer_settime) X(execve) X(execvpe) X(posix_spawn) X(posix_spawnp)

#define DECLARE(name) __typeof__(name) *name;
static struct { WRAPPED(DECLARE) } libc;
#define REAL(name) (prepare(), libc.name)

struct sleeps {
    int64_t count;
    struct {
        int64_t at;    /* The kernel's wall clock at this sleep, in nanoseconds. */
        int64_t total; /* The length of this sleep and all earlier ones. */
    } each[];
};
static const struct sleeps no_sleeps;
static const volatile struct sleeps *sleeps;

/* Maps the list of sleeps. The harness takes that mapping as the proof that this process has the moved clock. */
static const struct sleeps *map_sleeps(void) {
    long file = libc.syscall(SYS_openat, (long)AT_FDCWD, SLEEPS_FILE, (long)(O_RDONLY | O_CLOEXEC));
    if (file < 0) return &no_sleeps;
    long address = libc.syscall(SYS_mmap, 0L, (long)SLEEPS_SIZE, (long)PROT_READ, (long)MAP_SHARED, file, 0L);
    libc.syscall(SYS_close, file);
    return address == -1 ? &no_sleeps : (void *)address;
}

/* Every wrapper calls this too, because another library's constructor may run before ours. */
__attribute__((constructor)) static void prepare(void) {
    if (__atomic_load_n(&sleeps, __ATOMIC_ACQUIRE)) return;
    int error = errno;
#define FIND(name) libc.name = dlsym(RTLD_NEXT, #name);
    WRAPPED(FIND)
    /* Only glibc has dlvsym. Under another C library, every wrapper passes its call on unchanged. */
    void *(*find_version)(void *, const char *, const char *) = dlsym(RTLD_DEFAULT, "dlvsym");
#ifdef __x86_64__
    /* These functions exist in two versions, and before glibc 2.36 dlsym finds the obsolete one. */
#define FIND_VERSION(name, version) if (find_version) libc.name = find_version(RTLD_NEXT, #name, version);
    FIND_VERSION(pthread_cond_timedwait, "GLIBC_2.3.2")
    FIND_VERSION(pthread_cond_signal, "GLIBC_2.3.2")
    FIND_VERSION(pthread_cond_broadcast, "GLIBC_2.3.2")
    FIND_VERSION(timer_create, "GLIBC_2.3.3")
    FIND_VERSION(timer_settime, "GLIBC_2.3.3")
    FIND_VERSION(posix_spawn, "GLIBC_2.15")
    FIND_VERSION(posix_spawnp, "GLIBC_2.15")
#endif
    __atomic_store_n(&sleeps, find_version ? map_sleeps() : &no_sleeps, __ATOMIC_RELEASE);
    errno = error;
}

/* Returns the total length of the first `count` sleeps, in nanoseconds. */
static int64_t total_of(int64_t count) { return count ? sleeps->each[count - 1].total : 0; }

static int64_t slept(void) {
    prepare();
    return total_of(sleeps->count);
}

static bool is_moved(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM ||
           clock == CLOCK_TAI || clock == CLOCK_BOOTTIME || clock == CLOCK_BOOTTIME_ALARM;
}

static bool is_ordinary(struct timespec time) {
    return time.tv_sec >= 0 && time.tv_sec < NEVER && time.tv_nsec >= 0 && time.tv_nsec < SECOND;
}

static int64_t nanoseconds(struct timespec time) { return time.tv_sec * SECOND + time.tv_nsec; }

static struct timespec timespec_of(int64_t time) { return (struct timespec){time / SECOND, time % SECOND}; }

static int64_t kernel_now(clockid_t clock) {
    struct timespec now = {0, 0};
    REAL(clock_gettime)(clock, &now);
    return nanoseconds(now);
}

/* Converts a deadline from the program's clock to the kernel's. Only zero gives zero, as zero switches a timer off. */
static struct timespec kernel_deadline(struct timespec deadline) {
    if (!is_ordinary(deadline) || !nanoseconds(deadline)) return deadline;
    int64_t moved = nanoseconds(deadline) - slept();
    return timespec_of(moved > 0 ? moved : 1);
}

/* ---- Reading a clock ---- */

static int read_clock(clockid_t clock, struct timespec *now) {
    int64_t before;
    do { /* Read again if a sleep came meanwhile, because we cannot tell whether it came before the reading. */
        before = slept();
        if (libc.clock_gettime(clock, now)) return -1;
    } while (before != slept());
    if (before && is_moved(clock)) *now = timespec_of(nanoseconds(*now) + before);
    return 0;
}
ALSO_AS(clock_gettime, read_clock);

static int read_time_of_day(struct timeval *now, void *zone) {
    struct timespec exact;
    if (zone && REAL(gettimeofday)(&(struct timeval){0, 0}, zone)) return -1;
    if (now && !read_clock(CLOCK_REALTIME, &exact)) *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}
ALSO_AS(gettimeofday, read_time_of_day);

time_t time(time_t *copy) {
    struct timespec now;
    read_clock(CLOCK_REALTIME_COARSE, &now);
    return copy ? (*copy = now.tv_sec) : now.tv_sec;
}

int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC && !read_clock(CLOCK_REALTIME, now) ? base : 0;
}

int sysinfo(struct sysinfo *facts) {
    if (REAL(sysinfo)(facts)) return -1;
    facts->uptime += slept() / SECOND;
    return 0;
}

/* Reads the start of a file in /proc as a string. Returns whether that worked. */
static bool read_text(const char *path, char *text, long size) {
    long file = REAL(syscall)(SYS_openat, (long)AT_FDCWD, path, (long)(O_RDONLY | O_CLOEXEC));
    if (file < 0) return false;
    long length = libc.syscall(SYS_read, file, text, size - 1);
    libc.syscall(SYS_close, file);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

/* If the path is /proc/uptime, returns a descriptor of a copy that counts the sleeps. Otherwise returns -1. */
static int open_uptime(const char *path, int flags) {
    char real[64], moved[96];
    if (!slept() || !path || strcmp(path, "/proc/uptime") || !read_text(path, real, sizeof real)) return -1;
    long hundredths = (kernel_now(CLOCK_BOOTTIME) + slept()) / (SECOND / 100);
    long length = snprintf(moved, sizeof moved, "%ld.%02ld%s", hundredths / 100, hundredths % 100, strchr(real, ' '));
    long copy = libc.syscall(SYS_memfd_create, "uptime", flags & O_CLOEXEC ? (long)MFD_CLOEXEC : 0L);
    if (copy >= 0) libc.syscall(SYS_pwrite64, copy, moved, length, 0L);
    return copy;
}

/* The real `open` takes `mode` as a variadic argument. On x86-64 and arm64, it can be read as a fixed one. */
static int open_path(const char *path, int flags, mode_t mode) {
    int uptime = open_uptime(path, flags);
    return uptime >= 0 ? uptime : libc.open(path, flags, mode);
}
ALSO_AS(open, open_path);
ALSO_AS(open64, open_path);

static int open_in(int folder, const char *path, int flags, mode_t mode) {
    int uptime = open_uptime(path, flags);
    return uptime >= 0 ? uptime : libc.openat(folder, path, flags, mode);
}
ALSO_AS(openat, open_in);
ALSO_AS(openat64, open_in);

static FILE *open_stream(const char *path, const char *mode) {
    int uptime = open_uptime(path, O_CLOEXEC);
    return uptime >= 0 ? fdopen(uptime, mode) : libc.fopen(path, mode);
}
ALSO_AS(fopen, open_stream);
ALSO_AS(fopen64, open_stream);

/* ---- Waiting until a time ----
 *
 * When a machine really wakes, the kernel ends each wait whose deadline has passed. The kernel knows nothing of a
 * simulated sleep. So a long wait is split into short ones, called slices, and the deadline is converted for each.
 */

/* Sets `until` to the end of the next slice, on the kernel's clock. Returns whether this slice is the last one. */
static bool next_slice(clockid_t clock, struct timespec deadline, struct timespec *until) {
    *until = deadline;
    if (sleeps == &no_sleeps || !is_moved(clock) || !is_ordinary(deadline)) return true;
    int64_t limit = kernel_now(clock) + SLICE;
    *until = kernel_deadline(deadline);
    if (nanoseconds(*until) <= limit) return true;
    *until = timespec_of(limit);
    return false;
}

/* Expands to the body of a function that has a parameter called `deadline`, and waits for it in slices.
 *
 * `call` is the C library's call that waits for one slice, with `until` as its deadline. `has_timed_out` is an
 * expression that tells from `result`, the value of that call, whether the slice ran out.
 */
#define WAIT(clock, call, has_timed_out) \
    prepare(); \
    const struct timespec *volatile given = deadline; /* The headers say that it is never null, but it may be. */ \
    for (int error = errno;; errno = error) { \
        struct timespec slice, *until = given ? &slice : NULL; \
        bool is_last = !until || next_slice(clock, *given, until); \
        long result = libc.call; \
        if (is_last || !(has_timed_out)) return result; \
    }
#define RETURNS_TIMEOUT (result == ETIMEDOUT)
#define SETS_TIMEOUT (result == -1 && errno == ETIMEDOUT)
typedef const struct timespec *deadline_t;

int sem_timedwait(sem_t *semaphore, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, sem_timedwait(semaphore, until), SETS_TIMEOUT)
}
int sem_clockwait(sem_t *semaphore, clockid_t clock, deadline_t deadline) {
    WAIT(clock, sem_clockwait(semaphore, clock, until), SETS_TIMEOUT)
}
int pthread_mutex_timedlock(pthread_mutex_t *mutex, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, pthread_mutex_timedlock(mutex, until), RETURNS_TIMEOUT)
}
int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, deadline_t deadline) {
    WAIT(clock, pthread_mutex_clocklock(mutex, clock, until), RETURNS_TIMEOUT)
}
int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, pthread_rwlock_timedrdlock(lock, until), RETURNS_TIMEOUT)
}
int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, pthread_rwlock_timedwrlock(lock, until), RETURNS_TIMEOUT)
}
int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock, deadline_t deadline) {
    WAIT(clock, pthread_rwlock_clockrdlock(lock, clock, until), RETURNS_TIMEOUT)
}
int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock, deadline_t deadline) {
    WAIT(clock, pthread_rwlock_clockwrlock(lock, clock, until), RETURNS_TIMEOUT)
}
int pthread_timedjoin_np(pthread_t thread, void **value, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, pthread_timedjoin_np(thread, value, until), RETURNS_TIMEOUT)
}
int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock, deadline_t deadline) {
    WAIT(clock, pthread_clockjoin_np(thread, value, clock, until), RETURNS_TIMEOUT)
}
int mtx_timedlock(mtx_t *mutex, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, mtx_timedlock(mutex, until), result == thrd_timedout)
}
int mq_timedsend(mqd_t queue, const char *message, size_t size, unsigned priority, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, mq_timedsend(queue, message, size, priority, until), SETS_TIMEOUT)
}
ssize_t mq_timedreceive(mqd_t queue, char *message, size_t size, unsigned *priority, deadline_t deadline) {
    WAIT(CLOCK_REALTIME, mq_timedreceive(queue, message, size, priority, until), SETS_TIMEOUT)
}
static long wait_on_futex(long word, long operation, long value, deadline_t deadline, long other, long mask) {
    WAIT(CLOCK_REALTIME, syscall(SYS_futex, word, operation, value, until, other, mask), SETS_TIMEOUT)
}
static int sleep_until(clockid_t clock, deadline_t deadline) {
    WAIT(clock, clock_nanosleep(clock, TIMER_ABSTIME, until, NULL), result == 0)
}

/* A wait for a duration includes the time for which the machine sleeps only if it uses the boot clock. */
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *length, struct timespec *rest) {
    struct timespec now;
    if (flags & TIMER_ABSTIME) return sleep_until(clock, length);
    if (clock != CLOCK_BOOTTIME || !is_ordinary(*length) || read_clock(clock, &now))
        return REAL(clock_nanosleep)(clock, flags, length, rest);
    int64_t end = nanoseconds(now) + nanoseconds(*length);
    struct timespec deadline = timespec_of(end);
    int result = sleep_until(clock, &deadline);
    if (result == EINTR && rest && !read_clock(clock, &now))
        *rest = timespec_of(end > nanoseconds(now) ? end - nanoseconds(now) : 0);
    return result;
}

/* A condition variable forgets a signal that comes between two slices. So signals are counted, and a wait that finds
 * the count changed returns as if it had been signalled. Two variables may share a counter, which only causes the
 * spurious wake-up that POSIX allows. A variable that processes share cannot be counted, so it wakes after each slice.
 */
static unsigned *signals_of(pthread_cond_t *condition) {
    static unsigned counts[65521]; /* A prime spreads aligned addresses evenly. */
    return &counts[(uintptr_t)condition % (sizeof counts / sizeof *counts)];
}

int pthread_cond_signal(pthread_cond_t *condition) {
    __atomic_fetch_add(signals_of(condition), 1, __ATOMIC_SEQ_CST);
    return REAL(pthread_cond_signal)(condition);
}

int pthread_cond_broadcast(pthread_cond_t *condition) {
    __atomic_fetch_add(signals_of(condition), 1, __ATOMIC_SEQ_CST);
    return REAL(pthread_cond_broadcast)(condition);
}

/* glibc has kept a variable's attributes in these bits since version 2.25, and has no function that reads them. */
#define IS_SHARED(condition) ((condition)->__data.__wrefs & 1)
#define CLOCK_OF(condition) ((condition)->__data.__wrefs & 2 ? CLOCK_MONOTONIC : CLOCK_REALTIME)

/* Waits in slices. `has_own_clock` says that `clock` is the variable's own, and not one that the caller chose. */
static int wait_for_signal(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, bool has_own_clock,
                           deadline_t deadline) {
    unsigned signals = __atomic_load_n(signals_of(condition), __ATOMIC_SEQ_CST);
    bool is_shared = IS_SHARED(condition);
    for (prepare();;) {
        struct timespec until;
        bool is_last = next_slice(clock, *deadline, &until);
        int result = has_own_clock ? libc.pthread_cond_timedwait(condition, mutex, &until)
                                   : libc.pthread_cond_clockwait(condition, mutex, clock, &until);
        if (is_last || result != ETIMEDOUT) return result;
        if (is_shared || signals != __atomic_load_n(signals_of(condition), __ATOMIC_SEQ_CST)) return 0;
    }
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, deadline_t deadline) {
    return wait_for_signal(condition, mutex, CLOCK_OF(condition), true, deadline);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, deadline_t deadline) {
    return wait_for_signal(condition, mutex, clock, false, deadline);
}

/* The condition variables of C11 are those of POSIX under other names. */
int cnd_signal(cnd_t *condition) { return pthread_cond_signal((void *)condition) ? thrd_error : thrd_success; }
int cnd_broadcast(cnd_t *condition) { return pthread_cond_broadcast((void *)condition) ? thrd_error : thrd_success; }
int cnd_timedwait(cnd_t *condition, mtx_t *mutex, deadline_t deadline) {
    int result = pthread_cond_timedwait((void *)condition, (void *)mutex, deadline);
    return result == ETIMEDOUT ? thrd_timedout : result ? thrd_error : thrd_success;
}

/* ---- Timers. timers.py brings forward the timer descriptors that are already running when a sleep comes. ---- */

/* Returns the clock of a timer descriptor. Only /proc knows it for one that was inherited or duplicated. */
static clockid_t clock_of_descriptor(int timer) {
    char path[40], facts[256], *clock;
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", timer);
    if (!read_text(path, facts, sizeof facts) || !(clock = strstr(facts, "clockid: "))) return CLOCK_MONOTONIC;
    return clock[9] - '0'; /* Every clock that a timer descriptor can have is below 10. */
}

int timerfd_settime(int timer, int flags, const struct itimerspec *setting, struct itimerspec *old) {
    struct itimerspec moved;
    if (setting && flags & TFD_TIMER_ABSTIME && slept() && is_moved(clock_of_descriptor(timer))) {
        moved = (struct itimerspec){setting->it_interval, kernel_deadline(setting->it_value)};
        setting = &moved;
    }
    return REAL(syscall)(SYS_timerfd_settime, (long)timer, (long)flags, setting, old);
}

/* The clocks of the latest POSIX timers. A program seldom has more than a few, so the size is generous. */
#define MOST_TIMERS 1024
static struct { timer_t id; clockid_t clock; } timers[MOST_TIMERS];
static unsigned long timers_made;

int timer_create(clockid_t clock, struct sigevent *event, timer_t *id) {
    if (REAL(timer_create)(clock, event, id)) return -1;
    unsigned long place = __atomic_fetch_add(&timers_made, 1, __ATOMIC_SEQ_CST) % MOST_TIMERS;
    timers[place].id = *id;
    timers[place].clock = clock;
    return 0;
}

static clockid_t clock_of_timer(timer_t id) {
    for (unsigned long made = timers_made, age = 1; age <= made && age <= MOST_TIMERS; age++)
        if (timers[(made - age) % MOST_TIMERS].id == id) return timers[(made - age) % MOST_TIMERS].clock;
    return CLOCK_MONOTONIC;
}

/* Tells the harness that this process has a POSIX timer, which a simulated sleep cannot make fire earlier.
 *
 * The sign is that the list of sleeps is mapped a second time, which reach.py looks for.
 */
static void admit_posix_timer(void) {
    static bool is_admitted;
    int error = errno;
    if (sleeps != &no_sleeps && !__atomic_exchange_n(&is_admitted, true, __ATOMIC_SEQ_CST)) map_sleeps();
    errno = error;
}

int timer_settime(timer_t id, int flags, const struct itimerspec *setting, struct itimerspec *old) {
    struct itimerspec moved;
    clockid_t clock = clock_of_timer(id);
    bool is_time_of_day = flags & TIMER_ABSTIME && is_moved(clock);
    bool counts_sleep = is_time_of_day || clock == CLOCK_BOOTTIME || clock == CLOCK_BOOTTIME_ALARM;
    if (setting && counts_sleep && (setting->it_value.tv_sec || setting->it_value.tv_nsec)) admit_posix_timer();
    if (setting && is_time_of_day && slept()) {
        moved = (struct itimerspec){setting->it_interval, kernel_deadline(setting->it_value)};
        setting = &moved;
    }
    return REAL(timer_settime)(id, flags, setting, old);
}

/* ---- The times of files ----
 *
 * Without this part, a lock file that was written just after a sleep would look hours old. Files keep the kernel's
 * time. When a program reads a file's time (a stamp), we add the sleeps that came before that time.
 *
 * A program may also set a stamp to a time in the future or during a sleep, which the kernel's clock has never shown.
 * Such a stamp is stored and read unchanged. We recognise it because it is later than the file's last change (ctime).
 */

/* Returns a stamp as the program should see it. A stamp after `latest` was set by a program, and is not moved. */
static struct timespec shown_stamp(struct timespec stamp, int64_t latest) {
    if (!is_ordinary(stamp) || nanoseconds(stamp) > latest + STAMP_LAG) return stamp;
    int64_t count = sleeps->count;
    while (count && sleeps->each[count - 1].at > nanoseconds(stamp)) count--;
    return timespec_of(nanoseconds(stamp) + total_of(count));
}

/* Converts a stamp that the program sets to the kernel's clock. This is the reverse of `shown_stamp`. */
static struct timespec stored_stamp(struct timespec stamp) {
    if (!is_ordinary(stamp)) return stamp; /* This covers UTIME_NOW and UTIME_OMIT. */
    int64_t count = sleeps->count, awake_until = kernel_now(CLOCK_REALTIME);
    while (count && sleeps->each[count - 1].at > nanoseconds(stamp) - total_of(count))
        awake_until = sleeps->each[--count].at;
    int64_t stored = nanoseconds(stamp) - total_of(count);
    return stored <= awake_until ? timespec_of(stored) : stamp;
}

static int show_stamps(long result, struct stat *facts) {
    if (result || !slept()) return result;
    int64_t changed = nanoseconds(facts->st_ctim);
    facts->st_atim = shown_stamp(facts->st_atim, kernel_now(CLOCK_REALTIME));
    facts->st_mtim = shown_stamp(facts->st_mtim, changed);
    facts->st_ctim = shown_stamp(facts->st_ctim, changed);
    return 0;
}

/* These ask the kernel directly, because each version of glibc hides some of their names from dlsym. */
static int stat_in(int folder, const char *path, struct stat *facts, int flags) {
    return show_stamps(REAL(syscall)(SYS_newfstatat, (long)folder, path, facts, (long)flags), facts);
}
static int stat_path(const char *path, struct stat *facts) { return stat_in(AT_FDCWD, path, facts, 0); }
static int stat_link(const char *path, struct stat *facts) {
    return stat_in(AT_FDCWD, path, facts, AT_SYMLINK_NOFOLLOW);
}
static int stat_file(int file, struct stat *facts) {
    return show_stamps(REAL(syscall)(SYS_fstat, (long)file, facts), facts);
}

/* A program that was built for a glibc before 2.33, as Electron is, calls these. The first argument is a version. */
static int old_stat_in(int _, int folder, const char *path, struct stat *facts, int flags) {
    return stat_in(folder, path, facts, flags);
}
static int old_stat_path(int _, const char *path, struct stat *facts) { return stat_path(path, facts); }
static int old_stat_link(int _, const char *path, struct stat *facts) { return stat_link(path, facts); }
static int old_stat_file(int _, int file, struct stat *facts) { return stat_file(file, facts); }

#define ALSO_WITH_64(name, function) ALSO_AS(name, function); ALSO_AS(name##64, function)
ALSO_WITH_64(fstatat, stat_in);
ALSO_WITH_64(stat, stat_path);
ALSO_WITH_64(lstat, stat_link);
ALSO_WITH_64(fstat, stat_file);
ALSO_WITH_64(__fxstatat, old_stat_in);
ALSO_WITH_64(__xstat, old_stat_path);
ALSO_WITH_64(__lxstat, old_stat_link);
ALSO_WITH_64(__fxstat, old_stat_file);

static void show_extended_stamp(struct statx_timestamp *stamp, int64_t latest) {
    struct timespec shown = shown_stamp((struct timespec){stamp->tv_sec, stamp->tv_nsec}, latest);
    stamp->tv_sec = shown.tv_sec;
    stamp->tv_nsec = shown.tv_nsec;
}

static int stat_extended(int folder, const char *path, int flags, unsigned mask, struct statx *facts) {
    long result = REAL(syscall)(SYS_statx, (long)folder, path, (long)flags, (long)mask, facts);
    if (result || !slept()) return result;
    int64_t changed = facts->stx_ctime.tv_sec * SECOND + facts->stx_ctime.tv_nsec;
    show_extended_stamp(&facts->stx_atime, kernel_now(CLOCK_REALTIME));
    show_extended_stamp(&facts->stx_btime, changed);
    show_extended_stamp(&facts->stx_mtime, changed);
    show_extended_stamp(&facts->stx_ctime, changed);
    return 0;
}
ALSO_AS(statx, stat_extended);

static int set_stamps(int folder, const char *path, const struct timespec *stamps, int flags) {
    struct timespec stored[2];
    if (stamps && slept()) {
        stored[0] = stored_stamp(stamps[0]);
        stored[1] = stored_stamp(stamps[1]);
        stamps = stored;
    }
    return REAL(syscall)(SYS_utimensat, (long)folder, path, stamps, (long)flags);
}
ALSO_AS(utimensat, set_stamps);

static int set_coarse_stamps(int folder, const char *path, const struct timeval *stamps, int flags) {
    if (!stamps) return set_stamps(folder, path, NULL, flags);
    struct timespec exact[2];
    for (int each = 0; each < 2; each++)
        exact[each] = (struct timespec){stamps[each].tv_sec, stamps[each].tv_usec * 1000};
    return set_stamps(folder, path, exact, flags);
}

int futimens(int file, const struct timespec stamps[2]) { return set_stamps(file, NULL, stamps, 0); }
int futimes(int file, const struct timeval stamps[2]) { return set_coarse_stamps(file, NULL, stamps, 0); }
int utimes(const char *path, const struct timeval stamps[2]) { return set_coarse_stamps(AT_FDCWD, path, stamps, 0); }
int lutimes(const char *path, const struct timeval stamps[2]) {
    return set_coarse_stamps(AT_FDCWD, path, stamps, AT_SYMLINK_NOFOLLOW);
}
int utime(const char *path, const struct utimbuf *stamps) {
    if (!stamps) return set_stamps(AT_FDCWD, path, NULL, 0);
    return set_stamps(AT_FDCWD, path, (struct timespec[]){{stamps->actime, 0}, {stamps->modtime, 0}}, 0);
}

/* ---- Starting a program ----
 *
 * A program may end before the harness sees its process. So after a sleep, each start is added to STARTS_FILE, which
 * reach.py reads. This code may run after vfork, so it changes nothing but its own stack.
 */

static bool preloads_us(char *const *env) {
    for (; env && *env; env++)
        if (!strncmp(*env, "LD_PRELOAD=", strlen("LD_PRELOAD=")) && strstr(*env, LIBRARY_FILE)) return true;
    return false;
}

static struct iovec field(const char *text) { return (struct iovec){(void *)text, strlen(text) + 1}; }

static void note_start(const char *program, bool searches_path, char *const *env) {
    struct rlimit size;
    char folder[4096] = ""; /* This is PATH_MAX. */
    /* A write beyond a limit on the size of files would kill the process. */
    if (!slept() || !program || getrlimit(RLIMIT_FSIZE, &size) || size.rlim_cur != RLIM_INFINITY) return;
    int error = errno;
    const char *search = !searches_path ? "." : getenv("PATH") ?: "/bin:/usr/bin"; /* The default is glibc's. */
    libc.syscall(SYS_getcwd, folder, sizeof folder);
    struct iovec fields[] = {field(folder), field(search), field(program), field(preloads_us(env) ? "preloaded" : "")};
    long file = libc.syscall(SYS_openat, (long)AT_FDCWD, STARTS_FILE, (long)(O_WRONLY | O_APPEND | O_CLOEXEC));
    if (file >= 0) {
        libc.syscall(SYS_writev, file, fields, sizeof fields / sizeof *fields);
        libc.syscall(SYS_close, file);
    }
    errno = error;
}

int execve(const char *program, char *const words[], char *const env[]) {
    note_start(program, false, env);
    return libc.execve(program, words, env);
}
int execvpe(const char *program, char *const words[], char *const env[]) {
    note_start(program, true, env);
    return libc.execvpe(program, words, env);
}
int execv(const char *program, char *const words[]) { return execve(program, words, environ); }
int execvp(const char *program, char *const words[]) { return execvpe(program, words, environ); }

int posix_spawn(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[], char *const env[]) {
    note_start(program, false, env);
    return libc.posix_spawn(pid, program, actions, attributes, words, env);
}
int posix_spawnp(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const words[], char *const env[]) {
    note_start(program, true, env);
    return libc.posix_spawnp(pid, program, actions, attributes, words, env);
}

/* ---- Calls through `syscall`, which libuv, Abseil, Rust and libstdc++ use in place of some functions above ---- */

static bool waits_for_time_of_day(int operation) {
    int command = operation & FUTEX_CMD_MASK;
    return command == FUTEX_LOCK_PI || (command == FUTEX_WAIT_BITSET && operation & FUTEX_CLOCK_REALTIME);
}

static long call_by_number(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
    case SYS_clock_gettime: return read_clock(a, (void *)b);
    case SYS_gettimeofday: return read_time_of_day((void *)a, (void *)b);
    case SYS_timerfd_settime: return timerfd_settime(a, b, (void *)c, (void *)d);
    case SYS_statx: return stat_extended(a, (void *)b, c, d, (void *)e);
    case SYS_utimensat: return set_stamps(a, (void *)b, (void *)c, d);
    case SYS_futex: if (waits_for_time_of_day(b)) return wait_on_futex(a, b, c, (void *)d, e, f);
    }
    return REAL(syscall)(number, a, b, c, d, e, f);
}
ALSO_AS(syscall, call_by_number);
