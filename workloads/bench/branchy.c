/* Sorts random keys and searches them, so that branches follow the data.
 * The argument is about the millions of instructions. */
#include "runtime.h"

#define KEYS 4096

static uint32_t keys[KEYS];

PROFILED static void quicksort(int low, int high) {
    while (low < high) {
        uint32_t pivot = keys[(low + high) / 2];
        int left = low, right = high;
        while (left <= right) {
            while (keys[left] < pivot) {
                left++;
            }
            while (keys[right] > pivot) {
                right--;
            }
            if (left <= right) {
                uint32_t key = keys[left];
                keys[left++] = keys[right];
                keys[right--] = key;
            }
        }
        quicksort(low, right);
        low = left;
    }
}

PROFILED static bool contains(uint32_t key) {
    for (int low = 0, high = KEYS; low < high;) {
        int middle = (low + high) / 2;
        if (keys[middle] == key) {
            return true;
        }
        if (keys[middle] < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return false;
}

int main(void) {
    uint64_t state = 1, found = 0;
    for (uint64_t rounds = numeric_argument(20); rounds > 0; rounds--) {
        for (int index = 0; index < KEYS; index++) {
            keys[index] = next_random(&state) % (4 * KEYS);
        }
        quicksort(0, KEYS - 1);
        for (int search = 0; search < KEYS / 2; search++) {
            found += contains(next_random(&state) % (4 * KEYS));
        }
    }
    report("found", found);
    return 0;
}
