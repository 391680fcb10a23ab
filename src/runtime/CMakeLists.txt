keel_layer(runtime
  SOURCES allocator.cc block_cache.cc buffer.cc collectives.cc device_run.cc engine.cc
          executable.cc execute.cc launch.cc launch_queue.cc meeting.cc
          peer_collectives.cc pool.cc prepare.cc reduction.cc rendezvous.cc routes.cc
          trace.cc transfer.cc
  USES keel_ir keel_lifecycle absl::time)
# g++ vectorises loops of unknown length only at -O3.
set_source_files_properties(reduction.cc PROPERTIES COMPILE_OPTIONS -O3)

keel_test(runtime
  SOURCES collectives_test.cc launch_test.cc memory_test.cc testing.cc
  USES keel_runtime)
