// Nothing static in this library is ever destroyed. A worker can be inside LLVM when the process
// exits, and LLVM makes statics at any time, which exit would destroy before an earlier hook has
// stopped the worker. So the linker sends every registration of a destructor here. std::atexit is
// built on it and does nothing either: use on_exit.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
