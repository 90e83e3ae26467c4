#include "core/graph/rules/classical.h"

#include <algorithm>
#include <numeric>

namespace ember::rules {
namespace {

using enum ElementType;
using Form = ValueType::Form;

/// A vector is one row.
SymbolicDim rowsOf(const NodeView& node) {
    if (!node.input(0).shape)
        return {};
    const SymbolicShape& shape = node.shapeOfAtLeast(0, 1);
    return shape.size() == 1 ? SymbolicDim(1) : shape[0];
}

struct Labels {
    ElementType element;
    std::int64_t count;
};

Labels labelsOf(const NodeView& node, std::string_view strings, std::string_view integers) {
    const Labels labels = !node.texts(strings).empty() ? Labels{String, std::ssize(node.texts(strings))}
                                                       : Labels{I64, std::ssize(node.integers(integers))};
    if (labels.count == 0)
        rejectNode("it has neither '" + std::string(strings) + "' nor '" + std::string(integers) + "'");
    return labels;
}

void classify(NodeView& node, ElementType label, std::int64_t scores) {
    node.outputs[0] = tensorInfo(label, SymbolicShape{rowsOf(node)});
    node.outputs[1] = tensorInfo(F32, SymbolicShape{rowsOf(node), scores});
}

void classifyByTrees(NodeView& node) {
    const Labels labels = labelsOf(node, "classlabels_strings", "classlabels_int64s");
    classify(node, labels.element, labels.count);
}

void classifyLinearly(NodeView& node) {
    const Labels labels = labelsOf(node, "classlabels_strings", "classlabels_ints");
    classify(node, labels.element, labels.count);
}

/// Without probabilities, the scores are those of each pair of classes.
void classifyByVectors(NodeView& node) {
    const auto [element, count] = labelsOf(node, "classlabels_strings", "classlabels_ints");
    const Integers vectors = node.integers("vectors_per_class");
    const bool isByPairs =
        count > 2 && node.reals("prob_a").empty() && std::ranges::count(vectors, 0) < std::ssize(vectors);
    classify(node, element, isByPairs ? count * (count - 1) / 2 : count);
}

void regress(NodeView& node) {
    const std::int64_t targets = node.integer(node.node.op == "LinearRegressor" ? "targets" : "n_targets", 1);
    const ElementType element = node.node.op == "TreeEnsemble" ? node.input(0).element : F32;
    node.output() = tensorInfo(element, SymbolicShape{rowsOf(node), targets});
}

void giveFloats(NodeView& node) {
    node.output() = tensorInfo(F32, node.input(0).shape);
}

void encodeOneHot(NodeView& node) {
    giveFloats(node);
    node.shape(0);
    node.output().shape->emplace_back(labelsOf(node, "cats_strings", "cats_int64s").count);
}

void mapCategories(NodeView& node) {
    const ElementType from = node.input(0).element;
    node.output() = tensorInfo(from == Unknown ? Unknown : from == String ? I64 : String, node.input(0).shape);
}

void encodeLabels(NodeView& node) {
    if (node.has("classes_strings"))
        return mapCategories(node);
    const Tensor* values = node.tensor("values_tensor");
    node.output() = tensorInfo(values != nullptr            ? elementTypeOf(*values)
                               : node.has("values_strings") ? String
                               : node.has("values_int64s")  ? I64
                                                            : F32,
                               node.input(0).shape);
}

void extractFeatures(NodeView& node) {
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    if (shape.size() == 1)
        shape.insert(shape.begin(), 1);
    shape.back() = node.input(1).shape ? productOf(node.shape(1)) : SymbolicDim();
    node.setShape(std::move(shape));
}

void joinFeatures(NodeView& node) {
    const Integers widths = node.integers("inputdimensions");
    if (widths.size() != node.inputCount() || std::ranges::any_of(widths, [](std::int64_t each) { return each < 0; }))
        rejectNode("'inputdimensions' must have a width for each input");
    node.output() =
        tensorInfo(F32, SymbolicShape{rowsOf(node), std::accumulate(widths.begin(), widths.end(), SymbolicDim(0))});
}

void vectoriseMap(NodeView& node) {
    const std::vector<ValueInfo>& values = node.input(0).inner;
    node.output() = tensorInfo(values.empty() ? Unknown : values[0].element,
                               SymbolicShape{1, labelsOf(node, "string_vocabulary", "int64_vocabulary").count});
}

void castMap(NodeView& node) {
    const std::string to = node.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
    const bool isDense = node.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE";
    node.output() = tensorInfo(to == "TO_FLOAT"    ? F32
                               : to == "TO_STRING" ? String
                                                   : I64,
                               SymbolicShape{1, isDense ? SymbolicDim() : SymbolicDim(node.integer("max_map", 1))});
}

void zipMap(NodeView& node) {
    const ValueInfo map{.form = Form::Map,
                        .element = labelsOf(node, "classlabels_strings", "classlabels_int64s").element,
                        .inner = {tensorInfo(F32, SymbolicShape())}};
    node.output() = {.form = Form::Sequence, .inner = {map}};
}

void tokenise(NodeView& node) {
    node.setShape(node.shapeOfAtLeast(0, 1));
    node.output().shape->emplace_back();
}

void measureDistances(NodeView& node) {
    node.requireOneElementType();
    unify(node.shape(0, 2)[1], node.shape(1, 2)[1], "the lengths of the rows");
    node.setShape({node.shape(0)[0], node.shape(1)[0]});
}

void hash(NodeView& node) {
    node.output() = tensorInfo(node.flag("positive", true) ? U32 : I32, node.input(0).shape);
}

double perCoefficient(const NodeView& node) {
    const std::size_t numbers = node.reals("coefficients").size() + node.reals("support_vectors").size();
    return 2 * static_cast<double>(numbers) * node.count(node.outputs[0].shape, 0, 1);
}

double perDifference(const NodeView& node) {
    return perOutput<3>(node) * node.count(node.shape(0), 1);
}

}  // namespace

void registerClassical(Registry& all) {
    all.tableFor(OpFamily::ControlFlow) = {
        {"TreeEnsemble", 1, "Combines the leaves that each row reaches in a set of decision trees.", regress, nullptr,
         "aggregate_function:i leaf_targetids:ints! leaf_weights:tensor! membership_values:tensor n_targets:i "
         "nodes_falseleafs:ints! nodes_falsenodeids:ints! nodes_featureids:ints! nodes_hitrates:tensor "
         "nodes_missing_value_tracks_true:ints nodes_modes:tensor! nodes_splits:tensor! nodes_trueleafs:ints! "
         "nodes_truenodeids:ints! post_transform:i tree_roots:ints!"},
        {"TreeEnsembleClassifier", 1, "Lets a set of decision trees vote on the class of each row.", classifyByTrees,
         nullptr,
         "base_values:floats base_values_as_tensor:tensor class_ids:ints class_nodeids:ints class_treeids:ints "
         "class_weights:floats class_weights_as_tensor:tensor classlabels_int64s:ints classlabels_strings:strings "
         "nodes_falsenodeids:ints nodes_featureids:ints nodes_hitrates:floats nodes_hitrates_as_tensor:tensor "
         "nodes_missing_value_tracks_true:ints nodes_modes:strings nodes_nodeids:ints nodes_treeids:ints "
         "nodes_truenodeids:ints nodes_values:floats nodes_values_as_tensor:tensor post_transform:s"},
        {"TreeEnsembleRegressor", 1, "Predicts numbers for each row by a set of decision trees.", regress, nullptr,
         "aggregate_function:s base_values:floats base_values_as_tensor:tensor n_targets:i nodes_falsenodeids:ints "
         "nodes_featureids:ints nodes_hitrates:floats nodes_hitrates_as_tensor:tensor "
         "nodes_missing_value_tracks_true:ints nodes_modes:strings nodes_nodeids:ints nodes_treeids:ints "
         "nodes_truenodeids:ints nodes_values:floats nodes_values_as_tensor:tensor post_transform:s target_ids:ints "
         "target_nodeids:ints target_treeids:ints target_weights:floats target_weights_as_tensor:tensor"},
    };
    all.tableFor(OpFamily::Matrix) = {
        {"LinearClassifier", 1, "Scores each class by a linear function, and picks the best.", classifyLinearly,
         perCoefficient,
         "classlabels_ints:ints classlabels_strings:strings coefficients:floats! intercepts:floats multi_class:i "
         "post_transform:s"},
        {"LinearRegressor", 1, "Predicts numbers for each row by a linear function.", regress, perCoefficient,
         "coefficients:floats intercepts:floats post_transform:s targets:i"},
        {"SVMClassifier", 1, "Classifies each row by its likeness to support vectors.", classifyByVectors,
         perCoefficient,
         "classlabels_ints:ints classlabels_strings:strings coefficients:floats kernel_params:floats kernel_type:s "
         "post_transform:s prob_a:floats prob_b:floats rho:floats support_vectors:floats vectors_per_class:ints"},
        {"SVMRegressor", 1, "Predicts a number for each row by its likeness to support vectors.", regress,
         perCoefficient,
         "coefficients:floats kernel_params:floats kernel_type:s n_supports:i one_class:i post_transform:s rho:floats "
         "support_vectors:floats"},
    };
    all.tableFor(OpFamily::Normalisation) = {
        {"Normalizer", 1, "Divides each row by its maximum, or by its L1 or L2 norm.", giveFloats, perOutput<3>,
         "norm:s"},
        {"Scaler", 1, "Subtracts an offset from each feature, then scales it.", giveFloats, perOutput<2>,
         "offset:floats scale:floats"},
    };
    all.tableFor(OpFamily::Logic) = {
        {"Binarizer", 1, "1 where an element is above a threshold, and 0 elsewhere.", likeInput, perOutput<1>,
         "threshold:f"},
        {"Imputer", 1, "Replaces missing values.", likeInput, perOutput<1>,
         "imputed_value_floats:floats imputed_value_int64s:ints replaced_value_float:f replaced_value_int64:i"},
    };
    all.tableFor(OpFamily::Indexing) = {
        {"ArrayFeatureExtractor", 1, "Picks columns by index.", extractFeatures},
        {"CategoryMapper", 1, "Turns strings into integers, or integers into strings.", mapCategories, nullptr,
         "cats_int64s:ints cats_strings:strings default_int64:i default_string:s"},
        {"LabelEncoder", 1, "Looks each element up in a table.", encodeLabels, nullptr,
         "classes_strings:strings default_float:f default_int64:i default_string:s default_tensor:tensor "
         "keys_floats:floats keys_int64s:ints keys_strings:strings keys_tensor:tensor values_floats:floats "
         "values_int64s:ints values_strings:strings values_tensor:tensor"},
        {"OneHotEncoder", 1, "Turns each category into a vector with one marked place.", encodeOneHot, nullptr,
         "cats_int64s:ints cats_strings:strings zeros:i"},
    };
    all.tableFor(OpFamily::Layout) = {
        {"CastMap", 1, "The values of a map, in the order of their keys.", castMap, nullptr,
         "cast_to:s map_form:s max_map:i"},
        {"DictVectorizer", 1, "The values of a map, in the order of a vocabulary.", vectoriseMap, nullptr,
         "int64_vocabulary:ints string_vocabulary:strings"},
        {"FeatureVectorizer", 1, "Joins the features of its inputs into one row.", joinFeatures, nullptr,
         "inputdimensions:ints"},
        {"ZipMap", 1, "Turns each row of scores into a map from the labels.", zipMap, nullptr,
         "classlabels_int64s:ints classlabels_strings:strings"},
    };
}

void registerPipelineHelpers(Registry& all) {
    all.tableFor(OpFamily::Matrix) = {
        {"CDist", 1, "The distance from each row of one matrix to each row of another.", measureDistances,
         perDifference, "metric:s"},
    };
    all.tableFor(OpFamily::Other) = {
        {"MurmurHash3", 1, "The 32-bit MurmurHash3 of each element.", hash, nullptr, "positive:i seed:i"},
        {"Tokenizer", 1, "Cuts each string into tokens by regular expressions.", tokenise, nullptr,
         "mark:i! mincharnum:i! pad_value:s! separators:strings tokenexp:s"},
    };
}

}  // namespace ember::rules
