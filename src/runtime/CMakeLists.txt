keel_layer(runtime
  SOURCES engine.cc
          collective/collectives.cc collective/meeting.cc collective/peer_collectives.cc
          collective/reduction.cc collective/rendezvous.cc collective/routes.cc
          launch/execute.cc launch/gangs.cc launch/launch.cc launch/launch_queue.cc
          launch/outputs.cc launch/prepare.cc launch/waiting.cc
          memory/allocator.cc memory/block_cache.cc memory/buffer.cc
          memory/remote_transfer.cc memory/transfer.cc
          plan/executable.cc
          sched/boards.cc sched/device_run.cc sched/pool.cc sched/trace.cc sched/window.cc
  USES keel_ir keel_lifecycle absl::time)
# g++ vectorises loops of unknown length only at -O3.
set_source_files_properties(collective/reduction.cc PROPERTIES COMPILE_OPTIONS -O3)

keel_test(runtime
  SOURCES testing.cc
          collective/collectives_test.cc
          launch/launch_test.cc
          memory/memory_test.cc
          sched/sched_test.cc
  USES keel_runtime)
