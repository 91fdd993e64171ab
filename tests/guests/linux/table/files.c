/* Names, status and storage. */
#include "show.h"
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

static struct stat status;

static long links(const char *name) {
    return lstat(name, &status) ?: (long)status.st_nlink;
}

static long mode(const char *name) {
    return lstat(name, &status) ?: (long)status.st_mode;
}

static long size(int file) {
    return fstat(file, &status) ?: status.st_size;
}

static int link_starts(int file, const char *start) {
    char name[32], target[256] = "";
    sprintf(name, "/proc/self/fd/%d", file);
    return readlink(name, target, sizeof target) > 0 && !strncmp(target, start, strlen(start));
}

static void names(void) {
    char text[16];
    SHOW(link("a", "b") | symlink("a", "link") | mkdir("folder", 01777));
    SHOW(links("a"));
    SHOW(link("a", "b"));
    SHOW(linkat(AT_FDCWD, "a", AT_FDCWD, "c", 1));
    SHOW(rename("a", "b") | access("a", F_OK));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_NOREPLACE));
    SHOW(rename("a", "folder"));
    SHOW(unlink("b/"));
    SHOW(unlink("folder"));
    SHOW(unlinkat(AT_FDCWD, "b", 1));
    SHOW(rmdir("a"));
    SHOW(unlink("b") ?: links("a"));
    SHOW(mode("folder"));
    SHOW(open("new/", O_CREAT | O_WRONLY, 0600));
    SHOW(open("folder", O_CREAT, 0600));
    SHOW(readlink("a", text, sizeof text));
    SHOW(mkdir("gone", 0700) | chdir("gone") | rmdir("../gone"));
    SHOW(syscall(SYS_getcwd, (char[256]){0}, 256));
}

static void names_only(void) {
    char text[16];
    int name = open("link", O_PATH | O_NOFOLLOW), target = open("link", O_PATH), folder = open("folder", O_PATH);
    SHOW(fstat(name, &status) ?: status.st_mode);
    SHOW(readlinkat(name, "", text, sizeof text));
    SHOW(size(target));
    SHOW(fcntl(target, F_GETFL));
    SHOW(read(target, text, 1));
    SHOW(lseek(target, 0, SEEK_SET));
    SHOW(fchmod(target, 0600));
    SHOW(fsync(target));
    SHOW(fcntl(target, F_SETFL, 0));
    SHOW(size(dup(target)));
    SHOW(mmap(0, 1, PROT_READ, MAP_PRIVATE, target, 0));
    SHOW(close(openat(folder, "inner", O_CREAT, 0600)));
    SHOW(syscall(SYS_getdents64, folder, (char[256]){0}, 256));
    SHOW(open("a", O_PATH | O_DIRECTORY));
    SHOW(fchmodat(AT_FDCWD, "a", 0600, AT_SYMLINK_NOFOLLOW) ?: mode("a"));
    SHOW(fchmodat(AT_FDCWD, "link", 0600, AT_SYMLINK_NOFOLLOW));
}

static void details(int file) {
    struct statx extended;
    SHOW(chmod("a", 07755) ?: mode("a"));
    SHOW(fchmod(file, 0400) ?: open("a", O_WRONLY));
    SHOW(access("a", W_OK));
    SHOW(syscall(SYS_faccessat2, AT_FDCWD, "a", F_OK, 1));
    SHOW(fchmod(file, 0644) | fchown(file, 1000, -1));
    SHOW(chown("a", 0, 0));
    SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{-5, 6}, {7, 8}}, 0) | stat("a", &status));
    SHOW(status.st_atim.tv_sec * 1000 + status.st_atim.tv_nsec * 100 + status.st_mtim.tv_sec * 10);
    SHOW(status.st_ctim.tv_nsec != 8);
    SHOW(futimens(file, (struct timespec[]){{0, UTIME_OMIT}, {9, 0}}));
    SHOW(statx(AT_FDCWD, "link", 0, STATX_BASIC_STATS, &extended));
    SHOW(extended.stx_atime.tv_sec * 100 + extended.stx_mtime.tv_sec);
    SHOW(extended.stx_mode + extended.stx_size + extended.stx_nlink + extended.stx_uid);
    SHOW(statx(AT_FDCWD, "a", 1, 0, &extended));
    SHOW(statx(AT_FDCWD, "a", 0, 1u << 31, &extended));
    SHOW(fstatat(AT_FDCWD, "a", &status, 1));
    SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{0, -1}, {0, 0}}, 0));
    SHOW(utimensat(AT_FDCWD, "folder", (struct timespec[]){{-1, 0}, {-1, 0}}, 0) | unlink("folder/inner"));
    SHOW(stat("folder", &status) ?: status.st_mtime >= 0);
    SHOW(stat("/dev/null", &status) ?: status.st_rdev);
    SHOW(fstat(open("/dev/zero", O_RDONLY), &status) ?: status.st_rdev);
    SHOW(link_starts(open("/dev/null", O_RDONLY), "/dev/null"));
    SHOW(link_starts(eventfd(0, 0), "anon_inode:[eventfd]"));
    SHOW(link_starts(memfd_create("memo", 0), "/memfd:memo (deleted)"));
}

static void flags(int file) {
    SHOW(fcntl(file, F_GETFL));
    SHOW(fcntl(open("a", O_WRONLY | O_SYNC | O_APPEND | O_NOFOLLOW | O_CLOEXEC), F_GETFL));
    SHOW(fcntl(open(".", O_DIRECTORY), F_GETFL));
    SHOW(fcntl(file, F_SETFL, O_NOATIME | O_SYNC) ?: fcntl(file, F_GETFL));
    SHOW(fcntl(file, F_DUPFD_CLOEXEC, 100) + fcntl(100, F_GETFD));
    SHOW(ioctl(100, FIONCLEX) ?: fcntl(100, F_GETFD));
    SHOW(close_range(100, 200, CLOSE_RANGE_CLOEXEC) ?: fcntl(100, F_GETFD));
    SHOW(close_range(100, 200, 64));
    SHOW(dup3(file, file, 0));
    SHOW(fcntl(file, F_GETPIPE_SZ));
    SHOW(isatty(file) ?: -1);
}

static void storage(int file) {
    char text[16];
    int reader = open("a", O_RDONLY), copy = open("copy", O_CREAT | O_RDWR, 0600), waiting;
    SHOW(syscall(SYS_fgetxattr, file, "system.posix_acl_access", text, sizeof text));
    SHOW(syscall(SYS_lgetxattr, "a", "security.selinux", text, sizeof text));
    SHOW(syscall(SYS_listxattr, "a", text, sizeof text));
    SHOW(lseek(file, 1, SEEK_DATA));
    SHOW(lseek(file, 1, SEEK_HOLE));
    SHOW(lseek(file, 5, SEEK_DATA));
    SHOW(lseek(file, 0, 5));
    SHOW(lseek(file, -1, SEEK_SET));
    SHOW(read(reader, unmapped, 2));
    SHOW(ioctl(reader, FIONREAD, &waiting) ?: waiting);
    SHOW(pread(reader, text, 1, -1));
    SHOW(pwrite(file, text, 1, -1));
    SHOW(readv(reader, &(struct iovec){text, -1}, 1));
    SHOW(write(reader, text, 0));
    SHOW(ftruncate(reader, 0));
    SHOW(ftruncate(file, -1));
    SHOW(truncate("folder", 0));
    SHOW(fallocate(file, 0, 0, 0));
    SHOW(fallocate(reader, 0, 0, 1));
    SHOW(fallocate(file, 0, 600000, 1) ?: size(file));
    SHOW(sendfile(copy, reader, 0, 1 << 20));
    SHOW(sendfile(open("copy", O_WRONLY | O_APPEND), reader, 0, 1));
    off64_t from = 1, to = 2;
    SHOW(copy_file_range(reader, &from, copy, &to, 3, 0) * 100 + from * 10 + to);
    SHOW(pread(copy, text, 5, 0) + memcmp(text, "heell", 5));
    SHOW(copy_file_range(copy, &from, copy, &to, 3, 0));
    SHOW(fsync(file) | fdatasync(reader) | fsync(open(".", O_RDONLY)) | syncfs(file) | syscall(SYS_sync));
    SHOW(fsync(open("/dev/null", O_RDONLY)));
    SHOW(sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE));
    SHOW(sync_file_range(file, 0, 0, 8));
    SHOW(posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL));
    SHOW(posix_fadvise(file, 0, 0, 99));
    SHOW(readahead(eventfd(0, 0), 0, 1));
    SHOW(close(open("copy", O_RDONLY | O_TRUNC)) ?: size(copy));
}

void files(void) {
    int home = open(".", O_PATH), file = open("a", O_CREAT | O_RDWR, 0644);
    SHOW(write(file, "hello", 5));
    names();
    SHOW(fchdir(home));
    names_only();
    details(file);
    flags(file);
    storage(file);
}
