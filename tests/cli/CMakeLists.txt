set(program $<TARGET_FILE:kvatlas>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
    file(GENERATE OUTPUT emulated CONTENT "#!/bin/sh\nexec ${CMAKE_CROSSCOMPILING_EMULATOR} '${program}' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/emulated)
endif()

# These need no Qt, so they run under every preset. Exit status 77 shows as "Skipped".
function(kvatlas_add_program_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
        ENVIRONMENT "KVATLAS=${program};KVATLAS_SHARED_DIR=${KVATLAS_SHARED_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()

set(python ${Python3_EXECUTABLE})
set(goldens ${PROJECT_SOURCE_DIR}/tests/goldens)
set(engines ${PROJECT_SOURCE_DIR}/tests/engines)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py ${engines}/test_*.py ${PROJECT_SOURCE_DIR}/tests/packaging/test_source.py)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    list(APPEND scripts ${PROJECT_SOURCE_DIR}/tests/packaging/test_packages.py)
endif()
foreach(script IN LISTS scripts)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${script})
    kvatlas_add_program_test(${name} ${python} ${script})
endforeach()

set(check ${python} ${engines}/check.py ${program})
kvatlas_add_program_test(goldens ${check})
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize") # Each case then takes twenty times as long.
    set(some --sample 150)
endif()
kvatlas_add_program_test(families ${check} ${goldens}/families ${some})
kvatlas_add_program_test(mistral_format ${check} ${goldens}/mistral)

# These read KVATLAS_SHARED_DIR.
kvatlas_add_program_test(published_configs ${check} --models ${KVATLAS_SHARED_DIR}/configs ${goldens}/published)
kvatlas_add_program_test(advice_on_reports ${python} ${engines}/test_advice.py FieldReports)
foreach(cases vllm-0.10.2.jsonl sglang-1.0.1.jsonl replay-vllm-0.36.0.jsonl ascend-allocation.json)
    cmake_path(GET cases STEM LAST_ONLY name)
    kvatlas_add_program_test(reference_${name} sh -c [[test -f "$1" || exit 77 && exec "$0" "$@"]] ${python}
        ${KVATLAS_SHARED_DIR}/check-reference.py ${program} ${KVATLAS_SHARED_DIR}/reference/${cases})
endforeach()
