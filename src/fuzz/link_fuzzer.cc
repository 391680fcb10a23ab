// A child may write anything. The first byte says how the rest gets into the ring of reports: as it
// is, as one message with a right checksum, or as damage to a sound message of each kind.
#include <cstring>

#include "base/units.h"
#include "delegate/parent/link.h"
#include "delegate/parent/soundness.h"

namespace keel::remote {
namespace {

constexpr Id kCalls = 3;

std::vector<std::string> SoundMessages() {
  absl::Status failure = Internal("on fire");
  failure.SetPayload("key", absl::Cord("value"));
  const ir::Type type = {ir::ElementType::kF32, {2}};
  const abi::NamedValues attributes = {
      {"cores", int64_t{4}}, {"name", "x"}, {"list", std::vector<int64_t>{1}}};
  const Opened opened = {
      attributes,
      {.devices = {{.is_addressable = true, .attributes = attributes, .memories = {0}}},
       .memories = {{.devices = {0}}},
       .topology = plugin::TopologyFacts{.fingerprint = 1}}};
  const plugin::ProgramFacts program = {
      .assignment = {0}, .local_devices = {0}, .outputs = {{type, "device", "{0}"}}};
  std::vector<std::string> messages;
  for (const Report& report : std::vector<Report>{
           {1, Accepted{failure, {7, 8}}},
           {2, Failing{failure}},
           {0, Spoilt{"on fire"}},
           {1, Ended{absl::OkStatus(), Encode(opened)}},
           {2, Ended{absl::OkStatus(), Encode(program)}},
           {9, Question(AskPartitioner{.name = "f", .operands = {{"shape", "sharding"}}})},
           {9, Question(CallBack{3, 0, {{type, "12345678"}}, {type}})}}) {
    messages.push_back(Encode(report));
  }
  return messages;
}

void Write(Ring& ring, uint8_t way, std::string_view bytes) {
  static const std::vector<std::string> kSound = SoundMessages();
  const std::atomic<bool> is_closed = false;
  RingWriter writer(ring, is_closed);
  if (way == 0) {
    bytes.copy(ring.bytes.data(), bytes.size());
    uint64_t written = 0;
    bytes.copy(reinterpret_cast<char*>(&written), sizeof(written), bytes.size() / 2);
    ring.written = written;
  } else if (way == 1) {
    writer.Write(bytes);
  } else {
    std::string message = kSound[way % kSound.size()];
    for (size_t i = 0; i + 2 < bytes.size(); i += 3)
      message[((static_cast<uint8_t>(bytes[i]) << 8) | static_cast<uint8_t>(bytes[i + 1])) %
              message.size()] = bytes[i + 2];
    writer.Write(message);
    writer.Write(kSound[way / kSound.size() % kSound.size()]);
  }
}

// What is called sound is used as the client uses it.
void UseAnswer(const std::string& answer) {
  const auto opened = Decode<Opened>(answer);
  if (opened.ok() && CheckSound(opened->platform).ok()) {
    const plugin::Platform& platform = opened->platform;
    for (const plugin::MemoryFacts& memory : platform.memories) {
      for (const int at : platform.devices.at(memory.devices.at(0)).memories)
        std::ignore = platform.memories.at(at);
    }
    KEEL_CHECK(Encode(*opened) == answer);
  }
  const auto program = Decode<plugin::ProgramFacts>(answer);
  if (program.ok() && CheckSound(*program, {.devices = {{.is_addressable = true}}}).ok())
    KEEL_CHECK(program->partitions > 0 && Encode(*program) == answer);
}

void Fuzz(uint8_t way, std::string_view bytes) {
  auto memory = SharedMemory::Create(kMiB).value();
  Ring& reports = memory->head().reports;
  std::vector<std::shared_ptr<Work>> sent;
  {
    Link link(std::move(memory),
              {[](const absl::Status&) {}, [](Id, const Question&, const CallbackLoan&) {}});
    for (Id call = 1; call <= kCalls; ++call) {
      link.Send(Execute{}, Order::kQueued,
                sent.emplace_back(std::make_shared<Work>(Work::Kind::kLaunch)),
                {.callbacks = call == kCalls ? std::optional(HostCalls{}) : std::nullopt});
    }
    Write(reports, way, bytes.substr(0, Ring::kBytes / 2));
    link.Drain();
    KEEL_CHECK(!link.is_lost() || (absl::IsAborted(link.loss()) && link.Unfinished().empty()));
  }
  for (const std::shared_ptr<Work>& work : sent) {
    KEEL_CHECK(work->accepted.ready() && work->done.ready());
    UseAnswer(work->answer);
  }
}

}  // namespace
}  // namespace keel::remote

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) keel::remote::Fuzz(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
