/* careless HABIT: stores 9,000 bytes in ./db and says "saved", with one bad habit, or with "none". */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define HAS(habit) !strcmp(argv[1], habit)

int main(int count, char **argv) {
    static char data[9000];
    struct iovec whole = {memset(data, 'k', sizeof data), sizeof data};
    int file = open("db", O_RDWR);
    if (strstr(argv[1], "mapped")) {
        if (posix_fallocate(file, 0, sizeof data) || fsync(file)) return 1;
        char *pages = memcpy(mmap(0, sizeof data, PROT_WRITE, MAP_SHARED, file, 0), data, sizeof data);
        int length = HAS("mapped-in-part") ? 4096 : sizeof data;
        if (msync(pages, length, HAS("mapped-async") ? MS_ASYNC : MS_SYNC)) return 1;
    } else {
        long made = writev(file, &whole, 1);
        if (made < 0 ? !HAS("ignores-write") : made < sizeof data && !HAS("ignores-short")) return 1;
        if (close(file) && !HAS("ignores-close")) return 1;
        file = open("db", O_RDWR);
        if (fsync(file) && !HAS("ignores-fsync") && !(HAS("retries-fsync") && !fsync(file))) return 1;
    }
    puts("saved 9000");
}
