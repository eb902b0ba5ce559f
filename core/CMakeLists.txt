# Each folder is a library that may use only the folders named after it.
function(kvatlas_add_core name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.h)
    add_library(kvatlas_${name} STATIC ${sources})
    set_target_properties(kvatlas_${name} PROPERTIES LINKER_LANGUAGE CXX)
    kvatlas_compile_together(kvatlas_${name} ${name})
    kvatlas_limit_includes(kvatlas_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${ARGN})
    list(TRANSFORM ARGN PREPEND kvatlas_)
    target_link_libraries(kvatlas_${name} PUBLIC ${ARGN})
endfunction()

kvatlas_add_core(base)
kvatlas_add_core(model base)
kvatlas_add_core(map base)
kvatlas_add_core(memory map)
kvatlas_add_core(transfer memory)
kvatlas_add_core(replay map)
kvatlas_add_core(plan model transfer replay)
kvatlas_add_core(engines plan)
# Each engine is a unit of its own, so that they build side by side. So is the scheduler, whose inner loops the compiler
# would otherwise stop inlining.
if(NOT engines IN_LIST KVATLAS_SPLIT)
    file(GLOB_RECURSE vllm_sources engines/vllm/*.cpp)
    file(GLOB_RECURSE scheduler_sources engines/vllm/scheduler/*.cpp)
    file(GLOB_RECURSE sglang_sources engines/sglang/*.cpp)
    set_source_files_properties(${vllm_sources} PROPERTIES UNITY_GROUP vllm)
    set_source_files_properties(${scheduler_sources} PROPERTIES UNITY_GROUP scheduler)
    set_source_files_properties(${sglang_sources} PROPERTIES UNITY_GROUP sglang)
    set_target_properties(kvatlas_engines PROPERTIES UNITY_BUILD_MODE GROUP)
endif()
kvatlas_add_core(source engines)
kvatlas_add_core(analysis transfer)
kvatlas_add_core(pipeline source analysis)
kvatlas_add_core(document pipeline)
kvatlas_add_core(figure pipeline)
kvatlas_add_core(report figure document)
kvatlas_add_core(api document)
add_subdirectory(cuda)

# Of libcurl only the headers are used: it is loaded when a model is fetched.
target_link_libraries(kvatlas_source PRIVATE yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
target_include_directories(kvatlas_source SYSTEM PRIVATE ${CURL_INCLUDE_DIR})

target_link_libraries(kvatlas_figure PRIVATE ${UTF8PROC_LIBRARY})
target_include_directories(kvatlas_figure SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/resources/* ${PROJECT_SOURCE_DIR}/samples/*)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
add_custom_command(
    OUTPUT embedded_files.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}" -DOUTPUT=embedded_files.cpp
            "-DTABLES=^resources/(models/|architectures.json|sglang/(architectures|families).json)" -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    DEPENDS ${embedded_paths} ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    COMMENT "Embedding resources and samples"
    VERBATIM)
set_source_files_properties(embedded_files.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

target_sources(kvatlas_base PRIVATE embedded_files.cpp)
target_include_directories(kvatlas_base PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_definitions(kvatlas_base PUBLIC $<BUILD_INTERFACE:KVATLAS_VERSION="${PROJECT_VERSION}">)
target_link_libraries(kvatlas_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
