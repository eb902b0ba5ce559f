add_subdirectory(cli)
if(KVATLAS_QT)
    add_subdirectory(gui)
endif()
