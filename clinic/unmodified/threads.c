// Faults of POSIX threads. src/main.rs tells how it is run and marked.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static int is_sick;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both;
static atomic_int is_done;
static volatile unsigned long sum;

static void *transfer(void *index) {
    long first = is_sick ? (long)index % 2 : 0;
    for (;; usleep(20000)) {
        pthread_mutex_lock(&locks[first]);
        // Threads that began a millisecond apart might never meet.
        if (is_sick) pthread_barrier_wait(&both);
        usleep(1000);
        pthread_mutex_lock(&locks[1 - first]); // guilty: order deadlock
        pthread_mutex_unlock(&locks[1 - first]);
        pthread_mutex_unlock(&locks[first]);
    }
}

static void *tally(void *index) {
    for (;;) {
        pthread_mutex_t *lock = &locks[is_sick ? 0 : (long)index];
        pthread_mutex_lock(lock); // guilty: tally contention
        for (int round = 0; round < 200000; round++) sum += round; // guilty: tally contention
        pthread_mutex_unlock(lock);
    }
}

static void *await_end(void *index) {
    while (!is_done) is_sick ? sched_yield() : usleep(1000); // guilty: yield spin
    return index;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    is_sick = !strcmp(words[2], "sick");
    void *(*work)(void *) = !strcmp(words[1], "order") ? transfer : !strcmp(words[1], "tally") ? tally : await_end;
    pthread_t threads[2];
    pthread_barrier_init(&both, NULL, 2);
    for (long index = 0; index < 2; index++) pthread_create(&threads[index], NULL, work, (void *)index);
    return pthread_join(threads[0], NULL);
}
