# What NCCL's kernels do, from src/device/reduce_kernel.h and src/enqueue.cc of NCCL 2.30.
coll.avg = premultiplied     # ncclAvg of floats is a sum of inputs that were each multiplied by 1/P.
coll.min_max.nan = ignored   # It uses fminf, fmaxf, __hmin and __hmax.
f8e4m3.overflow = saturates  # CUDA's conversions to 8-bit floats saturate.
f8e5m2.overflow = saturates
