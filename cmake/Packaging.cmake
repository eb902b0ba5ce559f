# What `cmake --install` puts where, and the packages that CPack makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(KVATLAS_NOTICES "" CACHE PATH "A folder with the licences of the libraries that are linked statically")

set(files ${PROJECT_SOURCE_DIR}/packaging)
set(data ${CMAKE_INSTALL_DATADIR})
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/kvatlas)

# CMake would pad the built program's search path with empty entries, which load libraries from the working folder.
if(NOT CMAKE_CROSSCOMPILING)
    set_target_properties(kvatlas PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS kvatlas RUNTIME COMPONENT cli)
install(FILES ${files}/kvatlas.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT cli)
install(FILES ${files}/completion.bash DESTINATION ${data}/bash-completion/completions RENAME kvatlas COMPONENT cli)
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT cli)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT cli)
if(KVATLAS_NOTICES)
    install(DIRECTORY ${KVATLAS_NOTICES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT cli)
else()
    install(FILES /usr/share/doc/libutf8proc-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/utf8proc
            COMPONENT cli OPTIONAL)
endif()

# The wheel. scikit-build-core names its folders, and adds the Python package.
if(SKBUILD)
    install(TARGETS kvatlas RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
    install(FILES ${files}/kvatlas.1 DESTINATION ${SKBUILD_DATA_DIR}/share/man/man1 COMPONENT wheel)
    install(FILES ${files}/completion.bash DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions
            RENAME kvatlas COMPONENT wheel)
    if(KVATLAS_NOTICES)
        install(DIRECTORY ${KVATLAS_NOTICES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
    endif()
endif()

get_target_property(core_folders kvatlas_api KVATLAS_MAY_USE)
list(TRANSFORM core_folders PREPEND kvatlas_)
set_target_properties(kvatlas_api PROPERTIES EXPORT_NAME core)
target_compile_features(kvatlas_api INTERFACE cxx_std_17)
install(TARGETS ${core_folders} EXPORT kvatlas ARCHIVE DESTINATION ${private_libraries} COMPONENT dev
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES core/api/kvatlas.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/kvatlas COMPONENT dev)
install(EXPORT kvatlas NAMESPACE kvatlas:: FILE kvatlas-targets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kvatlas COMPONENT dev)
write_basic_package_version_file(kvatlas-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${files}/kvatlas-config.cmake ${PROJECT_BINARY_DIR}/kvatlas-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kvatlas COMPONENT dev)

if(KVATLAS_QT)
    install(TARGETS kvatlas-gui RUNTIME COMPONENT gui)
    install(FILES ${files}/kvatlas.desktop DESTINATION ${data}/applications COMPONENT gui)
    install(FILES ${files}/kvatlas.svg DESTINATION ${data}/icons/hicolor/scalable/apps COMPONENT gui)
    install(FILES ${files}/kvatlas.xml DESTINATION ${data}/mime/packages COMPONENT gui)
    install(FILES ${files}/gui-copyright DESTINATION ${data}/doc/kvatlas-gui RENAME copyright COMPONENT gui)
endif()

# The tarball comes from the wheel's build, whose program runs anywhere.
if(SKBUILD)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} kvatlas cli /)
else()
    set(CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME kvatlas-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kvatlas maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CLI_PACKAGE_NAME kvatlas)
set(CPACK_DEBIAN_CLI_PACKAGE_RECOMMENDS "libcurl4, ca-certificates")
set(CPACK_DEBIAN_CLI_DESCRIPTION "The command line. It needs neither Qt nor a GPU.")
set(CPACK_DEBIAN_GUI_PACKAGE_NAME kvatlas-gui)
set(fonts "fonts-dejavu-core, fonts-inter, fonts-jetbrains-mono, fonts-material-design-icons-iconfont")
set(CPACK_DEBIAN_GUI_PACKAGE_DEPENDS "kvatlas (= ${PROJECT_VERSION}), qt6-qpa-plugins, ${fonts}")
set(CPACK_DEBIAN_GUI_DESCRIPTION "The window, and reports as PNG and PDF.")
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libkvatlas-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libfmt-dev, libyaml-cpp-dev, nlohmann-json3-dev")
set(CPACK_DEBIAN_DEV_DESCRIPTION "The core as a C++ library, for find_package(kvatlas).")
include(CPack)
