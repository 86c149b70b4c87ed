# What `cmake --install`, the archive and the wheel hold, besides the benchmark and the
# redirection of dlopen. pyproject.toml leaves the symbolic links out of the wheel.
include(CMakePackageConfigHelpers)

install(TARGETS cudnn EXPORT glassdnn LIBRARY DESTINATION lib NAMELINK_COMPONENT development
        RUNTIME DESTINATION bin ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
foreach(target cudnn8 cudnn7)
  install(TARGETS ${target} EXPORT glassdnn LIBRARY DESTINATION lib RUNTIME DESTINATION bin
          ARCHIVE DESTINATION lib/${target})
endforeach()
install(DIRECTORY include/ DESTINATION include)

install(EXPORT glassdnn NAMESPACE glassdnn:: FILE glassdnnConfig.cmake
        DESTINATION lib/cmake/glassdnn)
write_basic_package_version_file(glassdnnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/glassdnnConfigVersion.cmake DESTINATION lib/cmake/glassdnn)

configure_file(cmake/glassdnn.pc.in glassdnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/glassdnn.pc DESTINATION lib/pkgconfig)

set(parts_of_8 ops_infer ops_train cnn_infer cnn_train adv_infer adv_train)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
  # Windows has no links, but cuDNN 8's library is small and has no state.
  foreach(old IN LISTS parts_of_8)
    install(PROGRAMS $<TARGET_FILE:cudnn8> DESTINATION bin RENAME cudnn_${old}64_8.dll)
  endforeach()
else()
  set(CPACK_GENERATOR TGZ)
  # NVIDIA's library has these parts, which clients link or open by name. Ours is one file.
  set(links ${PROJECT_BINARY_DIR}/links)
  file(MAKE_DIRECTORY ${links}/cudnn8)
  foreach(part graph ops cnn adv ext heuristic engines_precompiled engines_runtime_compiled
               engines_tensor_ir)
    foreach(name libcudnn_${part}.so libcudnn_${part}.so.9)
      file(CREATE_LINK libcudnn.so.9 ${links}/${name} SYMBOLIC)
    endforeach()
  endforeach()
  foreach(old IN LISTS parts_of_8)
    file(CREATE_LINK libcudnn.so.8 ${links}/libcudnn_${old}.so.8 SYMBOLIC)
    file(CREATE_LINK ../libcudnn.so.8 ${links}/cudnn8/libcudnn_${old}.so SYMBOLIC)
  endforeach()
  install(DIRECTORY ${links}/ ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cudnn8
                    ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cudnn7 DESTINATION lib)
endif()

string(TOLOWER "glassdnn-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}"
       CPACK_PACKAGE_FILE_NAME)
install(FILES LICENSE LICENSE.third-party DESTINATION share/doc/glassdnn)
include(CPack)
