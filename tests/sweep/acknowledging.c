/* A store that acknowledges one key, in many ways.

   acknowledging serve HOW early|late   listens on ./socket; HOW is reply, close or thread
   acknowledging ask HOW MS             asks it, waits so long, and prints "saved"
   acknowledging pipe - early|late      a child stores, and tells its parent through a pipe
   acknowledging exit - early|late      a child stores, and tells by the exit of the process between them */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int early, peer, ends[2];
static char letter;
static sem_t go;
static struct sockaddr_un address = {AF_UNIX, "socket"};

static void reply(void) { write(peer, "y", 1); }
static void hang_up(void) { close(peer); }
static void wake(void) { sem_post(&go); }
static void saved(void) { write(1, "saved k\n", 8); }

static void *replier(void *none) {
    sem_wait(&go);
    for (volatile int work = 0; work < 3000000; work++) {}
    reply();
    return none;
}

static void store(void (*acknowledge)(void)) {
    int log = open("log", O_WRONLY | O_APPEND);
    if (early) acknowledge();
    write(log, "k\n", 2), fsync(log);
    if (!early) acknowledge();
}

int main(int count, char **argv) {
    char *role = argv[1], *how = argv[2];
    early = !strcmp(argv[3], "early");
    if (!strcmp(role, "serve")) {
        pthread_t thread;
        int listener = socket(AF_UNIX, SOCK_STREAM, 0);
        sem_init(&go, 0, 0), pthread_create(&thread, 0, replier, 0);
        bind(listener, (void *)&address, sizeof address), listen(listener, 1), write(1, "ready\n", 6);
        peer = accept(listener, 0, 0), read(peer, &letter, 1);
        store(!strcmp(how, "close") ? hang_up : !strcmp(how, "thread") ? wake : reply);
        write(1, "stored\n", 7), pause();
    } else if (!strcmp(role, "ask")) {
        peer = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(peer, (void *)&address, sizeof address)) return 1;
        write(peer, "k", 1), read(peer, &letter, 1), usleep(atoi(argv[3]) * 1000), saved();
    } else {
        int by_exit = !strcmp(role, "exit"), last[2];
        pipe(ends), pipe(last), peer = ends[1];
        if (!fork()) {
            if (by_exit && fork()) return read(ends[0], &letter, 1) != 1;
            return store(reply), 0;
        }
        by_exit ? wait(0) : read(ends[0], &letter, 1);
        saved(), close(last[1]), read(last[0], &letter, 1);
    }
}
