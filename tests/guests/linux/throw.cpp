// Unwinds through destructors, out of the library, and from one thread to another.
#include <future>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

struct Witness {
    int depth;
    ~Witness() {
        std::cout << "left " << depth << '\n';
    }
};

static void descend(int depth) {
    Witness witness{depth};
    if (depth == 3)
        throw std::runtime_error("deep enough");
    descend(depth + 1);
}

int main(int count, char **) {
    std::map<std::string, int> table;
    for (int round = 0; round < 20; round++) {
        try {
            if (round % 2)
                table.at("absent");
            if (count > 1)
                std::async(std::launch::async, descend, 0).get();
            descend(0);
        } catch (const std::exception &error) {
            std::cout << error.what() << '\n';
        }
    }
    return 5;
}
