/* Pipes, pairs of sockets, and waiting for them. */
#include "show.h"
#include <sys/socket.h>
#include <sys/timerfd.h>

static char bytes[1 << 20];

static long events(int file) {
    struct pollfd polled = {file, POLLIN | POLLOUT | POLLRDHUP};
    return poll(&polled, 1, 0) < 0 ? -1 : polled.revents;
}

static void *read_byte(void *file) {
    char byte;
    return outcome(read((long)file, &byte, 1) == 1 ? byte : -1);
}

void pipes(void) {
    int ends[2], waiting;
    struct stat first, second;
    SHOW(pipe2(ends, 1));
    SHOW(pipe2(ends, O_NONBLOCK) | fstat(ends[0], &first) | fstat(ends[1], &second));
    SHOW(first.st_ino == second.st_ino);
    SHOW(fcntl(ends[1], F_GETFL));
    SHOW(fcntl(ends[0], F_SETPIPE_SZ, 5000));
    SHOW(write(ends[1], bytes, sizeof bytes));
    SHOW(events(ends[1]));
    SHOW(fcntl(ends[0], F_SETPIPE_SZ, 1));
    SHOW(fcntl(ends[0], F_SETPIPE_SZ, 2 << 20));
    SHOW(fcntl(ends[0], F_SETPIPE_SZ, 1 << 20) - fcntl(ends[1], F_GETPIPE_SZ));
    SHOW(write(ends[1], bytes, sizeof bytes));
    SHOW(read(ends[0], unmapped, 1));
    SHOW(ioctl(ends[0], FIONREAD, &waiting) ?: waiting);
    SHOW(read(ends[0], bytes, sizeof bytes));
    SHOW(read(ends[0], bytes, 1));
    SHOW(pread(ends[0], bytes, 1, 0));
    SHOW(fsync(ends[1]));
    SHOW(posix_fadvise(ends[0], 0, 0, 0));
    SHOW(recv(ends[0], bytes, 1, 0));
    SHOW(close(ends[0]) ?: events(ends[1]));
    SHOW(write(ends[1], bytes, 0));

    /* A read that has begun outlives its descriptor. */
    SHOW(pipe(ends));
    pthread_t reader = start(read_byte, (void *)(long)ends[0]);
    settle();
    SHOW(close(ends[0]) ?: write(ends[1], "A", 1));
    SHOW(finish(reader));
}

static long option(int socket, int name) {
    int value;
    return getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) ?: value;
}

static void *receive_all(void *socket) {
    return outcome(recv((long)socket, bytes, 6, MSG_WAITALL));
}

void sockets(void) {
    int pair[2];
    char head[2], tail[8];
    struct ucred peer;
    struct sockaddr name;
    socklen_t length = sizeof name;
    struct timeval timeout = {0, 20000};
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 6, pair));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    SHOW(sendmsg(pair[0], &(struct msghdr){.msg_iov = (struct iovec[]){{"ab", 2}, {"cde", 3}}, .msg_iovlen = 2}, 0));
    SHOW(recv(pair[1], bytes, 4, MSG_PEEK));
    struct msghdr message = {&name, sizeof name, (struct iovec[]){{head, 2}, {tail, 8}}, 2, bytes, 64, -1};
    SHOW(recvmsg(pair[1], &message, 0) + memcmp(tail, "cde", 3));
    SHOW(message.msg_namelen + message.msg_controllen + message.msg_flags);
    pthread_t receiver = start(receive_all, (void *)(long)pair[1]);
    for (int part = 0; part < 2; part++) {
        settle();
        SHOW(send(pair[0], "abcd", 4, MSG_MORE));
    }
    SHOW(finish(receiver));
    SHOW(recv(pair[1], bytes, 9, MSG_WAITALL | MSG_DONTWAIT));
    SHOW(sendto(pair[0], "a", 1, 0, &name, sizeof name));
    SHOW(getpeername(pair[0], &name, &length) ?: name.sa_family * 10 + length);
    SHOW(listen(pair[0], 1));
    SHOW(accept(pair[0], 0, 0));

    SHOW(option(pair[0], SO_TYPE) * 10 + option(pair[0], SO_DOMAIN));
    SHOW(option(pair[0], SO_SNDBUF) + option(pair[0], SO_RCVBUF));
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){5000}, 4) ?: option(pair[0], SO_SNDBUF));
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_RCVBUF, &(int){1}, 4) ?: option(pair[0], SO_RCVBUF));
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, 2));
    SHOW(setsockopt(pair[0], 6, 1, &(int){1}, 4));
    SHOW(getsockopt(pair[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ?: peer.pid == getpid());
    SHOW(setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ?: read(pair[1], bytes, 1));
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    SHOW(write(pair[0], bytes, sizeof bytes) < 20000);
    SHOW(events(pair[0]));
    SHOW(write(pair[0], bytes, 4096));
    SHOW(close(pair[1]) ?: events(pair[0]));
    SHOW(read(pair[0], bytes, 1));
    SHOW(read(pair[0], bytes, 1) + option(pair[0], SO_ERROR));

    SHOW(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) ?: write(pair[0], "abc", 3));
    SHOW(shutdown(pair[0], 3));
    SHOW(shutdown(pair[0], SHUT_WR) ?: events(pair[1]));
    SHOW(send(pair[0], "a", 1, MSG_NOSIGNAL));
    SHOW(shutdown(pair[1], SHUT_RDWR) ?: events(pair[1]));
    SHOW(read(pair[1], bytes, 9));
    SHOW(read(pair[0], bytes, 9));
}

static int watch(int epoll, int operation, int file, uint32_t wanted) {
    return epoll_ctl(epoll, operation, file, &(struct epoll_event){wanted});
}

static long news(int epoll, int timeout) {
    struct epoll_event found;
    return epoll_wait(epoll, &found, 1, timeout) < 1 ? 0 : found.events;
}

static void *wait_for_news(void *epoll) {
    return outcome(news((long)epoll, -1));
}

void polling(void) {
    int ends[2], inner = epoll_create1(0), outer = epoll_create1(0), counter = eventfd(2, EFD_SEMAPHORE);
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    uint64_t counts[2] = {1, 1};
    SHOW(pipe(ends) | watch(outer, EPOLL_CTL_ADD, inner, EPOLLIN));
    SHOW(watch(inner, EPOLL_CTL_ADD, outer, EPOLLIN));
    SHOW(watch(inner, EPOLL_CTL_ADD, inner, EPOLLIN));
    SHOW(watch(ends[0], EPOLL_CTL_ADD, ends[1], EPOLLIN));
    pthread_t waiter = start(wait_for_news, (void *)(long)outer);
    settle();
    SHOW(watch(inner, EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLET));
    SHOW(watch(inner, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLEXCLUSIVE));
    settle();
    SHOW(write(ends[1], "abc", 3) + finish(waiter));
    SHOW(events(inner));
    SHOW(news(inner, 0));
    SHOW(read(ends[0], bytes, 1) + news(inner, 0) + news(outer, 1));
    SHOW(close(ends[1]) ?: news(inner, 0));
    SHOW(close(ends[0]) ?: watch(inner, EPOLL_CTL_ADD, counter, EPOLLIN | EPOLLET));
    SHOW(news(inner, 0));
    SHOW(read(counter, counts, sizeof counts) + news(inner, 0));
    SHOW(write(counter, counts, sizeof counts));
    SHOW(news(inner, 0));
    SHOW(write(timer, counts, 8));
    SHOW(events(timer));

    /* A mask that lets a pending signal in ends even a poll that does not wait. */
    count_signals(SIGUSR1, SA_RESTART);
    SHOW(sigprocmask(SIG_BLOCK, only(SIGUSR1), 0) | raise(SIGUSR1));
    SHOW(ppoll(0, 0, &(struct timespec){0}, only(SIGUSR2)));
    SHOW(caught);
    SHOW(syscall(SYS_ppoll, 0, 0, &(struct timespec){0}, only(SIGUSR2), 4));
    SHOW(sigprocmask(SIG_UNBLOCK, only(SIGUSR1), 0));
}
