#include <iostream>
#include <kvatlas/kvatlas.h>

int main(int argc, char** argv) try {
    const kvatlas::api::Answer answer = kvatlas::api::inspect({argv + 1, argv + argc});
    std::cout << answer.allocatedBytes << ' ' << answer.requestsThatFit.value_or(0) << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
