# What `cmake --install`, the archive and the wheel hold, besides the benchmark and the
# redirection of dlopen. pyproject.toml leaves the symbolic links out of the wheel.
include(CMakePackageConfigHelpers)

install(TARGETS cudnn EXPORT glassdnn LIBRARY DESTINATION lib NAMELINK_COMPONENT development
        RUNTIME DESTINATION bin ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/ DESTINATION include)

install(EXPORT glassdnn NAMESPACE glassdnn:: FILE glassdnnConfig.cmake
        DESTINATION lib/cmake/glassdnn)
write_basic_package_version_file(glassdnnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/glassdnnConfigVersion.cmake DESTINATION lib/cmake/glassdnn)

configure_file(cmake/glassdnn.pc.in glassdnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/glassdnn.pc DESTINATION lib/pkgconfig)

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
  # NVIDIA's library has these parts, which clients link or open by name. Ours is one file.
  set(links ${PROJECT_BINARY_DIR}/links)
  file(MAKE_DIRECTORY ${links})
  foreach(part graph ops cnn adv ext heuristic engines_precompiled engines_runtime_compiled
               engines_tensor_ir)
    foreach(name libcudnn_${part}.so libcudnn_${part}.so.9)
      file(CREATE_LINK libcudnn.so.9 ${links}/${name} SYMBOLIC)
    endforeach()
  endforeach()
  install(DIRECTORY ${links}/ DESTINATION lib)
endif()

string(TOLOWER "glassdnn-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}"
       CPACK_PACKAGE_FILE_NAME)
install(FILES LICENSE DESTINATION share/doc/glassdnn)
include(CPack)
