// Every attribute that an op can have, under StableHLO's name, with its type.
#pragma once

#include "ir/attribute.h"

namespace keel::ir::attr {

inline constexpr Key<int64_t> kAllGatherDim{"all_gather_dim"};
inline constexpr Key<int64_t> kApiVersion{"api_version"};
inline constexpr int64_t kTypedFfiApi = 4;  // That of a handler with XLA's typed interface.
inline constexpr Key<Config> kBackendConfig{"backend_config"};
inline constexpr Key<Ints> kBaseDilations{"base_dilations"};
inline constexpr Key<int64_t> kBatchGroupCount{"batch_group_count"};
inline constexpr Key<Ints> kBroadcastDimensions{"broadcast_dimensions"};
inline constexpr Key<std::string> kCallTargetName{"call_target_name"};
inline constexpr Key<int64_t> kChannelId{"channel_id"};
inline constexpr Key<Ints> kCollapsedSliceDims{"collapsed_slice_dims"};
inline constexpr Key<FloatOrder> kCompareType{"compare_type"};
inline constexpr Key<Direction> kComparisonDirection{"comparison_direction"};
inline constexpr Key<int64_t> kConcatDimension{"concat_dimension"};
inline constexpr Key<int64_t> kCount{"count"};
inline constexpr Key<int64_t> kDimension{"dimension"};
inline constexpr Key<Ints> kDimensions{"dimensions"};
inline constexpr Key<Ints> kEdgePaddingHigh{"edge_padding_high"};
inline constexpr Key<Ints> kEdgePaddingLow{"edge_padding_low"};
inline constexpr Key<int64_t> kExponentBits{"exponent_bits"};
inline constexpr Key<int64_t> kFeatureGroupCount{"feature_group_count"};
inline constexpr Key<Ints> kFftLength{"fft_length"};
inline constexpr Key<FftType> kFftType{"fft_type"};
inline constexpr Key<int64_t> kHasSideEffect{"has_side_effect"};
inline constexpr Key<std::vector<Sharding>> kInShardings{"in_shardings"};
inline constexpr Key<int64_t> kIndexVectorDim{"index_vector_dim"};
inline constexpr Key<int64_t> kInputBatchDimension{"input_batch_dimension"};
inline constexpr Key<Ints> kInputBatchingDims{"input_batching_dims"};
inline constexpr Key<int64_t> kInputFeatureDimension{"input_feature_dimension"};
inline constexpr Key<Ints> kInputSpatialDimensions{"input_spatial_dimensions"};
inline constexpr Key<Ints> kInsertedWindowDims{"inserted_window_dims"};
inline constexpr Key<Ints> kInteriorPadding{"interior_padding"};
inline constexpr Key<int64_t> kIotaDimension{"iota_dimension"};
inline constexpr Key<int64_t> kK{"k"};
inline constexpr Key<int64_t> kKernelInputFeatureDimension{"kernel_input_feature_dimension"};
inline constexpr Key<int64_t> kKernelOutputFeatureDimension{"kernel_output_feature_dimension"};
inline constexpr Key<Ints> kKernelSpatialDimensions{"kernel_spatial_dimensions"};
inline constexpr Key<int64_t> kLargestFirst{"largest_first"};
inline constexpr Key<int64_t> kLeftSide{"left_side"};
inline constexpr Key<Ints> kLhsBatchingDimensions{"lhs_batching_dimensions"};
inline constexpr Key<Ints> kLhsContractingDimensions{"lhs_contracting_dimensions"};
inline constexpr Key<Ints> kLhsDilation{"lhs_dilation"};
inline constexpr Key<Ints> kLimitIndices{"limit_indices"};
inline constexpr Key<int64_t> kLower{"lower"};
inline constexpr Key<int64_t> kMantissaBits{"mantissa_bits"};
inline constexpr Key<Ints> kManualAxes{"manual_axes"};
inline constexpr Key<Ints> kOffsetDims{"offset_dims"};
inline constexpr Key<Ints> kOperandBatchingDims{"operand_batching_dims"};
inline constexpr Key<IntRows> kOperandLayouts{"operand_layouts"};
inline constexpr Key<std::vector<Sharding>> kOutShardings{"out_shardings"};
inline constexpr Key<int64_t> kOutputBatchDimension{"output_batch_dimension"};
inline constexpr Key<int64_t> kOutputFeatureDimension{"output_feature_dimension"};
inline constexpr Key<IntRows> kOutputOperandAliases{"output_operand_aliases"};
inline constexpr Key<Ints> kOutputSpatialDimensions{"output_spatial_dimensions"};
inline constexpr Key<Ints> kPadding{"padding"};
inline constexpr Key<Ints> kPermutation{"permutation"};
inline constexpr Key<IntRows> kReplicaGroups{"replica_groups"};
inline constexpr Key<IntRows> kResultLayouts{"result_layouts"};
inline constexpr Key<int64_t> kReverse{"reverse"};
inline constexpr Key<Ints> kRhsBatchingDimensions{"rhs_batching_dimensions"};
inline constexpr Key<Ints> kRhsContractingDimensions{"rhs_contracting_dimensions"};
inline constexpr Key<Ints> kRhsDilation{"rhs_dilation"};
inline constexpr Key<int64_t> kScatterDimension{"scatter_dimension"};
inline constexpr Key<Ints> kScatterDimsToOperandDims{"scatter_dims_to_operand_dims"};
inline constexpr Key<Ints> kScatterIndicesBatchingDims{"scatter_indices_batching_dims"};
inline constexpr Key<std::vector<Sharding>> kSharding{"sharding"};
// A custom call may have one, which only guides propagation. Its rows are the sizes of its factors,
// their kinds, and then the factors of each dimension of each operand and result.
inline constexpr Key<IntRows> kShardingRule{"sharding_rule"};
inline constexpr Key<Ints> kSliceSizes{"slice_sizes"};
inline constexpr Key<IntRows> kSourceTargetPairs{"source_target_pairs"};
inline constexpr Key<int64_t> kSplitCount{"split_count"};
inline constexpr Key<int64_t> kSplitDimension{"split_dimension"};
inline constexpr Key<Ints> kStartIndexMap{"start_index_map"};
inline constexpr Key<Ints> kStartIndices{"start_indices"};
inline constexpr Key<Ints> kStartIndicesBatchingDims{"start_indices_batching_dims"};
inline constexpr Key<Ints> kStrides{"strides"};
inline constexpr Key<int64_t> kTransposeA{"transpose_a"};
inline constexpr Key<int64_t> kUnitDiagonal{"unit_diagonal"};
inline constexpr Key<Ints> kUpdateWindowDims{"update_window_dims"};
inline constexpr Key<int64_t> kUseGlobalDeviceIds{"use_global_device_ids"};
inline constexpr Key<Literal> kValue{"value"};
inline constexpr Key<Ints> kWindowDilations{"window_dilations"};
inline constexpr Key<Ints> kWindowDimensions{"window_dimensions"};
inline constexpr Key<Ints> kWindowReversal{"window_reversal"};
inline constexpr Key<Ints> kWindowStrides{"window_strides"};

}  // namespace keel::ir::attr
