//===- Descriptions.cpp - Generated code, as JSON for Python --------------===//

#include "Descriptions.h"

namespace tilewright {

namespace json = llvm::json;

FailureOr<json::Value> describeCode(ArrayRef<func::FuncOp> kernels,
                                    StringRef name) {
  std::string source;
  llvm::raw_string_ostream stream(source);
  FailureOr<cuda::KernelInfo> info = cuda::emitGrid(kernels, name, stream);
  if (failed(info))
    return failure();
  json::Array maps;
  for (const cuda::TensorMap &map : info->maps)
    maps.push_back(json::Object{{"pointer", map.pointer},
                                {"stride_parameter", map.strideParameter},
                                {"stride_factor", map.strideFactor},
                                {"element_bytes", map.elementBytes},
                                {"box_rows", map.boxRows}});
  return json::Value(json::Object{{"source", std::move(source)},
                                  {"symbol", info->symbol},
                                  {"threads", info->threads},
                                  {"shared_bytes", info->sharedBytes},
                                  {"maps", std::move(maps)}});
}

} // namespace tilewright
