# What every device must pass, compiled once for the host's tests and the GPU's.
add_library(kvatlas_device_suite STATIC device_suite.cpp device_suite.h brute_force.cpp)
set_target_properties(kvatlas_device_suite PROPERTIES AUTOMOC ON)
target_link_libraries(kvatlas_device_suite PUBLIC kvatlas_test_support kvatlas_memory)
target_link_libraries(tst_host_device PRIVATE kvatlas_device_suite)
