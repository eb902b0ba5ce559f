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
                         ENVIRONMENT "KVATLAS=${program};PYTHONDONTWRITEBYTECODE=1")
endfunction()

kvatlas_add_program_test(commands ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
foreach(source launches hub logs captures capture_script snapshots)
    kvatlas_add_program_test(${source} ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_${source}.py)
endforeach()
kvatlas_add_program_test(faults ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_faults.py)
kvatlas_add_program_test(limits ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_limits.py)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    kvatlas_add_program_test(packages ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/packaging/test_packages.py)
endif()
kvatlas_add_program_test(transfer ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_transfer.py)
kvatlas_add_program_test(plugins ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_plugins.py)
kvatlas_add_program_test(moves ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_moves.py)
kvatlas_add_program_test(viewers ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_viewers.py)
kvatlas_add_program_test(torch_code ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/test_torch_code.py)

foreach(cases vllm-0.10.2.jsonl ascend-allocation.json)
    cmake_path(GET cases STEM LAST_ONLY name)
    kvatlas_add_program_test(reference_${name} sh -c [[test -f "$1" || exit 77 && exec "$0" "$@"]] ${Python3_EXECUTABLE}
        ${KVATLAS_SHARED_DIR}/check-reference.py ${program} ${KVATLAS_SHARED_DIR}/reference/${cases})
endforeach()

kvatlas_add_program_test(goldens ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/check.py ${program})
kvatlas_add_program_test(connectors ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_connectors.py)
kvatlas_add_program_test(releases ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_releases.py)
kvatlas_add_program_test(budget ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_budget.py)
kvatlas_add_program_test(capacity ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_capacity.py)
kvatlas_add_program_test(advice ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_advice.py)
kvatlas_add_program_test(reference_advice ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_advice.py
                         ${KVATLAS_SHARED_DIR})
kvatlas_add_program_test(drafts ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_drafts.py)
kvatlas_add_program_test(registry ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/test_registry.py)
set(families ${PROJECT_SOURCE_DIR}/tests/goldens/families)
kvatlas_add_program_test(families ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/check.py ${program}
                         --models ${families}/models.json ${families}/vllm-0.35.0.jsonl)
kvatlas_add_program_test(published_configs ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/goldens/check.py ${program}
                         --models ${KVATLAS_SHARED_DIR}/configs ${PROJECT_SOURCE_DIR}/tests/goldens/published/vllm-0.35.0.jsonl)
