// softmax(x w + bias), for any number of rows. It becomes two kernels: a matmul with its
// epilogue, and a normalisation.
func.func @classify(%x: tensor<?x256xf16>, %w: tensor<256x1000xf16>, %bias: tensor<1000xf32>)
    -> tensor<?x1000xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x256xf16>
  %empty = tensor.empty(%rows) : tensor<?x1000xf32>
  %start = linalg.broadcast ins(%bias : tensor<1000xf32>) outs(%empty : tensor<?x1000xf32>)
      dimensions = [0]
  %logits = linalg.matmul ins(%x, %w : tensor<?x256xf16>, tensor<256x1000xf16>)
      outs(%start : tensor<?x1000xf32>) -> tensor<?x1000xf32>
  %odds = linalg.softmax dimension(1) ins(%logits : tensor<?x1000xf32>)
      outs(%empty : tensor<?x1000xf32>) -> tensor<?x1000xf32>
  return %odds : tensor<?x1000xf32>
}
