set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(delegate_overhead delegate_overhead.cc)
target_link_libraries(delegate_overhead PRIVATE keel_api)

add_executable(machine_limits EXCLUDE_FROM_ALL machine_limits.cc)
target_link_libraries(machine_limits PRIVATE keel_base Threads::Threads)
# Tuned for an Intel processor, Clang would split each 512-bit vector in two.
target_compile_options(machine_limits PRIVATE -march=native -mtune=generic -ffp-contract=fast)
