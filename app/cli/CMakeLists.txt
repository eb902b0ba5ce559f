file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(kvatlas ${sources})
kvatlas_compile_together(kvatlas cli)
target_link_libraries(kvatlas PRIVATE kvatlas_report kvatlas_cuda)
