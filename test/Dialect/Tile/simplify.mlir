// RUN: pto-opt %s --tile-simplify | FileCheck %s

!column = tensor<8x1xf32>
!row = tensor<1x8xf32>
!operand = tensor<16x16xbf16>
!sums = tensor<16x16xf32>

// CHECK-LABEL: func.func @column_read_as_a_row(
// CHECK-NEXT: %[[SUM:.+]] = arith.addf %{{.+}} : tensor<8x1xf32>
// CHECK-NEXT: return %[[SUM]]
func.func @column_read_as_a_row(%a: !column, %b: !column) -> !column {
  %x = tile.transpose %a : (!column) -> !row
  %y = tile.transpose %b : (!column) -> !row
  %sum = arith.addf %x, %y : !row
  %back = tile.transpose %sum : (!row) -> !column
  return %back : !column
}

// CHECK-LABEL: func.func @stored_row(
// CHECK: tile.transpose
// CHECK: arith.addf {{.*}} : tensor<1x8xf32>
func.func @stored_row(%a: !column, %y: !tile.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %x = tile.transpose %a : (!column) -> !row
  %sum = arith.addf %x, %x : !row
  tile.store %sum, %y[%c0] strides(%c8, %c1) valid(%c1, %c8) : !tile.ptr<f32>, !row
  return
}

// CHECK-LABEL: func.func @first_iteration_apart(
// CHECK: %[[ZERO:.+]] = arith.constant 0.0{{.*}} : f32
// CHECK: %[[START:.+]] = tile.splat %[[ZERO]]
// CHECK: scf.for {{.*}} iter_args(%[[SUM:.+]] = %[[START]])
// CHECK-NEXT: %[[NEXT:.+]] = tile.dot %{{.+}}, %{{.+}}, %[[SUM]]
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @first_iteration_apart(%a: !operand, %b: !operand, %n: index) -> !sums {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : (f32) -> !sums
  %start = tile.undef : !sums
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> !sums {
    %first = arith.cmpi eq, %i, %c0 : index
    %next = scf.if %first -> !sums {
      %x = tile.dot %a, %b, %zeros : (!operand, !operand, !sums) -> !sums
      scf.yield %x : !sums
    } else {
      %y = tile.dot %a, %b, %sum : (!operand, !operand, !sums) -> !sums
      scf.yield %y : !sums
    }
    scf.yield %next : !sums
  }
  return %total : !sums
}

// A loop that does not run must give back its start.
// CHECK-LABEL: func.func @start_may_be_the_result(
// CHECK: scf.if
func.func @start_may_be_the_result(%a: !operand, %b: !operand, %start: !sums, %n: index) -> !sums {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : (f32) -> !sums
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> !sums {
    %first = arith.cmpi eq, %i, %c0 : index
    %next = scf.if %first -> !sums {
      %x = tile.dot %a, %b, %zeros : (!operand, !operand, !sums) -> !sums
      scf.yield %x : !sums
    } else {
      %y = tile.dot %a, %b, %sum : (!operand, !operand, !sums) -> !sums
      scf.yield %y : !sums
    }
    scf.yield %next : !sums
  }
  return %total : !sums
}

// CHECK-LABEL: func.func @matmul_takes_the_addend(
// CHECK: iter_args(%[[SUM:.+]] = %{{.+}})
// CHECK-NEXT: %[[NEXT:.+]] = tile.dot %{{.+}}, %{{.+}}, %[[SUM]]
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @matmul_takes_the_addend(%a: !operand, %b: !operand, %start: !sums, %n: index) -> !sums {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : (f32) -> !sums
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> !sums {
    %matmul = tile.dot %a, %b, %zeros : (!operand, !operand, !sums) -> !sums
    %next = arith.addf %sum, %matmul : !sums
    scf.yield %next : !sums
  }
  return %total : !sums
}

// Half of log2(e) is 0.7213475. An exact power is left alone.
// CHECK-LABEL: func.func @scaled_exponent(
// CHECK: arith.constant 0.7213475
// CHECK: math.exp2 %{{.+}} fastmath<afn>
// CHECK: math.exp %{{[0-9]+}} :
func.func @scaled_exponent(%x: !sums) -> (!sums, !sums) {
  %half = arith.constant 0.5 : f32
  %halves = tile.splat %half : (f32) -> !sums
  %scaled = arith.mulf %x, %halves : !sums
  %fast = math.exp %scaled fastmath<afn> : !sums
  %exact = math.exp %scaled : !sums
  return %fast, %exact : !sums, !sums
}

// CHECK-LABEL: func.func @advancing_index(
// CHECK: scf.for %[[I:[a-z0-9]+]] =
// CHECK-NOT: iter_args
// CHECK: %[[AT:.+]] = arith.muli %[[I]], %stride
// CHECK: tile.store %x, %y[%[[AT]]]
func.func @advancing_index(%x: !row, %y: !tile.ptr<f32>, %n: index, %stride: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %c0) -> index {
    tile.store %x, %y[%at] strides(%c8, %c1) valid(%c1, %c8) : !tile.ptr<f32>, !row
    %next = arith.addi %at, %stride : index
    scf.yield %next : index
  }
  return
}

// CHECK-LABEL: func.func @logistic(
// CHECK: arith.divf {{.*}} fastmath<arcp,afn>
// CHECK: arith.divf %x, {{.*}} fastmath<afn>
func.func @logistic(%x: !sums) -> (!sums, !sums) {
  %one = arith.constant 1.0 : f32
  %ones = tile.splat %one : (f32) -> !sums
  %power = math.exp %x fastmath<afn> : !sums
  %sum = arith.addf %power, %ones : !sums
  %logistic = arith.divf %ones, %sum fastmath<afn> : !sums
  %large = arith.divf %x, %sum fastmath<afn> : !sums
  return %logistic, %large : !sums, !sums
}

// CHECK-LABEL: func.func @mask_before_narrowing(
// CHECK: %[[WIDE:.+]] = tile.mask {{.*}} : tensor<16x16xf32>
// CHECK-NEXT: %[[NARROW:.+]] = tile.convert nearesteven %[[WIDE]]
// CHECK-NEXT: return %[[NARROW]]
func.func @mask_before_narrowing(%x: !sums, %n: index) -> !operand {
  %zero = arith.constant 0.0 : bf16
  %zeros = tile.splat %zero : (bf16) -> !operand
  %narrow = tile.convert nearesteven %x : !sums to !operand
  %masked = tile.mask %narrow valid(%n, %n) else %zeros : !operand
  return %masked : !operand
}

// CHECK-LABEL: func.func @scalars_leave_loops_and_tiles_stay(
// CHECK: arith.muli
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.mulf
func.func @scalars_leave_loops_and_tiles_stay(%x: !row, %y: !tile.ptr<f32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c8 {
    %stride = arith.muli %n, %n : index
    %square = arith.mulf %x, %x : !row
    tile.store %square, %y[%i] strides(%c8, %stride) valid(%c1, %c8) : !tile.ptr<f32>, !row
  }
  return
}
