# Finds the compiler and the libraries. Nothing installs them for pip, so one message names all that are missing.
function(kvatlas_lacks what debian red_hat)
    set(lacked ${lacked} "${what}" PARENT_SCOPE)
    set(lacked_on_debian "${lacked_on_debian} ${debian}" PARENT_SCOPE)
    set(lacked_on_red_hat "${lacked_on_red_hat} ${red_hat}" PARENT_SCOPE)
endfunction()

# scikit-build-core sets CXX to the compiler that built Python, whether or not that is installed.
string(REGEX MATCH "^[^ ]+" compilers "$ENV{CXX}")
if(NOT compilers)
    set(compilers c++ g++ clang++)
endif()
find_program(compiler NAMES ${compilers} NO_CACHE)
if(compiler OR CMAKE_CXX_COMPILER)
    enable_language(CXX)
    find_package(Threads REQUIRED)
endif()
if(NOT CMAKE_CXX_COMPILER_ID)
    kvatlas_lacks("a C++ compiler" g++ gcc-c++)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
    kvatlas_lacks("GCC 12 or later as CXX (this is ${CMAKE_CXX_COMPILER_VERSION})" g++-12 gcc-toolset-12)
endif()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
    kvatlas_lacks("fmt 9 or later" libfmt-dev fmt-devel)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
    kvatlas_lacks("nlohmann/json 3.11 or later" nlohmann-json3-dev json-devel)
endif()

find_package(yaml-cpp QUIET)
if(NOT yaml-cpp_FOUND)
    kvatlas_lacks(yaml-cpp libyaml-cpp-dev yaml-cpp-devel)
elseif(NOT TARGET yaml-cpp::yaml-cpp) # Its name from 0.8 on.
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

find_path(CURL_INCLUDE_DIR curl/curl.h)
if(NOT CURL_INCLUDE_DIR)
    kvatlas_lacks("libcurl's headers" libcurl4-openssl-dev libcurl-devel)
endif()

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc) # Static, as each shared library slows the start.
if(NOT UTF8PROC_INCLUDE_DIR OR NOT UTF8PROC_LIBRARY)
    kvatlas_lacks(utf8proc libutf8proc-dev utf8proc-devel)
endif()

if(lacked)
    list(JOIN lacked ", " lacked)
    message(FATAL_ERROR "To build kvatlas, this system lacks ${lacked}.\n"
        "  Debian, Ubuntu:  apt install${lacked_on_debian}\n"
        "  Fedora, RHEL:    dnf install${lacked_on_red_hat}\n"
        "The manylinux wheel needs none of them: see docs/install.md.")
endif()

if(KVATLAS_QT)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets PrintSupport Test)
    find_package(QCustomPlotQt6 REQUIRED)
    # With them Qt 6.4's moc reads libstdc++'s C++20 headers, and fails on some orders of includes.
    set(CMAKE_AUTOMOC_COMPILER_PREDEFINES OFF)
endif()
