#include "import/hlo/attributes.h"

#include <algorithm>
#include <array>
#include <span>

#include "import/hlo/tensors.h"
#include "import/text/parser.h"
#include "import/tiles.h"

namespace keel::import::hlo {
namespace {

namespace field = proto::instruction;

// An attribute that is a field of the instruction, or `inner` within that.
struct Copy {
  enum Form : uint8_t {
    kNumber,
    kCount,  // A number that is 1 if it is left out.
    kList,
    kFirst,   // Of a list.
    kColumn,  // That number of each message in a list.
    kRows,    // As a column, but the list is the only field of a message.
  };
  std::string_view opcodes;  // Each has a space on both sides.
  std::string_view name;
  Form form;
  uint8_t outer;
  uint8_t inner = 0;
};

constexpr std::string_view kWindowed = " convolution reduce-window select-and-scatter ";
constexpr std::string_view kCollectives =
    " all-gather all-reduce all-to-all collective-broadcast collective-permute reduce-scatter ";

constexpr auto kCopies = std::to_array<Copy>({
    {" all-gather ", "all_gather_dim", Copy::kFirst, field::kDimensions},
    {" all-to-all ", "concat_dimension", Copy::kFirst, field::kDimensions},
    {" all-to-all ", "split_dimension", Copy::kFirst, field::kDimensions},
    {" batch-norm-grad batch-norm-inference batch-norm-training ", "feature_index", Copy::kNumber,
     field::kFeatureIndex},
    {" broadcast ", "broadcast_dimensions", Copy::kList, field::kDimensions},
    {" cholesky ", "lower", Copy::kNumber, field::kCholesky, 1},
    {" concatenate get-dimension-size sort ", "dimension", Copy::kFirst, field::kDimensions},
    {" convolution ", "batch_group_count", Copy::kCount, field::kBatchGroups},
    {" convolution ", "feature_group_count", Copy::kCount, field::kFeatureGroups},
    {" convolution ", "input_batch_dimension", Copy::kNumber, field::kConvolution, 7},
    {" convolution ", "input_feature_dimension", Copy::kNumber, field::kConvolution, 8},
    {" convolution ", "input_spatial_dimensions", Copy::kList, field::kConvolution, 11},
    {" convolution ", "kernel_input_feature_dimension", Copy::kNumber, field::kConvolution, 3},
    {" convolution ", "kernel_output_feature_dimension", Copy::kNumber, field::kConvolution, 4},
    {" convolution ", "kernel_spatial_dimensions", Copy::kList, field::kConvolution, 6},
    {" convolution ", "lhs_dilation", Copy::kRows, field::kWindow, 6},
    {" convolution ", "output_batch_dimension", Copy::kNumber, field::kConvolution, 9},
    {" convolution ", "output_feature_dimension", Copy::kNumber, field::kConvolution, 10},
    {" convolution ", "output_spatial_dimensions", Copy::kList, field::kConvolution, 12},
    {" convolution ", "rhs_dilation", Copy::kRows, field::kWindow, 5},
    {" convolution ", "window_reversal", Copy::kRows, field::kWindow, 7},
    {" custom-call ", "api_version", Copy::kCount, field::kApiVersion},
    {" custom-call ", "has_side_effect", Copy::kNumber, field::kHasSideEffect},
    {" dot ", "lhs_batching_dimensions", Copy::kList, field::kDot, 3},
    {" dot ", "lhs_contracting_dimensions", Copy::kList, field::kDot, 1},
    {" dot ", "rhs_batching_dimensions", Copy::kList, field::kDot, 4},
    {" dot ", "rhs_contracting_dimensions", Copy::kList, field::kDot, 2},
    {" dynamic-slice ", "slice_sizes", Copy::kList, field::kSliceSizes},
    {" fft ", "fft_length", Copy::kList, field::kFftLength},
    {" gather ", "collapsed_slice_dims", Copy::kList, field::kGather, 2},
    {" gather ", "index_vector_dim", Copy::kNumber, field::kGather, 4},
    {" gather ", "offset_dims", Copy::kList, field::kGather, 1},
    {" gather ", "operand_batching_dims", Copy::kList, field::kGather, 5},
    {" gather ", "slice_sizes", Copy::kList, field::kGatherSizes},
    {" gather ", "start_index_map", Copy::kList, field::kGather, 3},
    {" gather ", "start_indices_batching_dims", Copy::kList, field::kGather, 6},
    {" get-tuple-element ", "index", Copy::kNumber, field::kTupleIndex},
    {" iota ", "iota_dimension", Copy::kFirst, field::kDimensions},
    {" map reduce reverse ", "dimensions", Copy::kList, field::kDimensions},
    {" pad ", "edge_padding_high", Copy::kRows, field::kPadding, 2},
    {" pad ", "edge_padding_low", Copy::kRows, field::kPadding, 1},
    {" pad ", "interior_padding", Copy::kRows, field::kPadding, 3},
    {" reduce-precision ", "exponent_bits", Copy::kNumber, field::kExponentBits},
    {" reduce-precision ", "mantissa_bits", Copy::kNumber, field::kMantissaBits},
    {" reduce-scatter ", "scatter_dimension", Copy::kFirst, field::kDimensions},
    {" reduce-window ", "base_dilations", Copy::kRows, field::kWindow, 6},
    {" reduce-window ", "window_dilations", Copy::kRows, field::kWindow, 5},
    {" scatter ", "index_vector_dim", Copy::kNumber, field::kScatter, 4},
    {" scatter ", "input_batching_dims", Copy::kList, field::kScatter, 5},
    {" scatter ", "inserted_window_dims", Copy::kList, field::kScatter, 2},
    {" scatter ", "scatter_dims_to_operand_dims", Copy::kList, field::kScatter, 3},
    {" scatter ", "scatter_indices_batching_dims", Copy::kList, field::kScatter, 6},
    {" scatter ", "unique_indices", Copy::kNumber, field::kUniqueIndices},
    {" scatter ", "update_window_dims", Copy::kList, field::kScatter, 1},
    {" slice ", "limit_indices", Copy::kColumn, field::kSlice, 2},
    {" slice ", "start_indices", Copy::kColumn, field::kSlice, 1},
    {" slice ", "strides", Copy::kColumn, field::kSlice, 3},
    {" transpose ", "permutation", Copy::kList, field::kDimensions},
    {" triangular-solve ", "left_side", Copy::kNumber, field::kSolve, 1},
    {" triangular-solve ", "lower", Copy::kNumber, field::kSolve, 2},
    {" triangular-solve ", "unit_diagonal", Copy::kNumber, field::kSolve, 3},
    {kCollectives, "channel_id", Copy::kNumber, field::kChannel},
    {kCollectives, "use_global_device_ids", Copy::kNumber, field::kGlobalIds},
    {kWindowed, "window_dimensions", Copy::kRows, field::kWindow, 1},
    {kWindowed, "window_strides", Copy::kRows, field::kWindow, 2},
});

// An enumerator, by the place of its name among `names`.
struct Choice {
  std::string_view opcode;
  std::string_view name;
  std::array<std::string_view, 4> names;
  uint8_t outer;
  uint8_t inner = 0;
};

constexpr auto kChoices = std::to_array<Choice>({
    {"fft", "fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}, field::kFftType},
    {"rng", "rng_distribution", {"", "UNIFORM", "NORMAL"}, field::kDistribution},
    {"rng-bit-generator", "rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"}, field::kAlgorithm},
    {"triangular-solve",
     "transpose_a",
     {"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"},
     field::kSolve,
     4},
});

// Side by side, those numbers of each message in a list.
ir::Ints Columns(const Reader& owner, uint32_t list, std::initializer_list<uint32_t> tags) {
  ir::Ints numbers;
  wire::ForEachIn(owner, list, [&](const Reader& row) {
    for (const uint32_t tag : tags) numbers.push_back(wire::NumberIn(row, tag));
    CheckLimit(numbers.size(), 2 * kMaxProgramDevices, "entries in one attribute");
  });
  return numbers;
}

template <typename T>
T RealIn(Reader message, uint32_t tag) {
  if (!message.next(tag)) return 0;
  if constexpr (sizeof(T) == sizeof(float)) {
    wire::Expect(message, wire::WireType::fixed32);
    return message.get_float();
  } else {
    wire::Expect(message, wire::WireType::fixed64);
    return message.get_double();
  }
}

ir::Ints IntsIn(const Reader& message, uint32_t tag, int64_t limit = int64_t{2} * ir::kMaxRank) {
  const std::vector<int64_t> list = wire::ListIn(message, tag, limit);
  return {list.begin(), list.end()};
}

class AttributeReader {
 public:
  AttributeReader(Translation& hlo, std::string_view opcode, const Reader& instruction)
      : hlo_(hlo), opcode_(opcode), spaced_(Cat(" ", opcode, " ")), instruction_(instruction) {}

  syntax::Dictionary Read() && {
    for (const Copy& copy : kCopies) {
      if (IsAmong(copy.opcodes)) Add(copy.name, ValueOf(copy));
    }
    for (const Choice& choice : kChoices) {
      if (choice.opcode == opcode_) AddChoice(choice);
    }
    if (IsAmong(kWindowed)) Add("padding", Matrix(Columns(Inner(field::kWindow), 1, {3, 4}), 2));
    if (opcode_ == "collective-permute") {
      const ir::Ints pairs =
          Columns(instruction_, field::kPairs, {proto::pair::kSource, proto::pair::kTarget});
      Add("source_target_pairs", Matrix(pairs, 2));
    } else if (IsAmong(kCollectives)) {
      AddGroups();
    }
    if (opcode_.starts_with("batch-norm-")) {
      const auto bits = std::bit_cast<uint32_t>(RealIn<float>(instruction_, field::kEpsilon));
      Add("epsilon", hlo_.document.Add(syntax::Scalar{ir::ElementType::kF32, bits}));
    }
    if (opcode_ == "compare") AddComparison();
    if (opcode_ == "custom-call") AddCustomCall();
    if (opcode_ == "erf") Add("call_target_name", hlo_.Text("mhlo.erf"));
    if (opcode_ == "topk") {
      const int64_t largest = wire::NumberIn(instruction_, field::kLargest);
      Add("call_target_name", hlo_.Text("mhlo.topk"));
      Add("mhlo.attributes", hlo_.Dictionary({{"largest", hlo_.Int(largest)}}));
    }
    AddAccuracy();
    return std::move(fields_);
  }

 private:
  bool IsAmong(std::string_view opcodes) const {
    return opcodes.find(spaced_) != std::string_view::npos;
  }
  Reader Inner(uint32_t tag) const { return wire::MessageIn(instruction_, tag); }
  void Add(std::string_view name, AttributeId value) { fields_.push_back({name, value}); }

  AttributeId Matrix(const ir::Ints& numbers, int64_t columns) {
    const auto& flat = hlo_.document.Get<ir::Literal>(hlo_.Ints(numbers), "matrix");
    return hlo_.document.Add(flat.Reshaped({std::ssize(numbers) / columns, columns}));
  }

  AttributeId ValueOf(const Copy& copy) {
    if (copy.form == Copy::kColumn)
      return hlo_.Ints(Columns(instruction_, copy.outer, {copy.inner}));
    if (copy.form == Copy::kRows) return hlo_.Ints(Columns(Inner(copy.outer), 1, {copy.inner}));
    const Reader owner = copy.inner != 0 ? Inner(copy.outer) : instruction_;
    const uint32_t tag = copy.inner != 0 ? copy.inner : copy.outer;
    if (copy.form == Copy::kNumber) return hlo_.Int(wire::NumberIn(owner, tag));
    if (copy.form == Copy::kCount)
      return hlo_.Int(std::max<int64_t>(wire::NumberIn(owner, tag), 1));
    const ir::Ints list = IntsIn(owner, tag);
    return copy.form == Copy::kList ? hlo_.Ints(list) : hlo_.Int(list.empty() ? 0 : list[0]);
  }

  void AddChoice(const Choice& choice) {
    const uint64_t number = choice.inner != 0 ? wire::NumberIn(Inner(choice.outer), choice.inner)
                                              : wire::NumberIn(instruction_, choice.outer);
    if (number >= choice.names.size()) Refuse(choice.name, " is ", number, ", which is unknown");
    Add(choice.name, hlo_.Text(choice.names[number]));
  }

  void AddComparison() {
    Add("comparison_direction", hlo_.Text(wire::TextIn(instruction_, field::kDirection)));
    if (wire::TextIn(instruction_, field::kCompareType) == "TOTALORDER" ||
        wire::TextIn(instruction_, field::kCompareOrder) == "TOTAL") {
      Add("compare_type", hlo_.Text("TOTALORDER"));
    }
  }

  // XLA has moved them from field to field.
  ir::IntRows Groups() const {
    if (wire::Has(instruction_, field::kMeshGroups))
      RefuseUnsupported("in HLO, Keel reads groups as lists, and not by the axes of a mesh");
    const Reader list = Inner(field::kGroupList);
    ir::IntRows groups;
    int64_t left = kMaxProgramDevices;
    const auto add = [&](const Reader& group) {
      left -= std::ssize(groups.emplace_back(IntsIn(group, proto::group::kIds, left)));
      if (groups.back().empty()) Refuse("a group has no devices");
    };
    wire::ForEachIn(list, proto::group_list::kGroups, add);
    if (groups.empty()) wire::ForEachIn(instruction_, field::kGroups, add);
    const Reader iota = wire::Has(list, proto::group_list::kIota)
                            ? wire::MessageIn(list, proto::group_list::kIota)
                            : Inner(field::kIotaGroups);
    const int64_t count = wire::NumberIn(iota, proto::iota_groups::kCount);
    if (!groups.empty() || count == 0) return groups;
    const std::vector<int64_t> devices = TransposedIota(IntsIn(iota, proto::iota_groups::kDims),
                                                        IntsIn(iota, proto::iota_groups::kOrder));
    if (count < 0 || std::ssize(devices) % count != 0)
      Refuse(devices.size(), " devices cannot form ", count, " equal groups");
    const int64_t size = std::ssize(devices) / count;
    for (auto first = devices.begin(); first != devices.end(); first += size)
      groups.emplace_back(first, first + size);
    return groups;
  }

  void AddGroups() {
    const ir::IntRows groups = Groups();
    size_t width = 1;
    for (const ir::Ints& group : groups) width = std::max(width, group.size());
    CheckLimit(width * groups.size(), 2 * kMaxProgramDevices, "entries in one attribute");
    hlo_.values += static_cast<int64_t>(width * groups.size());
    ir::Ints flat;
    for (const ir::Ints& group : groups) {
      flat.insert(flat.end(), group.begin(), group.end());
      flat.insert(flat.end(), width - group.size(), -1);
    }
    Add("replica_groups", Matrix(flat, static_cast<int64_t>(width)));
    if (opcode_ != "all-to-all") return;
    const size_t operands = wire::ListIn(instruction_, field::kOperandIds, kMaxValues).size();
    const bool is_one_array = wire::Has(instruction_, field::kDimensions);
    Add("split_count", hlo_.Int(static_cast<int64_t>(is_one_array ? width : operands)));
  }

  std::string_view Configuration() const {
    if (!wire::Has(instruction_, field::kConfigPayload))
      return wire::TextIn(instruction_, field::kBackendConfig);
    const Reader payload = Inner(field::kConfigPayload);
    if (!wire::Has(payload, proto::payload::kId))
      return wire::TextIn(payload, proto::payload::kValue);
    const uint64_t id = wire::NumberIn(payload, proto::payload::kId);
    if (id >= hlo_.payloads.size()) Refuse("the module has no payload ", id);
    hlo_.values += std::ssize(hlo_.payloads[id]) / kKiB;
    return hlo_.payloads[id];
  }

  AttributeId Layouts(const Reader& owner, uint32_t tag) {
    syntax::List layouts;
    wire::ForEachIn(owner, tag, [&](const Reader& shape) {
      layouts.push_back(hlo_.Ints(MinorToMajor(shape)));
    });
    return hlo_.document.Add(std::move(layouts));
  }

  void AddCustomCall() {
    Add("call_target_name", hlo_.Text(wire::TextIn(instruction_, field::kTarget)));
    // The typed interface has a dictionary, in MLIR's text.
    const std::string_view config = Configuration();
    text::Parser parser{text::Scanner(config), hlo_.document};
    const bool is_typed =
        wire::NumberIn(instruction_, field::kApiVersion) == ir::attr::kTypedFfiApi;
    Add("backend_config",
        is_typed && !config.empty() ? text::ParseAttribute(parser) : hlo_.Text(config));
    if (wire::NumberIn(instruction_, field::kHasLayouts) != 0) {
      const Reader shape = Inner(field::kShape);
      Add("operand_layouts", Layouts(instruction_, field::kOperandShapes));
      Add("result_layouts",
          wire::NumberIn(shape, proto::shape::kElementType) == proto::shape::kTupleType
              ? Layouts(shape, proto::shape::kTupleShapes)
              : Layouts(instruction_, field::kShape));
    }
    syntax::List aliases;
    wire::ForEachIn(instruction_, field::kAliases, [&](const Reader& alias) {
      using namespace proto::operand_alias;
      aliases.push_back(hlo_.document.Add(syntax::OutputAlias{IntsIn(alias, kResultPath),
                                                              wire::NumberIn(alias, kOperand),
                                                              IntsIn(alias, kOperandPath)}));
    });
    Add("output_operand_aliases", hlo_.document.Add(std::move(aliases)));
  }

  void AddAccuracy() {
    if (wire::NumberIn(Inner(field::kPrecision), proto::precision::kAlgorithm) ==
        proto::precision::kF64Sums) {
      const TypeId sum =
          hlo_.document.AddType([] { return syntax::Type::Element(ir::ElementType::kF64); });
      Add("accumulation_type", hlo_.document.Add(syntax::TypeName{sum}));
      Add("num_primitive_operations", hlo_.Int(1));
    }
    const Reader accuracy = Inner(field::kAccuracy);
    const Reader tolerance = wire::MessageIn(accuracy, proto::accuracy::kTolerance);
    const bool is_highest = wire::NumberIn(accuracy, proto::accuracy::kMode) != 0;
    if (!is_highest && tolerance.length() == 0) return;
    Add("result_accuracy",
        hlo_.document.Add(syntax::Accuracy{is_highest ? "HIGHEST" : "TOLERANCE",
                                           RealIn<double>(tolerance, proto::tolerance::kAbsolute),
                                           RealIn<double>(tolerance, proto::tolerance::kRelative),
                                           wire::NumberIn(tolerance, proto::tolerance::kUlps)}));
  }

  Translation& hlo_;
  const std::string_view opcode_;
  const std::string spaced_;
  const Reader instruction_;
  syntax::Dictionary fields_;
};

}  // namespace

syntax::Dictionary AttributesOf(Translation& hlo, std::string_view opcode,
                                const Reader& instruction) {
  return AttributeReader(hlo, opcode, instruction).Read();
}

}  // namespace keel::import::hlo
