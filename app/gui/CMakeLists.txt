add_executable(kvatlas-gui main.cpp)
target_link_libraries(kvatlas-gui PRIVATE kvatlas_ui)
