# PyTorch 2.14. Each comment names the page of its documentation that the line follows from, or says
# that the documentation is silent. There, a line that fixes a result states what its kernels do.

# Tensor.to: a float that does not fit an integer type gives undefined behaviour.
tensor.to_integer.overflow = unspecified
tensor.to_integer.nan = unspecified
# Tensor.to follows C++, which has no 16-bit floats, and whose bool holds only 0 or 1.
tensor.to_float = through_f32
bool = raw
# It is silent on 8-bit floats that overflow. Its conversion to float8_e4m3fn saturates.
f8e4m3.overflow = saturates

# MaxPool is silent on which NaN an index names. Its CPU kernels all name the last. For ties it
# keeps the rules' first cell, which is what torch.max documents.
pool.index.nan = last
# LPPool: the formula is the p-th root of the sum of x^p, with no absolute value and no scaling.
# It is made of tensor operations, and each of those gives the data's own type.
pool.lp.sign = signed
pool.lp.powers = rounded
# LPPool: an infinite p is max pooling, whose gradient goes to one cell.
pool.lp.ties = unspecified
# MaxUnpool: the result may be nondeterministic if indices repeat.
pool.unpool.duplicates = any

# ReduceOp is silent on NaN.
coll.min_max.nan = unspecified

# "Numerical accuracy" promises no wider type for intermediate results. Gradients add up in the
# tensor that receives them, and ranks pass on partial sums in the data's type. Pooling itself has
# no such reason, and is held to f32.
accumulator.pool.max_backward.f16 = f16
accumulator.pool.max_backward.bf16 = bf16
accumulator.pool.avg_backward.f16 = f16
accumulator.pool.avg_backward.bf16 = bf16
accumulator.pool.sum_backward.f16 = f16
accumulator.pool.sum_backward.bf16 = bf16
accumulator.coll.f16 = f16
accumulator.coll.bf16 = bf16
