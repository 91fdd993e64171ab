/* Uses the C library as ordinary programs do. The exit status is the number of arguments, plus 40. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    enum { COUNT = 500 };
    for (int index = 1; index < argc; index++) {
        printf("argument %d: %s\n", index, argv[index]);
    }
    double *values = malloc(COUNT * sizeof *values);
    for (int index = 0; index < COUNT; index++) {
        values[index] = sin(index) * exp(index / 97.0) + log1p(index) / sqrt(index + 0.5) - powf(1.01F, index);
    }
    qsort(values, COUNT, sizeof *values, ascending);
    printf("%.17g %e %a %8.3f\n", values[0], values[COUNT / 2], values[COUNT - 1], atan2(values[1], 3));

    FILE *file = fopen("values.txt", "w");
    for (int index = 0; index < COUNT; index++) {
        fprintf(file, "%d %.12f\n", index, values[index]);
    }
    fclose(file);
    free(values);

    file = fopen("values.txt", "r");
    char line[64];
    double sum = 0;
    while (fgets(line, sizeof line, file)) {
        sum += strtod(strchr(line, ' '), NULL);
    }
    printf("sum %.9f over %ld bytes\n", sum, ftell(file));
    fclose(file);
    printf("removed %d, missing %d\n", remove("values.txt"), fopen("values.txt", "r") == NULL);
    return 40 + argc - 1;
}
