# A program named tst_gpu_* needs a card, and scripts/gpu-pack packs it.
function(kvatlas_add_cuda_test name)
    add_executable(${name} ${name}.cpp)
    set_target_properties(${name} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    target_link_libraries(${name} PRIVATE kvatlas_device_suite ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

add_library(kvatlas_emulated_grid OBJECT emulated_grid.cpp)
target_link_libraries(kvatlas_emulated_grid PRIVATE kvatlas_memory)

kvatlas_add_cuda_test(tst_sweep_grid kvatlas_emulated_grid)
kvatlas_add_cuda_test(tst_gpu_device kvatlas_cuda)
if(TARGET kvatlas_cuda_calls)
    kvatlas_add_cuda_test(tst_cuda_calls kvatlas_emulated_grid kvatlas_cuda_calls kvatlas_pipeline)
    target_sources(tst_cuda_calls PRIVATE imitated_runtime.cpp imitated_streams.cpp)

    # The driver's two libraries, under their real names. They call back into the test program.
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/imitated)
    foreach(name IN ITEMS cuda nvidia-ml)
        add_library(imitated_${name} SHARED imitated_libraries.cpp)
        set_target_properties(imitated_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
            LIBRARY_OUTPUT_DIRECTORY ${folder})
        target_include_directories(imitated_${name} PRIVATE .. ${PROJECT_SOURCE_DIR}/core)
        target_include_directories(imitated_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
        add_dependencies(tst_cuda_calls imitated_${name})
    endforeach()
    set_target_properties(tst_cuda_calls PROPERTIES ENABLE_EXPORTS ON)
    target_compile_definitions(tst_cuda_calls PRIVATE KVATLAS_IMITATED_DIR="${folder}")
endif()
