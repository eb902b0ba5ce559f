# kvatlas_cuda always exists. Without a usable toolkit, it only says so.
if(KVATLAS_CUDA)
    find_package(CUDAToolkit 12.5 QUIET)
endif()
if(KVATLAS_CUDA AND CUDAToolkit_FOUND)
    # nvcc is often not on the PATH, and may refuse this host compiler.
    if(NOT DEFINED ENV{CUDACXX})
        set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
    endif()
    if(NOT CMAKE_CUDA_COMPILER)
        unset(CMAKE_CUDA_COMPILER CACHE) # Or the check would repeat its last answer.
    endif()
    include(CheckLanguage)
    check_language(CUDA)
endif()

if(NOT (KVATLAS_CUDA AND CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER))
    message(STATUS "Building without CUDA; it takes KVATLAS_CUDA=ON and a CUDA Toolkit from 12.5 on")
    add_library(kvatlas_cuda STATIC without_toolkit.cpp)
    target_link_libraries(kvatlas_cuda PUBLIC kvatlas_memory)
    kvatlas_limit_includes(kvatlas_cuda ${CMAKE_CURRENT_SOURCE_DIR} transfer)
    return()
endif()

message(STATUS "Building with CUDA ${CUDAToolkit_VERSION}")
set(CMAKE_CUDA_STANDARD 17) # CMake 3.25 knows no later one for nvcc.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code serves a card of the same major number. Any other compiles 90's PTX when it starts.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
endif()
enable_language(CUDA)

# Apart from the kernels, so that the tests can run it against an imitation of the runtime.
add_library(kvatlas_cuda_calls OBJECT card_survey.cpp cuda_device.cpp cuda_memory.cpp cuda_queue.cpp nvml.cpp)
target_include_directories(kvatlas_cuda_calls SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(kvatlas_cuda_calls PUBLIC kvatlas_memory ${CMAKE_DL_LIBS})

add_library(kvatlas_cuda STATIC move_kernels.cu sweep_kernels.cu $<TARGET_OBJECTS:kvatlas_cuda_calls>)
target_compile_options(kvatlas_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
target_link_libraries(kvatlas_cuda PUBLIC kvatlas_memory PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
kvatlas_limit_includes(kvatlas_cuda ${CMAKE_CURRENT_SOURCE_DIR} transfer)
