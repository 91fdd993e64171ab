/* Adds one to the digit in a file, and prints what it then finds under that name. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) int increment(int file) {
    char digit;
    if (pread(file, &digit, 1, 0) != 1)
        return 0;
    digit++;
    return pwrite(file, &digit, 1, 0) == 1;
}

int main(int count, char **arguments) {
    char digit;
    if (count != 2 || !increment(open(arguments[1], O_RDWR)) || read(open(arguments[1], O_RDONLY), &digit, 1) != 1)
        return 1;
    printf("%c\n", digit);
}
