keel_layer(abi
  SOURCES error.cc installed.cc named_value.cc plugin.cc queries.cc
  USES keel_lifecycle pjrt_headers absl::cord)
target_compile_definitions(keel_abi PRIVATE KEEL_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")

if(KEEL_XLA_HEADERS)
  add_library(layout_check OBJECT EXCLUDE_FROM_ALL layout_check.cc)
  target_link_libraries(layout_check PRIVATE keel_abi)
  target_include_directories(layout_check SYSTEM PRIVATE ${KEEL_XLA_HEADERS})
  target_compile_options(layout_check PRIVATE -Wno-invalid-offsetof)
endif()
