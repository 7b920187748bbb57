#define _GNU_SOURCE
#include "CKedgeTransport.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <resolv.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static _Thread_local void *thread_context;

void *kedge_thread_context(void) { return thread_context; }

void kedge_set_thread_context(void *context) { thread_context = context; }

// Only the shipped programs link jemalloc.
extern int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size) __attribute__((weak));

void kedge_release_free_memory(void) {
    // 4096 is jemalloc's MALLCTL_ARENAS_ALL.
    if (mallctl) mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
    else malloc_trim(0);
}

int kedge_accept(int listener, struct sockaddr_storage *peer, socklen_t *length) {
    return accept4(listener, (struct sockaddr *)peer, length, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int kedge_replace_descriptor(int target, int source) { return dup3(source, target, O_CLOEXEC); }

int kedge_open_unlinked(char *pattern) {
    int file = mkostemp(pattern, O_CLOEXEC);
    if (file >= 0) unlink(pattern);
    return file;
}

// A handler and a pipe, since signalfd needs every thread to block the signals, and some are already running.
static int signal_pipe[2];

static void forward_signal(int number) {
    int saved = errno;
    unsigned char byte = (unsigned char)number;
    (void)!write(signal_pipe[1], &byte, 1);
    errno = saved;
}

int kedge_catch_signals(void) {
    if (pipe2(signal_pipe, O_CLOEXEC) != 0) return -1;
    if (fcntl(signal_pipe[1], F_SETFL, O_NONBLOCK) != 0) return -1;
    struct sigaction action = {.sa_handler = forward_signal, .sa_flags = SA_RESTART};
    int failed = sigaction(SIGTERM, &action, NULL)
        ?: sigaction(SIGINT, &action, NULL)
        ?: sigaction(SIGHUP, &action, NULL);
    return failed ? -1 : signal_pipe[0];
}

int kedge_query_txt(const char *name, const struct sockaddr_in *nameserver, int seconds, int attempts,
                    unsigned char *answer, int capacity) {
    struct __res_state state = {0};
    if (res_ninit(&state) != 0) return -1;
    state.retrans = seconds;
    state.retry = attempts;
    int configured = state.nscount;
    if (nameserver) {
        state.nsaddr_list[0] = *nameserver;
        state.nscount = 1;
    }
    unsigned char query[NS_PACKETSZ];
    int length = res_nmkquery(&state, ns_o_query, name, ns_c_in, ns_t_txt, NULL, 0, NULL, query, sizeof query);
    if (length > 0) length = res_nsend(&state, query, length, answer, capacity);
    state.nscount = configured;  // res_nclose frees this many addresses.
    res_nclose(&state);
    return length;
}
