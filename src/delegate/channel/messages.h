// What the two processes say to each other. The parent numbers every call and every object, so it
// can name a result before the child has made it.
#pragma once

#include <array>

#include "base/settings.h"
#include "delegate/channel/wire.h"
#include "plugin/pjrt/facts.h"

namespace keel::remote {

using Id = uint64_t;

KEEL_WIRE(plugin::DeviceFacts, id, process, local_id, is_addressable, kind, debug_string, to_string,
          described, attributes, memories)
KEEL_WIRE(plugin::MemoryFacts, id, kind_id, kind, debug_string, to_string, devices)
KEEL_WIRE(plugin::TopologyFacts, platform_name, platform_version, attributes, serialized,
          fingerprint)
KEEL_WIRE(plugin::Platform, name, version, process, devices, memories, topology)
KEEL_WIRE(plugin::OutputFacts, type, memory_kind, layout)
KEEL_WIRE(plugin::ProgramFacts, name, fingerprint, replicas, partitions, assignment, local_devices,
          outputs, parameter_memory_kinds, code_bytes, optimized_format, optimized, compile_options)

// Requests. Each with an `Answer` ends with one.

struct Opened {
  abi::NamedValues attributes;
  plugin::Platform platform;
};
KEEL_WIRE(Opened, attributes, platform)

struct Open {
  using Answer = Opened;
  std::string plugin;
  bool creates_client = false;
  abi::NamedValues options;
  bool has_store = false;
};
KEEL_WIRE(Open, plugin, creates_client, options, has_store)

// Destroys the client and ends the process.
struct Quit {};

struct Free {
  Id object = 0;
};
KEEL_WIRE(Free, object)

// Code or data of a shared library, wherever that is loaded.
struct Symbol {
  std::string library;
  uint64_t offset = 0;
};
KEEL_WIRE(Symbol, library, offset)

struct CustomCall {
  std::string name;
  bool is_for_gpu = false;
  bool is_typed = true;
  uint32_t traits = 0;
  std::vector<std::optional<Symbol>> stages;  // Empty for a callback into the parent's Python.
};
KEEL_WIRE(CustomCall, name, is_for_gpu, is_typed, traits, stages)

struct CustomType {
  std::string name;
  int64_t id = 0;
  std::optional<Symbol> variable;  // Where handlers read the id.
  std::optional<Symbol> deleter;
};
KEEL_WIRE(CustomType, name, id, variable, deleter)

struct Partitioner {
  std::string name;
  bool is_for_batches = false;  // Otherwise the parent is asked.
  bool may_replicate_effects = false;
};
KEEL_WIRE(Partitioner, name, is_for_batches, may_replicate_effects)

struct Load {
  using Answer = plugin::ProgramFacts;
  Id program = 0;
  std::optional<std::string> format;  // None for a serialized executable.
  std::string code;
  std::string options;
  std::vector<CustomType> types;
  std::vector<CustomCall> calls;
  std::vector<Partitioner> partitioners;
  NamedTexts environment;
};
KEEL_WIRE(Load, program, format, code, options, types, calls, partitioners, environment)

// Offsets are within the shared arrays, where tensors are dense and row-major.
struct Upload {
  Id buffer = 0;
  int memory = 0;
  ir::Type type;
  std::optional<ir::Ints> minor_to_major;
  std::optional<int64_t> offset;  // None leaves the buffer uninitialized.
};
KEEL_WIRE(Upload, buffer, memory, type, minor_to_major, offset)

struct Download {
  Id buffer = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
  std::optional<int64_t> raw_from;  // For bytes as the device stores them.
};
KEEL_WIRE(Download, buffer, offset, bytes, raw_from)

struct Copy {
  Id source = 0;
  Id buffer = 0;
  int memory = 0;
};
KEEL_WIRE(Copy, source, buffer, memory)

// What a launch may call on the host.
struct HostChannels {
  bool has_python = false;
  std::vector<int64_t> sends;  // The first device's first, here and below.
  std::vector<int64_t> receives;
  bool are_row_major = false;
};
KEEL_WIRE(HostChannels, has_python, sends, receives, are_row_major)

// Its acceptance lists the donors that were consumed.
struct Execute {
  Id program = 0;
  int devices = 0;
  std::optional<int> only_device;
  std::vector<Id> arguments;  // Those of the first device first; so are the outputs numbered.
  Id first_output = 0;
  Id end_of_outputs = 0;
  std::vector<Id> donors;
  std::vector<int64_t> never_donate;
  int launch_id = 0;
  HostChannels host;
  int64_t injected_delay_nanoseconds = 0;
  absl::Status injected_failure;
};
KEEL_WIRE(Execute, program, devices, only_device, arguments, first_output, end_of_outputs, donors,
          never_donate, launch_id, host, injected_delay_nanoseconds, injected_failure)

struct AskLayout {
  using Answer = std::string;
  ir::Type type;
};
KEEL_WIRE(AskLayout, type)

struct AskBytes {
  using Answer = int64_t;
  Id buffer = 0;
};
KEEL_WIRE(AskBytes, buffer)

struct AskMemoryStats {
  using Answer = Raw<abi::MemoryStatsArgs>;
  int device = 0;
  bool clears = false;
};
KEEL_WIRE(AskMemoryStats, device, clears)

template <typename Result>
struct AskProgram {
  using Answer = Result;
  Id program = 0;
};
using AskCosts = AskProgram<abi::NamedValues>;
using AskProgramStats = AskProgram<Raw<abi::CompiledMemoryStatsArgs>>;
using AskSerialized = AskProgram<std::string>;
KEEL_WIRE(AskCosts, program)
KEEL_WIRE(AskProgramStats, program)
KEEL_WIRE(AskSerialized, program)

struct Profile {
  using Answer = std::string;          // What a stop has collected.
  std::optional<std::string> options;  // With them it starts, and without it stops.
};
KEEL_WIRE(Profile, options)

// To the child's question of the same number.
struct Reply {
  absl::Status status;
  std::string answer;
};
KEEL_WIRE(Reply, status, answer)

struct Request {
  using Body =
      std::variant<Free, Open, Quit, Load, Upload, Download, Copy, Execute, AskLayout, AskBytes,
                   AskMemoryStats, AskCosts, AskProgramStats, AskSerialized, Profile, Reply>;
  Id call = 0;
  uint64_t after = 0;  // On the side: how many ordered requests come first.
  bool wants_acceptance = false;
  Body body;
};
KEEL_WIRE(Request, call, after, wants_acceptance, body)

// Reports of the child.

// The vendor's function has returned.
struct Accepted {
  absl::Status status;
  std::vector<Id> consumed;
};
KEEL_WIRE(Accepted, status, consumed)

// One device of a launch has failed, and others have not ended.
struct Failing {
  absl::Status status;
};
KEEL_WIRE(Failing, status)

struct Ended {
  absl::Status status;
  std::string answer;
};
KEEL_WIRE(Ended, status, answer)

// The process can do no more work. It is the last report, and about no call.
struct Spoilt {
  std::string cause;
};
KEEL_WIRE(Spoilt, cause)

// Questions, whose numbers are the child's own.

struct StorePut {
  std::string key;
  std::string value;
};
KEEL_WIRE(StorePut, key, value)

struct StoreGet {
  std::string key;
  std::optional<int> milliseconds;
};
KEEL_WIRE(StoreGet, key, milliseconds)

// Its answer is the bytes of each result. As in XLA's FFI, narrow elements are packed.
struct CallBack {
  Id launch = 0;
  uint64_t index = 0;
  std::vector<std::pair<ir::Type, std::string>> arguments;
  std::vector<ir::Type> results;
};
KEEL_WIRE(CallBack, launch, index, arguments, results)

// `index` is a position in the launch's channels.
struct HostSend {
  Id launch = 0;
  uint64_t index = 0;
  std::string chunk;
  uint64_t total_bytes = 0;
  bool is_last = false;
};
KEEL_WIRE(HostSend, launch, index, chunk, total_bytes, is_last)

// Its answer is all the bytes.
struct HostReceive {
  Id launch = 0;
  uint64_t index = 0;
  int64_t total_bytes = 0;
  int64_t granule_bytes = 0;
};
KEEL_WIRE(HostReceive, launch, index, total_bytes, granule_bytes)

struct ShardedShape {
  std::string shape;
  std::optional<std::string> sharding;
};
KEEL_WIRE(ShardedShape, shape, sharding)

struct Partitioning {
  std::string module;
  std::vector<std::string> operand_shardings;
  std::optional<std::string> result_sharding;
};
KEEL_WIRE(Partitioning, module, operand_shardings, result_sharding)

// Its answer is a Partitioning.
struct AskPartitioner {
  enum class Step : uint8_t { kPartition, kInfer, kPropagate };

  std::string name;
  Step step = Step::kPartition;
  int64_t version = 0;
  std::string config;
  std::vector<ShardedShape> operands;
  ShardedShape result;
};
KEEL_WIRE(AskPartitioner, name, step, version, config, operands, result)

using Question = std::variant<StorePut, StoreGet, CallBack, HostSend, HostReceive, AskPartitioner>;

struct Report {
  Id call = 0;
  std::variant<Accepted, Failing, Ended, Question, Spoilt> body;
};
KEEL_WIRE(Report, call, body)

}  // namespace keel::remote
