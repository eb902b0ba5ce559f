# The build fails if TARGET's folder includes a header of a folder other than its own, those that follow, and what they
# may use. Linking alone would not catch it, as all of the core is on one include path.
function(kvatlas_limit_includes target folder)
    cmake_path(GET folder FILENAME allowed)
    foreach(used IN LISTS ARGN)
        get_target_property(reachable kvatlas_${used} KVATLAS_MAY_USE)
        list(APPEND allowed ${reachable})
    endforeach()
    list(REMOVE_DUPLICATES allowed)
    set_target_properties(${target} PROPERTIES KVATLAS_MAY_USE "${allowed}")
    add_custom_command(TARGET ${target} PRE_LINK VERBATIM COMMAND
        ${CMAKE_COMMAND} -DFOLDER=${folder} "-DALLOWED=${allowed}" -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayers.cmake)
endfunction()
