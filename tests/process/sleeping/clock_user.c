/* Uses the clock in the ways that C programs do, and prints `ok NAME` or `WRONG NAME` for each.
 * It prints `ready`, and expects a line of input after a sleep of eight hours. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define HOUR 3600
#define WAYS (int)(sizeof ways / sizeof *ways)

static void report(const char *name, const char *when, int is_right) {
    printf("%s %s%s\n", is_right ? "ok" : "WRONG", name, when);
}

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct timespec in(clockid_t clock, double seconds) {
    double time = now(clock) + seconds;
    return (struct timespec){time, (time - (long)time) * 1e9};
}

/* The margin leaves room for a busy machine. */
static int is_near(double value, double wanted) { return value > wanted - 120 && value < wanted + 120; }

/* Each way waits for some seconds, and returns whether it timed out. */
static int by_condition(double seconds) {
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec until = in(CLOCK_REALTIME, seconds);
    pthread_mutex_lock(&mutex);
    return pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT;
}
static int by_semaphore(double seconds) {
    sem_t semaphore;
    struct timespec until = in(CLOCK_REALTIME, seconds);
    sem_init(&semaphore, 0, 0);
    while (sem_timedwait(&semaphore, &until) && errno == EINTR) {}
    return errno == ETIMEDOUT;
}
static int by_mutex(double seconds) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec until = in(CLOCK_REALTIME, seconds);
    pthread_mutex_lock(&mutex);
    return pthread_mutex_timedlock(&mutex, &until) == ETIMEDOUT;
}
static int by_futex(double seconds) {
    int word = 0;
    struct timespec until = in(CLOCK_REALTIME, seconds);
    syscall(SYS_futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return errno == ETIMEDOUT;
}
static int by_wall_sleep(double seconds) {
    struct timespec until = in(CLOCK_REALTIME, seconds);
    return !clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
}
static int by_boot_sleep(double seconds) {
    return !clock_nanosleep(CLOCK_BOOTTIME, 0, &(struct timespec){seconds, (seconds - (long)seconds) * 1e9}, NULL);
}
static int by_timer(clockid_t clock, double seconds) {
    long ticks;
    int timer = timerfd_create(clock, 0);
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = in(clock, seconds)}, NULL);
    return read(timer, &ticks, sizeof ticks) > 0;
}
static int by_wall_timer(double seconds) { return by_timer(CLOCK_REALTIME, seconds); }
static int by_boot_timer(double seconds) { return by_timer(CLOCK_BOOTTIME, seconds); }

/* These three are not ended by a sleep. */
static int by_monotonic_timer(double seconds) { return by_timer(CLOCK_MONOTONIC, seconds); }
static int by_monotonic_condition(double seconds) {
    pthread_cond_t condition;
    pthread_condattr_t attributes;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec until = in(CLOCK_MONOTONIC, seconds);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition, &attributes);
    pthread_mutex_lock(&mutex);
    return pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT;
}
static int by_long_wall_timer(double seconds) {
    return by_wall_timer(seconds < HOUR ? seconds : 9 * HOUR);
}

static struct way { const char *name; int (*wait)(double); int outlasts_sleep; } ways[] = {
    {"condition", by_condition}, {"semaphore", by_semaphore}, {"mutex", by_mutex}, {"futex", by_futex},
    {"wall sleep", by_wall_sleep}, {"boot sleep", by_boot_sleep}, {"wall timer", by_wall_timer},
    {"boot timer", by_boot_timer}, {"monotonic timer", by_monotonic_timer, 1},
    {"monotonic condition", by_monotonic_condition, 1}, {"long wall timer", by_long_wall_timer, 1},
};

static void *wait_for_an_hour(void *argument) {
    struct way *way = argument;
    int has_timed_out = way->wait(HOUR);
    report(way->name, " across", has_timed_out && !way->outlasts_sleep);
    return NULL;
}

/* The wait is longer than one of the library's slices. */
static void *wait_briefly(void *argument) {
    struct way *way = argument;
    double began = now(CLOCK_MONOTONIC);
    report(way->name, " briefly", way->wait(0.4) && now(CLOCK_MONOTONIC) - began > 0.39);
    return NULL;
}

static double changed_at(const char *path) {
    struct stat facts;
    struct statx more;
    stat(path, &facts);
    syscall(SYS_statx, AT_FDCWD, path, 0, STATX_BASIC_STATS, &more);
    return facts.st_mtime == more.stx_mtime.tv_sec ? facts.st_mtime : -1;
}

static int keeps_stamp(long stamp) {
    utimes("new", (struct timeval[]){{stamp, 0}, {stamp, 0}});
    return changed_at("new") == stamp;
}

static int posix_timer_fires(void) {
    timer_t timer;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    timer_create(CLOCK_REALTIME, NULL, &timer);
    timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = in(CLOCK_REALTIME, 0.01)}, NULL);
    return sigtimedwait(&alarm, NULL, &(struct timespec){20, 0}) == SIGALRM;
}

int main(void) {
    pthread_t across[WAYS], after[WAYS];
    double wall = now(CLOCK_REALTIME), boot = now(CLOCK_BOOTTIME), monotonic = now(CLOCK_MONOTONIC), uptime = 0;
    struct timeval day;
    struct sysinfo system;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    creat("old", 0600);
    for (int each = 0; each < WAYS; each++) pthread_create(&across[each], NULL, wait_for_an_hour, &ways[each]);
    for (int each = 0; each < WAYS; each++) pthread_create(&after[each], NULL, wait_briefly, &ways[each]);
    for (int each = 0; each < WAYS; each++) pthread_join(after[each], NULL);
    puts("ready");
    getchar();

    creat("new", 0600);
    wall += 8 * HOUR, boot += 8 * HOUR;
    gettimeofday(&day, NULL);
    sysinfo(&system);
    fscanf(fopen("/proc/uptime", "r"), "%lf", &uptime);
    report("wall clock", "", is_near(now(CLOCK_REALTIME), wall) && is_near(time(NULL), wall));
    report("time of day", "", is_near(day.tv_sec, wall));
    report("boot clock", "", is_near(now(CLOCK_BOOTTIME), boot));
    report("uptime", "", is_near(system.uptime, boot) && is_near(uptime, boot));
    report("monotonic clock", "", is_near(now(CLOCK_MONOTONIC), monotonic));
    report("old file", "", is_near(changed_at("old"), wall - 8 * HOUR));
    report("new file", "", is_near(changed_at("new"), wall));
    for (int hours = -12; hours <= 12; hours += 4) report("stamp", "", keeps_stamp(time(NULL) + hours * HOUR));
    report("POSIX timer", "", posix_timer_fires());
    for (int each = 0; each < WAYS; each++) pthread_create(&after[each], NULL, wait_briefly, &ways[each]);
    for (int each = 0; each < WAYS; each++) pthread_join(after[each], NULL);
    for (int each = 0; each < WAYS; each++)
        if (!ways[each].outlasts_sleep) pthread_join(across[each], NULL);
    puts("done");
}
