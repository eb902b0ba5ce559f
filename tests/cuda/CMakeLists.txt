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
    kvatlas_add_cuda_test(tst_cuda_calls kvatlas_emulated_grid kvatlas_cuda_calls)
    target_sources(tst_cuda_calls PRIVATE imitated_runtime.cpp imitated_streams.cpp)
endif()
