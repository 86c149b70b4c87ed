# zstd compresses the pack of kernels. A build that neither makes nor embeds one does without it.
find_path(ZSTD_INCLUDE_DIR zstd.h)
find_library(ZSTD_LIBRARY zstd)
if(ZSTD_INCLUDE_DIR AND ZSTD_LIBRARY)
  add_library(glassdnn_zstd INTERFACE)
  target_include_directories(glassdnn_zstd SYSTEM INTERFACE ${ZSTD_INCLUDE_DIR})
  target_link_libraries(glassdnn_zstd INTERFACE ${ZSTD_LIBRARY})
elseif(GLASSDNN_PACK OR (GLASSDNN_TESTS AND NOT WIN32))
  message(FATAL_ERROR "GLASSDNN_PACK and the tests need zstd: install libzstd-dev, or set "
                      "ZSTD_INCLUDE_DIR and ZSTD_LIBRARY")
endif()
