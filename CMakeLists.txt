cmake_minimum_required(VERSION 3.25)
project(kvatlas VERSION 0.1.0 DESCRIPTION "Shows where every byte of an LLM server's KV cache goes" LANGUAGES CXX)

option(KVATLAS_QT "Build the window and the Qt Test suites" ON)
option(KVATLAS_CUDA "Use the CUDA Toolkit when one is found" ON)
option(KVATLAS_TESTS "Build the tests" ON)
option(KVATLAS_BENCHMARKS "Build the benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Aggregates are filled with designated initialisers, which leave members at their defaults on purpose.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>")

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
if(KVATLAS_QT)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets PrintSupport Test)
    find_package(QCustomPlotQt6 REQUIRED)
endif()

add_subdirectory(core)
if(KVATLAS_QT)
    add_subdirectory(ui)
endif()
add_subdirectory(app)
if(KVATLAS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
