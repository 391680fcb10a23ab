#include "import/import.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "absl/strings/escaping.h"
#include "import/limits.h"
#include "ir/printer.h"

namespace keel::import {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

std::string File(const std::string& name) {
  std::ifstream file(KEEL_TEST_PROGRAMS "/" + name, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << name;
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> ProgramNames() {
  std::vector<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(KEEL_TEST_PROGRAMS "/seeds/bytecode")) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string ErrorOf(std::string_view bytes) { return ReadProgram(bytes).status().ToString(); }

std::vector<std::string> Directives(const std::string& text, const std::string& prefix) {
  std::vector<std::string> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) found.push_back(line.substr(prefix.size()));
  }
  return found;
}

// The parameter is the form that is read.
class Reader : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string Program(const std::string& name, const std::string& folder = "seeds") {
    return File(folder + "/" + GetParam() + "/" + name);
  }
  static ir::Module Read(const std::string& name) { return ReadProgram(Program(name)).value(); }
};

INSTANTIATE_TEST_SUITE_P(Forms, Reader, ::testing::Values("bytecode", "text"));

TEST_P(Reader, MeetsWhatEachCaseExpects) {
  for (const std::string& name : ProgramNames()) {
    SCOPED_TRACE(name);
    const std::string text = File("seeds/text/" + name);
    const std::vector<std::string> errors = Directives(text, "// ERROR: ");
    const auto module = ReadProgram(Program(name));
    EXPECT_EQ(module.ok(), errors.empty()) << module.status();
    const std::string output = module.ok() ? ir::Print(module->body) : module.status().ToString();
    size_t position = 0;
    for (const std::string& part : module.ok() ? Directives(text, "// EXPECT: ") : errors) {
      position = output.find(part, position);
      EXPECT_NE(position, std::string::npos) << part << "\nis not next in\n" << output;
      if (position == std::string::npos) break;
    }
  }
}

TEST_P(Reader, GivesConstantsTheirMemoryForm) {
  const ir::Module module = Read("constants");
  std::vector<std::string> bytes;
  for (const auto& op : module.body.ops) bytes.emplace_back(ir::AsConstant(op->result())->bytes());
  EXPECT_THAT(bytes, ElementsAre("\1\0\1"s, "\0\0\0\0\0\0\0\1\1"s, "\1", "\0"s, "\x0F\x07\x08",
                                 "\1\0\xFE\xFF"s, "\0\xC0"s, "\0\0\x80\x3F\0\0\0\xC0"s, "",
                                 "\1\0\xFF\x7F"s, "\0\0\xC0\x7F\xCD\xCC\xCC\x3D"s, "\x7E\x2A\x81"));
}

TEST_P(Reader, KeepsTheExactTypesOfAConfig) {
  using enum ir::ElementType;
  const ir::Module module = Read("custom_calls");
  const ir::Config expected = {
      {"inner", ir::Config{{"low", ir::Literal::Of({kI16, {}}, -3)}}},
      {"name", "a\"b"},
      {"on", ir::Literal::Of({kBool, {}}, 1)},
      {"scale", ir::Literal::Of({kF32, {}}, -0.5)},
      {"sizes", ir::Literal({kI32, {2}}, "\5\0\0\0\5\0\0\0"s)},
      {"uplo", ir::Literal::Of({kU8, {}}, 76)},
  };
  EXPECT_EQ(module.body.ops[0]->Get(ir::attr::kBackendConfig), expected);
  EXPECT_EQ(module.body.ops[1]->Get(ir::attr::kBackendConfig), (ir::Config{{"", "text"}}));
}

TEST_P(Reader, ReadsDonationsNamesAndMemoryKinds) {
  const ir::Module module = Read("signature");
  EXPECT_EQ(module.name, "step");
  const auto& parameters = module.parameters;
  EXPECT_EQ(parameters[0].name, "weights");
  EXPECT_EQ(parameters[0].aliased_result, 1);
  EXPECT_EQ(parameters[1].aliased_result, std::nullopt);
  EXPECT_EQ(parameters[1].memory_kind, "pinned_host");
  EXPECT_EQ(parameters[2].aliased_result, 0);
  EXPECT_TRUE(parameters[0].donated && parameters[1].donated && parameters[2].donated);
  EXPECT_FALSE(parameters[3].donated);
  EXPECT_EQ(module.results[1].memory_kind, "device");
}

TEST_P(Reader, ReadsShardings) {
  const ir::Module module = Read("shardings");
  const auto mesh =
      std::make_shared<ir::Mesh>(ir::Mesh{{{"x", 4}, {"y", 2}}, {7, 6, 5, 4, 3, 2, 1, 0}});
  const ir::AxisRef x = {0, 1, 4};
  const ir::AxisRef y = {1, 1, 2};
  const ir::DimSharding half_of_x = {{ir::AxisRef{0, 2, 2}}, false, 1};
  EXPECT_EQ(module.parameters[0].sharding, (ir::Sharding{mesh, {half_of_x, {}}, {y}}));
  EXPECT_EQ(module.results[0].sharding, (ir::Sharding{mesh, {{}, {{y}}}, {}, {x}}));
  const auto sharding_of = [&](int op) {
    return module.body.ops[op]->Get(ir::attr::kSharding).at(0);
  };
  EXPECT_EQ(sharding_of(0), (ir::Sharding{mesh, {{{x, y}}, {}}}));
  EXPECT_EQ(sharding_of(1).mesh->axes[0].name, "z");
  EXPECT_EQ(sharding_of(2), (ir::Sharding{mesh, {{{x}}, {}}}));
  EXPECT_EQ(sharding_of(3), (ir::Sharding{mesh, {{{y}}, {}}}));
}

TEST_P(Reader, GivesAnOpInJaxsLibraryTheLineOfItsCaller) {
  const ir::Module module = Read("located");
  const ir::SourceLine& select = *module.body.results[0]->op->location;
  const ir::SourceLine& compare = *module.body.results[0]->op->operands[0]->op->location;
  EXPECT_THAT(select.file, EndsWith("generate.py"));
  EXPECT_GT(select.line, 0);
  EXPECT_EQ(select.line, compare.line);
  EXPECT_EQ(compare.scope, "jit(located)/gt");
  EXPECT_EQ(select.scope, "jit(located)/jit(_where)/select_n");
}

TEST_P(Reader, TurnsJaxsSpecialCallsIntoOps) {
  EXPECT_THAT(ir::Print(Read("selection").body),
              AllOf(HasSubstr("top_k(%0) k=2"), HasSubstr("limit_indices=[4,2]"),
                    Not(HasSubstr("custom_call"))));
  const ir::Module step = Read("training_step");
  EXPECT_EQ(step.parameters[0].name, "weights['dense']");
  EXPECT_TRUE(step.parameters[0].donated);
}

// In a child process. The sanitizers reserve terabytes, so the cap is on what is added.
[[noreturn]] void ReadUnderMemoryCap(const std::string& program) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = (pages * sysconf(_SC_PAGESIZE)) + (64 * kMiB);
  const rlimit cap = {bytes, bytes};
  if (setrlimit(RLIMIT_AS, &cap) != 0) _exit(1);
  std::cerr << ErrorOf(program);
  _exit(0);
}

TEST_P(Reader, RefusesWhatIsPastALimitUnderAMemoryCap) {
#ifndef KEEL_EMULATED
  // A new process. A mere fork could use, beyond the cap, the heap that earlier tests have freed.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
#endif
  const std::vector<std::pair<std::string, std::string>> errors = {
      {"calls_too_deep", "512 levels of calls"},
      {"calls_double", "2097152 ops once its calls are inlined"},
      {"regions_too_deep", "128 levels of regions"},
      {"regions_too_deep_inlined", "128 levels of regions"},
      {"tuples_too_deep", "32 levels"},
      {"tuples_double", "262144 members"},
      {"rank_too_high", "64 dimensions"},
// A sanitizer ends the process where `new` would throw, and QEMU ignores the cap.
#if !defined(KEEL_SANITIZED) && !defined(KEEL_EMULATED)
      {"config_repeated", "ran out of memory"},
#endif
  };
  for (const auto& [name, error] : errors) {
    EXPECT_EXIT(ReadUnderMemoryCap(Program(name, "limits")), ::testing::ExitedWithCode(0),
                "RESOURCE_EXHAUSTED.*" + error)
        << name;
  }
  EXPECT_EQ(ErrorOf(Program("tuples_deepest", "limits")), "OK");
}

TEST_P(Reader, ReadsTheDeepestProgramOnTheStackThatJaxGives) {
  std::string text = Program("deepest", "limits");
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * kMiB);
  const auto read = [](void* argument) -> void* {
    auto& program = *static_cast<std::string*>(argument);
    program = ErrorOf(program);
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, read, &text), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(text, "OK");
}

TEST_P(Reader, SurvivesCorruption) {
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& name : ProgramNames()) {
    const std::string whole = Program(name);
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = whole;
      for (int flips = 1 + (trial % 3); flips > 0; --flips) {
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(trial % 2 == 0 ? random() : byte ^ (1 << (random() % 8)));
      }
      const absl::Status status = ReadProgram(bytes).status();
      ASSERT_TRUE(status.ok() || !status.message().empty()) << name << ", trial " << trial;
      refused += status.ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Text, GivesWhatTheBytecodeGives) {
  const auto describe = [](const std::string& file) {
    const auto module = ReadProgram(File(file));
    if (!module.ok()) return absl::StatusCodeToString(module.status().code());
    std::string text = ir::Print(module->body);
    ir::ForEachOp(module->body, [&](const ir::Op& op) {
      if (op.kind != ir::OpKind::kConstant) return;
      text += absl::BytesToHexString(std::string(ir::AsConstant(op.result())->bytes())) + "\n";
    });
    return text;
  };
  for (const std::string& name : ProgramNames()) {
    const std::string expected = describe("seeds/bytecode/" + name);
    EXPECT_EQ(describe("seeds/text/" + name), expected) << name;
    if (name != "quantized") {
      EXPECT_EQ(describe("seeds/text/generic/" + name), expected) << name;
    }
  }
}

TEST(Text, IgnoresLineEndingsAndAByteOrderMark) {
  const std::string plain = File("seeds/text/control_flow");
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : plain) windows += c == '\n' ? " // a > \" remark\r\n" : std::string(1, c);
  EXPECT_EQ(ir::Print(ReadProgram(windows).value().body), ir::Print(ReadProgram(plain)->body));
}

TEST(Text, ErrorsGiveTheLineAndTheColumn) {
  const auto error_of = [](const std::string& line) {
    return ErrorOf("func.func @main(%x: tensor<2xf32>) {\r\n  " + line + "\n  return\n}");
  };
  EXPECT_THAT(error_of("%0 = stablehlo.abs %y : tensor<2xf32>"),
              HasSubstr("<program>:2:22: %y is not defined"));
  EXPECT_THAT(error_of("%0 = stablehlo.abs %x ; tensor<2xf32>"),
              HasSubstr("<program>:2:25: expected ':', found ';'"));
  EXPECT_THAT(error_of("%0 = stablehlo.abs %x : (tensor<3xf32>) -> tensor<3xf32>"),
              HasSubstr("2:27: operand 0 is f32[2] where f32[3] is declared"));
  EXPECT_THAT(error_of("%0 = stablehlo.abs %x : tensor<3xf32>"),
              HasSubstr("abs at <program>:2:3 is invalid"));
  EXPECT_THAT(error_of("%0 = stablehlo.constant dense<256> : tensor<ui8>"),
              HasSubstr("256 is not a value of type ui8"));
  EXPECT_THAT(error_of("%0 = stablehlo.constant dense<[1, 2]> : tensor<3xi8>"),
              HasSubstr("has 2 entries in dimension 0"));
  EXPECT_THAT(error_of("%x = stablehlo.abs %x : tensor<2xf32>"), HasSubstr("%x is defined twice"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("<program>:1:1: expected a module or a function"));
  EXPECT_THAT(ErrorOf("#a = " + std::string(100'000, '[')), HasSubstr("256 levels of brackets"));
}

TEST(Bytecode, RefusesEveryTruncation) {
  for (const char* name : {"small", "shardings", "custom_calls", "collectives"}) {
    const std::string whole = File("seeds/bytecode/"s + name);
    for (size_t length = 4; length < whole.size(); ++length) {
      // A copy of exactly this size lets AddressSanitizer see a read past the end.
      const std::vector<char> part(whole.data(), whole.data() + length);
      ASSERT_THAT(ErrorOf({part.data(), length}), HasSubstr("truncated")) << name << length;
    }
  }
}

TEST(Bytecode, NamesAVersionOrAnOpThatItDoesNotKnow) {
  const auto replaced = [](const std::string& from, const std::string& to) {
    std::string bytes = File("seeds/bytecode/small");
    return bytes.replace(bytes.find(from), from.size(), to);
  };
  EXPECT_THAT(ErrorOf(replaced("v1.13.7", "v1.26.0")),
              AllOf(HasSubstr("newer"), HasSubstr("v1.26.0"), HasSubstr("1.25.3")));
  EXPECT_THAT(ErrorOf(replaced("R\x0D", "R\x0F")), HasSubstr("bytecode version 7"));
  EXPECT_THAT(ErrorOf(replaced("StableHLO", "MLIR21git")), HasSubstr("not a portable"));
  EXPECT_THAT(ErrorOf(replaced("add_v1", "add_v9")), HasSubstr("vhlo.add_v9"));
}

#ifndef KEEL_SANITIZED  // Their shadow of a gibibyte takes many seconds.
TEST(Bytecode, StopsCopyingAttributesAtTheLimit) {
  EXPECT_THAT(ErrorOf(File("limits/bytecode/config_repeated")),
              HasSubstr("1073741824 bytes of attributes"));
}
#endif

TEST(Bytecode, RefusesAHugeProgramUnread) {
  constexpr size_t kSize = kMaxProgramBytes + 1;
  void* pages = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  EXPECT_THAT(ErrorOf({static_cast<char*>(pages), kSize}), HasSubstr("17179869184 bytes"));
  munmap(pages, kSize);
}

}  // namespace
}  // namespace keel::import
