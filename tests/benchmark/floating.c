/* Scalar floating point: an n-body simulation, then sums of transcendental functions. The argument scales it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define BODIES 24

static struct body { double position[3], velocity[3], mass; } bodies[BODIES];

static void advance(double step) {
    for (struct body *a = bodies; a < bodies + BODIES; a++) {
        for (struct body *b = a + 1; b < bodies + BODIES; b++) {
            double apart[3], square = 0.01;
            for (int axis = 0; axis < 3; axis++) {
                apart[axis] = a->position[axis] - b->position[axis];
                square += apart[axis] * apart[axis];
            }
            double pull = step / (square * sqrt(square));
            for (int axis = 0; axis < 3; axis++) {
                a->velocity[axis] -= apart[axis] * b->mass * pull;
                b->velocity[axis] += apart[axis] * a->mass * pull;
            }
        }
        for (int axis = 0; axis < 3; axis++) {
            a->position[axis] += step * a->velocity[axis];
        }
    }
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    for (int index = 0; index < BODIES; index++) {
        bodies[index] = (struct body){{sin(index), cos(index * 1.7), sin(index * 2.3)}, {0}, 1 + index % 3};
    }
    double sum = 0;
    for (int round = 0; round < rounds; round++) {
        advance(0.001);
        for (int term = 1; term <= 30; term++) {
            sum += exp(-term / 9.0) * sin(round + term) + log(term + round);
        }
    }
    printf("%.12g %.12g\n", bodies[0].position[0], sum);
    return 0;
}
