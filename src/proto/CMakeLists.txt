find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(keel_proto INTERFACE)
keel_show_headers(keel_proto INTERFACE)
target_include_directories(keel_proto SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
