cmake_minimum_required(VERSION 3.25)
project(kvatlas VERSION 0.2.0 DESCRIPTION "Shows where every byte of an LLM server's KV cache goes" LANGUAGES NONE)

option(KVATLAS_QT "Build the window and the Qt Test suites" ON)
option(KVATLAS_CUDA "Use the CUDA Toolkit when one is found" ON)
option(KVATLAS_TESTS "Build the tests" ON)
option(KVATLAS_BENCHMARKS "Build the benchmarks" OFF)
set(KVATLAS_SPLIT "" CACHE STRING "Folders to compile file by file while you edit them, such as engines;ui")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Aggregates are filled with designated initialisers, which leave members at their defaults on purpose.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>")

include(cmake/Dependencies.cmake)

# Most of a build goes to instantiating the same templates. A folder and its subfolders, as one unit, do that once.
function(kvatlas_compile_together target folder)
    if(NOT folder IN_LIST KVATLAS_SPLIT)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    endif()
endfunction()

include(cmake/Layers.cmake)
add_subdirectory(core)
if(KVATLAS_QT)
    add_subdirectory(ui)
endif()
add_subdirectory(app)
include(cmake/Packaging.cmake)
if(KVATLAS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
