option(KVATLAS_FUZZER "Link the parsers with libFuzzer; the preset fuzz sets the flags that go with it" OFF)

add_library(kvatlas_parsers OBJECT parsers.cpp fuzzer.cpp)
target_include_directories(kvatlas_parsers PUBLIC ..)
target_link_libraries(kvatlas_parsers PUBLIC kvatlas_report)

add_executable(replay_found replay.cpp)
target_link_libraries(replay_found PRIVATE kvatlas_parsers)
add_test(NAME found_by_fuzzing COMMAND replay_found ${CMAKE_CURRENT_SOURCE_DIR}/found)
set_tests_properties(found_by_fuzzing PROPERTIES TIMEOUT 120)
set_target_properties(replay_found PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

if(KVATLAS_FUZZER)
    add_executable(fuzzer $<TARGET_OBJECTS:kvatlas_parsers>)
    target_link_libraries(fuzzer PRIVATE kvatlas_report)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
