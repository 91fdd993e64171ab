/* Tries to reach the host's devices and processes through semihosting. */
#include <stdio.h>
#include <unistd.h>

int sys_semihost_rename(const char *from, const char *to);

int main(int count, char **arguments) {
    for (int at = 1; at < count; at++) {
        FILE *file = fopen(arguments[at], "r");
        printf("%d\n", file ? fgetc(file) : -2);
    }
    printf("%d %d\n", unlink("system/absent"), sys_semihost_rename("data", "/dev/absent"));
    printf("%d %d\n", unlink("environment"), sys_semihost_rename("data", "moved"));
    return 0;
}
